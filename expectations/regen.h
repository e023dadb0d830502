// Rewrites a list so that a run passes it.
#pragma once

#include "expectations/list.h"
#include "samples/results.h"

namespace fakecheck {

struct Regenerated {
  std::string text;
  std::vector<std::string> changes;  ///< lines removed (`- `) and added (`+ `), and remarks
};

/// The lines that regenerating would give these dtypes of an overload.
std::vector<std::string> lines_that_accept(const OpResult& result, const std::vector<Dtype>& dtypes, const List& list);

/// Touches only the overloads and dtypes that were run, and lines whose op is not in the sorted `known_ops` although
/// its namespace is. With `prune` it only removes and narrows lines.
Regenerated regenerate(const List& list, const Results& results, const std::vector<std::string>& known_ops, bool prune);

}  // namespace fakecheck
