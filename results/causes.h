// Mismatches with one place and one kind of difference, across overloads and dtypes.
#pragma once

#include "results/results.h"

namespace fakecheck {

struct Cause {
  struct Member {
    const OpResult* op;
    const Failure* failure;
  };

  Place place;
  Kind kind = Kind::kSizes;
  std::vector<Member> members;  ///< the best example first
  int64_t samples = 0;
  bool fails = false;  ///< it has a finding that fails the gate

  const Failure& example() const { return *members.front().failure; }
  /// Each once, in the members' order.
  std::vector<std::string> ops() const;
  bool is_quirk() const { return fakecheck::is_quirk(example()); }
  /// Whether a call that is meant to be valid gets another answer, or an error.
  bool is_wrong_answer() const;
  /// Such as `strides in Python meta meta_flip, torch/_meta_registrations.py:12`.
  std::string title() const;
};

/// In the order in which to fix them. They point into `results`.
std::vector<Cause> causes_of(const Results& results);

/// An older results file has no places, so there the overload stands for its own.
Place place_of(const OpResult& op, const Failure& failure);

/// The place of an overload whose kernel is known only by the word for it, such as `meta`.
Place plain_place(const std::string& op, const std::string& kernel);

}  // namespace fakecheck
