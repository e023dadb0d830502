// The range check of kernels that fill a tensor with a number.
#pragma once

#include "fake/checks.h"

namespace fakecheck::fake {

/// For a 0-dim CPU tensor. In a float dtype narrower than f32, too large a number becomes infinite.
inline void require_fits_scalar_tensor(const c10::Scalar& number, at::ScalarType dtype) {
  require_fits(number, (kF16 | kBF16 | kFloat8s).has(dtype) ? at::kDouble : dtype);
}

/// The CPU fills a single element in the same way, and more elements of c32 from a c64.
inline void require_fills(const c10::Scalar& number, const at::Tensor& filled) {
  if (filled.is_cpu() && filled.sym_numel().maybe_as_int() == 1)
    return require_fits_scalar_tensor(number, filled.scalar_type());
  const bool widens = filled.is_cpu() && filled.scalar_type() == at::kComplexHalf;
  require_fits(number, widens ? at::kComplexFloat : filled.scalar_type());
}

}  // namespace fakecheck::fake
