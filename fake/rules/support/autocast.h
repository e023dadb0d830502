// Autocast also reaches the ops that a kernel calls, unless it has a policy for the kernel's own op.
#pragma once

#include <ATen/autocast_mode.h>

#include "fake/rules/support/target.h"

namespace fakecheck::fake {

inline bool under_autocast() {
  return (on_cpu() || on_cuda()) && at::autocast::is_autocast_enabled(call_device().type());
}

/// For a kernel that calls `cat` or `stack`. The CPU's autocast can't promote the 16-bit dtype that is not its own.
inline void require_joinable(ScalarType dtype) {
  if (!(kF16 | kBF16 | kFloat8s).has(dtype) || !on_cpu() || !under_autocast()) return;
  const ScalarType own = at::autocast::get_autocast_dtype(at::kCPU);
  require(dtype == own, "can't join tensors of dtype {} under autocast to {}", dtype, own);
}

/// The dtype in which CUDA's autocast runs `sum` and `softmax`.
inline ScalarType dtype_for_sums(ScalarType dtype) {
  return (kF16 | kBF16 | kFloat8s).has(dtype) && on_cuda() && under_autocast() ? at::kFloat : dtype;
}

/// The dtype in which the CPU's autocast runs the ops of linear algebra.
inline ScalarType dtype_for_lapack(ScalarType dtype) {
  return (kF16 | kBF16 | kFloat8s).has(dtype) && on_cpu() && under_autocast() ? at::kFloat : dtype;
}

}  // namespace fakecheck::fake
