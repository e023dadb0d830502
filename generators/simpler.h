// Simpler versions of a sample, for shrinking one whose sizes and data came from an example and not from a tape.
#pragma once

#include "samples/sample.h"

namespace fakecheck::gen {

/// Each differs from `sample` by one step: a tensor loses its data, its shared memory or its unusual layout, or every
/// dimension of one size gets smaller. They need not be valid calls.
std::vector<Sample> simpler_samples(const Sample& sample);

}  // namespace fakecheck::gen
