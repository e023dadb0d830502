// Takes composite ops over for fake tensors, before LibTorch takes them apart at the autograd keys. Internal.
//
// The kernels are registered at kTakeoverKey, which only fake tensors and a Scope set. Real tensors never reach them.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <optional>
#include <span>

namespace fakecheck::fake {

using Stack = torch::jit::Stack;
using Op = c10::OperatorHandle;

bool has_symbolic_sizes(c10::ArrayRef<c10::IValue> args);

/// Calls LibTorch's own composite kernel, or what stands in for it.
void decompose(const Op& op, Stack& stack);

/// Has `decompose` call `kernel` for these overloads, when it is called on fake tensors.
using PlainPath = void (*)(const Op& op, Stack& stack);
void decompose_by(std::initializer_list<const char*> names, PlainPath kernel);
/// The same for the calls in which a tensor has symbolic sizes.
void decompose_symbolic_by(const char* name, PlainPath kernel);

/// Calls LibTorch's own composite kernel, whatever stands in for it.
inline void call_composite(const Op& op, Stack& stack) {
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

/// For a replacement, which runs before any call: a new unbacked size that `op` would read from the fake `tensor`.
/// Nothing if the mode has no ShapeEnv, or if the values are known.
std::optional<c10::SymInt> size_read_from(const at::Tensor& tensor, std::string_view op, int64_t lowest,
                                          const std::optional<c10::SymInt>& highest = std::nullopt);

/// Gets the call in place of the composite kernel. It must leave right values in a trace.
using Decomposer = void (*)(const Op& op, Stack* stack);
void step_in(torch::Library& library, std::initializer_list<const char*> names, Decomposer kernel);

/// Whether no key of `keys` lies between the takeover and autograd. Autocast and vmap come first: they call the op
/// again without their key, and so come back.
bool autograd_is_next(c10::DispatchKeySet keys);

/// Calls `kernel` on `stack`. If the call has unbacked sizes, each path through the kernel's branches is tried first.
void call_trying_paths(const Op& op, Stack& stack, c10::function_ref<void(Stack&)> kernel);

/// Calls `kernel` on `stack`. If its branches would pin a size, larger values of that size are tried first.
void call_avoiding_pins(const Op& op, Stack& stack, c10::function_ref<void(Stack&)> kernel);

/// Calls `answer`, which gives only the right metadata, so that a trace gets the call whole. That has no gradient, so
/// where a trace needs one this calls `with_values`.
void call_for_metadata(const Op& op, Stack& stack, c10::function_ref<void()> answer,
                       c10::function_ref<void()> with_values);

/// Changes the arguments, which are at the end of `stack`, and calls the op's own kernel; or answers without it. It
/// gives the right metadata but not the right values, so a trace gets the call whole. That has no gradient, so where
/// one is needed a trace gets the composite kernel after all.
using Replacement = void (*)(const Op& op, Stack& stack, std::span<c10::IValue> args);
void replace(torch::Library& library, std::initializer_list<const char*> names, Replacement replacement);

}  // namespace fakecheck::fake

/// Starts a function that calls `step_in` or `replace` with `library`.
#define FAKECHECK_COMPOSITES(library) TORCH_LIBRARY_IMPL(aten, DeferredInit, library)
