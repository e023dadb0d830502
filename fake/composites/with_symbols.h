// Takes a composite op over for the calls whose tensors have symbolic sizes. Internal.
#pragma once

#include "fake/composites/by_function.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/mode.h"

namespace fakecheck::fake {

/// Must give the right values and gradients, as a trace records its calls. No result, or None, leaves the call to
/// LibTorch's kernel.
using Decomposition = void (*)(const Op& op, Arguments args, Results& results);

template <Decomposition kDecomposition>
void if_symbolic(const Op& op, Stack* stack) {
  const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
  bool has_symbols = false;
  bool all_strided = true;
  each_tensor_in(args, [&](const Tensor& tensor) {
    has_symbols = has_symbols || (tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() && is_fake(tensor));
    all_strided = all_strided && tensor.layout() == at::kStrided && !tensor.is_quantized();
  });
  Results results;
  if (has_symbols && all_strided) kDecomposition(op, args, results);
  if (results.empty() || results.front().isNone()) return decompose(op, *stack);
  answer_with_all(results, *stack, args.size());
}

template <Decomposition kDecomposition>
void with_symbols(torch::Library& library, std::initializer_list<const char*> names) {
  step_in(library, names, if_symbolic<kDecomposition>);
}

}  // namespace fakecheck::fake
