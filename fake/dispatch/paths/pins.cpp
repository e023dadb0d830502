#include "fake/dispatch/paths/pins.h"

#include <c10/util/ScopeExit.h>

#include "fake/dispatch/out/guard.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/shapes.h"
#include "fake/symbolic/node.h"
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

Expr conjunction(symbolic::Algebra& algebra, const std::vector<Expr>& conditions) {
  Expr all = algebra.boolean(true);
  for (Expr condition : conditions) all = algebra.apply(Kind::kAnd, all, condition);
  return all;
}

/// Adds `outcome` if one answer serves it and all of `outcomes`. The first of them is always that answer.
bool joined(Outcomes& outcomes, const Outcome& outcome) {
  if (!is_usable(outcome)) return false;
  if (outcomes.front().covers(outcome)) {
    outcomes.push_back(outcome);
    return true;
  }
  Outcomes all = outcomes;
  all.push_back(outcome);
  for (const bool simplifies : {false, true}) {
    for (Outcome& each : all) {
      if (simplifies && each.gives_more_than_new_tensors()) continue;
      Outcome candidate = simplifies ? each.simplified() : each;
      if (!std::ranges::all_of(all, [&](const Outcome& other) { return &other == &each || candidate.covers(other); }))
        continue;
      each = all.front();
      all.front() = std::move(candidate);
      outcomes = std::move(all);
      return true;
    }
  }
  return false;
}

/// The outcome at the hints, and those that could be joined to it: with one pinned size larger, and with all of them.
Outcomes widening_outcomes(Env& env, c10::function_ref<Outcome(Point)> attempt) {
  Outcomes outcomes{attempt({})};
  if (!is_usable(outcomes.front())) return outcomes;
  Point all_larger;
  for (const int64_t size : env.sizes_pinned_by(conjunction(env.algebra, outcomes.front().path().conditions()))) {
    for (const int64_t larger : {size + 1, 2 * size}) {
      if (!joined(outcomes, attempt({{size, larger}}))) continue;
      all_larger.emplace(size, larger);
      break;
    }
  }
  if (all_larger.size() > 1) joined(outcomes, attempt(all_larger));
  return outcomes;
}

/// Puts the sizes, strides and offset of `tensor` in their simplest terms under `conditions`.
void simplify_geometry(Env& env, const std::vector<Expr>& conditions, const Tensor& tensor) {
  Sizes numbers = concat(concat(tensor.sym_sizes(), tensor.sym_strides()), tensor.sym_storage_offset());
  std::vector<Expr> simplest;
  env.algebra.suppose(conditions, [&] {
    for (const SymInt& number : numbers) simplest.push_back(env.algebra.simplest(expr_of(env, number)));
  });
  std::ranges::transform(simplest, numbers.begin(), [&](Expr number) { return to_int(env, number); });
  const size_t rank = tensor.dim();
  const Geometry geometry{SizesRef(numbers).slice(0, rank), SizesRef(numbers).slice(rank, rank), numbers.back()};
  storage_of(tensor).grow_to(bytes_needed(geometry, tensor.scalar_type()));
  set_geometry(tensor, geometry);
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
  for (const Outcome& outcome : outcomes)
    any = algebra.apply(Kind::kOr, any, conjunction(algebra, without_implied(algebra, outcome.path().conditions())));
  env.expect(any);
}

}  // namespace

bool answered_without_pins(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer,
                           c10::function_ref<void(c10::function_ref<void()>)> finish) {
  Env& env = *mode.env;
  const Stack args = torch::jit::last(stack, plan.arguments).vec();
  if (!all_are_strided(args)) return false;
  const auto attempt = [&](Point point) { return Outcome(plan, mode, args, answer, {.point = std::move(point)}); };
  const Outcomes outcomes = widening_outcomes(env, attempt);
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
    if (!outcomes.front().is_simplified()) return;
    each_tensor_in(torch::jit::last(stack, plan.returns),
                   [&](const Tensor& result) { simplify_geometry(env, outcomes.front().path().conditions(), result); });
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
