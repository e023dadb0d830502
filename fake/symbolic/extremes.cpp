// Minima and maxima of integers, kept from growing when a slice is sliced again.
#include "fake/symbolic/algebra.h"

namespace fakecheck::fake::symbolic {
namespace {

/// A minimum or maximum of `value` and a constant.
struct Bounded {
  Expr value;
  int64_t bound;
};

std::optional<Bounded> as_bounded(Kind kind, Expr expr) {
  if (expr->kind != kind) return std::nullopt;
  Expr first = expr->operands[0];
  Expr second = expr->operands[1];
  if (first->is_constant()) return Bounded{second, first->value};
  return second->is_constant() ? std::optional(Bounded{first, second->value}) : std::nullopt;
}

/// The term without one of its factors.
Term without(Term term, Expr factor) {
  term.factors.erase(std::ranges::find(term.factors, factor));
  return term;
}

/// The factor by which `term` exceeds `rest`, or null if they differ otherwise.
Expr further_factor(const Term& term, const Term& rest) {
  if (term.coefficient != rest.coefficient) return nullptr;
  const auto* found =
      std::ranges::find_if(term.factors, [&](Expr factor) { return without(term, factor).factors == rest.factors; });
  return found != term.factors.end() ? *found : nullptr;
}

}  // namespace

Expr Algebra::extreme(Kind kind, Expr a, Expr b) {
  if (b->id < a->id) std::swap(a, b);
  for (const auto& [low, high] : {std::pair(a, b), std::pair(b, a)}) {
    if (compare(Kind::kLe, low, high) == boolean(true)) return kind == Kind::kMin ? low : high;
    if (low->kind == kind && std::ranges::count(low->operands, high) > 0) return low;
  }
  for (const auto& [nested, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (Expr flat = flattened(kind, nested, other)) return flat;
  }
  return make(kind, Type::kInt, a, b);
}

Expr Algebra::flattened(Kind kind, Expr nested, Expr other) {
  const bool is_shifted = nested->kind == Kind::kSum && nested->operands.size() == 1 && nested->coefficients[0] == 1;
  const auto inner = as_bounded(kind, is_shifted ? nested->operands[0] : nested);
  if (!inner || !other->is_constant()) return nullptr;
  const int64_t shift = is_shifted ? nested->value : 0;
  int64_t bound = 0;
  if (__builtin_add_overflow(inner->bound, shift, &bound)) return nullptr;
  // A shift that would overflow the value's own constant stays outside.
  int64_t constant = 0;
  if (__builtin_add_overflow(Polynomial(inner->value).constant(), shift, &constant)) return nullptr;
  bound = kind == Kind::kMin ? std::min(bound, other->value) : std::max(bound, other->value);
  return extreme(kind, from(Polynomial(inner->value) + Polynomial(shift)), integer(bound));
}

Polynomial Algebra::with_minima_joined(Polynomial sum) {
  for (const Term& later : sum.terms()) {
    for (Expr factor : later.factors) {
      const auto next = as_bounded(Kind::kMin, factor);
      const auto left = next && next->bound > 0 ? as_bounded(Kind::kMax, next->value) : std::nullopt;
      if (!left || left->bound != 0) continue;
      const Term rest = without(later, factor);
      for (const Term& earlier : sum.terms()) {
        Expr other = further_factor(earlier, rest);
        const auto first = other != nullptr ? as_bounded(Kind::kMin, other) : std::nullopt;
        int64_t both = 0;
        if (!first || first->bound < 0 || __builtin_add_overflow(first->bound, next->bound, &both) ||
            from(Polynomial(first->value) - Polynomial(first->bound)) != left->value)
          continue;
        Expr joined = extreme(Kind::kMin, first->value, integer(both));
        sum.add(Polynomial(joined) - Polynomial(other) - Polynomial(factor), rest);
        return sum;
      }
    }
  }
  return sum;
}

}  // namespace fakecheck::fake::symbolic
