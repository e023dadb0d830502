// Makes the example of a mismatch as small as it can be.
#pragma once

#include <climits>

#include "harness/judge/judge.h"
#include "harness/run/sampler.h"
#include "samples/codec.h"

namespace fakecheck {

/// Whether shrinking has a chance, and would end in good time.
bool may_shrink(const Drawn& drawn, const Failure& failure, const CompareOptions& options);

struct Shrinking {
  std::function<bool(const Failure&)> also_holds = [](const Failure&) { return true; };
  int most_tries = INT_MAX;  ///< of the subject
};

/// The smallest failure like `failure` that the entry can make from `drawn`.
Failure smallest(const Drawn& drawn, const Failure& failure, const Sampler& sampler, Judge& judge,
                 const std::function<void()>& heartbeat, const Shrinking& options = {});

/// What another process needs to shrink it.
Json to_json(const Drawn& drawn);
Drawn drawn_from(const Json& json);

}  // namespace fakecheck
