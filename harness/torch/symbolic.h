// The fake subject's part in the symbolic check.
#pragma once

#include "fake/symbolic/shape_env.h"
#include "harness/torch/outputs.h"

namespace fakecheck {

/// Each symbol, and the size of an input that it stands for.
using UnbackedSizes = std::vector<std::pair<c10::SymInt, fake::Source>>;

/// Names the fake `inputs` `t0`, `t1` and so on, and makes `dims` of all their sizes. One that has unbacked sizes is
/// replaced.
UnbackedSizes make_symbolic(fake::ShapeEnv& env, const std::vector<TensorSpec>& specs, Tensors& inputs, fake::Dim dims);

/// Adds the guards and the symbols' ranges, and evaluates the answer on each set of resized tensors.
void add_symbolic_answers(const fake::ShapeEnv& env, const Sample& sample, const Tensors& inputs,
                          const Returned& returned, Observation& observation);

/// Gives a plain strided meta tensor the sizes, strides and offset of a fake one.
void copy_symbols(const at::Tensor& fake, const at::Tensor& meta);

}  // namespace fakecheck
