// For stepping in before LibTorch takes a composite op apart. It does so at the autograd keys, where no rule answers.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <span>

#include "fake/replaced.h"

namespace fakecheck::fake {

using Stack = torch::jit::Stack;
using Op = c10::OperatorHandle;

/// Calls LibTorch's own kernel.
inline void decompose(const Op& op, Stack& stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
}

inline void answer_with_all(c10::ArrayRef<c10::IValue> results, Stack& stack, size_t arguments) {
  torch::jit::drop(stack, arguments);
  stack.insert(stack.end(), results.begin(), results.end());
}

inline void answer_with(c10::IValue result, Stack& stack, size_t arguments) {
  torch::jit::drop(stack, arguments);
  stack.push_back(std::move(result));
}

/// `kKernel` gets every call of these overloads, on real tensors too.
template <void (*kKernel)(const Op&, Stack*)>
void step_in(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) library.impl(name, torch::CppFunction::makeFromBoxedFunction<kKernel>());
}

/// Changes the arguments, which are at the end of `stack`, and calls the op's own kernel; or answers without it.
using Replacement = void (*)(const Op& op, Stack& stack, std::span<c10::IValue> args);

template <Replacement kReplacement>
void if_fake(const Op& op, Stack* stack) {
  const std::span args = std::span(*stack).last(op.schema().arguments().size());
  call_replaced(op, *stack, [&] { kReplacement(op, *stack, args); });
}

/// `kReplacement` gets the calls of these overloads on fake tensors.
template <Replacement kReplacement>
void replace(torch::Library& library, std::initializer_list<const char*> names) {
  step_in<if_fake<kReplacement>>(library, names);
}

}  // namespace fakecheck::fake

/// Starts a function that calls `step_in` or `replace` with `library`. Inference mode skips the autograd keys, so it
/// runs for the fake key too.
#define FAKECHECK_COMPOSITES(library)                                             \
  static void register_composites(torch::Library&);                               \
  TORCH_LIBRARY_IMPL(aten, AutogradCPU, at_key) { register_composites(at_key); }  \
  TORCH_LIBRARY_IMPL(aten, AutogradCUDA, at_key) { register_composites(at_key); } \
  TORCH_LIBRARY_IMPL(aten, Fake, at_key) { register_composites(at_key); }         \
  static void register_composites(torch::Library& library)  // NOLINT(bugprone-macro-parentheses)
