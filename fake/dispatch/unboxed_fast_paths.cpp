// Unboxed kernels for the most frequent ops. Each answers only the plain case, in which its rule can find no fault, and
// hands any other call to the dispatch.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/add_ops.h>
#include <ATen/ops/copy_ops.h>
#include <ATen/ops/mul_ops.h>
#include <ATen/ops/relu_ops.h>
#include <ATen/ops/sub_ops.h>
#include <torch/library.h>

#include "fake/dispatch/answer.h"
#include "fake/dispatch/registry.h"
#include "fake/libtorch/compat.h"
#include "fake/tensor/elementwise_fast_path.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

template <typename Op>
const c10::OperatorHandle& handle() {
  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name);
  return op;
}

template <typename Op, typename... Args>
[[gnu::noinline]] Tensor dispatched(c10::DispatchKeySet keys, const Args&... args) {
  Stack stack;
  stack.reserve(sizeof...(args));
  torch::jit::push(stack, args...);
  dispatch(handle<Op>(), keys, &stack);
  return std::move(stack.back()).toTensor();
}

/// Whether nobody has added a rule of their own for the op.
template <typename Op>
bool has_our_rule_alone() {
  static std::atomic<uint64_t> confirmed_at = 0;
  const uint64_t now = registry_epoch();
  if (confirmed_at.load(std::memory_order_relaxed) == now) return true;
  if (plan_for(handle<Op>()).rules.size() != 1) return false;
  confirmed_at.store(now, std::memory_order_relaxed);
  return true;
}

/// The mode of a fake tensor of an ordinary float dtype, with no known values, no symbols and no lazy bits.
ModeState* plain_mode_of(const Tensor& tensor) {
  constexpr Dtypes kOrdinary = Dtypes(at::kFloat) | at::kDouble | at::kHalf | at::kBFloat16;
  constexpr c10::DispatchKeySet kSpecial({c10::DispatchKey::Negative, c10::DispatchKey::ZeroTensor,
                                          c10::DispatchKey::Sparse, c10::DispatchKey::SparseCsr});
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!impl.key_set().has(kFakeKey) || impl.key_set().has_any(kSpecial) || !kOrdinary.has(tensor.scalar_type()))
    return nullptr;
  const FakeStorage* storage = FakeStorage::from(impl.unsafe_storage());
  return storage != nullptr && !storage->has_memory() && storage->mode().env == nullptr ? &storage->mode() : nullptr;
}

/// The same for two that are alike in mode, dtype and device, if nothing else must see the call.
template <typename Op>
ModeState* plain_mode_of(const Tensor& self, const Tensor& other) {
  ModeState* mode = plain_mode_of(self);
  const bool alike =
      mode != nullptr && (&other == &self || (plain_mode_of(other) == mode && other.dtype() == self.dtype() &&
                                              other.device() == self.device()));
  const ThreadState& thread = this_thread();
  return alike && !mode->watcher && thread.interceptor == nullptr && thread.facts_watch == nullptr &&
                 has_our_rule_alone<Op>()
             ? mode
             : nullptr;
}

/// Undefined unless this is the plain case.
template <typename Op>
Tensor plain_result(const Tensor& self, const Tensor& other) {
  ModeState* mode = plain_mode_of<Op>(self, other);
  const Tensor* model = mode != nullptr ? result_model({self, other}) : nullptr;
  if (model == nullptr) return {};
  ++mode->statistics.rule;
  return made_like_model(*model, self.scalar_type(), *mode, self.device());
}

/// Whether it is the plain case of a write to `self`, which then leaves nothing to do.
template <typename Op>
bool writes_plainly(const Tensor& self, const Tensor& other) {
  ModeState* mode = plain_mode_of<Op>(self, other);
  if (mode == nullptr || !self.is_non_overlapping_and_dense()) return false;
  if (&other != &self && (other.sizes() != self.sizes() || &storage_of(other) == &storage_of(self))) return false;
  ++mode->statistics.rule;
  return true;
}

bool is_one(const Scalar& alpha) { return alpha.type() == at::kLong && !alpha.isSymbolic() && alpha.toLong() == 1; }

template <typename Op>
Tensor unary(c10::DispatchKeySet keys, const Tensor& self) {
  Tensor result = plain_result<Op>(self, self);
  return result.defined() ? std::move(result) : dispatched<Op>(keys, self);
}

template <typename Op>
Tensor binary(c10::DispatchKeySet keys, const Tensor& self, const Tensor& other) {
  Tensor result = plain_result<Op>(self, other);
  return result.defined() ? std::move(result) : dispatched<Op>(keys, self, other);
}

template <typename Op>
Tensor scaled(c10::DispatchKeySet keys, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  Tensor result = is_one(alpha) ? plain_result<Op>(self, other) : Tensor();
  return result.defined() ? std::move(result) : dispatched<Op>(keys, self, other, alpha);
}

Tensor& relu_(c10::DispatchKeySet keys, Tensor& self) {
  using Op = at::_ops::relu_;
  if (!writes_plainly<Op>(self, self)) dispatched<Op>(keys, self);
  return self;
}

Tensor& add_(c10::DispatchKeySet keys, Tensor& self, const Tensor& other, const Scalar& alpha) {
  using Op = at::_ops::add__Tensor;
  if (!is_one(alpha) || !writes_plainly<Op>(self, other)) dispatched<Op>(keys, self, other, alpha);
  return self;
}

Tensor& copy_(c10::DispatchKeySet keys, Tensor& self, const Tensor& source, bool non_blocking) {
  using Op = at::_ops::copy_;
  if (!writes_plainly<Op>(self, source)) dispatched<Op>(keys, self, source, non_blocking);
  return self;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, Fake, library) {
  if (shares_fake_key()) return;  // these would get PyTorch's own fake tensors too
  library.impl("add.Tensor", TORCH_FN(scaled<at::_ops::add_Tensor>));
  library.impl("sub.Tensor", TORCH_FN(scaled<at::_ops::sub_Tensor>));
  library.impl("mul.Tensor", TORCH_FN(binary<at::_ops::mul_Tensor>));
  library.impl("relu", TORCH_FN(unary<at::_ops::relu>));
  library.impl("relu_", TORCH_FN(relu_));
  library.impl("add_.Tensor", TORCH_FN(add_));
  library.impl("copy_", TORCH_FN(copy_));
}

}  // namespace fakecheck::fake
