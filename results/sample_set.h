// Some of a cell's samples, by the order in which they were drawn.
#pragma once

#include <cstdint>
#include <string>

namespace fakecheck {

class SampleSet {
 public:
  SampleSet() = default;
  /// `digits` are hexadecimal. The first holds the first four samples, from its lowest bit up.
  explicit SampleSet(std::string digits) : digits_(std::move(digits)) {}

  const std::string& digits() const { return digits_; }
  void insert(size_t position);
  int64_t size() const;

  SampleSet operator|(const SampleSet& other) const;
  SampleSet operator&(const SampleSet& other) const;
  SampleSet operator-(const SampleSet& other) const;

 private:
  std::string digits_;
};

}  // namespace fakecheck
