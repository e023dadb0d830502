// The `out=` overloads that quantize a tensor with symbolic sizes. LibTorch's kernels resize and copy with plain ones.
#include <ATen/MemoryOverlap.h>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/overloads.h"
#include "fake/tensor/quantized.h"

namespace fakecheck::fake {
namespace {

/// `out` takes the sizes and the quantizer of the functional overload's result.
void quantize_out(const Op& op, Arguments args, Results& results) {
  const Tensor& out = args.back().toTensor();
  if (!out.is_quantized() || at::has_internal_overlap(out) == at::MemOverlap::Yes) return;
  Stack stack = args.slice(0, args.size() - 1).vec();
  overload_named(op.schema().name()).callBoxed(stack);
  const Tensor& result = stack.front().toTensor();
  const at::QuantizerPtr given = quantizer_of(out);
  const at::QuantizerPtr made = quantizer_of(result);
  const bool are_alike =
      (per_tensor(given) != nullptr || per_channel(given) != nullptr) && given->qscheme() == made->qscheme();
  if (!are_alike || out.dtype() != result.dtype() || out.device() != result.device()) return;
  if (out.is_cuda()) {
    require_sizes(out, result.sym_sizes(), "a quantized out on CUDA, which can't be resized,");
  } else if (!same_sizes(out.sym_sizes(), result.sym_sizes())) {
    const Sizes strides = dense_strides(result.sym_sizes());
    // Only the data may know whether it has these sizes already, and so keeps its strides.
    const auto may_equal = [](const SymInt& a, const SymInt& b) { return TORCH_GUARD_OR_TRUE(a.sym_eq(b)); };
    if (!out.is_contiguous() && std::ranges::equal(out.sym_sizes(), result.sym_sizes(), may_equal)) return;
    restride_quantized(out, {result.sym_sizes(), strides, out.sym_storage_offset()});
  }
  set_quantizer(out, made);
  results.emplace_back(out);
}

}  // namespace

FAKECHECK_RULES(symbolic_quantized) {
  with_symbols_and_quantized({"quantize_per_tensor.out", "quantize_per_channel.out",
                              "_make_per_tensor_quantized_tensor.out", "_make_per_channel_quantized_tensor.out"},
                             quantize_out);
}

}  // namespace fakecheck::fake
