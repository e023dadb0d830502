// Finds the kernel that is to blame for a mismatch.
#pragma once

#include "harness/judge/judge.h"

namespace fakecheck {

/// The kernel that answers the call, or the one behind it that gives the same wrong answer when it is called alone.
Place locate(const Failure& failure, const Judge& judge);

}  // namespace fakecheck
