// Results as text for a person.
#pragma once

#include <functional>

#include "reports/history.h"

namespace fakecheck {

/// Such as `aten::flip {f32, f64}: strides, 7 of 40 samples`.
std::string headline(const Finding& finding);

/// Such as `a, b, c, d and 3 more overloads`.
std::string names_text(const std::vector<std::string>& ops);

/// Every finding. `replay_command` gives the command that shows an example again, or nothing.
std::string findings_text(const Results& results, const std::function<std::string(const Failure&)>& replay_command);

/// A line for each finding that is not the same, and for each overload that appeared or vanished.
std::string history_text(const History& history);

/// Such as `12 overloads, 240 samples, 200 valid, 3 mismatched, 1 unexpected finding`.
std::string totals_text(const Results& results);

/// The totals and the verdict.
std::string summary_text(const Results& results);

/// A line for each side and cause.
std::string strays_text(const OpResult& op);

/// Why the run as a whole shows nothing of its selection, or nothing.
std::string_view gap_in(const Results& results);

}  // namespace fakecheck
