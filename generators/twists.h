// The changes that every entry's calls get without asking for them.
#pragma once

#include "generators/assemble.h"

namespace fakecheck::gen {

/// Sometimes makes one change: mixed dtypes, a wrapped number, absent arguments, or a fault in one argument.
/// Returns a word for it, or nothing.
std::string_view twist(Draw& draw, BoundArgs& args);

/// Changes the rank or a size of one tensor, or of all that have its sizes. Throws Draw::Rejected if none may change.
std::string_view break_shape(Draw& draw, BoundArgs& args);

}  // namespace fakecheck::gen
