// Interval arithmetic on integers. Internal.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace fakecheck::fake::symbolic {

/// Holds every 64-bit integer exactly, and the infinities.
using Bound = long double;
static_assert(std::numeric_limits<Bound>::digits >= 64);

constexpr Bound kInfinity = std::numeric_limits<Bound>::infinity();

struct Range {
  Bound lowest = -kInfinity;
  Bound highest = kInfinity;

  static Range point(int64_t value) { return {static_cast<Bound>(value), static_cast<Bound>(value)}; }

  /// Widened where a bound is too large to be exact.
  static Range between(Bound low, Bound high) {
    constexpr Bound kExact = 0x1p63L;
    return {low < -kExact ? -kInfinity : std::min(low, kExact - 1),
            high > kExact ? kInfinity : std::max(high, -kExact)};
  }

  bool is_point() const { return lowest == highest; }
  bool contains(Bound value) const { return lowest <= value && value <= highest; }
  bool operator==(const Range&) const = default;
};

inline Range operator&(Range a, Range b) { return {std::max(a.lowest, b.lowest), std::min(a.highest, b.highest)}; }

inline Range operator+(Range a, Range b) { return Range::between(a.lowest + b.lowest, a.highest + b.highest); }

/// The range of a function that is monotonic in each argument.
template <typename Function>
Range over_corners(Range a, Range b, const Function& function) {
  const auto [low, high] = std::minmax({function(a.lowest, b.lowest), function(a.lowest, b.highest),
                                        function(a.highest, b.lowest), function(a.highest, b.highest)});
  return Range::between(low, high);
}

inline Range operator*(Range a, Range b) {
  return over_corners(a, b, [](Bound x, Bound y) { return x == 0 || y == 0 ? 0 : x * y; });
}

inline Range floor_quotient(Range a, Range b) {
  // A division that has a value has a divisor other than 0.
  if (b.lowest == 0 && b.highest > 0) b.lowest = 1;
  if (b.contains(0)) return {};
  return over_corners(a, b, [](Bound x, Bound y) -> Bound {
    if (std::isinf(x)) return y > 0 ? x : -x;
    if (std::isinf(y)) return x != 0 && (x < 0) != (y < 0) ? -1 : 0;
    const Bound remainder = std::fmod(x, y);
    return (x - remainder) / y - (remainder != 0 && (remainder < 0) != (y < 0) ? 1 : 0);
  });
}

/// The remainder has the divisor's sign.
inline Range remainder_of(Range a, Range b) {
  if (a.lowest >= 0 && b.lowest >= 0) return {0, std::min(a.highest, std::max<Bound>(b.highest - 1, 0))};
  return {std::min<Bound>(b.lowest + 1, 0), std::max<Bound>(b.highest - 1, 0)};
}

}  // namespace fakecheck::fake::symbolic
