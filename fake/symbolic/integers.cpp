// The canonical forms of integer expressions and of their comparisons.
#include <numeric>

#include "fake/symbolic/algebra.h"

namespace fakecheck::fake::symbolic {
namespace {

/// `polynomial` is `whole * divisor + rest`, where the rest's constant term is from 0 to below the divisor.
struct Split {
  Polynomial whole;
  Polynomial rest;
};

Split split(const Polynomial& polynomial, int64_t divisor) {
  Split parts;
  for (const Term& term : polynomial.terms()) {
    const bool goes = term.factors.empty() || term.coefficient % divisor == 0;
    const int64_t left = goes ? modulo(term.coefficient, divisor) : term.coefficient;
    parts.whole.add({term.factors, goes ? floor_divided(term.coefficient, divisor) : 0});
    parts.rest.add({term.factors, left});
  }
  return parts;
}

/// Every value of an integer expression fits 64 bits, or evaluating it is an error.
Range representable(Range range) {
  return range & Range{Range::point(INT64_MIN).lowest, Range::point(INT64_MAX).highest};
}

}  // namespace

Expr Algebra::from(const Polynomial& polynomial) {
  if (polynomial.is_constant()) return integer(polynomial.constant());
  Expression sum{.kind = Kind::kSum, .value = polynomial.constant()};
  for (const Term& term : polynomial.terms()) {
    if (term.factors.empty()) continue;
    Expr monomial = term.factors.size() == 1
                        ? term.factors[0]
                        : settled({.kind = Kind::kProduct, .operands = {term.factors.begin(), term.factors.end()}});
    if (monomial->is_constant()) {
      Polynomial known = polynomial;
      known.add({term.factors, -term.coefficient});
      known.add(Polynomial(monomial), {{}, term.coefficient});
      return from(known);
    }
    sum.operands.push_back(monomial);
    sum.coefficients.push_back(term.coefficient);
  }
  if (sum.value == 0 && sum.operands.size() == 1 && sum.coefficients[0] == 1) return sum.operands[0];
  return settled(std::move(sum));
}

Expr Algebra::divide(Expr a, Expr b) {
  if (b->hint == Constant(int64_t{0})) throw_overflow();
  const Polynomial dividend(a);
  if (const auto quotient = dividend.divided_by(Polynomial(b))) return from(*quotient);
  if (!b->is_constant()) return make(Kind::kFloorDiv, Type::kInt, a, b);
  if (b->value < 0) return divide(from(Polynomial() - dividend), integer(-b->value));

  const auto [whole, rest] = split(dividend, b->value);
  const int64_t common = std::gcd(rest.content(), b->value);
  Expr top = from(split(rest, common).whole);
  Expr bottom = integer(b->value / common);
  const bool nested = top->kind == Kind::kFloorDiv && top->operands[1]->is_constant();
  Expr quotient = bottom->value == 1 ? top
                  : nested           ? divide(top->operands[0], apply(Kind::kMul, top->operands[1], bottom))
                                     : make(Kind::kFloorDiv, Type::kInt, top, bottom);
  return from(whole + Polynomial(quotient));
}

Expr Algebra::remainder(Expr a, Expr b) {
  if (b->hint == Constant(int64_t{0})) throw_overflow();
  if (Polynomial(a).divided_by(Polynomial(b))) return integer(0);
  if (b->is_constant() && b->value > 0) a = from(split(Polynomial(a), b->value).rest);
  const Range range = range_of(a);
  return range.lowest >= 0 && range.highest < range_of(b).lowest ? a : make(Kind::kMod, Type::kInt, a, b);
}

Expr Algebra::compare(Kind kind, Expr a, Expr b) {
  const Range left = representable(range_of(a));
  const Range right = representable(range_of(b));
  if (left.highest < right.lowest || left.lowest > right.highest)
    return boolean(kind != Kind::kEq && left.highest < right.lowest);
  if (kind == Kind::kLe && left.highest == right.lowest) return boolean(true);
  if (kind == Kind::kLt && left.lowest == right.highest) return boolean(false);

  Polynomial difference = Polynomial(b) - Polynomial(a);
  for (Expr factor : difference.common_factors()) {
    if (range_of(factor).lowest > 0) difference = difference.divided_by(Polynomial(factor)).value_or(difference);
  }
  // What is asked is now `difference == 0` or `difference >= 0`.
  if (kind == Kind::kLt) difference.add({{}, -1});
  if (difference.is_constant())
    return boolean(kind == Kind::kEq ? difference.constant() == 0 : difference.constant() >= 0);

  const int64_t content = difference.content();
  if (kind == Kind::kEq && difference.constant() % content != 0) return boolean(false);
  const Polynomial reduced = split(difference, content).whole;
  const int64_t offset = reduced.constant();
  const bool negated = reduced.terms().front().coefficient < 0;
  Expr variable = from(negated ? Polynomial(offset) - reduced : reduced - Polynomial(offset));
  Expr bound = integer(negated ? offset : -offset);
  if (kind == Kind::kEq && variable->kind == Kind::kProduct && bound->value != 0) {
    // No factor of a product other than 0 is larger than the product.
    const auto exceeds = [&](Expr factor) {
      return range_of(factor).lowest > std::abs(static_cast<Bound>(bound->value));
    };
    if (std::ranges::any_of(variable->operands, exceeds)) return boolean(false);
  }
  if (kind == Kind::kEq) return make(kind, Type::kBool, variable, bound);
  return negated ? make(Kind::kLe, Type::kBool, variable, bound) : make(Kind::kLe, Type::kBool, bound, variable);
}

}  // namespace fakecheck::fake::symbolic
