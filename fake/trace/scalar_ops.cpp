#include "fake/trace/scalar_ops.h"

#include <torch/library.h>

#include "fake/symbolic/node.h"

namespace fakecheck::fake {
namespace {

using c10::Scalar;
using symbolic::Algebra;
using symbolic::Expr;
using symbolic::Kind;

using Operator = std::pair<Kind, const char*>;
constexpr auto kBinary = std::to_array<Operator>({{Kind::kAdd, "add"},
                                                  {Kind::kSub, "sub"},
                                                  {Kind::kMul, "mul"},
                                                  {Kind::kTrueDiv, "truediv"},
                                                  {Kind::kFloorDiv, "floordiv"},
                                                  {Kind::kMod, "mod"},
                                                  {Kind::kMin, "min"},
                                                  {Kind::kMax, "max"},
                                                  {Kind::kEq, "eq"},
                                                  {Kind::kLe, "le"},
                                                  {Kind::kLt, "lt"},
                                                  {Kind::kAnd, "and_"},
                                                  {Kind::kOr, "or_"}});
constexpr auto kUnary = std::to_array<Operator>(
    {{Kind::kNot, "not_"}, {Kind::kToFloat, "to_float"}, {Kind::kFloor, "floor"}, {Kind::kCeil, "ceil"}});

/// Plain numbers go through the same arithmetic as symbols, which is Python's.
template <typename Compute>
Scalar computed(const Scalar& a, const Scalar& b, const Compute& compute) {
  std::optional<symbolic::Env> scratch;
  symbolic::Env* env = symbolic::env_of(a.isSymbolic() ? a : b);
  if (env == nullptr) env = &scratch.emplace(ShapeEnvOptions());
  return to_scalar(*env, compute(env->algebra, expr_of(*env, a), expr_of(*env, b)));
}

Expr power(Algebra& algebra, Expr base, Expr exponent) {
  constexpr int64_t kMostFactors = 63;
  const bool whole =
      base->type != symbolic::Type::kFloat && exponent->type == symbolic::Type::kInt && exponent->is_constant();
  if (!whole || exponent->value < 0 || exponent->value > kMostFactors) return algebra.apply(Kind::kPow, base, exponent);
  Expr product = algebra.integer(1);
  for (int64_t i = 0; i < exponent->value; ++i) product = algebra.apply(Kind::kMul, product, base);
  return product;
}

Expr truncated(Algebra& algebra, Expr a) {
  if (a->type != symbolic::Type::kFloat) return algebra.apply(Kind::kToInt, a);
  Expr zero = algebra.integer(0);
  return algebra.apply(Kind::kAdd, algebra.apply(Kind::kMax, algebra.apply(Kind::kFloor, a), zero),
                       algebra.apply(Kind::kMin, algebra.apply(Kind::kCeil, a), zero));
}

Expr power_of_two(Algebra& algebra, Expr exponent) {
  return truncated(algebra, power(algebra, algebra.integer(2), exponent));
}

template <typename Compute>
void binary(torch::Library& library, const std::string& name, Compute compute) {
  library.def((name + "(Scalar a, Scalar b) -> Scalar").c_str(),
              [compute](const Scalar& a, const Scalar& b) { return computed(a, b, compute); });
}

template <typename Compute>
void unary(torch::Library& library, const std::string& name, Compute compute) {
  library.def((name + "(Scalar a) -> Scalar").c_str(), [compute](const Scalar& a) {
    return computed(a, a, [&](Algebra& algebra, Expr x, Expr /*same*/) { return compute(algebra, x); });
  });
}

}  // namespace

std::string scalar_op_for(Kind kind) {
  if (kind == Kind::kPow || kind == Kind::kToInt) return kind == Kind::kPow ? "sym::pow" : "sym::trunc";
  const auto* found = std::ranges::find(kBinary, kind, &Operator::first);
  return std::string("sym::") +
         (found != kBinary.end() ? found : std::ranges::find(kUnary, kind, &Operator::first))->second;
}

TORCH_LIBRARY_FRAGMENT(sym, library) {
  for (const auto& [kind, name] : kBinary)
    binary(library, name, [kind](Algebra& algebra, Expr a, Expr b) { return algebra.apply(kind, a, b); });
  for (const auto& [kind, name] : kUnary)
    unary(library, name, [kind](Algebra& algebra, Expr a) { return algebra.apply(kind, a); });
  binary(library, "ne",
         [](Algebra& algebra, Expr a, Expr b) { return algebra.apply(Kind::kNot, algebra.apply(Kind::kEq, a, b)); });
  binary(library, "ge", [](Algebra& algebra, Expr a, Expr b) { return algebra.apply(Kind::kLe, b, a); });
  binary(library, "gt", [](Algebra& algebra, Expr a, Expr b) { return algebra.apply(Kind::kLt, b, a); });
  binary(library, "pow", power);
  unary(library, "trunc", truncated);
  unary(library, "neg", [](Algebra& algebra, Expr a) { return algebra.apply(Kind::kMul, a, algebra.integer(-1)); });
  unary(library, "sqrt", [](Algebra& algebra, Expr a) { return algebra.apply(Kind::kPow, a, algebra.real(0.5)); });
  unary(library, "pos", [](Algebra& /*algebra*/, Expr a) { return a; });
  binary(library, "lshift",
         [](Algebra& algebra, Expr a, Expr b) { return algebra.apply(Kind::kMul, a, power_of_two(algebra, b)); });
  binary(library, "rshift",
         [](Algebra& algebra, Expr a, Expr b) { return algebra.apply(Kind::kFloorDiv, a, power_of_two(algebra, b)); });
  binary(library, "if_true", [](Algebra& algebra, Expr condition, Expr a) {
    return algebra.apply(Kind::kMul, algebra.apply(Kind::kToInt, condition), a);
  });
  // The algebra has neither of these, so they take their operands' values, with a guard.
  library.def("bitwise_and(int a, int b) -> int", [](int64_t a, int64_t b) { return a & b; });
  library.def("bitwise_or(int a, int b) -> int", [](int64_t a, int64_t b) { return a | b; });
}

}  // namespace fakecheck::fake
