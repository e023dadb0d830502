// For kernels whose results vary from run to run.
#pragma once

#include <ATen/Context.h>

#include "fake/rules/support/target.h"

namespace fakecheck::fake {

/// Whether CUDA's kernels take their deterministic paths, most of which go through `index_put_`.
inline bool deterministic_on_cuda() { return on_cuda() && at::globalContext().deterministicAlgorithms(); }

/// Rejects the call under `torch.use_deterministic_algorithms(True)`, unless that only warns.
inline void nondeterministic() {
  const at::Context& context = at::globalContext();
  require(!context.deterministicAlgorithms() || context.deterministicAlgorithmsWarnOnly(),
          "it has no deterministic implementation on {}, but deterministic algorithms are turned on", call_device());
}

inline void nondeterministic_on_cuda() {
  if (on_cuda()) nondeterministic();
}

}  // namespace fakecheck::fake
