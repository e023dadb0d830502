#include "cli/start/places.h"

namespace fakecheck::cli {

std::filesystem::path command_prefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

std::filesystem::path resource(const std::string& name) {
  const std::filesystem::path installed = command_prefix() / "share/fakecheck";
  return (std::filesystem::exists(installed) ? installed : std::filesystem::path(FAKECHECK_SOURCE_DIR)) / name;
}

std::filesystem::path null_driver_folder() { return command_prefix() / "lib/fakecheck/null_cuda"; }

}  // namespace fakecheck::cli
