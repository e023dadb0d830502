// What kernels do with an `out=` tensor, beyond what Writes can say. In a functional call none of it has any effect.
#pragma once

#include "fake/dispatch/out/out.h"
#include "fake/rules/support/target.h"

namespace fakecheck::fake {

/// Booleans count as integers.
inline bool is_integral(ScalarType dtype) { return c10::isIntegralType(dtype, /*includeBool=*/true); }

/// A symbolic number counts as nonzero.
inline bool is_zero(const Scalar& number) { return !number.isSymbolic() && number.toComplexDouble() == 0.0; }

/// The dtype that a kernel dispatches on if it asks its iterator for the output's. The CPU's iterator writes a
/// temporary of dtype `computed`, and CUDA's writes `out` itself.
inline ScalarType output_dtype(const Out& out, ScalarType computed) {
  return on_cuda() ? out.dtype_or(computed) : computed;
}

/// Gives `written` the sizes of `result`, whose dtype it must have. For a rule on an `out=` overload itself.
const Tensor& write_to(const Tensor& written, const Tensor& result, Resize how = Resize::kRowMajor);

/// Returns `result`, and gives its strides to `written` if that is defined. A kernel does that when it calls `resize_`
/// with a memory format, even if the sizes fit.
Tensor restriding(const Tensor& written, Tensor result);

/// Whether both show the same elements in the same way. `copy_` returns at once for two such tensors.
bool is_same_view(const Tensor& a, const Tensor& b);

/// Rejects what TensorIterator won't write to: an expanded tensor, or one that partly overlaps an input.
void require_iterable(const Tensor& written, const Operands& inputs);

// An undefined `written` passes these three.

/// Rejects a tensor that is not contiguous once it has these sizes.
void require_contiguous_out(const Tensor& written, SizesRef sizes);
/// For a kernel that computes elsewhere and copies: rejects an expanded tensor, unless it gets resized.
void require_copyable_out(const Tensor& written, SizesRef sizes);
/// The same for a kernel that copies `source` there, which also mustn't overlap it in part.
void require_copyable_from(const Tensor& written, const Tensor& source, SizesRef sizes);

/// `function`, with require_copyable_out for each of its results.
template <typename Function>
Kernel copying(Function function) {
  return [kernel = detail::to_kernel(function)](Arguments args, Results& results) {
    kernel(args, results);
    const Out out = current_out();
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].toTensor().defined()) require_copyable_out(out[i], results[i].toTensor().sym_sizes());
    }
  };
}

/// A check of the `out=` tensors' dtypes and devices, for an overload whose kernel may refuse before it gets to them.
/// The first has the dtype of `self`, and the others hold indices.
void require_value_and_index_outs(const Out& out, const Tensor& self);

/// Result `index` of a kernel that reduces `dim`, and writes through an iterator that also reads `read`. Only the
/// CPU's looks for overlap.
Tensor reduced_by_iterator(const Out& out, const Tensor& read, int64_t dim, bool keepdim, ScalarType dtype,
                           size_t index);
/// Both results of such a kernel.
std::tuple<Tensor, Tensor> values_and_indices(const Out& out, const Tensor& read, int64_t dim, bool keepdim);

}  // namespace fakecheck::fake
