// Results as a run with --valid-only or --ignore-kind would have given them.
#pragma once

#include "results/results.h"

namespace fakecheck {

/// Drops those mismatches from the counts, the examples and the findings. Other findings rest on the list, and stay.
void narrow(Results& results, bool valid_only, const std::set<Kind>& ignored);

}  // namespace fakecheck
