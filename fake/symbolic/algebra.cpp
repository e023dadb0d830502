#include "fake/symbolic/algebra.h"

#include <c10/util/Exception.h>
#include <c10/util/hash.h>

#include <bit>

namespace fakecheck::fake::symbolic {
namespace {

/// Two ids and a Kind fit in one key.
constexpr unsigned kIdBits = 28;

bool is_comparison(Kind kind) { return kind == Kind::kEq || kind == Kind::kLe || kind == Kind::kLt; }

}  // namespace

size_t Algebra::Hash::operator()(Expr expr) const {
  size_t hash = c10::hash_combine(static_cast<size_t>(expr->kind), static_cast<size_t>(expr->value));
  for (Expr operand : expr->operands) hash = c10::hash_combine(hash, operand->id);
  for (const int64_t coefficient : expr->coefficients) hash = c10::hash_combine(hash, static_cast<size_t>(coefficient));
  return hash;
}

bool Algebra::Equal::operator()(Expr a, Expr b) const {
  return a->kind == b->kind && a->type == b->type && a->value == b->value && a->operands == b->operands &&
         a->coefficients == b->coefficients;
}

Expr Algebra::intern(Expression shape) {
  if (const auto known = interned_.find(&shape); known != interned_.end()) return *known;
  TORCH_CHECK(expressions_.size() + 1 < (size_t{1} << kIdBits), "a ShapeEnv has too many expressions");
  if (shape.kind != Kind::kSymbol &&
      std::ranges::all_of(shape.operands, [](Expr part) { return part->hint.has_value(); })) {
    shape.hint = value_from(shape, [](Expr part) { return part->hint; });
    if (!shape.hint) throw_overflow();
  }
  shape.id = static_cast<uint32_t>(expressions_.size() + 1);
  return *interned_.insert(&expressions_.emplace_back(std::move(shape))).first;
}

Expr Algebra::settled(Expression shape) {
  Expr expr = intern(std::move(shape));
  const Range range = range_of(expr);
  if (!range.is_point()) return expr;
  return expr->type == Type::kBool ? boolean(range.lowest != 0) : integer(static_cast<int64_t>(range.lowest));
}

Expr Algebra::make(Kind kind, Type type, Expr a, Expr b) {
  Expression shape{.kind = kind, .type = type, .operands = {a}};
  if (b != nullptr) shape.operands.push_back(b);
  if (!std::ranges::all_of(shape.operands, &Expression::is_constant)) return settled(std::move(shape));
  const auto value = value_from(shape, [](Expr part) { return part->hint; });
  if (!value) throw_overflow();
  if (type == Type::kFloat) return real(std::get<double>(*value));
  return type == Type::kBool ? boolean(std::get<int64_t>(*value) != 0) : integer(std::get<int64_t>(*value));
}

Expr Algebra::integer(int64_t value) {
  Expr& known = integers_[value];
  if (known == nullptr) known = intern({.value = value});
  return known;
}

Expr Algebra::real(double value) { return intern({.type = Type::kFloat, .value = std::bit_cast<int64_t>(value)}); }

Expr Algebra::symbol(Type type, int64_t number, Range range, std::optional<Constant> hint) {
  return intern({.kind = Kind::kSymbol, .type = type, .value = number, .hint = hint, .assumed = range});
}

Expr Algebra::apply(Kind kind, Expr a, Expr b) {
  a = simplest(a);
  if (b != nullptr) b = simplest(b);
  const uint64_t key = (((static_cast<uint64_t>(kind) << kIdBits) | a->id) << kIdBits) | (b != nullptr ? b->id : 0);
  if (const auto known = results_.find(key); known != results_.end()) return simplest(known->second);
  Expr result = compute(kind, a, b);
  if (before_ == nullptr) results_.emplace(key, result);
  return result;
}

Expr Algebra::on_floats(Kind kind, Expr a, Expr b) {
  const auto converted = [this](Expr expr) { return expr == nullptr ? expr : compute(Kind::kToFloat, expr, nullptr); };
  if (kind == Kind::kFloorDiv) return converted(compute(Kind::kFloor, on_floats(Kind::kTrueDiv, a, b), nullptr));
  if (kind == Kind::kMod) return on_floats(Kind::kSub, a, on_floats(Kind::kMul, b, on_floats(Kind::kFloorDiv, a, b)));
  const Type type = is_comparison(kind)                           ? Type::kBool
                    : kind == Kind::kFloor || kind == Kind::kCeil ? Type::kInt
                                                                  : Type::kFloat;
  return make(kind, type, converted(a), converted(b));
}

Expr Algebra::connect(Kind kind, Expr a, Expr b) {
  if (b->is_constant()) std::swap(a, b);
  if (a->is_constant()) return (a->value != 0) == (kind == Kind::kAnd) ? b : a;
  if (a == b) return a;
  if (a == negate(b)) return boolean(kind == Kind::kOr);
  return a->id < b->id ? make(kind, Type::kBool, a, b) : make(kind, Type::kBool, b, a);
}

Expr Algebra::negate(Expr condition) {
  const auto& parts = condition->operands;
  if (condition->kind == Kind::kNot) return parts[0];
  if (condition->kind == Kind::kLe && parts[0]->type == Type::kInt) return compare(Kind::kLt, parts[1], parts[0]);
  if (condition->kind == Kind::kAnd || condition->kind == Kind::kOr) {
    return connect(condition->kind == Kind::kAnd ? Kind::kOr : Kind::kAnd, apply(Kind::kNot, parts[0]),
                   apply(Kind::kNot, parts[1]));
  }
  return make(Kind::kNot, Type::kBool, condition);
}

Expr Algebra::compute(Kind kind, Expr a, Expr b) {
  if (kind == Kind::kAnd || kind == Kind::kOr) return connect(kind, a, b);
  if (kind == Kind::kNot) return negate(a);
  if (a->type == Type::kBool) a = make(Kind::kToInt, Type::kInt, a);
  if (b != nullptr && b->type == Type::kBool) b = make(Kind::kToInt, Type::kInt, b);
  if (kind == Kind::kToFloat) return a->type == Type::kFloat ? a : make(kind, Type::kFloat, a);
  if (a->type == Type::kFloat || (b != nullptr && b->type == Type::kFloat) || kind == Kind::kTrueDiv ||
      kind == Kind::kPow)
    return on_floats(kind, a, b);
  if (b == nullptr) return a;
  switch (kind) {
    case Kind::kAdd:
      return from(with_minima_joined(Polynomial(a) + Polynomial(b)));
    case Kind::kSub:
      return from(Polynomial(a) - Polynomial(b));
    case Kind::kMul:
      return from(Polynomial(a) * Polynomial(b));
    case Kind::kFloorDiv:
      return divide(a, b);
    case Kind::kMod:
      return remainder(a, b);
    default:
      return is_comparison(kind) ? compare(kind, a, b) : extreme(kind, a, b);
  }
}

}  // namespace fakecheck::fake::symbolic
