// For kernels whose habits with an `out=` tensor go beyond what Writes can say.
#pragma once

#include "fake/rule.h"

namespace fakecheck::fake {

/// Booleans count as integers.
inline bool is_integral(ScalarType dtype) { return c10::isIntegralType(dtype, /*includeBool=*/true); }

/// The dtype of destination `index`, or `otherwise` in a functional call.
inline ScalarType destination_dtype(ScalarType otherwise, size_t index = 0) {
  return destination(index).defined() ? destination(index).scalar_type() : otherwise;
}

/// Returns `result`, for a kernel that looks for overlap after it has resized its destination.
inline Tensor checked_for_overlap(Tensor result, Overlap level = Overlap::kInternal, const Operands& inputs = {},
                                  size_t index = 0) {
  const Tensor& written = destination(index);
  if (!written.defined()) return result;
  if (!same_sizes(written.sym_sizes(), result.sym_sizes())) restride(written, result.sym_sizes(), result.sym_strides());
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, level);
  return result;
}

/// A check of the `out=` tensors' dtypes, for an overload whose kernel may refuse before it gets to them. The first has
/// the dtype of the first argument, and the others hold indices.
inline void require_value_and_index_outs(const Tensor& self) {
  for (size_t i = 0; destination(i).defined(); ++i) {
    require_dtype(destination(i), i == 0 ? self.scalar_type() : at::kLong, "out");
  }
}

/// Values and their indices, for a kernel that writes both through an iterator over `self`.
inline std::tuple<Tensor, Tensor> values_and_indices(const Tensor& self, SizesRef sizes) {
  if (is_empty(self)) return {dense(sizes, self.scalar_type()), dense(sizes, at::kLong)};
  return {checked_for_overlap(dense(sizes, self.scalar_type()), Overlap::kPartial, {self}),
          checked_for_overlap(dense(sizes, at::kLong), Overlap::kPartial, {self}, 1)};
}

/// Rejects any overlap of `written` with itself or with `inputs`. An undefined tensor passes.
inline void require_separate(const Tensor& written, const Operands& inputs) {
  if (!written.defined()) return;
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, Overlap::kAny);
}

}  // namespace fakecheck::fake
