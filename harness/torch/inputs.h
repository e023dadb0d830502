// Makes a sample's tensors: real, meta or fake.
#pragma once

#include <ATen/core/Tensor.h>

#include "fake/mode.h"
#include "samples/sample.h"

namespace fakecheck {

using Tensors = std::vector<at::Tensor>;

/// With the sample's data. `device` is for the tensors that name none.
Tensors real_inputs(const std::vector<TensorSpec>& specs, c10::Device device);
Tensors meta_inputs(const std::vector<TensorSpec>& specs);
Tensors fake_inputs(const std::vector<TensorSpec>& specs, c10::Device device, const fake::Mode& mode);

}  // namespace fakecheck
