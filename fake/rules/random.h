// What the rules of random fills share with the factories that are built on them.
#pragma once

#include "fake/shapes.h"

namespace fakecheck::fake {

/// Rejects a range of integers, from `low` to below `high`, that is empty or that `dtype` can't hold.
void require_random_bounds(const SymInt& low, const SymInt& high, ScalarType dtype);

}  // namespace fakecheck::fake
