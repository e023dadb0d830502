// What a mode and a thread remember. Internal.
#pragma once

#include <c10/core/impl/LocalDispatchKeySet.h>

#include "fake/mode.h"
#include "fake/tensor/call.h"
#include "fake/tensor/converter.h"

namespace c10 {
class OperatorHandle;
}

namespace fakecheck::fake {
namespace symbolic {
class Env;
}

class FactsWatch;
class Interceptor;
class Ledger;
class Memo;

struct ModeState : c10::intrusive_ptr_target {
  explicit ModeState(const Options& chosen);

  Options options;
  symbolic::Env* env;  ///< that of `options.shape_env`, or null
  Statistics statistics;
  Converter converter{*this};
  std::shared_ptr<Memo> memo;      ///< of the calls with symbolic sizes, once there is one
  std::shared_ptr<Ledger> ledger;  ///< if the peak of memory is wanted
  /// Sees the calls of a thread that has this mode active. Unlike the thread's interceptor, it changes no answer.
  std::shared_ptr<Interceptor> watcher;
};

/// Sees each call that a program makes, but not those that kernels make in turn.
class Interceptor {
 public:
  virtual ~Interceptor() = default;
  /// `proceed` answers the call on `stack`.
  virtual void intercept(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack,
                         c10::function_ref<void()> proceed) = 0;
};

struct ThreadState {
  ModeState* mode = nullptr;
  const Call* call = nullptr;
  Interceptor* interceptor = nullptr;
  FactsWatch* facts_watch = nullptr;
  bool computing_constants = false;
};

ThreadState& this_thread();

/// The call that this thread is answering. Throws if there is none.
const Call& current_call();

/// Makes `mode` this thread's mode, or none if it is null. `with_keys` sends every call of the thread to this library,
/// which an Interceptor of real calls needs without a mode. Returns whether that was so before.
bool activate(ModeState* mode, bool with_keys);

/// While one lives, calls on this thread go to LibTorch's kernels, whatever the mode.
class BelowFake {
 public:
  BelowFake();

 private:
  c10::impl::ExcludeDispatchKeyGuard guard_;
};

}  // namespace fakecheck::fake
