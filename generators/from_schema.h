// Arguments for an overload that has no entry, from the types and names of its parameters.
#pragma once

#include "generators/draw.h"

namespace fakecheck::gen {

/// The tensors of a pointwise op broadcast; any other op's have equal sizes.
Args from_schema(Draw& draw);

/// A plausible argument for one parameter of a call whose first tensor is `first`. For an entry that knows how to make
/// the first arguments, and has nothing special to say of the rest.
Arg plausible(Draw& draw, const Parameter& parameter, const Tensor& first);

/// `args`, followed by plausible arguments for the sampled overload's other parameters.
Args completed(Draw& draw, Args args);

}  // namespace fakecheck::gen
