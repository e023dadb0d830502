// For kernels that can't take symbolic sizes. Internal.
#pragma once

#include <ATen/core/ivalue.h>

#include <span>

namespace fakecheck::fake::symbolic {

/// Whether an argument that is no tensor is symbolic.
bool has_symbolic_numbers(c10::ArrayRef<c10::IValue> args);

/// Replaces every symbol in `args`, and in their tensors and storages, by its value, with a guard.
void specialise(std::span<c10::IValue> args);

/// Whether `error` says only that a kernel met a symbolic size.
bool needs_plain_sizes(const c10::Error& error);

}  // namespace fakecheck::fake::symbolic
