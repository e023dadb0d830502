// Whether the real answers to one call at two sizes differ by more than expressions in the sizes could say.
#pragma once

#include "harness/subjects/subject.h"

namespace fakecheck {

/// A call, and what the real kernel did with it.
struct RealCall {
  /// Makes the call, watching the version counters too.
  RealCall(Sample call, Subject& real);

  Sample sample;
  Observation answer;
};

// Both calls have succeeded.

/// The same number of outputs, with the same ranks, dtypes and aliases, and the same plain numbers.
bool have_one_form(const RealCall& a, const RealCall& b);
/// The same inputs are changed, resized and written to.
bool have_same_effects(const RealCall& a, const RealCall& b);
/// Each stride of `other` that is a product of its sizes is the same product in `own`.
bool have_one_layout(const RealCall& own, const RealCall& other);

}  // namespace fakecheck
