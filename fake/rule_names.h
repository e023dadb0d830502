// The names that rules are registered under, for checking them against the dispatcher. Internal.
#pragma once

#include <string>
#include <vector>

namespace fakecheck::fake {

/// One for each registration, followed by a space and a code for the flavour and device that it is for.
std::vector<std::string> all_rule_names();

}  // namespace fakecheck::fake
