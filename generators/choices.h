// Where a sample's randomness comes from. A sample is a function of its choices, so shrinking the choices and
// generating again gives a smaller sample that its entry could have made: shapes still fit, and indices stay in range.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "samples/dtype.h"

namespace rc {
class Random;
}

namespace fakecheck::gen {

/// Smaller numbers stand for simpler things.
using Tape = std::vector<uint32_t>;

class Choices {
 public:
  /// Fresh choices, which depend on these four and on nothing else.
  Choices(uint64_t seed, std::string_view op, Dtype dtype, int64_t index);
  /// The choices on `tape`, and zeros after it.
  explicit Choices(Tape tape);
  Choices(const Choices&) = delete;
  Choices& operator=(const Choices&) = delete;
  ~Choices();

  /// A number from 0 to `count - 1`.
  uint32_t next(uint32_t count);

  /// How many choices have been made.
  size_t count() const { return position_; }
  /// The choices made so far.
  Tape tape() const { return {tape_.begin(), tape_.begin() + static_cast<std::ptrdiff_t>(position_)}; }

 private:
  std::unique_ptr<rc::Random> random_;
  Tape tape_;
  size_t position_ = 0;
};

/// A smallest tape that `fails` holds for, found from `tape` in at most `attempts` calls of it.
Tape shrink(const Tape& tape, int attempts, const std::function<bool(const Tape&)>& fails);

}  // namespace fakecheck::gen
