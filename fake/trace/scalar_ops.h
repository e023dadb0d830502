// The ops of namespace `sym`, with which a graph computes sizes. Internal.
#pragma once

#include <string_view>

#include "fake/symbolic/expression.h"

namespace fakecheck::fake {

/// Such as `sym::floordiv`. `kind` is an operator.
std::string scalar_op_for(symbolic::Kind kind);

}  // namespace fakecheck::fake
