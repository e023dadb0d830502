// For the entries of ops that only some versions of torch have, or that only some check.
#pragma once

#include <string_view>

namespace fakecheck::gen {

/// Names the torch that is checked, such as `2.14.1+cpu`. It must come before the first use of an entry.
void use_torch_version(std::string_view version);

/// Whether that is torch 2.`minor` or later.
bool torch_since(int minor);

}  // namespace fakecheck::gen
