// Expressions as text.
#include <fmt/format.h>

#include <bit>

#include "fake/symbolic/expression.h"

namespace fakecheck::fake::symbolic {
namespace {

/// How tightly an operator binds.
enum class Level : uint8_t { kOr, kAnd, kComparison, kSum, kQuotient, kProduct, kAtom };

class Printer {
 public:
  explicit Printer(const std::function<std::string(int64_t)>& name_of) : name_of_(name_of) {}

  std::string print(Expr expr, Level least = Level::kOr) const {
    const auto [text, level] = with_level(expr);
    return level < least ? "(" + text + ")" : text;
  }

 private:
  using Text = std::pair<std::string, Level>;

  Text infix(Expr expr, std::string_view sign, Level level) const {
    const auto tighter = static_cast<Level>(static_cast<int>(level) + 1);
    std::string text;
    for (Expr operand : expr->operands) text.append(text.empty() ? "" : sign).append(print(operand, tighter));
    return {text, level};
  }

  Text call(std::string_view name, Expr expr) const {
    std::string text;
    for (Expr operand : expr->operands) text.append(text.empty() ? "" : ", ").append(print(operand));
    return {fmt::format("{}({})", name, text), Level::kAtom};
  }

  /// The terms whose sign is `sign`, or all of them for 0, and then `constant`. Negative ones are negated for -1.
  std::string terms(Expr sum, int sign, int64_t constant) const {
    std::string text;
    const auto append = [&](bool negative, const std::string& term) {
      text += text.empty() ? (negative ? "-" : "") + term : (negative ? " - " : " + ") + term;
    };
    const auto magnitude = [](int64_t n) { return n < 0 ? 0 - static_cast<uint64_t>(n) : static_cast<uint64_t>(n); };
    for (size_t i = 0; i < sum->operands.size(); ++i) {
      const int64_t factor = sum->coefficients[i];
      if (sign != 0 && (factor < 0) != (sign < 0)) continue;
      const bool bare = factor == 1 || (factor == -1 && (sign != 0 || !text.empty()));
      const std::string term = print(sum->operands[i], bare ? Level::kQuotient : Level::kProduct);
      append(factor < 0 && sign == 0, magnitude(factor) == 1 ? term : fmt::format("{}*{}", magnitude(factor), term));
    }
    if (constant != 0 || text.empty()) append(constant < 0, std::to_string(magnitude(constant)));
    return text;
  }

  /// `s0 == s1` reads better than the `s0 - s1 == 0` that is stored.
  Text comparison(Expr expr, std::string_view sign, std::string_view mirrored) const {
    Expr left = expr->operands[0];
    Expr right = expr->operands[1];
    if (left->is_constant()) {
      std::swap(left, right);
      sign = mirrored;
    }
    if (left->kind == Kind::kSum && right->is_constant()) {
      return {fmt::format("{} {} {}", terms(left, 1, 0), sign, terms(left, -1, right->value)), Level::kComparison};
    }
    return {fmt::format("{} {} {}", print(left, Level::kSum), sign, print(right, Level::kSum)), Level::kComparison};
  }

  static std::string constant(Expr expr) {
    if (expr->type == Type::kFloat) return fmt::format("{:#}", std::bit_cast<double>(expr->value));
    return expr->type == Type::kInt ? std::to_string(expr->value) : expr->value != 0 ? "True" : "False";
  }

  Text with_level(Expr expr) const {
    switch (expr->kind) {
      case Kind::kConstant:
        return {constant(expr), Level::kAtom};
      case Kind::kSymbol:
        return {name_of_(expr->value), Level::kAtom};
      case Kind::kSum:
        return {terms(expr, 0, expr->value), Level::kSum};
      case Kind::kProduct:
      case Kind::kMul:
        return infix(expr, "*", Level::kProduct);
      case Kind::kAdd:
        return infix(expr, " + ", Level::kSum);
      case Kind::kSub:
        return infix(expr, " - ", Level::kSum);
      case Kind::kTrueDiv:
        return {infix(expr, "/", Level::kProduct).first, Level::kQuotient};
      case Kind::kFloorDiv:
        return {infix(expr, "//", Level::kProduct).first, Level::kQuotient};
      case Kind::kMod:
        return {infix(expr, " % ", Level::kProduct).first, Level::kQuotient};
      case Kind::kEq:
        return comparison(expr, "==", "==");
      case Kind::kLe:
        return comparison(expr, "<=", ">=");
      case Kind::kLt:
        return comparison(expr, "<", ">");
      case Kind::kAnd:
        return infix(expr, " and ", Level::kAnd);
      case Kind::kOr:
        return infix(expr, " or ", Level::kOr);
      case Kind::kNot:
        if (expr->operands[0]->kind == Kind::kEq) return comparison(expr->operands[0], "!=", "!=");
        return {"not " + print(expr->operands[0], Level::kAtom), Level::kComparison};
      case Kind::kPow:
        return call("pow", expr);
      case Kind::kMin:
        return call("min", expr);
      case Kind::kMax:
        return call("max", expr);
      case Kind::kToFloat:
        return call("float", expr);
      case Kind::kToInt:
        return call("int", expr);
      case Kind::kFloor:
        return call("floor", expr);
      case Kind::kCeil:
        break;
    }
    return call("ceil", expr);
  }

  const std::function<std::string(int64_t)>& name_of_;
};

}  // namespace

std::string to_string(Expr expr, const std::function<std::string(int64_t)>& name_of) {
  return Printer(name_of).print(expr);
}

}  // namespace fakecheck::fake::symbolic
