// Rewrites a list so that a run passes it.
#pragma once

#include "expectations/list.h"
#include "samples/results.h"

namespace fakecheck {

struct Regenerated {
  std::string text;
  std::vector<std::string> changes;  ///< lines removed (`- `) and added (`+ `), and remarks
};

/// Touches only the overloads and dtypes that were run, and lines whose op is not in the sorted `known_ops` although
/// its namespace is. With `prune` it only removes and narrows lines.
Regenerated regenerate(const List& list, const Results& results, const std::vector<std::string>& known_ops, bool prune);

}  // namespace fakecheck
