// Loads LibTorch, and the part of the harness that links it, for the commands that need them.
#pragma once

#include <string>

namespace fakecheck::cli {

/// The version of torch that our fake tensors were built with, such as `2.14.1`. Empty if this copy has none.
std::string built_with_torch();

/// Leaves LibTorch quiet and on one thread. Throws BadInput if it is missing or of another version.
void load_libtorch();
/// The same, for a command that can do without. Returns whether LibTorch is there.
bool try_to_load_libtorch();

}  // namespace fakecheck::cli
