#include "fake/constants.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include <cstring>

#include "fake/memory_cap.h"
#include "fake/refusal.h"
#include "fake/shapes.h"
#include "fake/symbolic/specialise.h"
#include "fake/twins.h"
#include "fake/values.h"

namespace fakecheck::fake {
namespace {

/// The largest vector that torch::tensor may copy into a fake tensor.
constexpr size_t kMaxLiteralBytes = size_t{1} << 28;
constexpr int64_t kMaxComputeBytes = int64_t{1} << 24;

bool is_small(const Tensor& tensor) {
  const auto bytes =
      tensor.has_storage() && !tensor.is_quantized() ? tensor.storage().sym_nbytes().maybe_as_int() : std::nullopt;
  const auto elements = tensor.sym_numel().maybe_as_int();
  return bytes && elements && std::max(*elements, *bytes / tensor.element_size()) <= kMaxConstantElements;
}

/// The memory of a constant, as real kernels see it.
c10::Storage borrowed(const c10::Storage& constant) {
  return {c10::Storage::use_byte_size_t{}, constant.nbytes(),
          c10::DataPtr(const_cast<void*>(constant.data()), c10::Device(c10::kCPU))};
}

Tensor values_of(const Tensor& constant) { return make_twin(constant, borrowed(constant.storage()), c10::kCPU); }

/// While one lives, calls on real tensors run at once and leave no trace in autograd.
struct RealCalls {
  BelowFake below_fake;
  at::AutoDispatchBelowADInplaceOrView below_autograd;
};

/// While one lives, the calls that a kernel makes leave values alone: the outermost call sees to them.
class ComputingConstants {
 public:
  ComputingConstants() { this_thread().computing_constants = true; }
  ComputingConstants(const ComputingConstants&) = delete;
  ComputingConstants& operator=(const ComputingConstants&) = delete;
  ~ComputingConstants() { this_thread().computing_constants = false; }
};

bool all_constant(c10::ArrayRef<c10::IValue> args) {
  bool all = true;
  each_tensor_in(args, [&](const Tensor& tensor) { all = all && is_constant(tensor) && is_small(tensor); });
  return all;
}

/// Whether the results' values follow from the arguments' values.
bool is_deterministic(const Plan& plan) {
  return !plan.is_random && !plan.changes_only_metadata && !plan.returns_view &&
         plan.name.find("empty") == std::string::npos;
}

Tensors tensors_in(c10::ArrayRef<c10::IValue> values) {
  Tensors tensors;
  each_tensor_in(values, [&](const Tensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

/// Runs the real kernel on the constants' own memory, and gives its values to those of `results` that are new.
Stack compute(const c10::OperatorHandle& op, const Call& call, std::optional<Stack> results) {
  const RealCalls real_calls;
  Twins twins(call, c10::kCPU, borrowed);
  op.callBoxed(twins.stack());
  if (!results) {
    twins.update_arguments();
    results = twins.fake_results();
  }
  const Tensors reals = tensors_in(twins.stack());
  const Tensors fakes = tensors_in(*results);
  for (size_t i = 0; i < fakes.size() && fakes.size() == reals.size(); ++i) {
    if (is_constant(fakes[i]) || !is_small(fakes[i]) || !fakes[i].is_non_overlapping_and_dense()) continue;
    // Results that share memory are rare, and one of them would leave the others' part unknown.
    if (fakes[i].storage().use_count() > 1 && fakes[i].nbytes() != fakes[i].storage().nbytes()) continue;
    storage_of(fakes[i]).become_constant();
    values_of(fakes[i]).copy_(reals[i]);
  }
  ++call.mode.statistics.constant;
  return *std::move(results);
}

/// For a call whose metadata rests on the values. Nothing if its results are large, or not strided.
std::optional<Stack> computed_alone(const c10::OperatorHandle& op, const Call& call) try {
  const MemoryCap cap(kMaxComputeBytes);
  return compute(op, call, std::nullopt);
} catch (const Refusal&) {
  return std::nullopt;
}

}  // namespace

Tensor constant_from(const Tensor& real, ModeState& mode) {
  if (real.layout() != at::kStrided || real.is_quantized() || real.is_nested()) return mode.converter.convert(real);
  const Sizes strides = preserved_strides(real);
  const Geometry geometry{real.sym_sizes(), strides};
  Tensor fake = make_tensor(make_storage(mode, real.device(), bytes_needed(geometry, real.scalar_type())),
                            real.scalar_type(), geometry);
  if (real.unsafeGetTensorImpl()->is_wrapped_number()) fake.unsafeGetTensorImpl()->set_wrapped_number(true);
  if (!is_small(fake) || real.is_meta()) return fake;
  storage_of(fake).become_constant();
  if (real.is_cpu() && real.dim() == 0 && !real.is_conj() && !real.is_neg() && !real._is_zerotensor()) {
    std::memcpy(const_cast<void*>(fake.storage().data()), real.const_data_ptr(), real.element_size());
  } else {
    const RealCalls real_calls;
    values_of(fake).copy_(real);
  }
  return fake;
}

Tensor real_copy(const Tensor& constant) {
  const RealCalls real_calls;
  return values_of(constant).clone();
}

void fill_constant(const Tensor& fake, const Scalar& value) {
  if (value.isSymbolic() || fake.is_meta()) return;
  storage_of(fake).become_constant();
  const RealCalls real_calls;
  values_of(fake).fill_(value);
}

void forget_written(const Plan& plan, c10::ArrayRef<c10::IValue> args) {
  if (plan.changes_only_metadata) return;
  for (const uint8_t index : plan.written) {
    each_tensor(args[index], [](const Tensor& tensor) {
      if (tensor.unsafeGetTensorImpl()->unsafe_storage()) storage_of(tensor).forget_values();
    });
  }
}

bool caller_makes_a_literal() {
  // torch::tensor never says that it is the caller. It alone calls at::empty from outside any op with autograd
  // excluded and ADInplaceOrView not. Mistaking another caller for it is harmless: what `empty` holds is unspecified.
  const c10::DispatchKeySet excluded = c10::impl::tls_local_dispatch_key_set().excluded_;
  return excluded.has(c10::DispatchKey::AutogradFunctionality) && !excluded.has(c10::DispatchKey::ADInplaceOrView);
}

void prepare_if_literal(const Tensor& fake) {
  if (!caller_makes_a_literal()) return;
  const auto bytes = fake.storage().sym_nbytes().maybe_as_int();
  if (this_thread().call->outer == nullptr && fake.is_cpu() && bytes && std::cmp_less_equal(*bytes, kMaxLiteralBytes)) {
    storage_of(fake).become_constant();
  }
}

void answer_with_constants(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (!is_deterministic(call.plan) || !all_constant(call.args) ||
      (call.mode.env != nullptr && symbolic::has_symbolic_numbers(call.args))) {
    forget_written(call.plan, call.args);
    answer(op, call, stack);
    return;
  }
  const ComputingConstants computing;
  // The metadata comes first, as for any other tensor. It tells whether the results are small enough to compute.
  std::optional<Stack> results = call.args.vec();
  try {
    // The values are at hand, so what rests on them is worked out and gets no symbol.
    symbolic::Env* const env = std::exchange(call.mode.env, nullptr);
    const auto restore = c10::make_scope_exit([&] { call.mode.env = env; });
    answer(op, call, *results);
  } catch (const Refusal&) {
    results = computed_alone(op, call);
    if (!results) throw;
    finish(call, stack, *results);
    return;
  }
  if (!all_constant(call.args) || !std::ranges::all_of(tensors_in(*results), is_small)) {
    forget_written(call.plan, call.args);
  } else {
    try {
      results = compute(op, call, results);
    } catch (const c10::Error&) {
      // The data is at fault, or the CPU lacks a kernel that the device has. The metadata stands.
      forget_written(call.plan, call.args);
    }
  }
  finish(call, stack, *results);
}

}  // namespace fakecheck::fake
