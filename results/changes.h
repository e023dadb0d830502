// What differs between two sides that answered the same samples.
#pragma once

#include <array>

#include "results/results.h"

namespace fakecheck {

/// The samples of one overload that changed in one way.
struct Change {
  enum class Type : uint8_t {
    kBroke,  ///< a kind of mismatch that the sample didn't have before
    kFixed,
    kOther,  ///< an answer changed, and the kinds of mismatch didn't
  };
  /// Whose answer changed.
  enum class By : uint8_t { kSubject, kReal, kBoth };

  Type type = Type::kBroke;
  By by = By::kSubject;
  std::optional<Kind> kind;
  std::string op;
  std::set<Dtype> dtypes;
  int64_t samples = 0;
  // An example. From results files there is only the side that mismatches, and that may be another sample of its kind.
  std::optional<Failure> before;
  std::optional<Failure> after;

  /// Null if there is no example.
  const Failure* mismatching() const;
};

// In the enums' order.
inline constexpr std::array<std::string_view, 3> kChangeTypes{"broke", "fixed", "changed"};
inline constexpr std::array<std::string_view, 3> kChangedBy{"subject", "real", "both"};

struct Changes {
  std::string before;  ///< the sides' names
  std::string after;
  std::vector<Change> changes;
  int64_t overloads = 0;  ///< those that had a valid sample on either side
  int64_t samples = 0;
  int64_t not_compared = 0;  ///< further samples, of which a side has no verdict
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;

  /// Adds `change`, or counts it under one that is alike. Returns that.
  Change& add(Change change);
  /// Of overloads.
  int64_t count(Change::Type type) const;
};

/// Throws BadInput unless both drew the same samples, and judged them alike. The sides get no names.
Changes changes_between(const Results& before, const Results& after);

}  // namespace fakecheck
