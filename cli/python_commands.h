// The commands that the Python package carries out: `check` and `suggest`.
#pragma once

#include <span>

#include "cli/flags.h"

namespace fakecheck::cli {

/// `words` is the whole command line.
bool is_python_command(std::span<char*> words);

/// Becomes `python -m fakecheck`, with all the words but --python. Returns only if it can't.
ExitCode run_python_command(std::span<char*> words);

}  // namespace fakecheck::cli
