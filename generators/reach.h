// Sizes and arguments beyond the small ones that an entry asks for.
#pragma once

#include <optional>

#include "generators/choices.h"

namespace fakecheck::gen {

enum class Reach : uint8_t {
  kUsual,
  kImages,    ///< ranks 4 and 5, and no size below 2, so that every stride counts
  kUnits,     ///< ranks 4 and 5, with many sizes of 1
  kAligned,   ///< multiples of 8
  kLarge,     ///< tens to thousands: multiples of 8 to 128, one either side, and others
  kHuge,      ///< one size past 65,535, beside small ones
  kHighRank,  ///< up to 3 more dimensions
  kWide,      ///< wide windows, many groups and long lists
};

/// The budget of a sample. Those beyond it are drawn again.
namespace budget {
constexpr int64_t kElements = 1 << 22;
constexpr int64_t kElementsWithData = 1 << 18;
constexpr int64_t kTensors = 400;
constexpr size_t kChoices = 1 << 13;
}  // namespace budget

/// Decides which numbers of one sample go beyond the usual. The product of its sizes bounds the real kernel's work.
class Reacher {
 public:
  static constexpr int64_t kHugeSize = 65'536;

  /// `huge` stands for kHugeSize.
  Reacher(Choices& choices, Reach reach, int64_t huge = kHugeSize);

  /// In place of a size from `min` to `max`, or nothing for one of those.
  std::optional<int64_t> size(int64_t min, int64_t max);
  std::optional<int64_t> rank(int64_t min, int64_t max);
  /// In place of a number of groups or parts.
  std::optional<int64_t> count();
  /// How much wider than usual a window or a padding may be.
  int64_t widening();

  /// Whether the sample has gone as far as it is to.
  bool has_reached() const { return has_reached_; }

 private:
  int64_t between(int64_t low, int64_t high);
  std::optional<int64_t> large_size();

  Choices& choices_;
  Reach reach_;
  int64_t huge_;
  int64_t room_ = 1;  ///< what the sizes that are still to come may multiply to
  int64_t largest_ = 0;
  int64_t rarity_ = 1;  ///< one size in so many is large
  bool has_reached_;
};

}  // namespace fakecheck::gen
