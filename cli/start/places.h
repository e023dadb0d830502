// Where the command finds its files: below its own prefix if it is installed, and otherwise in the checkout.
#pragma once

#include <filesystem>
#include <string>

namespace fakecheck::cli {

std::filesystem::path command_prefix();

/// A file or folder that the command needs at run time, such as `python`.
std::filesystem::path resource(const std::string& name);

std::filesystem::path null_driver_folder();

}  // namespace fakecheck::cli
