// Changes to where a sample's tensors come from. Each throws Draw::Rejected if the sample has none that suits.
#pragma once

#include "generators/generator.h"

namespace fakecheck::gen {

void as_views(Draw& draw, const Entry& entry, Sample& sample);
void requiring_grad(Draw& draw, const Entry& entry, Sample& sample);
/// Some become the results of `clone`.
void from_earlier_call(Draw& draw, const Entry& entry, Sample& sample);
void as_non_leaves(Draw& draw, const Entry& entry, Sample& sample);
void with_zero_tensor(Draw& draw, const Entry& entry, Sample& sample);
void as_constants(Draw& draw, const Entry& entry, Sample& sample);
void as_converted(Draw& draw, const Entry& entry, Sample& sample);
void with_unbacked_sizes(Draw& draw, const Entry& entry, Sample& sample);

}  // namespace fakecheck::gen
