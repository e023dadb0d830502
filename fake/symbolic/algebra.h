// Makes expressions in one canonical form, using all that is known of their parts. Internal.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/flat_hash_map.h>

#include <deque>
#include <span>

#include "fake/symbolic/polynomial.h"

namespace fakecheck::fake::symbolic {

/// An integer is a polynomial whose factors are symbols, quotients, remainders, minima and maxima. A comparison of
/// integers bounds a polynomial that has no constant term, so that assuming it only narrows that polynomial's range.
/// Floats are left as written, as their arithmetic is not associative.
class Algebra {
 public:
  Expr integer(int64_t value);
  Expr real(double value);
  Expr boolean(bool value) { return intern({.type = Type::kBool, .value = value ? 1 : 0}); }
  Expr symbol(Type type, int64_t number, Range range, std::optional<Constant> hint);

  /// `kind` is an operator. An integer beside a float is converted. Throws on an overflow or a division by zero.
  Expr apply(Kind kind, Expr a, Expr b = nullptr);

  /// `expr` in the light of what has been assumed since it was made.
  Expr simplest(Expr expr) {
    return expr->is_constant() ? expr : expr->simplest_time == time_ ? expr->simplest : simplify(expr);
  }
  Range range_of(Expr expr);

  /// From now on `condition` is true.
  void assume(Expr condition);
  /// Calls `body` with `conditions` assumed, and then forgets them. `body` must not call this again.
  void suppose(std::span<const Expr> conditions, c10::function_ref<void()> body);

 private:
  // algebra.cpp
  Expr intern(Expression shape);
  /// The expression, or its value if that is known.
  Expr settled(Expression shape);
  Expr make(Kind kind, Type type, Expr a, Expr b = nullptr);
  Expr compute(Kind kind, Expr a, Expr b);
  Expr on_floats(Kind kind, Expr a, Expr b);
  Expr connect(Kind kind, Expr a, Expr b);
  Expr negate(Expr condition);

  // integers.cpp
  Expr from(const Polynomial& polynomial);
  Expr divide(Expr a, Expr b);
  Expr remainder(Expr a, Expr b);
  Expr compare(Kind kind, Expr a, Expr b);

  // extremes.cpp
  Expr extreme(Kind kind, Expr a, Expr b);
  /// The same as one extreme, as `max(x - 2, 0)` is for `max(max(x - 1, 0) - 1, 0)`. Null if there is none.
  Expr flattened(Kind kind, Expr nested, Expr other);
  /// `sum`, where `min(x, a) + min(max(x - a, 0), b)` has become `min(x, a + b)`.
  Polynomial with_minima_joined(Polynomial sum);

  // assumptions.cpp
  Expr simplify(Expr expr);
  Expr rebuilt(Expr expr);
  void narrow(Expr expr, Range range);
  /// What the range of a product, a quotient or an extreme says of its operands.
  void narrow_operands(Expr expr, Range range);
  void assume_within(Expr expr, Range range);
  void eliminate_a_symbol(Expr polynomial, int64_t value);

  struct Hash {
    size_t operator()(Expr expr) const;
  };
  struct Equal {
    bool operator()(Expr a, Expr b) const;
  };

  /// What was known of an expression before `suppose`.
  struct Known {
    Expr expr;
    Range assumed;
    Expr replacement;
  };

  std::deque<Expression> expressions_;
  ska::flat_hash_set<Expr, Hash, Equal> interned_;
  ska::flat_hash_map<int64_t, Expr> integers_;
  ska::flat_hash_map<uint64_t, Expr> results_;  ///< of `apply`
  std::vector<Expr> narrowed_;
  std::vector<Known>* before_ = nullptr;  ///< while something is only supposed
  uint32_t time_ = 1;                     ///< advances whenever something is assumed
};

}  // namespace fakecheck::fake::symbolic
