// Which fakecheck this is.
#pragma once

#include <string_view>

namespace fakecheck::cli {

constexpr std::string_view kVersion = FAKECHECK_VERSION;

}  // namespace fakecheck::cli
