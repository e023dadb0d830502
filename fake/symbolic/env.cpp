#include "fake/symbolic/env.h"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

namespace fakecheck::fake::symbolic {

Expr Env::backed(const Source& source, int64_t value, Dim dim) {
  TORCH_CHECK(value >= 0, source.str(), " can't be negative, but is ", value);
  if (dim == Dim::kStatic || (value < 2 && options_.specialize_zero_one)) return algebra.integer(value);
  if (const auto duck = ducks_.find(value); dim == Dim::kDuck && duck != ducks_.end()) return duck->second;
  const Range range{.lowest = options_.specialize_zero_one ? 2.0L : 0.0L};
  Expr expr = algebra.symbol(Type::kInt, std::ssize(symbols), range, value);
  symbols.push_back({expr, fmt::format("s{}", symbols.size() - unbacked_count_), source, range});
  if (dim == Dim::kDuck) ducks_.emplace(value, expr);
  return expr;
}

Expr Env::unbacked(Type type, const std::string& origin, Range range) {
  TORCH_CHECK(range.lowest <= range.highest, origin, ": a symbol's range can't be empty");
  if (way_ != nullptr) throw NeedsValue();
  Expr expr = algebra.symbol(type, std::ssize(symbols), range, std::nullopt);
  symbols.push_back({expr, fmt::format("u{}", unbacked_count_++ - discarded_count_), std::nullopt, range, origin});
  return expr;
}

void Env::record(std::vector<Expr>& list, Expr condition) {
  list.push_back(condition);
  algebra.assume(condition);
}

bool Env::follow(Way& way, Expr condition) {
  Expr opposite = algebra.apply(Kind::kNot, condition);
  for (const auto& [asked, answer] : way.branches) {
    if (asked == condition || asked == opposite) return answer == (asked == condition);
  }
  way.branches.emplace_back(condition, false);
  return false;
}

std::optional<bool> Env::decide(Expr condition) {
  condition = as_known(condition);
  if (condition->is_constant()) return condition->value != 0;
  if (way_ != nullptr) return follow(*way_, condition);
  if (condition->hint) {
    if (path_ != nullptr && path_->point) return decide_at_point(condition);
    const bool holds = std::get<int64_t>(*condition->hint) != 0;
    Expr taken = holds ? condition : algebra.apply(Kind::kNot, condition);
    if (watches_for_pins_ && !sizes_pinned_by(taken).empty()) throw WouldPin();
    record(guards, taken);
    return holds;
  }
  if (condition->kind != Kind::kAnd && condition->kind != Kind::kOr) return std::nullopt;
  const bool decisive = condition->kind == Kind::kOr;
  const auto first = decide(condition->operands[0]);
  if (first == decisive) return first;
  const auto second = decide(condition->operands[1]);
  return second == decisive || first ? second : std::nullopt;
}

std::optional<bool> Env::decide_needed(Expr condition) {
  const auto restore =
      c10::make_scope_exit([this, watched = std::exchange(watches_for_pins_, false)] { watches_for_pins_ = watched; });
  return decide(condition);
}

void Env::watching_for_pins(c10::function_ref<void()> body) {
  watches_for_pins_ = true;
  const auto stop = c10::make_scope_exit([this] { watches_for_pins_ = false; });
  body();
}

bool Env::guard(Expr condition) {
  if (path_ != nullptr && !algebra.simplest(condition)->hint) path_->branches = true;
  if (const auto holds = decide(condition)) return *holds;
  const bool general = for_large_sizes(condition).value_or(false);
  if (!added_step(condition, general, Path::Question::kBranch)) throw_data_dependent(condition);
  return general;
}

bool Env::presume(Expr condition, bool general) {
  if (const auto holds = decide(condition)) {
    if (path_ != nullptr && *holds != general && !algebra.simplest(condition)->hint) path_->defies_a_presumption = true;
    return *holds;
  }
  added_step(condition, general, Path::Question::kPresumed);
  ++presumptions_;
  return general;
}

bool Env::guard_for_large_sizes(Expr condition) {
  if (const auto holds = decide(condition)) return *holds;
  const auto holds = for_large_sizes(condition);
  if (!holds) throw_data_dependent(condition);
  return *holds;
}

std::optional<bool> Env::for_large_sizes(Expr condition) {
  const std::function<std::optional<Constant>(Expr)> value_of = [&](Expr expr) -> std::optional<Constant> {
    constexpr Bound kLarge = 8191;
    if (expr->hint || expr->kind != Kind::kSymbol) return expr->hint ? expr->hint : value_from(*expr, value_of);
    if (expr->type != Type::kInt || expr->assumed.lowest < 0) return std::nullopt;
    return static_cast<int64_t>(std::clamp(kLarge, expr->assumed.lowest, expr->assumed.highest));
  };
  const auto value = value_of(algebra.simplest(condition));
  return value ? std::optional(std::get<int64_t>(*value) != 0) : std::nullopt;
}

Constant Env::specialise(Expr expr) {
  expr = algebra.simplest(expr);
  if (way_ != nullptr && !expr->is_constant()) throw NeedsValue();
  if (!expr->hint && path_ != nullptr && path_->is_trial) {
    expr = as_known(expr);
    path_->branches = path_->read_a_value = true;
  }
  if (!expr->hint) throw_data_dependent(expr);
  const Constant value = *expr->hint;
  if (expr->is_constant()) return value;
  const auto* whole = std::get_if<int64_t>(&value);
  Expr is_so = algebra.apply(Kind::kEq, expr,
                             whole != nullptr ? algebra.integer(*whole) : algebra.real(std::get<double>(value)));
  if (path_ != nullptr && path_->point) {
    // The value may be built into a tensor, so it must hold on every path.
    TORCH_CHECK(value_at(expr, *path_->point) == value, "the call needs the value of `", text(expr), "`");
    if (!is_so->is_constant()) record(guards, is_so);
  } else {
    decide_needed(is_so);
  }
  return value;
}

bool Env::expect(Expr condition) {
  if (const auto holds = decide_needed(condition)) return *holds;
  if (path_ != nullptr && path_->is_trial) {
    added_step(condition, /*answer=*/true, Path::Question::kCheck);
  } else {
    record(assertions, algebra.simplest(condition));
  }
  return true;
}

bool Env::each_way(const std::function<bool()>& body) {
  constexpr int kMostWays = 64;
  if (way_ != nullptr) return false;
  Way way;
  way_ = &way;
  const auto leave = c10::make_scope_exit([this] { way_ = nullptr; });
  try {
    for (int ways = 0; ways < kMostWays && body(); ++ways) {
      while (!way.branches.empty() && way.branches.back().second) way.branches.pop_back();
      if (way.branches.empty()) return true;
      way.branches.back().second = true;
    }
  } catch (const NeedsValue&) {
    return false;
  }
  return false;
}

std::string Env::text(Expr expr) const {
  return to_string(expr, [this](int64_t number) { return symbols[number].name; });
}

std::string Env::text_with_sources(Expr expr) const {
  return to_string(expr, [this](int64_t number) {
    const Symbol& symbol = symbols[number];
    return symbol.source ? symbol.source->str() : symbol.name;
  });
}

void Env::throw_data_dependent(Expr expr) const {
  std::string message = fmt::format("`{}` rests on the data, so nothing can branch on it", text_with_sources(expr));
  for (const Symbol& symbol : symbols) {
    if (symbol.source || !any_part(expr, [&](Expr part) { return part == symbol.expr; })) continue;
    message += fmt::format("; {} was made by {}", symbol.name, symbol.origin);
  }
  throw GuardOnDataDependentSymbol(message);
}

}  // namespace fakecheck::fake::symbolic
