// Answers a call that branches on an unbacked size, by trying each path through its branches. Internal.
//
// The paths on which the call is invalid become run-time assertions. If one answer holds on all others, that is the
// answer. Otherwise the call is refused.
#pragma once

#include "fake/dispatch/paths/outcome.h"

namespace fakecheck::fake {

/// Only such a call can be tried on copies of its arguments.
bool all_are_strided(c10::ArrayRef<c10::IValue> args);

/// `claims`, with `true` in place of each that the others imply.
std::vector<symbolic::Expr> without_implied(symbolic::Algebra& algebra, std::vector<symbolic::Expr> claims);

/// Calls `answer` on `stack`, and tries the paths only if that fails for want of a size. The mode has an Env.
void answer_or_try_paths(const Plan& plan, ModeState& mode, torch::jit::Stack& stack, Answerer answer);

/// On which paths a call is valid, beside the one that gives its answer.
enum class OtherPaths : uint8_t {
  kNone,
  kCorners,  ///< only where a size is 0 or 1
  kAny,
};
/// Must call `proceed`, which answers the call, or throw.
using Finish = c10::function_ref<void(c10::function_ref<void()> proceed, OtherPaths others)>;

/// For a composite kernel, which can't be started twice, as autograd and a trace would see both.
void try_paths_and_answer(const Plan& plan, ModeState& mode, torch::jit::Stack& stack, Answerer answer, Finish finish);

}  // namespace fakecheck::fake
