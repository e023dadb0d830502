// Gives a program's inputs their symbols. Internal.
#pragma once

#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake::symbolic {

/// Makes the sizes of `fake`, which no op has seen yet, symbolic in place. Dimensions beyond `dims` are static, and so
/// are sparse and quantized tensors. Strides are products of sizes where they can be.
void make_symbolic(Env& env, const at::Tensor& fake, const std::string& name, c10::ArrayRef<Dim> dims);

/// The same with these sizes, whose hints are those of `fake`. So inputs can share a symbol.
void give_sizes(Env& env, const at::Tensor& fake, const std::string& name, c10::SymIntArrayRef sizes);

/// Notes that the input `name` must have the sizes, strides and offset of `tensor`.
void declare_input(Env& env, const at::Tensor& tensor, const std::string& name);

}  // namespace fakecheck::fake::symbolic
