// What a mode and a thread remember. Internal.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "fake/converter.h"
#include "fake/mode.h"

namespace fakecheck::fake {

struct ModeState : c10::intrusive_ptr_target {
  explicit ModeState(const Options& chosen) : options(chosen) {}

  Options options;
  Statistics statistics;
  Converter converter{*this};
};

struct Plan;

/// One call on its way through the dispatch.
struct Call {
  const Plan& plan;
  ModeState& mode;
  c10::Device device;               ///< where new tensors go
  c10::ArrayRef<c10::IValue> args;  ///< valid until a LibTorch kernel is called
  const Call* outer;                ///< the call whose kernel made this one
};

struct ThreadState {
  ModeState* mode = nullptr;
  const Call* call = nullptr;
  bool computing_constants = false;
};

ThreadState& this_thread();

/// Makes `mode` this thread's mode, or none if it is null.
void activate(ModeState* mode);

/// While one lives, calls on this thread go to LibTorch's kernels, whatever the mode.
class BelowFake {
 public:
  BelowFake();

 private:
  c10::impl::ExcludeDispatchKeyGuard guard_;
};

}  // namespace fakecheck::fake
