#include "fake/dispatch/paths/paths.h"

#include <c10/util/ScopeExit.h>

#include "fake/dispatch/out/guard.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

using symbolic::Env;
using symbolic::Expr;
using symbolic::Kind;
using symbolic::Path;
using torch::jit::Stack;
using Outcomes = std::vector<Outcome>;
using Chosen = std::vector<const Outcome*>;

/// Whether the path goes against a presumed answer.
bool is_unusual(const Path& path) {
  return std::ranges::any_of(path.steps, [](const Path::Step& step) {
    return step.question == Path::Question::kPresumed && !step.is_general;
  });
}

/// Adds to the outcome of the general path those of all others.
Outcomes with_other_paths(Env& env, Outcome general, c10::function_ref<Outcome(Path)> attempt) {
  constexpr size_t kMostPaths = 128;
  Outcomes outcomes{std::move(general)};
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const std::vector<Path::Step> steps = outcomes[i].path().steps;
    // The steps up to its last turn are those of an earlier path.
    for (size_t turn = steps.size(); turn > 0 && steps[turn - 1].is_general; --turn) {
      const Path::Step& step = steps[turn - 1];
      if (step.question == Path::Question::kCheck) continue;
      if (outcomes.size() == kMostPaths) env.throw_data_dependent(steps.front().condition);
      Path other{.steps = {steps.begin(), steps.begin() + turn}};
      other.steps.back() = {env.algebra.apply(Kind::kNot, step.condition), step.question, /*is_general=*/false};
      outcomes.push_back(attempt(std::move(other)));
    }
  }
  return outcomes;
}

/// How many steps two paths share.
size_t shared_steps(const Path& a, const Path& b) {
  constexpr auto kCondition = &Path::Step::condition;
  return std::ranges::mismatch(a.steps, b.steps, {}, kCondition, kCondition).in1 - a.steps.begin();
}

/// `candidate`, and then the others of `possible` that its answer serves. Nothing if one that counts has another
/// answer. A corner that goes against a presumed answer doesn't count, as where a size of 1 would broadcast.
Chosen served_by(const Outcome& candidate, const Chosen& possible) {
  if (!candidate.is_answered()) return {};
  Chosen served{&candidate};
  for (const Outcome* other : possible) {
    if (other == &candidate) continue;
    const bool counts = !other->is_corner() || !(is_unusual(other->path()) || other->path().defies_a_presumption) ||
                        is_unusual(candidate.path());
    if (candidate.covers(*other) || (!counts && !other->is_answered())) {
      served.push_back(other);
    } else if (counts) {
      return {};
    }
  }
  // A value that it read would be built into the answer.
  return candidate.path().read_a_value && served.size() > 1 ? Chosen() : served;
}

/// The paths on which the call is taken to be valid, starting with the one that gives the answer.
Chosen choose(Env& env, const Outcomes& outcomes) {
  Chosen possible;
  for (const Outcome& outcome : outcomes) {
    if (!outcome.is_invalid()) possible.push_back(&outcome);
  }
  if (possible.empty()) outcomes.front().rethrow();
  if (possible.size() == 1) return possible;
  std::ranges::stable_partition(possible, [](const Outcome* outcome) { return !outcome->is_corner(); });
  for (const Outcome* candidate : possible) {
    if (Chosen served = served_by(*candidate, possible); !served.empty()) return served;
  }
  const Outcome& first = *possible.front();
  if (!first.is_answered()) first.rethrow();
  const Outcome* other = *std::find_if(possible.begin() + 1, possible.end() - 1,
                                       [&](const Outcome* each) { return !first.covers(*each); });
  const size_t fork = std::min(shared_steps(first.path(), other->path()), first.path().steps.size() - 1);
  env.throw_data_dependent(first.path().steps[fork].condition);
}

/// Asserts that the sizes take one of the chosen paths: each step holds, unless another of them turns off there.
void assert_one_of(Env& env, const Chosen& chosen) {
  symbolic::Algebra& algebra = env.algebra;
  for (const Outcome* outcome : chosen) {
    const Path& path = outcome->path();
    Expr went_elsewhere = algebra.boolean(false);
    std::vector<Expr> claims;
    for (size_t i = 0; i < path.steps.size(); ++i) {
      Expr condition = path.steps[i].condition;
      if (std::ranges::any_of(chosen, [&](const Outcome* other) { return shared_steps(path, other->path()) == i; })) {
        went_elsewhere = algebra.apply(Kind::kOr, went_elsewhere, algebra.apply(Kind::kNot, condition));
      } else {
        claims.push_back(algebra.apply(Kind::kOr, went_elsewhere, condition));
      }
    }
    for (Expr claim : without_implied(algebra, std::move(claims))) env.expect(claim);
  }
}

/// `general` is the outcome of the general path.
void answer_by_paths(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer, Outcome general, Finish finish) {
  Env& env = *mode.env;
  const Stack args = torch::jit::last(stack, plan.arguments).vec();
  const auto attempt = [&](Path start) { return Outcome(plan, mode, args, answer, std::move(start)); };
  const auto plainly = [&] { answer(stack); };
  const Outcomes outcomes = with_other_paths(env, std::move(general), attempt);
  const Chosen chosen = choose(env, outcomes);
  assert_one_of(env, chosen);
  if (chosen.size() == 1) return finish(plainly, OtherPaths::kNone);
  Path path{.steps = chosen.front()->path().steps, .is_trial = false};
  const auto forget = c10::make_scope_exit([&] { each_tensor_in(args, symbolic::forget_layout); });
  const bool only_corners = std::ranges::all_of(std::span(chosen).subspan(1), &Outcome::is_corner);
  finish([&] { env.on_path(path, plainly); }, only_corners ? OtherPaths::kCorners : OtherPaths::kAny);
}

}  // namespace

bool all_are_strided(c10::ArrayRef<c10::IValue> args) {
  bool strided = true;
  each_tensor_in(args, [&](const at::Tensor& tensor) {
    strided = strided && tensor.layout() == at::kStrided && !tensor.is_quantized() && !tensor.is_nested();
  });
  return strided;
}

std::vector<Expr> without_implied(symbolic::Algebra& algebra, std::vector<Expr> claims) {
  for (Expr& claim : claims) {
    Expr asked = std::exchange(claim, algebra.boolean(true));
    algebra.suppose(claims, [&] {
      if (algebra.simplest(asked) != algebra.boolean(true)) claim = asked;
    });
  }
  return claims;
}

void answer_or_try_paths(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer) {
  const Stack args = torch::jit::last(stack, plan.arguments).vec();
  const size_t below = stack.size() - args.size();
  const size_t presumptions = mode.env->presumptions();
  try {
    const OutGuard guard(plan, args);
    return answer(stack);
  } catch (const GuardOnDataDependentSymbol&) {
    if (!all_are_strided(args)) throw;
  } catch (const c10::Error& error) {
    // A call may be invalid only because two sizes were presumed to differ.
    if (refusal_in(error) || mode.env->presumptions() == presumptions || !all_are_strided(args)) throw;
  }
  stack.resize(below);
  stack.insert(stack.end(), args.begin(), args.end());
  const auto finish = [](c10::function_ref<void()> proceed, OtherPaths /*others*/) { proceed(); };
  answer_by_paths(plan, mode, stack, answer, Outcome(plan, mode, args, answer, /*start=*/{}), finish);
}

void try_paths_and_answer(const Plan& plan, ModeState& mode, Stack& stack, Answerer answer, Finish finish) {
  const c10::ArrayRef<c10::IValue> args = torch::jit::last(stack, plan.arguments);
  if (!all_are_strided(args)) return answer(stack);
  Outcome general(plan, mode, args, answer, /*start=*/{});
  if (general.is_answered() && !general.path().branches) return answer(stack);
  answer_by_paths(plan, mode, stack, answer, std::move(general), finish);
}

}  // namespace fakecheck::fake
