// What the files need that take composite ops apart on SymInts. Internal.
#pragma once

#include "fake/composites/by_function.h"
#include "fake/dispatch/symbolic_key.h"
#include "fake/rule.h"

namespace fakecheck::fake {

/// Nothing leaves the call to LibTorch's kernel.
using Answer = std::optional<Tensor>;

}  // namespace fakecheck::fake
