// The values in real tensors, for the checks that look at them.
#pragma once

#include <ATen/core/ivalue.h>

#include "harness/torch/inputs.h"

namespace fakecheck {

/// The bytes of a real tensor's elements, or of its parts'. Nothing for a tensor without data.
std::string elements_of(const at::Tensor& tensor);

/// Seeds the random ops, and has new memory zeroed from now on, so that what a kernel leaves unwritten is equal too.
void make_values_repeatable();

/// A hash of each tensor's elements: the outputs', then the inputs'.
std::string digest_of(c10::ArrayRef<c10::IValue> outputs, const Tensors& inputs);

}  // namespace fakecheck
