// Composite ops that choose their path by how LibTorch was built. On fake CUDA tensors they choose as a CUDA build
// does.
#include <ATen/Context.h>
#include <ATen/ops/cudnn_batch_norm.h>
#include <ATen/ops/cudnn_grid_sampler.h>

#include "fake/libtorch/compat.h"
#include "fake/rules/cuda/cudnn.h"

namespace fakecheck::fake {
namespace {

Tensor tensor_or_none(const c10::IValue& value) { return value.isTensor() ? value.toTensor() : Tensor(); }

// Mirrors _batch_norm_impl_index (Normalization.cpp). The last result says which kernel ran.
void batch_norm(const Op& op, Stack* stack) {
  constexpr int64_t kCudnn = 1;
  const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
  const Tensor& input = args[0].toTensor();
  const auto parameter = [&](size_t index) { return tensor_or_none(args[index]); };
  const bool training = args[5].toBool();
  const bool suits_eps = args[7].toDouble() >= 0;
  if (!is_fake_cuda(input) || is_empty(input) || !suits_eps ||
      !batch_norm_uses_cudnn(input, parameter(1), parameter(2), parameter(3), parameter(4), training))
    return decompose(op, *stack);

  const auto dense_parameter = [&](size_t index) {
    return parameter(index).defined() ? parameter(index).contiguous() : Tensor();
  };
  const auto [output, mean, invstd, reserve] =
      at::cudnn_batch_norm(input.contiguous(input.suggest_memory_format()), dense_parameter(1), dense_parameter(2),
                           dense_parameter(3), dense_parameter(4), training, args[6].toDouble(), args[7].toDouble());
  answer_with_all({output, mean, invstd, reserve, kCudnn}, *stack, args.size());
}

// Mirrors grid_sampler (GridSampler.cpp): cuDNN samples bilinearly, with zeros for padding and aligned corners.
void grid_sampler(const Op& op, Stack* stack) {
  const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
  const Tensor& input = args[0].toTensor();
  const Tensor& grid = args[1].toTensor();
  const bool is_plain = args[2].toInt() == 0 && args[3].toInt() == 0 && args[4].toBool();
  if (!is_plain || !cudnn_samples(input, grid)) return decompose(op, *stack);
  answer_with(at::cudnn_grid_sampler(input, grid), *stack, args.size());
}

/// A parameter gets false, unlike a real one. Otherwise `nn::LSTM::flatten_parameters` would go on to compare the
/// weights' addresses, which fake tensors don't have.
void cudnn_is_acceptable(const Op& op, Stack* stack) {
  const Tensor& self = stack->back().toTensor();
  if (!is_fake_cuda(self)) return decompose(op, *stack);
  const bool is_parameter = self.requires_grad() && self.is_leaf();
  answer_with(at::globalContext().userEnabledCuDNN() && !is_empty(self) && !is_parameter, *stack, 1);
}

/// A build without CUDA has the op's derivative too, but would take the op apart.
void fused_rms_norm(const Op& op, Stack* stack) {
  const bool on_cuda = is_fake_cuda(torch::jit::peek(*stack, 0, op.schema().arguments().size()).toTensor());
  if (!on_cuda) return decompose(op, *stack);
  const bool records = !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutogradFunctionality);
  if (records) return op.callBoxedForDispatchKey(c10::DispatchKey::Autograd, *stack);
  op.redispatchBoxed(c10::DispatchKeySet({kFakeKey, c10::DispatchKey::CUDA}), stack);
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  step_in(library, {"_batch_norm_impl_index"}, batch_norm);
  step_in(library, {"grid_sampler"}, grid_sampler);
  step_in(library, {"cudnn_is_acceptable"}, cudnn_is_acceptable);
  step_in(library, {"_fused_rms_norm"}, fused_rms_norm);
}

}  // namespace fakecheck::fake
