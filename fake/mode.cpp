#include "fake/mode.h"

#include <c10/core/AutogradState.h>

#include "fake/compat.h"
#include "fake/devices.h"
#include "fake/state.h"
#include "fake/symbolic/inputs.h"
#include "fake/tensor.h"

namespace fakecheck::fake {

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

void activate(ModeState* mode) {
  this_thread().mode = mode;
  c10::impl::tls_set_dispatch_key_included(kFakeKey, mode != nullptr);
}

BelowFake::BelowFake() : guard_(kFakeKey) {}

ModeState::ModeState(const Options& chosen)
    : options(chosen), env(chosen.shape_env ? &chosen.shape_env->state() : nullptr) {}

Mode::Mode(const Options& options) : state_(c10::make_intrusive<ModeState>(options)) { prepare_common_devices(); }
Mode::Mode(const Mode& other) = default;
Mode::Mode(Mode&& other) noexcept = default;
Mode& Mode::operator=(const Mode& other) = default;
Mode& Mode::operator=(Mode&& other) noexcept = default;
Mode::~Mode() = default;

at::Tensor Mode::from_real(const at::Tensor& real) const {
  const Scope scope(*this);
  return state_->converter.convert(real);
}

at::Tensor Mode::from_real(const at::Tensor& real, const std::string& name, const std::vector<Dim>& dims) const {
  TORCH_CHECK(state_->env != nullptr, "the input `", name,
              "` can have symbolic sizes only in a mode with Options::shape_env");
  TORCH_CHECK(real.defined(), "the input `", name, "` is undefined");
  const Scope scope(*this);
  const bool is_new = !state_->converter.was_handed_out(real);
  at::Tensor fake = state_->converter.convert(real);
  symbolic::make_symbolic(*state_->env, fake, name, is_new ? c10::ArrayRef(dims) : c10::ArrayRef<Dim>());
  return fake;
}

bool Mode::owns(const at::Tensor& tensor) const { return mode_of(tensor) == state_.get(); }

const Statistics& Mode::statistics() const { return state_->statistics; }

Scope::Scope(ModeState* mode)
    : mode_(c10::intrusive_ptr<ModeState>::reclaim_copy(mode)),
      outer_(this_thread().mode),
      was_multithreaded_(c10::AutogradState::get_tls_state().get_multithreading_enabled()) {
  activate(mode);
  // Autograd's device threads would not see this thread's mode.
  if (mode != nullptr) c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

Scope::~Scope() {
  activate(outer_);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(was_multithreaded_);
}

bool is_fake(const at::Tensor& tensor) { return mode_of(tensor) != nullptr; }

}  // namespace fakecheck::fake
