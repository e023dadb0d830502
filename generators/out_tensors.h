// The `out=` arguments of a sample.
#pragma once

#include "generators/draw.h"

namespace fakecheck::gen {

/// Adds tensors that are empty, exact, strided, or of another size or dtype. `results` is what the real functional
/// overload returns for the same inputs, and is empty if that is not known. `exact` rules out the other sizes and
/// dtypes.
void add_out_tensors(Draw& draw, Sample& sample, const std::vector<Tensor>& results, bool exact);

}  // namespace fakecheck::gen
