// Keeps a branch from pinning the size of an input, where the answer is the same on both sides of it. Internal.
//
// Kernels ask whether a size such as `s0 - 1` is 1, and at `s0 = 2` the guard would admit no other size. So the call is
// also tried as if that size were larger. If one answer holds on both paths, one guard admits both.
#pragma once

#include "fake/dispatch/paths/paths.h"

namespace fakecheck::fake {

/// Calls `answer` on `stack`, and tries larger sizes only if that is about to pin one. The mode has an Env.
void answer_avoiding_pins(const Plan& plan, ModeState& mode, torch::jit::Stack& stack, Answerer answer);

/// For a composite kernel, which can't be started twice, as autograd and a trace would see both. Returns false, having
/// done nothing, unless there is a pin to avoid. `finish` must call its argument, which answers the call.
bool answered_without_pins(const Plan& plan, ModeState& mode, torch::jit::Stack& stack, Answerer answer,
                           c10::function_ref<void(c10::function_ref<void()>)> finish);

}  // namespace fakecheck::fake
