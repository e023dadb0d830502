// For composite ops that are answered another way on fake tensors. Internal.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>

namespace fakecheck::fake {

namespace symbolic {
class Env;
}

/// A new symbol for a size that the call `origin` takes from data.
c10::SymInt unbacked_size(symbolic::Env& env, const std::string& origin, int64_t lowest,
                          const std::optional<c10::SymInt>& highest);

/// Calls `replacement` if the first argument on `stack` is fake, and the op's composite kernel otherwise.
///
/// A replacement gives the right metadata but not the right values, so a trace gets the call whole. That has no
/// gradient, so where one is needed a trace gets the composite kernel after all.
void call_replaced(const c10::OperatorHandle& op, torch::jit::Stack& stack, c10::function_ref<void()> replacement);

/// For a replacement, which runs before any call: a new unbacked size that `op` would read from the fake `tensor`.
/// Nothing if the mode has no ShapeEnv, or if the values are known.
std::optional<c10::SymInt> size_read_from(const at::Tensor& tensor, std::string_view op, int64_t lowest,
                                          const std::optional<c10::SymInt>& highest = std::nullopt);

}  // namespace fakecheck::fake
