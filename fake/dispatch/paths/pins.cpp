#include "fake/dispatch/paths/pins.h"

#include <c10/util/ScopeExit.h>

#include <set>

#include "fake/dispatch/out/guard.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

using symbolic::Env;
using symbolic::Expr;
using symbolic::Kind;
using symbolic::Path;
using symbolic::Point;
using torch::jit::Stack;
using Outcomes = std::vector<Outcome>;

/// A question about an unbacked size has paths of its own.
bool is_usable(const Outcome& outcome) {
  return outcome.is_answered() && std::ranges::all_of(outcome.path().steps, [](const Path::Step& step) {
           return step.condition->hint.has_value();
         });
}

/// The outcome at the hints, and those with more and more of the pinned sizes made larger. The first covers all others.
Outcomes widening_outcomes(const Env& env, c10::function_ref<Outcome(Point)> attempt) {
  Outcomes outcomes{attempt({})};
  if (!is_usable(outcomes.front())) return outcomes;
  std::set<int64_t> pinned;
  for (Expr condition : outcomes.front().path().conditions()) {
    for (const int64_t size : env.sizes_pinned_by(condition)) pinned.insert(size);
  }
  Point reached;
  const auto widened = [&](int64_t size, int64_t larger) {
    Point point = reached;
    point[size] = larger;
    Outcome outcome = attempt(point);
    if (!is_usable(outcome)) return false;
    if (outcomes.front().covers(outcome)) {
      outcomes.push_back(std::move(outcome));
    } else if (std::ranges::all_of(outcomes, [&](const Outcome& earlier) { return outcome.covers(earlier); })) {
      outcomes.insert(outcomes.begin(), std::move(outcome));
    } else {
      return false;
    }
    reached = std::move(point);
    return true;
  };
  for (const int64_t size : pinned) {
    if (!widened(size, size + 1)) widened(size, 2 * size);
  }
  return outcomes;
}

/// Guards that the sizes take the path of one of `outcomes`.
void guard_one_of(Env& env, const Outcomes& outcomes) {
  symbolic::Algebra& algebra = env.algebra;
  for (Expr condition : outcomes.front().path().conditions()) {
    const auto takes_it = [&](const Outcome& each) {
      return std::ranges::count(each.path().conditions(), condition) > 0;
    };
    if (std::ranges::all_of(outcomes, takes_it)) env.expect(condition);
  }
  Expr any = algebra.boolean(false);
  for (const Outcome& outcome : outcomes) {
    Expr all = algebra.boolean(true);
    for (Expr claim : without_implied(algebra, outcome.path().conditions()))
      all = algebra.apply(Kind::kAnd, all, claim);
    any = algebra.apply(Kind::kOr, any, all);
  }
  env.expect(any);
}

}  // namespace

bool answered_without_pins(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer,
                           c10::function_ref<void(c10::function_ref<void()>)> finish) {
  Env& env = *mode.env;
  const Stack args = torch::jit::last(stack, plan.arguments).vec();
  if (!all_are_strided(args)) return false;
  const Outcomes outcomes = widening_outcomes(
      env, [&](Point point) { return Outcome(plan, mode, args, answer, {.point = std::move(point)}); });
  if (outcomes.size() == 1) return false;
  finish([&] {
    Path path{.is_trial = false, .point = outcomes.front().path().point};
    // A tensor remembers whether it is contiguous, and must not learn that at other sizes.
    const auto forget = c10::make_scope_exit([&] {
      each_tensor_in(args, symbolic::forget_layout);
      each_tensor_in(stack, symbolic::forget_layout);
    });
    each_tensor_in(args, symbolic::forget_layout);
    env.on_path(path, [&] { answer(stack); });
  });
  guard_one_of(env, outcomes);
  return true;
}

void answer_avoiding_pins(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer) {
  if (!mode.env->may_watch_for_pins()) return answer(stack);
  const c10::ArrayRef<c10::IValue> given = torch::jit::last(stack, plan.arguments);
  const c10::SmallVector<c10::IValue, 8> args(given.begin(), given.end());
  const size_t below = stack.size() - args.size();
  const Statistics statistics = mode.statistics;
  try {
    const OutGuard guard(plan, args);
    return mode.env->watching_for_pins([&] { answer(stack); });
  } catch (const Env::WouldPin&) {
    mode.statistics = statistics;
  }
  stack.resize(below);
  stack.insert(stack.end(), args.begin(), args.end());
  if (!answered_without_pins(plan, mode, stack, answer, [](c10::function_ref<void()> proceed) { proceed(); }))
    answer(stack);
}

}  // namespace fakecheck::fake
