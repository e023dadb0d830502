// Keeps a call that raises from resizing its `out=` tensors. Internal.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <exception>

#include "fake/dispatch/plan.h"

namespace fakecheck::fake {

/// If an exception ends its life, the fake `out=` tensors among `args` get back their geometry and conj bit.
class OutGuard {
 public:
  OutGuard(const Plan& plan, c10::ArrayRef<c10::IValue> args);
  OutGuard(const OutGuard&) = delete;
  OutGuard& operator=(const OutGuard&) = delete;
  ~OutGuard();

 private:
  struct Saved {
    at::Tensor tensor;
    c10::SymDimVector sizes;
    c10::SymDimVector strides;
    c10::SymInt offset;
    bool is_conj;
  };

  c10::SmallVector<Saved, 2> saved_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace fakecheck::fake
