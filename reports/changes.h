// The report of `diff`.
#pragma once

#include <functional>

#include "results/changes.h"

namespace fakecheck {

/// `FAILED` if anything broke, else `PASSED`, or `EMPTY` if no sample was valid.
std::string_view outcome_of(const Changes& changes);

/// What broke, what was fixed and what else changed, each by cause. `replay_command` is asked for those that broke.
std::string changes_text(const Changes& changes, const std::function<std::string(const Failure&)>& replay_command);

std::string changes_json(const Changes& changes);

}  // namespace fakecheck
