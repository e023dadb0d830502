// Remembers the answers of the costly rules, as a model makes the same few calls many times. Internal.
#pragma once

#include <memory>
#include <string_view>

#include "fake/state.h"
#include "fake/unboxing.h"

namespace fakecheck::fake {

/// Whether the overload's rule gives new tensors that rest only on its arguments' metadata and on the settings that a
/// key holds.
bool is_worth_remembering(std::string_view overload);

/// Appends to `results` what `compute` would, and calls that only if the answer is not known. Plain answers are kept
/// for the thread. Symbolic ones are kept for their mode, whose ShapeEnv holds the guards that they rest on.
void remembered_results(const Call& call, Results& results, c10::function_ref<void()> compute);

/// Drops this thread's plain answers.
void forget_answers();

}  // namespace fakecheck::fake
