// --compile: what torch.compile makes of each cause.
#pragma once

#include "cli/setup.h"

namespace fakecheck::cli {

/// Throws BadInput unless torch.compile uses the subject's kernels.
void require_compilable(const std::string& subject);

/// `flags`, with the subject, the device, the samples and the checks of an earlier run.
Flags flags_of_run(Flags flags, const RunInfo& run);

/// Adds a consequence to each cause that is a wrong answer to a valid call.
void compile_causes(const Setup& setup, Results& results, const PoolOptions& workers);

}  // namespace fakecheck::cli
