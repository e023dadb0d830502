// Short programs around a sample's call. Each throws Draw::Rejected if the real kernels reject the call.
#pragma once

#include "generators/generator.h"

namespace fakecheck::gen {

/// Before it, a view of an input and a write through that. After it, views of a result, writes and resizes.
void in_a_program(Draw& draw, const Entry& entry, Sample& sample);

/// A stride on a dimension of size 1 counts for nothing by itself, but it decides whether a tensor is taken for
/// channels_last. So a result with such dimensions is joined to itself along each.
void widening_unit_dimensions(Draw& draw, const Entry& entry, Sample& sample);

}  // namespace fakecheck::gen
