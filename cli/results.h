// Reads results files, and writes the reports of a run.
#pragma once

#include "cli/flags.h"
#include "results/results.h"

namespace fakecheck::cli {

/// Throws BadInput.
Results read_results(const std::string& path);

/// As a run with the --valid-only and --ignore-kind of `flags` would have given them.
Results narrowed(Results results, const Flags& flags);

/// The files, merged. Throws BadInput unless they are all the shards of one run.
Results merged_results(const std::vector<std::string>& paths);

/// The file of --baseline, if that was given. Throws BadInput.
std::optional<Results> read_baseline(const Flags& flags);

/// Writes and prints the reports, and returns the gate's exit code.
ExitCode publish(const Flags& flags, const Results& results, const std::optional<Results>& baseline);

}  // namespace fakecheck::cli
