// Writes to a lazily conjugated or negated tensor that may have symbolic sizes. Internal.
//
// LibTorch's fallback for those bits lets the op write to a copy, and reads plain sizes to copy that back. So such a
// call passes their keys by, and the dispatch takes the same steps on SymInts.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace fakecheck::fake {

constexpr c10::DispatchKeySet kLazyKeys({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative});

/// Whether the first result is an argument that the op writes. The fallback rejects a bit on any other that it writes.
bool returns_a_destination(const c10::FunctionSchema& schema);

/// Whether that argument belongs to a mode with a ShapeEnv, and has a bit that `op` leaves to the fallback.
bool needs_resolving(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> args);

/// Answers the call on `stack` if its destination needs resolving, and returns whether it did.
bool answered_on_resolved_copy(const c10::OperatorHandle& op, torch::jit::Stack& stack);

}  // namespace fakecheck::fake
