// Integer expressions taken apart into terms, for arithmetic on them. Internal.
#pragma once

#include "fake/symbolic/expression.h"

namespace fakecheck::fake::symbolic {

/// Expressions that are neither constants, sums nor products, sorted by id, with repeats.
using Factors = c10::SmallVector<Expr, 4>;

struct Term {
  Factors factors;  ///< none for the constant term
  int64_t coefficient = 0;
};

/// Arithmetic throws where a coefficient overflows.
class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(Expr expr);
  explicit Polynomial(int64_t constant) { add({{}, constant}); }

  /// Of the highest degree first. None has a coefficient of 0.
  const c10::SmallVector<Term, 3>& terms() const { return terms_; }
  int64_t constant() const { return !terms_.empty() && terms_.back().factors.empty() ? terms_.back().coefficient : 0; }
  bool is_constant() const { return terms_.empty() || terms_.front().factors.empty(); }

  void add(const Term& term);
  /// Adds `other` times `factor`.
  void add(const Polynomial& other, const Term& factor);

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const;
  Polynomial operator*(const Polynomial& other) const;

  /// The quotient, if the division leaves nothing over.
  std::optional<Polynomial> divided_by(const Polynomial& divisor) const;
  /// The greatest common divisor of the coefficients, but for the constant term's. 0 if there is no other.
  int64_t content() const;
  /// The factors that every term has.
  Factors common_factors() const;

 private:
  c10::SmallVector<Term, 3> terms_;
};

/// Bounds that interval arithmetic misses, as for `s0*s1 - s0`: each factor is counted from its lowest value, and then
/// often all coefficients have one sign.
Range range_by_shifting(const Polynomial& polynomial, const std::function<Range(Expr)>& range_of);

[[noreturn]] void throw_overflow();

}  // namespace fakecheck::fake::symbolic
