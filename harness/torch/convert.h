// Between the plain data of samples/ and LibTorch's types.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

at::ScalarType to_torch(Dtype dtype);
at::Layout to_torch(Layout layout);
Dtype from_torch(at::ScalarType dtype);

/// Throws BadInput if the dispatcher has no such overload.
c10::OperatorHandle find_op(const std::string& name);

/// Gives the argument that a TensorRef or a ResultRef stands for.
using Resolve = std::function<c10::IValue(const Value&)>;

/// The call's arguments in the schema's order, defaults included. Throws BadInput if they don't fit it.
torch::jit::Stack to_stack(const OpCall& call, const c10::FunctionSchema& schema, const Resolve& resolve);

/// `value`, which holds no tensor, as a sample writes an argument of `type`.
Value from_ivalue(const c10::IValue& value, const c10::Type& type);

/// `type` without any `?` around it.
const c10::Type& required(const c10::Type& type);

/// Without `storage` and `is`.
TensorInfo info_of(const at::Tensor& tensor);

}  // namespace fakecheck
