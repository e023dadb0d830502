// How an Env answers questions about unbacked sizes on one path of a call.
#include <c10/util/ScopeExit.h>

#include "fake/symbolic/env.h"

namespace fakecheck::fake::symbolic {

std::vector<Expr> Path::conditions() const {
  std::vector<Expr> all;
  std::ranges::transform(steps, std::back_inserter(all), &Step::condition);
  return all;
}

bool Path::has_own_symbol(Expr expr) const {
  return any_part(expr, [this](Expr part) {
    return part->kind == Kind::kSymbol && std::cmp_greater_equal(part->value, first_own_symbol);
  });
}

void Env::on_path(Path& path, c10::function_ref<void()> body) {
  path.first_own_symbol = symbols.size();
  path_ = &path;
  const auto leave = c10::make_scope_exit([&, before = unbacked_count_] {
    if (path.is_trial) discarded_count_ += unbacked_count_ - before;
    path_ = nullptr;
  });
  body();
}

Expr Env::as_known(Expr expr) {
  expr = algebra.simplest(expr);
  if (path_ == nullptr || expr->hint) return expr;
  if (expr->type == Type::kBool) {
    // The algebra may not see that a step follows from all of them together.
    Expr opposite = algebra.apply(Kind::kNot, expr);
    for (const Path::Step& step : path_->steps) {
      Expr taken = algebra.simplest(step.condition);
      if (taken == expr || taken == opposite) return algebra.boolean(taken == expr);
    }
  }
  algebra.suppose(path_->conditions(), [&] { expr = algebra.simplest(expr); });
  return expr;
}

bool Env::added_step(Expr condition, bool answer, Path::Question question) {
  // A loop up to an unbacked size would never end.
  constexpr size_t kMostSteps = 32;
  if (path_ == nullptr || !path_->is_trial || path_->has_own_symbol(condition)) return false;
  if (path_->steps.size() == kMostSteps) throw_data_dependent(condition);
  path_->steps.push_back({answer ? algebra.simplest(condition) : algebra.apply(Kind::kNot, condition), question});
  return true;
}

}  // namespace fakecheck::fake::symbolic
