// Changes to the numbers among a sample's arguments. Each throws Draw::Rejected if the sample has none that suits.
#pragma once

#include "generators/generator.h"

namespace fakecheck::gen {

/// Calls `visit` on each argument of the sample's own call, and on each item of a list.
void each_leaf(const Schema& schema, Sample& sample, const std::function<void(const Parameter&, Value&)>& visit);

bool shares_memory(const Sample& sample);

/// The answer of the real kernels. Throws Draw::Rejected if they reject the sample.
Observation require_valid(const Oracle& oracle, const Sample& sample);

/// One becomes infinite, NaN, or more than 32 bits hold.
void with_extreme_number(Draw& draw, const Entry& entry, Sample& sample);

/// Some become symbols: an integer the size of another tensor, and a float its item.
void with_symbolic_arguments(Draw& draw, const Entry& entry, Sample& sample);

}  // namespace fakecheck::gen
