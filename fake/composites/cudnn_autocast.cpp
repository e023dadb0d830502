// Autocast's kernel for cuDNN's recurrent nets asks cuDNN for the addresses of the weights in a buffer. Fake tensors
// have none, so their calls are cast here.
#include <ATen/autocast_mode.h>

#include "fake/libtorch/compat.h"
#include "fake/rules/cuda/cudnn.h"

namespace fakecheck::fake {
namespace {

bool needs_cast(const Tensor& tensor) {
  return at::autocast::is_eligible(tensor, at::kCUDA) && tensor.scalar_type() != at::kHalf;
}

/// Each weight is copied through a flat view.
Tensors halved(Tensors weights) {
  const Tensor first = weights.front();
  for (Tensor& each : weights) {
    require_same_dtype(first, each);
    each = each.view(-1).to(at::kHalf).view_symint(each.sym_sizes());
  }
  return weights;
}

// Mirrors _cudnn_rnn_cast_reflatten (AutocastRNN.cpp), which casts to f16 whatever autocast's dtype is.
void cast_network(const Op& op, c10::DispatchKeySet keys, Stack* stack) {
  constexpr size_t kInput = 0;
  constexpr size_t kWeights = 1;
  constexpr size_t kBuffer = 3;
  constexpr size_t kHidden = 4;
  constexpr size_t kCell = 5;
  const std::span args = std::span(*stack).last(op.schema().arguments().size());
  if (!at::autocast::is_autocast_enabled(at::kCUDA) || !is_fake_cuda(args[kInput].toTensor()))
    return op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kTakeoverKey), stack);

  const c10::impl::ExcludeDispatchKeyGuard without_autocast(c10::DispatchKey::AutocastCUDA);
  const auto is_given = [&](size_t index) { return args[index].isTensor() && args[index].toTensor().defined(); };
  const Tensors weights = args[kWeights].toTensorVector();
  if (!weights.empty() && needs_cast(is_given(kBuffer) ? args[kBuffer].toTensor() : weights.front())) {
    args[kWeights] = halved(weights);
    args[kBuffer] = c10::IValue();
  }
  for (const size_t index : {kInput, kHidden, kCell}) {
    if (is_given(index) && needs_cast(args[index].toTensor())) args[index] = args[index].toTensor().to(at::kHalf);
  }
  op.callBoxed(stack);
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  library.impl("_cudnn_rnn", torch::CppFunction::makeFromBoxedFunction<&cast_network>());
}

}  // namespace fakecheck::fake
