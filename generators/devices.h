// Samples whose tensors are not all on the run's device.
#pragma once

#include "samples/sample.h"

namespace fakecheck::gen {

/// For some samples, the same call with a tensor left on the CPU: a 0-dim operand, indices, the source of a copy, or
/// any other, which most ops must reject. Which samples and which tensor rests on the sample's id and the seed.
std::optional<Sample> with_mixed_devices(const Sample& sample, const std::string& device, uint64_t seed);

}  // namespace fakecheck::gen
