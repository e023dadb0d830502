#include "fake/symbolic/polynomial.h"

#include <c10/util/Exception.h>

#include <numeric>

namespace fakecheck::fake::symbolic {
namespace {

constexpr auto kId = [](Expr expr) { return expr->id; };

/// A monomial order, as long division needs.
bool comes_before(const Factors& a, const Factors& b) {
  return a.size() != b.size() ? a.size() > b.size() : std::ranges::lexicographical_compare(a, b, {}, kId, kId);
}

Factors factors_of(Expr monomial) {
  return monomial->kind == Kind::kProduct ? Factors(monomial->operands.begin(), monomial->operands.end())
                                          : Factors{monomial};
}

Term times(const Term& a, const Term& b) {
  Term product;
  std::ranges::merge(a.factors, b.factors, std::back_inserter(product.factors), {}, kId, kId);
  if (__builtin_mul_overflow(a.coefficient, b.coefficient, &product.coefficient)) throw_overflow();
  return product;
}

}  // namespace

void throw_overflow() { TORCH_CHECK(false, "a symbolic size overflows 64 bits, or is divided by zero"); }

Polynomial::Polynomial(Expr expr) {
  if (expr->kind == Kind::kSum) {
    for (size_t i = 0; i < expr->operands.size(); ++i)
      terms_.push_back({factors_of(expr->operands[i]), expr->coefficients[i]});
  }
  add(expr->kind == Kind::kSum || expr->is_constant() ? Term{{}, expr->value} : Term{factors_of(expr), 1});
}

void Polynomial::add(const Term& term) {
  auto* place = std::ranges::lower_bound(terms_, term.factors, comes_before, &Term::factors);
  if (place == terms_.end() || place->factors != term.factors) place = terms_.insert(place, {term.factors, 0});
  // The lowest integer is left out too, so that any coefficient can be negated.
  if (__builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient) ||
      place->coefficient == INT64_MIN)
    throw_overflow();
  if (place->coefficient == 0) terms_.erase(place);
}

void Polynomial::add(const Polynomial& other, const Term& factor) {
  for (const Term& term : other.terms_) add(times(term, factor));
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  sum.add(other, {{}, 1});
  return sum;
}

Polynomial Polynomial::operator-(const Polynomial& other) const {
  Polynomial difference = *this;
  difference.add(other, {{}, -1});
  return difference;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product;
  for (const Term& term : terms_) product.add(other, term);
  return product;
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  const Term& lead = divisor.terms_.front();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.terms_.empty();) {
    const Term& next = rest.terms_.front();
    if (next.coefficient % lead.coefficient != 0 || !std::ranges::includes(next.factors, lead.factors, {}, kId, kId))
      return std::nullopt;
    Term step{{}, next.coefficient / lead.coefficient};
    std::ranges::set_difference(next.factors, lead.factors, std::back_inserter(step.factors), {}, kId, kId);
    quotient.add(step);
    rest.add(divisor, {step.factors, -step.coefficient});
  }
  return quotient;
}

int64_t Polynomial::content() const {
  int64_t divisor = 0;
  for (const Term& term : terms_) divisor = term.factors.empty() ? divisor : std::gcd(divisor, term.coefficient);
  return divisor;
}

Factors Polynomial::common_factors() const {
  Factors common = terms_.empty() ? Factors() : terms_.front().factors;
  for (const Term& term : terms_) {
    Factors both;
    std::ranges::set_intersection(common, term.factors, std::back_inserter(both), {}, kId, kId);
    common = both;
  }
  return common;
}

Range range_by_shifting(const Polynomial& polynomial, const std::function<Range(Expr)>& range_of) {
  // These keep the work small, and the coefficients far from overflow.
  constexpr size_t kMostFactors = 7;
  constexpr Bound kLargest = 0x1p50L;
  Polynomial shifted;
  for (const Term& term : polynomial.terms()) {
    if (term.factors.size() > kMostFactors) return {};
    Polynomial expanded(term.coefficient);
    Bound size = std::abs(static_cast<Bound>(term.coefficient));
    for (Expr factor : term.factors) {
      const Bound lowest = range_of(factor).lowest;
      size *= std::abs(lowest) + 1;
      if (size > kLargest) return {};
      expanded = expanded * (Polynomial(factor) + Polynomial(static_cast<int64_t>(lowest)));
    }
    shifted = shifted + expanded;
  }
  Range range = Range::point(shifted.constant());
  for (const Term& term : shifted.terms()) {
    if (!term.factors.empty())
      (term.coefficient > 0 ? range.highest : range.lowest) = term.coefficient > 0 ? kInfinity : -kInfinity;
  }
  return range;
}

}  // namespace fakecheck::fake::symbolic
