// Samples on which several real kernels go out of bounds.
#pragma once

#include <algorithm>

#include "samples/sample.h"

namespace fakecheck::gen {

constexpr const char* kStrays = "it steps out of bounds by the stride of a dimension of size 1";

/// Whether a tensor counts as contiguous, though a dimension of size 1 has an unusual stride.
inline bool has_odd_unit_stride(const Sample& sample) {
  return std::ranges::any_of(sample.tensors, [](const TensorSpec& tensor) {
    const Shape usual = row_major_strides(tensor.sizes);
    for (size_t d = 0; d < usual.size(); ++d) {
      if (tensor.sizes[d] > 1 && tensor.strides[d] != usual[d]) return false;
    }
    return tensor.strides != usual;
  });
}

/// The tensor in positional argument `index`.
inline const TensorSpec& tensor_at(const Sample& sample, size_t index) {
  return sample.tensors[sample.args[index].as<TensorRef>()->index];
}

}  // namespace fakecheck::gen
