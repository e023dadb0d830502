// Values and ranges of expressions.
#include <bit>

#include "fake/symbolic/expression.h"

namespace fakecheck::fake::symbolic {
namespace {

using Result = std::optional<Constant>;

Result truth(bool holds) { return int64_t{holds ? 1 : 0}; }

Result whole(double number) {
  if (std::isnan(number) || std::abs(number) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(number);
}

template <typename Number>
Result ordered(Kind kind, Number a, Number b) {
  if (kind == Kind::kMin) return std::min(a, b);
  if (kind == Kind::kMax) return std::max(a, b);
  return truth(kind == Kind::kEq ? a == b : kind == Kind::kLe ? a <= b : a < b);
}

Result on_floats(Kind kind, double a, double b) {
  switch (kind) {
    case Kind::kAdd:
      return a + b;
    case Kind::kSub:
      return a - b;
    case Kind::kMul:
      return a * b;
    case Kind::kTrueDiv:
      return a / b;
    case Kind::kPow:
      return std::pow(a, b);
    case Kind::kFloor:
      return whole(std::floor(a));
    case Kind::kCeil:
      return whole(std::ceil(a));
    default:
      return ordered(kind, a, b);
  }
}

Result on_integers(Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case Kind::kFloorDiv:
    case Kind::kMod:
      if (b == 0 || (a == INT64_MIN && b == -1)) return std::nullopt;
      return kind == Kind::kMod ? modulo(a, b) : floor_divided(a, b);
    case Kind::kAnd:
      return a & b;
    case Kind::kOr:
      return a | b;
    case Kind::kNot:
      return 1 - a;
    case Kind::kToFloat:
      return static_cast<double>(a);
    case Kind::kToInt:
      return a;
    default:
      return ordered(kind, a, b);
  }
}

Result of_polynomial(const Expression& expr, const c10::SmallVector<Constant, 4>& operands) {
  int64_t total = expr.kind == Kind::kSum ? expr.value : 1;
  for (size_t i = 0; i < operands.size(); ++i) {
    int64_t term = std::get<int64_t>(operands[i]);
    const bool overflows = expr.kind == Kind::kProduct ? __builtin_mul_overflow(total, term, &total)
                                                       : __builtin_mul_overflow(term, expr.coefficients[i], &term) ||
                                                             __builtin_add_overflow(total, term, &total);
    if (overflows) return std::nullopt;
  }
  return total;
}

Range truth_range(bool surely, bool possibly) { return {surely ? 1.0L : 0.0L, possibly ? 1.0L : 0.0L}; }

}  // namespace

int64_t floor_divided(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

int64_t modulo(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }

Result value_from(const Expression& expr, const std::function<Result(Expr)>& operand_value) {
  if (expr.is_constant())
    return expr.type == Type::kFloat ? Constant(std::bit_cast<double>(expr.value)) : Constant(expr.value);
  c10::SmallVector<Constant, 4> operands;
  for (Expr operand : expr.operands) {
    const Result value = operand_value(operand);
    if (!value) return std::nullopt;
    operands.push_back(*value);
  }
  if (expr.kind == Kind::kSum || expr.kind == Kind::kProduct) return of_polynomial(expr, operands);
  if (const auto* first = std::get_if<double>(&operands.front()))
    return on_floats(expr.kind, *first, std::get<double>(operands.back()));
  return on_integers(expr.kind, std::get<int64_t>(operands.front()), std::get<int64_t>(operands.back()));
}

Range range_from(const Expression& expr, const std::function<Range(Expr)>& operand_range) {
  if (expr.type == Type::kFloat) return {};
  if (expr.is_constant()) return Range::point(expr.value);
  if (expr.operands.empty() || expr.operands.front()->type == Type::kFloat)
    return expr.type == Type::kBool ? Range{0, 1} : Range{};
  if (expr.kind == Kind::kSum || expr.kind == Kind::kProduct) {
    Range total = Range::point(expr.kind == Kind::kSum ? expr.value : 1);
    for (size_t i = 0; i < expr.operands.size(); ++i) {
      const Range term = operand_range(expr.operands[i]);
      total = expr.kind == Kind::kSum ? total + term * Range::point(expr.coefficients[i]) : total * term;
    }
    return total;
  }
  const Range a = operand_range(expr.operands.front());
  const Range b = operand_range(expr.operands.back());
  switch (expr.kind) {
    case Kind::kFloorDiv:
      return floor_quotient(a, b);
    case Kind::kMod:
      return remainder_of(a, b);
    case Kind::kMin:
    case Kind::kAnd:
      return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    case Kind::kMax:
    case Kind::kOr:
      return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    case Kind::kEq:
      return truth_range(a.is_point() && a == b, a.lowest <= b.highest && b.lowest <= a.highest);
    case Kind::kLe:
      return truth_range(a.highest <= b.lowest, a.lowest <= b.highest);
    case Kind::kNot:
      return {1 - a.highest, 1 - a.lowest};
    default:
      return a;
  }
}

bool any_part(Expr expr, const std::function<bool(Expr)>& holds) {
  return holds(expr) || std::ranges::any_of(expr->operands, [&](Expr operand) { return any_part(operand, holds); });
}

}  // namespace fakecheck::fake::symbolic
