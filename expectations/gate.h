// Holds a run against its list.
#pragma once

#include "expectations/list.h"
#include "results/results.h"

namespace fakecheck {

/// Where the results and the list disagree, in the order of the results. Dtypes that fail alike share a finding.
std::vector<Finding> findings_of(const Results& results, const List& list);

/// Such as `strides, 7 of 40 samples`.
std::string mismatch_text(const OpResult& result, const std::vector<Dtype>& dtypes, Kind kind);

}  // namespace fakecheck
