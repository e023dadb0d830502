// For composite ops that are answered another way on fake tensors. Internal.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace fakecheck::fake {

/// Calls `replacement` if the first argument on `stack` is fake, and the op's composite kernel otherwise.
///
/// A replacement gives the right metadata but not the right values, so a trace gets the call whole. That has no
/// gradient, so where one is needed a trace gets the composite kernel after all.
void call_replaced(const c10::OperatorHandle& op, torch::jit::Stack& stack, c10::function_ref<void()> replacement);

}  // namespace fakecheck::fake
