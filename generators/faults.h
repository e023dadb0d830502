// Changes one argument of a valid call by the least that could make it invalid.
#pragma once

#include "generators/generator.h"

namespace fakecheck::gen {

/// An integer moves by one, or a float goes to where checks usually draw the line.
void with_number_at_bound(Draw& draw, const Entry& entry, Sample& sample);

/// One tensor gets another dtype, even if its role fixes that, as for indices.
void with_other_dtype(Draw& draw, const Entry& entry, Sample& sample);

}  // namespace fakecheck::gen
