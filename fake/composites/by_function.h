// Lets a function that takes its arguments as a rule does stand in for a composite kernel. Internal.
#pragma once

#include "fake/dispatch/takeover.h"
#include "fake/unboxing.h"

namespace fakecheck::fake {

/// Appends what `kFunction` returns to `results`.
template <auto kFunction>
void by_function(const Op& /*op*/, Arguments args, Results& results) {
  detail::to_kernel(kFunction)(args, results);
}

/// As a PlainPath. An empty optional leaves the call to LibTorch's kernel.
template <auto kFunction>
void by_function(const Op& op, Stack& stack) {
  const size_t arguments = op.schema().arguments().size();
  Results results;
  by_function<kFunction>(op, torch::jit::last(stack, arguments), results);
  if (results.front().isNone()) return call_composite(op, stack);
  answer_with_all(results, stack, arguments);
}

/// As a Replacement.
template <auto kFunction>
void by_function(const Op& op, Stack& stack, std::span<c10::IValue> /*args*/) {
  by_function<kFunction>(op, stack);
}

}  // namespace fakecheck::fake
