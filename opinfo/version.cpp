#include "opinfo/version.h"

#include <charconv>
#include <utility>

namespace fakecheck::gen {
namespace {

std::pair<int, int> major_and_minor;

}  // namespace

void use_torch_version(std::string_view version) {
  const char* dot = std::from_chars(version.begin(), version.end(), major_and_minor.first).ptr;
  if (dot != version.end()) std::from_chars(dot + 1, version.end(), major_and_minor.second);
}

bool torch_since(int minor) { return major_and_minor >= std::pair(2, minor); }

}  // namespace fakecheck::gen
