#include "results/sample_set.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace fakecheck {
namespace {

constexpr std::string_view kDigits = "0123456789abcdef";

size_t bits_at(const std::string& digits, size_t place) {
  return place < digits.size() ? kDigits.find(digits[place]) : 0;
}

template <typename Combine>
SampleSet combined(const std::string& a, const std::string& b, const Combine& combine) {
  std::string digits(std::max(a.size(), b.size()), '0');
  for (size_t i = 0; i < digits.size(); ++i) digits[i] = kDigits[combine(bits_at(a, i), bits_at(b, i))];
  return SampleSet(std::move(digits));
}

}  // namespace

void SampleSet::insert(size_t position) {
  const size_t place = position / 4;
  digits_.resize(std::max(digits_.size(), place + 1), '0');
  digits_[place] = kDigits[bits_at(digits_, place) | (size_t{1} << (position % 4))];
}

int64_t SampleSet::size() const {
  int64_t count = 0;
  for (size_t i = 0; i < digits_.size(); ++i) count += std::popcount(bits_at(digits_, i));
  return count;
}

SampleSet SampleSet::operator|(const SampleSet& other) const { return combined(digits_, other.digits_, std::bit_or()); }

SampleSet SampleSet::operator&(const SampleSet& other) const {
  return combined(digits_, other.digits_, std::bit_and());
}

SampleSet SampleSet::operator-(const SampleSet& other) const {
  return combined(digits_, other.digits_, [](size_t ours, size_t theirs) { return ours & ~theirs; });
}

}  // namespace fakecheck
