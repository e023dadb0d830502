// The names that rules are registered under, for checking them against the dispatcher. Internal.
#pragma once

#include <string>
#include <vector>

namespace fakecheck::fake {

/// One for each registration, with the device after a space if the rule is for one alone.
std::vector<std::string> all_rule_names();

}  // namespace fakecheck::fake
