// For kernels whose habits with an `out=` tensor go beyond what Writes can say.
#pragma once

#include "fake/rule.h"

namespace fakecheck::fake {

/// The dtype of destination `index`, or `otherwise` in a functional call.
inline ScalarType destination_dtype(ScalarType otherwise, size_t index = 0) {
  return destination(index).defined() ? destination(index).scalar_type() : otherwise;
}

/// Returns `result`, for a kernel that looks for overlap after it has resized its destination. By then only one that
/// had the right sizes can have any.
inline Tensor checked_for_overlap(Tensor result, Overlap level = Overlap::kInternal, const Operands& inputs = {},
                                  size_t index = 0) {
  const Tensor& written = destination(index);
  if (!written.defined() || !same_sizes(written.sym_sizes(), result.sym_sizes())) return result;
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, level);
  return result;
}

/// Rejects any overlap of `written` with itself or with `inputs`. An undefined tensor passes.
inline void require_separate(const Tensor& written, const Operands& inputs) {
  if (!written.defined()) return;
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, Overlap::kAny);
}

}  // namespace fakecheck::fake
