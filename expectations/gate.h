// Holds a run against its list.
#pragma once

#include "expectations/list.h"
#include "samples/results.h"

namespace fakecheck {

/// `xfail` if every valid sample of the cell mismatches (every sample, if none is valid), and otherwise `skip`.
Action action_for(const Cell& cell);

/// The cell of `dtype`, which is empty if the overload had no samples of it.
Cell cell_of(const OpResult& result, Dtype dtype);

/// Where the results and the list disagree, in the order of the results. Dtypes that fail alike share a finding.
std::vector<Finding> findings_of(const Results& results, const List& list);

}  // namespace fakecheck
