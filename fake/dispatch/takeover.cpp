#include "fake/dispatch/takeover.h"

#include <c10/core/GradMode.h>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/out/lazy_bits.h"
#include "fake/dispatch/paths/pins.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/compat.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

/// Filled while the library is loaded.
std::unordered_map<std::string, PlainPath>& plain_paths() {
  static auto* const paths = new std::unordered_map<std::string, PlainPath>;
  return *paths;
}

std::unordered_map<std::string, PlainPath>& symbolic_paths() {
  static auto* const paths = new std::unordered_map<std::string, PlainPath>;
  return *paths;
}

/// Whether a kernel also gets the calls on real tensors that an Interceptor watches.
enum class Watched : uint8_t { kSkipped, kTaken };

bool needs_gradient(c10::ArrayRef<c10::IValue> args) {
  bool needs = false;
  each_tensor_in(args, [&](const at::Tensor& tensor) { needs = needs || tensor.requires_grad(); });
  return needs && c10::GradMode::is_enabled();
}

/// The mode of a fake tensor that has an unbacked size, if paths may be tried. Otherwise null.
ModeState* mode_of_unbacked(const at::Tensor& tensor) {
  if (!tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) return nullptr;
  ModeState* mode = mode_of(tensor);
  if (mode == nullptr || mode->env == nullptr || !mode->env->may_try_paths()) return nullptr;
  const auto is_unbacked = [](const c10::SymInt& size) { return !hint_of(size); };
  return std::ranges::any_of(tensor.sym_sizes(), is_unbacked) ? mode : nullptr;
}

/// The ops of one path may be wrong on another, so a trace gets the call whole. One that needs a gradient can't: it
/// gets the general path, if the others are only short cuts for a size of 0 or 1.
void call_with_unbacked(const Op& op, ModeState& mode, Stack& stack, Answerer kernel) {
  const Plan& plan = plan_for(op);
  try_paths_and_answer(plan, mode, stack, kernel, [&](c10::function_ref<void()> proceed, OtherPaths others) {
    Interceptor* interceptor = this_thread().interceptor;
    if (interceptor == nullptr || others == OtherPaths::kNone) return proceed();
    if (!needs_gradient(torch::jit::last(stack, plan.arguments))) return interceptor->intercept(op, stack, proceed);
    if (others == OtherPaths::kAny)
      throw GuardOnDataDependentSymbol(plan.name +
                                       ": can't trace its gradient, as the ops that it calls rest on the data");
    proceed();
  });
}

DispatchKeySet below_takeover(DispatchKeySet keys) {
  return keys & DispatchKeySet(DispatchKeySet::FULL_AFTER, kTakeoverKey);
}

/// Without autograd, as in inference mode, LibTorch does this before it reaches a composite kernel.
void resolve_lazy_bits(std::span<c10::IValue> args) {
  for (c10::IValue& each : args)
    each = with_tensors(each, [](const at::Tensor& tensor) { return tensor.resolve_conj().resolve_neg(); });
}

/// A kernel at kTakeoverKey.
class Takeover final : public c10::OperatorKernel {
 public:
  Takeover(std::function<void(const Op&, Stack*)> kernel, Watched watched)
      : kernel_(std::move(kernel)), watched_(watched) {}

  void operator()(const Op& op, DispatchKeySet keys, Stack* stack) const {
    const DispatchKeySet below = below_takeover(keys);
    bool applies = watched_ == Watched::kTaken && this_thread().interceptor != nullptr;
    each_tensor_in(torch::jit::last(*stack, op.schema().arguments().size()),
                   [&](const at::Tensor& tensor) { applies = applies || is_fake(tensor); });
    if (!applies || !autograd_is_next(below)) return op.redispatchBoxed(below, stack);
    if (!below.has_any(c10::autograd_dispatch_keyset) && below.has_any(kLazyKeys) && !op.schema().is_mutable())
      resolve_lazy_bits(std::span(*stack).last(op.schema().arguments().size()));
    const auto answer = [&] { call_trying_paths(op, *stack, [&](Stack& args) { kernel_(op, &args); }); };
    const ModeState* mode = this_thread().mode;
    if (mode == nullptr || !mode->watcher) return answer();
    mode->watcher->intercept(op, *stack, answer);
  }

 private:
  std::function<void(const Op&, Stack*)> kernel_;
  Watched watched_;
};

void take_over(torch::Library& library, std::initializer_list<const char*> names,
               const std::function<void(const Op&, Stack*)>& kernel, Watched watched) {
  for (const char* name : names)
    library.impl(name, torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Takeover>(kernel, watched)));
}

/// A replacement gives no right values. So where all are known, LibTorch's own kernel gets the first try.
bool answered_from_constants(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  bool all_known = true;
  each_tensor_in(torch::jit::last(stack, args.size()), [&](const at::Tensor& tensor) {
    all_known = all_known && is_fake(tensor) && tensor.is_cpu() && is_constant(tensor) && is_small(tensor);
  });
  if (!all_known) return false;
  Stack results(args.begin(), args.end());
  try {
    decompose(op, results);
  } catch (const c10::Error& error) {
    if (!refusal_in(error)) throw;
    return false;
  }
  answer_with_all(results, stack, args.size());
  return true;
}

/// Runs `answer`, and drops the values that it leaves wrong: those of what the op writes, and of new results.
void answer_without_values(const Op& op, Stack& stack, c10::function_ref<void()> answer) {
  const Stack given = torch::jit::last(stack, op.schema().arguments().size()).vec();
  answer();
  forget_written(plan_for(op), given);
  const bool gives_values = op.schema().name() == "aten::_shape_as_tensor";
  if (!gives_values) forget_new_results(given, torch::jit::last(stack, op.schema().returns().size()));
}

/// A trace gets the call whole, unless it needs the gradient.
void trace_whole(const Op& op, Stack& stack, c10::function_ref<void()> answer, c10::function_ref<void()> with_values) {
  Interceptor* interceptor = this_thread().interceptor;
  if (interceptor == nullptr) return answer();
  if (needs_gradient(torch::jit::last(stack, op.schema().arguments().size()))) return with_values();
  interceptor->intercept(op, stack, answer);
}

void call_replacement(const Op& op, Stack& stack, Replacement replacement) {
  const std::span args = std::span(stack).last(op.schema().arguments().size());
  const auto answer = [&] {
    if (!args[0].isTensor() || !is_fake(args[0].toTensor())) return decompose(op, stack);
    if (!answered_from_constants(op, stack, args))
      answer_without_values(op, stack, [&] { replacement(op, stack, args); });
  };
  trace_whole(op, stack, answer, /*with_values=*/[&] { decompose(op, stack); });
}

}  // namespace

TORCH_LIBRARY_IMPL(_, DeferredInit, library) { library.fallback(torch::CppFunction::makeFallthrough()); }

void decompose_by(std::initializer_list<const char*> names, PlainPath kernel) {
  for (const char* name : names) plain_paths().emplace(std::string("aten::") + name, kernel);
}

void decompose_symbolic_by(const char* name, PlainPath kernel) {
  symbolic_paths().emplace(std::string("aten::") + name, kernel);
}

bool has_symbolic_sizes(c10::ArrayRef<c10::IValue> args) {
  bool has = false;
  each_tensor_in(
      args, [&](const at::Tensor& tensor) { has = has || tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides(); });
  return has;
}

void decompose(const Op& op, Stack& stack) {
  const auto found = plain_paths().empty() ? plain_paths().end() : plain_paths().find(plan_for(op).name);
  const c10::IValue& first = torch::jit::peek(stack, 0, op.schema().arguments().size());
  if (first.isTensor() && is_fake(first.toTensor()) &&
      has_symbolic_sizes(torch::jit::last(stack, op.schema().arguments().size()))) {
    const auto path = symbolic_paths().find(plan_for(op).name);
    if (path != symbolic_paths().end()) return path->second(op, stack);
  }
  if (found != plain_paths().end() && is_fake(first.toTensor())) return found->second(op, stack);
  call_composite(op, stack);
}

void step_in(torch::Library& library, std::initializer_list<const char*> names, Decomposer kernel) {
  take_over(library, names, kernel, Watched::kSkipped);
}

bool autograd_is_next(DispatchKeySet keys) {
  return c10::toFunctionalityKey(below_takeover(keys).highestPriorityTypeId()) <= DispatchKey::AutogradNestedTensor;
}

void call_trying_paths(const Op& op, Stack& stack, Answerer kernel) {
  ModeState* unbacked = nullptr;
  each_tensor_in(torch::jit::last(stack, op.schema().arguments().size()), [&](const at::Tensor& tensor) {
    if (unbacked == nullptr) unbacked = mode_of_unbacked(tensor);
  });
  if (unbacked == nullptr) return kernel(stack);
  call_with_unbacked(op, *unbacked, stack, kernel);
}

void call_avoiding_pins(const Op& op, Stack& stack, Answerer kernel) {
  const c10::ArrayRef<c10::IValue> args = torch::jit::last(stack, op.schema().arguments().size());
  ModeState* mode = nullptr;
  each_tensor_in(args, [&](const at::Tensor& tensor) {
    if (tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides() && is_fake(tensor)) mode = mode_of(tensor);
  });
  // The ops of one path may be wrong on another, so a trace gets the call whole, and a gradient would be wrong.
  const bool may_try =
      mode != nullptr && mode->env != nullptr && mode->env->may_watch_for_pins() && !needs_gradient(args);
  const auto finish = [&](c10::function_ref<void()> proceed) { trace_whole(op, stack, proceed, proceed); };
  if (!may_try || !answered_without_pins(plan_for(op), *mode, stack, kernel, finish)) kernel(stack);
}

void call_for_metadata(const Op& op, Stack& stack, c10::function_ref<void()> answer,
                       c10::function_ref<void()> with_values) {
  trace_whole(op, stack, [&] { answer_without_values(op, stack, answer); }, with_values);
}

void replace(torch::Library& library, std::initializer_list<const char*> names, Replacement replacement) {
  take_over(
      library, names, [replacement](const Op& op, Stack* stack) { call_replacement(op, *stack, replacement); },
      Watched::kTaken);
}

std::optional<c10::SymInt> size_read_from(const at::Tensor& tensor, std::string_view op, int64_t lowest,
                                          const std::optional<c10::SymInt>& highest) {
  const ModeState* mode = mode_of(tensor);
  if (mode == nullptr || mode->env == nullptr || storage_of(tensor).is_constant()) return std::nullopt;
  return symbolic::unbacked_size(*mode->env, c10::str(op, "(", describe(tensor), ")"), lowest, highest);
}

}  // namespace fakecheck::fake
