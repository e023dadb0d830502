// Runs autograd's formulas for one call.
#pragma once

#include "harness/torch/outputs.h"

namespace fakecheck {

/// Runs `forward`, which calls the op on `inputs`, and returns the gradient of each input that requires one, given
/// row-major gradients of the outputs. An input that the call writes to gets a history first, as a leaf can't be
/// written.
Returned gradients_of(const Tensors& inputs, const std::vector<size_t>& written,
                      const std::function<Returned()>& forward);

/// The positions of the tensors that the call's schema says it writes.
std::vector<size_t> written_tensors(const OpCall& call);

}  // namespace fakecheck
