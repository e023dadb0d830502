// What the kernel of `fill_` asks of its value.
#pragma once

#include "fake/checks.h"
#include "fake/shapes.h"

namespace fakecheck::fake {

inline void require_fill(const Scalar& value, const Tensor& filled) { require_fits(value, filled.scalar_type()); }

}  // namespace fakecheck::fake
