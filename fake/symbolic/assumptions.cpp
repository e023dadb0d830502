// What guards and checks teach: narrower ranges, and symbols that others can replace.
#include <c10/util/ScopeExit.h>

#include "fake/symbolic/algebra.h"

namespace fakecheck::fake::symbolic {

Range Algebra::range_of(Expr expr) {
  if (expr->range_time == time_) return expr->range;
  const auto of_part = [this](Expr part) { return range_of(part); };
  Range range = range_from(*expr, of_part) & expr->assumed;
  if (expr->kind == Kind::kSum && expr->operands.size() > 1) {
    const Polynomial polynomial(expr);
    if (range.lowest < 0 && range.highest > 0) range = range & range_by_shifting(polynomial, of_part);
    // A comparison may have bounded the same terms, in its own scale.
    const int64_t scale = expr->coefficients[0] < 0 ? -polynomial.content() : polynomial.content();
    Expression bounded{.kind = Kind::kSum, .operands = expr->operands};
    for (const int64_t coefficient : expr->coefficients) bounded.coefficients.push_back(coefficient / scale);
    if (const auto known = interned_.find(&bounded); known != interned_.end()) {
      range = range & ((*known)->assumed * Range::point(scale) + Range::point(expr->value));
    }
  }
  expr->range_time = time_;
  return expr->range = range;
}

Expr Algebra::rebuilt(Expr expr) {
  if (expr->replacement != nullptr) return simplest(expr->replacement);
  const auto& parts = expr->operands;
  if (expr->kind == Kind::kSymbol) return expr;
  if (expr->kind != Kind::kSum && expr->kind != Kind::kProduct) {
    return compute(expr->kind, simplest(parts[0]), parts.size() > 1 ? simplest(parts[1]) : nullptr);
  }
  if (std::ranges::all_of(parts, [this](Expr part) { return simplest(part) == part; })) return expr;
  Polynomial total(expr->kind == Kind::kSum ? expr->value : 1);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (expr->kind == Kind::kSum) {
      total.add(Polynomial(simplest(parts[i])), {{}, expr->coefficients[i]});
    } else {
      total = total * Polynomial(simplest(parts[i]));
    }
  }
  return from(total);
}

Expr Algebra::simplify(Expr expr) {
  expr->simplest_time = time_;
  expr->simplest = expr;
  const Range range = range_of(expr);
  if (!range.is_point()) return expr->simplest = rebuilt(expr);
  return expr->simplest =
             expr->type == Type::kBool ? boolean(range.lowest != 0) : integer(static_cast<int64_t>(range.lowest));
}

void Algebra::narrow(Expr expr, Range range) {
  if (before_ != nullptr) before_->push_back({expr, expr->assumed, expr->replacement});
  if (expr->kind != Kind::kSymbol && expr->assumed == Range()) narrowed_.push_back(expr);
  expr->assumed = expr->assumed & range;
  ++time_;
  narrow_operands(expr, range);
}

void Algebra::narrow_operands(Expr expr, Range range) {
  constexpr Bound kLargest = 0x1p31L;
  const auto& parts = expr->operands;
  const auto within = [&](Expr part, Bound lowest, Bound highest) {
    assume_within(
        part, {std::abs(lowest) < kLargest ? lowest : -kInfinity, std::abs(highest) < kLargest ? highest : kInfinity});
  };
  if (expr->type != Type::kInt) return;
  if (expr->kind == Kind::kProduct && range.lowest > 0) {
    for (Expr factor : parts) {
      if (range_of(factor).lowest == 0) within(factor, 1, kInfinity);
    }
  } else if (expr->kind == Kind::kFloorDiv && parts[1]->is_constant() && parts[1]->value > 0) {
    const auto divisor = static_cast<Bound>(parts[1]->value);
    within(parts[0], range.lowest * divisor, (range.highest + 1) * divisor - 1);
  } else if (expr->kind == Kind::kMin) {
    for (size_t i = 0; i < parts.size(); ++i)
      within(parts[i], range.lowest, range_of(parts[1 - i]).lowest > range.highest ? range.highest : kInfinity);
  } else if (expr->kind == Kind::kMax) {
    for (size_t i = 0; i < parts.size(); ++i)
      within(parts[i], range_of(parts[1 - i]).highest < range.lowest ? range.lowest : -kInfinity, range.highest);
  }
}

void Algebra::assume_within(Expr expr, Range range) {
  if (range.lowest > -kInfinity) assume(apply(Kind::kLe, integer(static_cast<int64_t>(range.lowest)), expr));
  if (range.highest < kInfinity) assume(apply(Kind::kLe, expr, integer(static_cast<int64_t>(range.highest))));
}

void Algebra::eliminate_a_symbol(Expr polynomial, int64_t value) {
  Expr chosen = nullptr;
  Expr replacement = nullptr;
  const Polynomial zero = Polynomial(polynomial) - Polynomial(value);
  for (const Term& term : zero.terms()) {
    if (term.factors.size() != 1 || term.factors[0]->kind != Kind::kSymbol || std::abs(term.coefficient) != 1) continue;
    Expr symbol = term.factors[0];
    const Polynomial rest = Polynomial(symbol) - zero * Polynomial(term.coefficient);
    // A difference would hide that a size is positive, and data must not take a hint away.
    const auto spoils = [&](const Term& other) {
      return (other.coefficient < 0 && !other.factors.empty()) || std::ranges::any_of(other.factors, [&](Expr factor) {
               return (symbol->hint && !factor->hint) || any_part(factor, [&](Expr part) { return part == symbol; });
             });
    };
    if (std::ranges::any_of(rest.terms(), spoils)) continue;
    chosen = symbol;
    replacement = from(rest);
  }
  if (chosen == nullptr) return;
  if (before_ != nullptr) before_->push_back({chosen, chosen->assumed, chosen->replacement});
  chosen->replacement = replacement;
  ++time_;
  assume_within(replacement, chosen->assumed);
  for (Expr known : std::vector(narrowed_)) {
    if (!any_part(known, [&](Expr part) { return part == chosen; })) continue;
    if (known->type == Type::kInt) {
      assume_within(rebuilt(known), known->assumed);
    } else {
      assume(known->assumed.lowest != 0 ? rebuilt(known) : negate(rebuilt(known)));
    }
  }
}

void Algebra::assume(Expr condition) {
  condition = simplest(condition);
  if (condition->is_constant()) return;
  const auto& parts = condition->operands;
  const bool holds = condition->kind != Kind::kNot;
  Expr claim = holds ? condition : parts[0];
  if (condition->kind == Kind::kAnd) {
    for (Expr part : parts) assume(part);
  } else if (claim->operands.empty() || claim->operands[0]->type != Type::kInt) {
    narrow(claim, Range::point(holds ? 1 : 0));
  } else if (claim->kind == Kind::kLe) {
    const bool from_below = parts[0]->is_constant();
    const auto bound = static_cast<Bound>(parts[from_below ? 0 : 1]->value);
    narrow(parts[from_below ? 1 : 0], from_below ? Range{.lowest = bound} : Range{.highest = bound});
  } else if (holds) {
    eliminate_a_symbol(parts[0], parts[1]->value);
    narrow(parts[0], Range::point(parts[1]->value));
  } else {
    // A value at the end of a range comes off it.
    const Range range = range_of(claim->operands[0]);
    const auto value = static_cast<Bound>(claim->operands[1]->value);
    if (value == range.lowest) narrow(claim->operands[0], {.lowest = value + 1});
    if (value == range.highest) narrow(claim->operands[0], {.highest = value - 1});
    narrow(claim, Range::point(0));
  }
}

void Algebra::suppose(std::span<const Expr> conditions, c10::function_ref<void()> body) {
  std::vector<Known> before;
  before_ = &before;
  const auto forget = c10::make_scope_exit([&, narrowed = narrowed_.size()] {
    for (; !before.empty(); before.pop_back()) {
      before.back().expr->assumed = before.back().assumed;
      before.back().expr->replacement = before.back().replacement;
    }
    narrowed_.resize(narrowed);
    before_ = nullptr;
    ++time_;
  });
  for (Expr condition : conditions) assume(condition);
  body();
}

}  // namespace fakecheck::fake::symbolic
