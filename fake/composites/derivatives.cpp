// Ops whose derivative formulas read values, although the metadata of the gradients doesn't rest on them.
//
// A formula can't be replaced, so a fake call that needs a gradient records other ops, whose gradients have the same
// metadata. Their values are not the same, so a trace gets the op itself.
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/real.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/graph_task.h>

#include "fake/checks.h"
#include "fake/dispatch/constants.h"
#include "fake/dispatch/takeover.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/compat.h"
#include "fake/mode.h"
#include "fake/shapes.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

/// Other dtypes lack some of the kernels that the formulas or their stand-ins need.
constexpr Dtypes kOrdinary = kFloats | kComplexes;

bool is_ordinary(const Tensor& tensor, Dtypes dtypes = kOrdinary) {
  return dtypes.has(tensor.scalar_type()) && tensor.layout() == at::kStrided;
}

bool records_gradient(const Tensor& tensor, Dtypes dtypes = kOrdinary) {
  return tensor.requires_grad() && c10::GradMode::is_enabled() && is_fake(tensor) && is_ordinary(tensor, dtypes) &&
         this_thread().interceptor == nullptr;
}

/// Calls the op below this kernel.
using Proceed = c10::function_ref<void()>;

/// The gradient of `self` is contiguous.
Tensor linked_to(const Tensor& self, const Tensor& result) {
  const Tensor flat = self.reshape(-1);
  return flat.mul(flat).sum().to(result.scalar_type());
}

/// The formulas of max, min and median ask whether the result is NaN, and that of prod whether the input has zeros.
void reduce(const Op& op, Stack& stack, std::span<c10::IValue> args, Proceed proceed) {
  const Tensor self = args[0].toTensor();
  proceed();
  if (!records_gradient(self) || is_constant(self)) return;
  // Without zeros, the gradient of a product has the input's strides. CUDA's formula for the others reads nothing.
  if (op.schema().name() == "aten::prod" ? !self.is_contiguous_or_false() : self.is_cuda()) return;
  const Tensor result = stack.back().toTensor();
  if (is_ordinary(result) && result.is_complex() == self.is_complex()) stack.back() = linked_to(self, result);
}

void reduce_each(const Op& /*op*/, Stack& stack, std::span<c10::IValue> args, Proceed proceed) {
  const Tensors inputs = args[0].toTensorVector();
  proceed();
  Tensors results = stack.back().toTensorVector();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (records_gradient(inputs[i]) && !is_constant(inputs[i]) && !inputs[i].is_cuda())
      results[i] = linked_to(inputs[i], results[i]);
  }
  stack.back() = std::move(results);
}

/// The gradient of the value, which is the last argument, is a sum over as many elements as the data selects.
void fill(const Op& op, Stack& stack, std::span<c10::IValue> args, Proceed proceed) {
  const Tensor self = args.front().toTensor();
  const Tensor value = args.back().toTensor();
  const bool is_expanded = op.schema().is_mutable() && at::has_internal_overlap(self) == at::MemOverlap::Yes;
  // Whether masked_fill needs a kernel of `sum` rests on the mask.
  const bool has_index = op.schema().name().starts_with("aten::index_fill");
  const bool always_sums = has_index && self.scalar_type() == at::kComplexHalf && !is_empty(args[2].toTensor());
  const Dtypes dtypes = always_sums ? kOrdinary | kC32 : kOrdinary;
  if (!records_gradient(value, dtypes) || !is_ordinary(self, dtypes) || (self.is_complex() && !value.is_complex()) ||
      is_expanded)
    return proceed();
  // The product keeps the value's gradient from sharing memory with another.
  Tensor link = (self.is_complex() ? value : at::real(value)).mul(0);
  if (always_sums && !is_empty(self)) link = link.expand({2}).select(0, 0);
  args.back() = value.detach();
  proceed();
  forget_values(stack.back().toTensor().add_(link));
}

/// Autograd rejects a complex result of these ops only after their kernels, whose refusal would hide that.
void without_complex_gradient(const Op& op, Stack& /*stack*/, std::span<c10::IValue> args, Proceed proceed) {
  const Tensor& self = args[0].toTensor();
  require(!self.is_complex() || !records_gradient(self, kAnyDtype), "{} has no derivative for the complex {}",
          std::string_view(op.schema().name()), self);
  proceed();
}

template <auto kKernel>
void taking_over(const Op& op, c10::DispatchKeySet keys, Stack* stack) {
  const c10::DispatchKeySet below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kTakeoverKey);
  const auto proceed = [&] { op.redispatchBoxed(below, stack); };
  if (!autograd_is_next(below) || !below.has_any(c10::autograd_dispatch_keyset)) return proceed();
  kKernel(op, *stack, std::span(*stack).last(op.schema().arguments().size()), proceed);
}

template <auto kKernel>
void take_over(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) library.impl(name, torch::CppFunction::makeFromBoxedFunction<&taking_over<kKernel>>());
}

// Mirrors cumprod_backward (ReduceOps.cpp). If the input has zeros the result is contiguous, and otherwise a quotient.
void cumprod_backward(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor grad = args[0].toTensor();
  const Tensor input = args[1].toTensor();
  const int64_t dim = args[2].toInt();
  if (input.sym_numel() <= 1 || size_at(input, dim) == 1) return decompose(op, stack);
  const int64_t wrapped = wrap_dim(dim, input);
  const Tensor sums = args[3].toTensor().conj().mul(grad).flip(wrapped).cumsum(wrapped).flip(wrapped);
  const Tensor quotient = sums.div(input.conj());
  // Autograd converts a gradient to the dtype of its input.
  const bool has_one_dtype = quotient.dtype() == grad.dtype() || torch::autograd::get_current_graph_task_id() != -1;
  const bool is_alike = quotient.is_contiguous_or_false() && same_sizes(quotient.sym_sizes(), input.sym_sizes()) &&
                        has_one_dtype && input.dtype() == grad.dtype();
  if (!is_alike) return decompose(op, stack);
  answer_with(quotient, stack, args.size());
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  take_over<reduce>(library, {"max", "min", "median", "nanmedian", "prod"});
  take_over<reduce_each>(library, {"_foreach_max"});
  take_over<fill>(library,
                  {"masked_fill.Tensor", "masked_fill_.Tensor", "index_fill.int_Tensor", "index_fill_.int_Tensor"});
  take_over<without_complex_gradient>(
      library, {"_to_sparse", "_to_sparse.sparse_dim", "_to_sparse_csr", "_to_sparse_csc", "_to_sparse_bsr",
                "_to_sparse_bsc", "_pack_padded_sequence"});
  replace(library, {"cumprod_backward"}, cumprod_backward);
}

}  // namespace fakecheck::fake
