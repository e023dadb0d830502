// Expressions over sizes, and how to evaluate and print them. Internal.
#pragma once

#include <c10/util/SmallVector.h>

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "fake/symbolic/range.h"

namespace fakecheck::fake::symbolic {

enum class Type : uint8_t { kInt, kFloat, kBool };

enum class Kind : uint8_t {
  kConstant,
  kSymbol,
  kSum,      ///< of integers: `value`, plus each operand times its coefficient
  kProduct,  ///< of integers that are neither sums nor constants
  kAdd,      ///< this and the next two stay in an expression only for floats
  kSub,
  kMul,
  kTrueDiv,
  kPow,
  kFloorDiv,
  kMod,
  kMin,
  kMax,
  kEq,
  kLe,
  kLt,
  kAnd,
  kOr,
  kNot,
  kToFloat,
  kToInt,  ///< of a boolean
  kFloor,
  kCeil,
};

/// A boolean is 0 or 1.
using Constant = std::variant<int64_t, double>;

struct Expression;
/// An Algebra makes each expression once, so equal ones have equal pointers.
using Expr = Expression*;

struct Expression {
  Kind kind = Kind::kConstant;
  Type type = Type::kInt;
  int64_t value = 0;  ///< a constant's bits, a symbol's number, or a sum's constant term
  c10::SmallVector<Expr, 2> operands;
  c10::SmallVector<int64_t, 2> coefficients;

  uint32_t id = 0;               ///< in the order of creation
  std::optional<Constant> hint;  ///< its value on the inputs at hand, unless that rests on data

  // What is known of it, which only ever narrows.
  Range assumed;
  Expr replacement = nullptr;

  // Worked out from all that was known at the time given.
  uint32_t range_time = 0;
  uint32_t simplest_time = 0;
  Range range;
  Expr simplest = nullptr;

  void* node = nullptr;  ///< the SymNode that stands for it, while there is one

  bool is_constant() const { return kind == Kind::kConstant; }
};

/// One step of evaluation. Nothing on a division by zero or an overflow.
std::optional<Constant> value_from(const Expression& expr,
                                   const std::function<std::optional<Constant>(Expr)>& operand_value);
/// The same for ranges. A float has no bounds.
Range range_from(const Expression& expr, const std::function<Range(Expr)>& operand_range);

/// As Python would write it. `name_of` gives a symbol's name from its number.
std::string to_string(Expr expr, const std::function<std::string(int64_t)>& name_of);

/// Whether `holds` for `expr` or anything in it.
bool any_part(Expr expr, const std::function<bool(Expr)>& holds);

/// These round down and take the divisor's sign. `b` is not 0.
int64_t floor_divided(int64_t a, int64_t b);
int64_t modulo(int64_t a, int64_t b);

}  // namespace fakecheck::fake::symbolic
