#include "fake/dispatch/constants.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>

#include <cstring>

#include "fake/dispatch/memory_cap.h"
#include "fake/dispatch/stand_ins.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/refusal.h"
#include "fake/shapes.h"
#include "fake/symbolic/specialise.h"
#include "fake/tensor/sparse.h"
#include "fake/unboxing.h"

namespace fakecheck::fake {
namespace {

/// The largest vector that torch::tensor may copy into a fake tensor.
constexpr size_t kMaxLiteralBytes = size_t{1} << 28;
constexpr int64_t kMaxComputeBytes = int64_t{1} << 24;

/// The memory of a constant, as real kernels see it. One that resizes it gets new memory.
c10::Storage borrowed(const c10::Storage& constant) {
  return {c10::Storage::use_byte_size_t{}, constant.nbytes(),
          c10::DataPtr(const_cast<void*>(constant.data()), c10::Device(c10::kCPU)), c10::GetCPUAllocator(),
          /*resizable=*/true};
}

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

bool can_compute(const Call& call) {
  // torch::tensor fills a nested list an element at a time.
  const bool only_writes = call.plan.name == "aten::fill_.Scalar";
  bool all = true;
  each_tensor_in(call.args, [&](const Tensor& tensor) {
    all = all && is_small(tensor) && (only_writes ? has_memory(tensor) : is_constant(tensor));
  });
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

/// The rank and then the sizes of each tensor that an in-place or `out=` call writes.
Sizes written_sizes(const Call& call) {
  Sizes all;
  for (const uint8_t index : call.plan.destinations) {
    each_tensor(call.args[index], [&](const Tensor& written) {
      all.emplace_back(written.dim());
      all.append(written.sym_sizes().begin(), written.sym_sizes().end());
    });
  }
  return all;
}

/// Runs the real kernel on the constants' own memory, and gives its values to those of `results` that are new.
/// Without `results`, nothing is known of their sizes, so its memory is capped.
Stack compute(const c10::OperatorHandle& op, const Call& call, std::optional<Stack> results) {
  const RealCalls real_calls;
  std::vector<std::pair<c10::Storage, c10::Storage>> lent;
  StandIns stand_ins(call, c10::kCPU, [&](const c10::Storage& constant) {
    return lent.emplace_back(constant, borrowed(constant)).second;
  });
  if (results) {
    op.callBoxed(stand_ins.stack());
  } else {
    MemoryCap(kMaxComputeBytes).call(op, stand_ins.stack());
    stand_ins.update_arguments();
    results = stand_ins.fake_results();
  }
  for (const auto& [constant, real] : lent) {
    if (real.data() != constant.data()) FakeStorage::from(constant)->forget_values();
  }
  const Tensors reals = tensors_in(stand_ins.stack());
  const Tensors fakes = tensors_in(*results);
  for (size_t i = 0; i < fakes.size() && fakes.size() == reals.size(); ++i) {
    if (has_memory(fakes[i]) || !is_small(fakes[i]) || !fakes[i].is_non_overlapping_and_dense()) continue;
    // Results that share memory are rare, and one of them would leave the others' part unknown.
    if (fakes[i].storage().use_count() > 1 && fakes[i].nbytes() != fakes[i].storage().nbytes()) continue;
    storage_of(fakes[i]).become_constant();
    values_of(fakes[i]).copy_(reals[i]);
  }
  ++call.mode.statistics.constant;
  return *std::move(results);
}

using Storages = c10::SmallVector<c10::Storage, 2>;

bool is_strided_with_memory(const Tensor& tensor) {
  const FakeStorage* storage = FakeStorage::from(tensor.unsafeGetTensorImpl()->unsafe_storage());
  return storage != nullptr && storage->has_memory();
}

Storages storages_with_memory(c10::ArrayRef<c10::IValue> args) {
  Storages storages;
  each_tensor_in(args, [&](const Tensor& tensor) {
    if (is_strided_with_memory(tensor)) storages.push_back(tensor.storage());
  });
  return storages;
}

void forget_unless_among(const Storages& kept, c10::ArrayRef<c10::IValue> results) {
  each_tensor_in(results, [&](const Tensor& result) {
    const auto holds_result = [&](const c10::Storage& storage) { return storage.is_alias_of(result.storage()); };
    if (is_strided_with_memory(result) && std::ranges::none_of(kept, holds_result)) forget_values(result);
  });
}

/// For a call whose metadata rests on the values. Nothing if its results are large, or not strided.
std::optional<Stack> computed_alone(const c10::OperatorHandle& op, const Call& call) try {
  return compute(op, call, std::nullopt);
} catch (const Refusal&) {
  return std::nullopt;
}

}  // namespace

bool is_small(const Tensor& tensor) {
  const auto bytes =
      tensor.has_storage() && !tensor.is_quantized() ? tensor.storage().sym_nbytes().maybe_as_int() : std::nullopt;
  const auto elements = tensor.sym_numel().maybe_as_int();
  return bytes && elements && std::max(*elements, *bytes / tensor.element_size()) <= kMaxConstantElements;
}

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

Tensor values_of(const Tensor& constant) { return make_twin(constant, borrowed(constant.storage()), c10::kCPU); }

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

void forget_values(const Tensor& tensor) {
  if (is_sparse(tensor)) {
    std::ranges::for_each(parts_of(tensor), forget_values);
  } else if (FakeStorage* storage = FakeStorage::from(tensor.unsafeGetTensorImpl()->unsafe_storage())) {
    storage->forget_values();
  }
}

void forget_written(const Plan& plan, c10::ArrayRef<c10::IValue> args) {
  if (plan.changes_only_metadata) return;
  for (const uint8_t index : plan.written) each_tensor(args[index], forget_values);
  if (plan.running_stats.empty()) return;
  const c10::IValue* training = plan.training_argument ? &args[*plan.training_argument] : nullptr;
  if (training != nullptr && training->isBool() && !training->toBool()) return;
  for (const uint8_t index : plan.running_stats) each_tensor(args[index], forget_values);
}

void forget_new_results(c10::ArrayRef<c10::IValue> args, c10::ArrayRef<c10::IValue> results) {
  forget_unless_among(storages_with_memory(args), results);
}

bool caller_makes_a_literal() {
  // torch::tensor never says that it is the caller. It alone calls at::empty from outside any op with autograd
  // excluded and ADInplaceOrView not. In inference mode every caller does.
  const c10::DispatchKeySet excluded = c10::impl::tls_local_dispatch_key_set().excluded_;
  return excluded.has(c10::DispatchKey::AutogradFunctionality) && !excluded.has(c10::DispatchKey::ADInplaceOrView);
}

void prepare_if_literal(const Tensor& fake) {
  if (!caller_makes_a_literal()) return;
  const auto bytes = fake.storage().sym_nbytes().maybe_as_int();
  if (current_call().outer != nullptr || !fake.is_cpu() || !bytes || std::cmp_greater(*bytes, kMaxLiteralBytes)) return;
  // The values of a large tensor are never read.
  if (c10::InferenceMode::is_enabled() && is_small(fake)) {
    storage_of(fake).await_values(fake.element_size());
  } else {
    storage_of(fake).become_constant();
  }
}

void answer_with_constants(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (!is_deterministic(call.plan) || !can_compute(call) ||
      (call.mode.env != nullptr && symbolic::has_symbolic_numbers(call.args))) {
    forget_written(call.plan, call.args);
    if (rule_for(call.plan, call.device.type()).rule == nullptr) return answer(op, call, stack);
    // A rule may call other ops with made-up numbers, which gives the right metadata alone.
    const Storages given = storages_with_memory(call.args);
    answer(op, call, stack);
    return forget_unless_among(given, torch::jit::last(stack, call.plan.returns));
  }
  const ComputingConstants computing;
  // The metadata comes first, as for any other tensor. It tells whether the results are small enough to compute.
  std::optional<Stack> results = call.args.vec();
  const Sizes sizes_before = written_sizes(call);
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
  // The real kernel would start from the new sizes of a tensor that the rule has resized, and some read the old.
  const bool is_resized = !same_sizes(sizes_before, written_sizes(call));
  if (is_resized || !can_compute(call) || !std::ranges::all_of(tensors_in(*results), is_small)) {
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
