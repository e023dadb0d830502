#include "generators/reach.h"

#include <algorithm>
#include <array>

namespace fakecheck::gen {
namespace {

constexpr int64_t kImageRank = 4;
constexpr int64_t kLeastLarge = 8;
constexpr auto kModelSizes =
    std::to_array<int64_t>({8, 16, 24, 32, 48, 64, 96, 128, 224, 256, 384, 512, 768, 1000, 1024, 2048, 4096});

}  // namespace

Reacher::Reacher(Choices& choices, Reach reach, int64_t huge)
    : choices_(choices), reach_(reach), huge_(huge), has_reached_(reach <= Reach::kUnits) {
  if (reach == Reach::kAligned) {
    room_ = 1 << 16;
    largest_ = 16 << between(0, 3);
  } else if (reach == Reach::kLarge) {
    room_ = 1 << between(12, 19);
    largest_ = std::array<int64_t, 4>{64, 256, 1024, 4096}[between(0, 3)];
    rarity_ = between(1, 3);
  } else if (reach == Reach::kHuge) {
    room_ = 4;
  } else if (reach == Reach::kWide) {
    room_ = 1 << 12;
    largest_ = between(0, 3) == 3 ? 128 : 24;
    rarity_ = between(2, 3);
  }
}

int64_t Reacher::between(int64_t low, int64_t high) {
  return low + choices_.next(static_cast<uint32_t>(high - low + 1));
}

std::optional<int64_t> Reacher::large_size() {
  const int64_t most = std::min(largest_, room_);
  if (most < kLeastLarge || between(1, rarity_) < rarity_) return std::nullopt;
  // The greater of two, as the thresholds at which kernels change their ways are mostly high.
  const int64_t fitting = std::ranges::upper_bound(kModelSizes, most) - kModelSizes.begin();
  const int64_t first = between(0, fitting - 1);
  const int64_t size = kModelSizes[std::max(first, between(0, fitting - 1))];
  if (reach_ == Reach::kAligned) return size;
  const int64_t kind = between(0, 5);
  return kind <= 2 ? size : kind == 3 ? size + 1 : kind == 4 ? size - 1 : between(size / 2 + 2, size);
}

std::optional<int64_t> Reacher::size(int64_t min, int64_t max) {
  if (reach_ == Reach::kUsual || max <= std::max<int64_t>(min, 1)) return std::nullopt;
  const int64_t low = std::max<int64_t>(min, reach_ == Reach::kImages ? 2 : 1);
  if (reach_ == Reach::kUnits && between(0, 1) == 0) return low;
  if (reach_ == Reach::kHuge && !has_reached_ && between(0, 2) == 0) {
    has_reached_ = true;
    return huge_ + between(0, 2);
  }
  const std::optional<int64_t> large = large_size();
  has_reached_ = has_reached_ || large;
  const bool is_crowded = largest_ > 0 && room_ < kLeastLarge;
  const int64_t most_small = reach_ == Reach::kHuge ? std::min<int64_t>(room_, 2) : is_crowded ? 2 : 3;
  const int64_t size = large ? *large + low - 1 : between(low, std::clamp(most_small, low, max));
  room_ = std::max<int64_t>(room_ / size, 1);
  return size;
}

std::optional<int64_t> Reacher::rank(int64_t min, int64_t max) {
  if (min >= max) return std::nullopt;
  if (reach_ == Reach::kImages || reach_ == Reach::kUnits)
    return std::clamp<int64_t>(kImageRank + (between(0, 3) == 3 ? 1 : 0), min, max);
  if (reach_ != Reach::kHighRank || (has_reached_ && between(0, 1) == 0)) return std::nullopt;
  has_reached_ = true;
  return max + between(1, 3);
}

std::optional<int64_t> Reacher::count() {
  if ((reach_ != Reach::kWide && reach_ != Reach::kLarge) || room_ < kLeastLarge || between(0, 2) == 0)
    return std::nullopt;
  const int64_t count = std::min<int64_t>(4 << between(0, 4), room_);
  room_ /= count;
  has_reached_ = true;
  return count;
}

int64_t Reacher::widening() {
  if (reach_ != Reach::kWide || between(0, 1) == 0) return 0;
  has_reached_ = true;
  return between(4, 14);
}

}  // namespace fakecheck::gen
