// The ways of answering a call, each in a file of its own. Internal.
//
// Each step finds the call's arguments on top of `stack`, and leaves its results there in their place.
#pragma once

#include <ATen/core/stack.h>

#include "fake/dispatch/plan.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {

using torch::jit::Stack;

/// The kernel that every call on fake tensors reaches.
void dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack);

/// Answers by metadata alone, trying the steps below in turn.
void answer(const c10::OperatorHandle& op, const Call& call, Stack& stack);

/// For an `out=` overload that LibTorch generates from a functional one. Returns false for any other.
bool answered_by_functional(const c10::OperatorHandle& op, const Call& call, Stack& stack);
/// Throws if the functional overload rejects the inputs of such a call.
void reject_as_functional(const c10::OperatorHandle& op, const Call& call);

/// Runs LibTorch's Meta kernel on meta stand-ins for the arguments.
void answer_by_meta_kernel(const c10::OperatorHandle& op, const Call& call, Stack& stack);

/// Answers a call on sparse or quantized tensors.
void answer_special(const c10::OperatorHandle& op, const Call& call, Flavour flavour, Stack& stack);

/// Runs the real kernel on made-up data.
void answer_by_fallback(const c10::OperatorHandle& op, const Call& call, Stack& stack);

/// For a call with a constant among its arguments: answers it, and works out or drops the values that it affects.
void answer_with_constants(const c10::OperatorHandle& op, const Call& call, Stack& stack);

/// Replaces the call's arguments by `results`.
template <typename Values>
void finish(const Call& call, Stack& stack, Values& results) {
  torch::jit::drop(stack, call.plan.arguments);
  for (c10::IValue& result : results) stack.push_back(std::move(result));
}

}  // namespace fakecheck::fake
