#include "fake/symbolic/algebra.h"

#include <c10/util/Exception.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace fakecheck::fake::symbolic {
namespace {

/// An expression, with the value that plain arithmetic gives for the steps that made it.
struct Made {
  Expr expr;
  int64_t value;
};

/// Makes random expressions over symbols whose values only it knows.
class Experiment {
 public:
  explicit Experiment(unsigned seed) : random_(seed) {
    for (int64_t number = 0; number < 3; ++number) {
      const int64_t value = values_.emplace_back(between(-9, 9));
      Range range;
      if (between(0, 3) > 0) range.lowest = static_cast<Bound>(value - between(0, 6));
      if (between(0, 3) > 1) range.highest = static_cast<Bound>(value + between(0, 6));
      const auto hint = between(0, 1) == 0 ? std::optional<Constant>(value) : std::nullopt;
      numbers_.push_back({algebra_.symbol(Type::kInt, number, range, hint), value});
    }
  }

  void add_number() {
    const Made a = operand();
    const Made b = operand();
    constexpr std::array kKinds{Kind::kAdd, Kind::kSub, Kind::kMul, Kind::kFloorDiv,
                                Kind::kMod, Kind::kMin, Kind::kMax};
    const Kind kind = kKinds.at(between(0, kKinds.size() - 1));
    if (b.value == 0 && (kind == Kind::kFloorDiv || kind == Kind::kMod)) return;
    const int64_t value = plainly(kind, a.value, b.value);
    if (std::abs(value) < 1000) numbers_.push_back({algebra_.apply(kind, a.expr, b.expr), value});
  }

  void add_condition() {
    const Made a = operand();
    const Made b = operand();
    const Kind kind = std::array{Kind::kEq, Kind::kLe, Kind::kLt}.at(between(0, 2));
    Made made{algebra_.apply(kind, a.expr, b.expr), plainly(kind, a.value, b.value)};
    if (!conditions_.empty() && between(0, 3) == 0) {
      const Kind connective = between(0, 1) == 0 ? Kind::kAnd : Kind::kOr;
      const Made& other = conditions_.back();
      made = {algebra_.apply(connective, made.expr, other.expr), plainly(connective, made.value, other.value)};
    }
    conditions_.push_back(made);
  }

  /// Supposes the opposite of the last condition, and computes with that.
  void suppose_what_is_false() {
    const Made& last = conditions_.back();
    Expr wrong = last.value != 0 ? algebra_.apply(Kind::kNot, last.expr) : last.expr;
    try {
      algebra_.suppose({&wrong, 1}, [&] {
        for (const Made& each : numbers_) algebra_.apply(Kind::kMax, each.expr, numbers_.back().expr);
      });
    } catch (const c10::Error&) {
      return;  // a divisor is 0 there
    }
  }

  /// As a guard does.
  void assume_the_last_condition() {
    const Made& last = conditions_.back();
    algebra_.assume(last.value != 0 ? last.expr : algebra_.apply(Kind::kNot, last.expr));
  }

  /// Empty if each expression's simplest form has the plain value, and its range holds that.
  std::string first_fault() {
    for (const auto* list : {&numbers_, &conditions_}) {
      for (const auto& [expr, value] : *list) {
        Expr simplest = algebra_.simplest(expr);
        const bool same = evaluated(simplest) == Constant(value);
        if (same && algebra_.range_of(simplest).contains(static_cast<Bound>(value))) continue;
        return text(expr) + " became " + text(simplest) + (same ? ", whose range lacks " : ", which is not ") +
               std::to_string(value) + " at " + testing::PrintToString(values_);
      }
    }
    return {};
  }

 private:
  static int64_t plainly(Kind kind, int64_t a, int64_t b) {
    const auto quotient = [&] { return std::llround(std::floor(static_cast<double>(a) / static_cast<double>(b))); };
    switch (kind) {
      case Kind::kAdd:
        return a + b;
      case Kind::kSub:
        return a - b;
      case Kind::kMul:
        return a * b;
      case Kind::kFloorDiv:
        return quotient();
      case Kind::kMod:
        return a - b * quotient();
      case Kind::kMin:
      case Kind::kAnd:
        return std::min(a, b);
      case Kind::kMax:
      case Kind::kOr:
        return std::max(a, b);
      default:
        return (kind == Kind::kEq ? a == b : kind == Kind::kLe ? a <= b : a < b) ? 1 : 0;
    }
  }

  static std::string text(Expr expr) {
    return to_string(expr, [](int64_t number) { return "s" + std::to_string(number); });
  }

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(random_() % static_cast<uint64_t>(highest - lowest + 1));
  }

  Made operand() {
    if (between(0, 3) > 0) return numbers_.at(between(0, std::ssize(numbers_) - 1));
    const int64_t value = between(-6, 6);
    return {algebra_.integer(value), value};
  }

  std::optional<Constant> evaluated(Expr expr) const {
    if (expr->kind == Kind::kSymbol) return values_.at(expr->value);
    return value_from(*expr, [this](Expr part) { return evaluated(part); });
  }

  std::mt19937 random_;
  Algebra algebra_;
  std::vector<int64_t> values_;
  std::vector<Made> numbers_;
  std::vector<Made> conditions_;
};

constexpr unsigned kSeeds = 5000;

TEST(Algebra, SimplifyingKeepsTheValueAndItsRangeHoldsIt) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Experiment experiment(seed);
    for (int step = 0; step < 14; ++step) {
      experiment.add_number();
      experiment.add_condition();
    }
    ASSERT_EQ(experiment.first_fault(), "") << "seed " << seed;
  }
}

TEST(Algebra, SoDoesSimplifyingByWhatIsAssumed) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Experiment experiment(seed);
    for (int step = 0; step < 10; ++step) {
      experiment.add_number();
      experiment.add_condition();
      experiment.assume_the_last_condition();
      ASSERT_EQ(experiment.first_fault(), "") << "seed " << seed << ", step " << step;
    }
  }
}

TEST(Algebra, WhatWasSupposedIsForgotten) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Experiment experiment(seed);
    for (int step = 0; step < 10; ++step) {
      experiment.add_number();
      experiment.add_condition();
      experiment.suppose_what_is_false();
    }
    ASSERT_EQ(experiment.first_fault(), "") << "seed " << seed;
  }
}

}  // namespace
}  // namespace fakecheck::fake::symbolic
