// The kinds of sample that `--thorough` adds to every entry's own. docs/thorough.md describes each.
#pragma once

#include <span>

#include "generators/generator.h"
#include "generators/layouts.h"

namespace fakecheck::gen {

/// What a search needs of the subject, or of the device.
enum class Need : uint8_t {
  kNothing,
  kDevice,  ///< its tensors stand for a device, as meta tensors don't
  kSymbols,
  kCpu,
  kCuda,
};

struct Search {
  std::string_view name;  ///< it goes into the seed and the id of its samples, so that each search is a stream
  int64_t count;          ///< of f32 samples, where the entry's own are 20
  /// Changes a sample that the entry drew. Throws Draw::Rejected if it doesn't suit.
  void (*change)(Draw&, const Entry&, Sample&) = nullptr;
  Need need = Need::kNothing;
  Reach reach = Reach::kUsual;
  std::optional<Arrangement> layout;
  bool keeps_only_news = false;  ///< they may be invalid, and only those with a new kind of answer are used
  bool breaks_shape = false;

  /// `usual` is the count of the entry's own.
  int64_t count_for(Dtype dtype, int64_t usual) const;
};

std::span<const Search> searches();

}  // namespace fakecheck::gen
