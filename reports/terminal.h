// Results as text for a person.
#pragma once

#include <functional>

#include "samples/results.h"

namespace fakecheck {

/// Such as `aten::flip {f32, f64}: strides, 7 of 40 samples`.
std::string headline(const Finding& finding);

/// Every finding. `replay_command` gives the command that shows an example again, or nothing.
std::string findings_text(const Results& results, const std::function<std::string(const Failure&)>& replay_command);

/// The totals and the verdict.
std::string summary_text(const Results& results);

}  // namespace fakecheck
