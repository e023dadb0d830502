#include "fake/dispatch/symbolic_key.h"

#include "fake/dispatch/answer.h"
#include "fake/dispatch/out/lazy_bits.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/compat.h"
#include "fake/symbolic/specialise.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

using c10::DispatchKeySet;
using symbolic::kSymbolicKey;

/// What happens to the calls of an overload at the key.
struct Treatment {
  Decomposition decomposition = nullptr;
  bool gives_values = true;
  bool takes_quantized = false;
  bool tries_paths = false;
  bool avoids_pins = false;
  std::optional<c10::RegistrationHandleRAII> kernel;
};

/// Filled while the library is loaded.
std::unordered_map<Op, Treatment>& treatments() {
  static auto* const all = new std::unordered_map<Op, Treatment>;
  return *all;
}

bool runs_above_autograd(const Op& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

/// Whether the call has symbols, and only strided tensors.
bool may_decompose(const Treatment& treatment, Arguments args) {
  bool all_strided = true;
  each_tensor_in(args, [&](const Tensor& tensor) {
    all_strided = all_strided && tensor.layout() == at::kStrided &&
                  (treatment.takes_quantized || !tensor.is_quantized()) && !tensor.is_nested();
  });
  return all_strided && (has_symbolic_sizes(args) || symbolic::has_symbolic_numbers(args));
}

bool decomposed(const Op& op, Decomposition decomposition, Stack& stack) {
  const Arguments args = torch::jit::last(stack, op.schema().arguments().size());
  Results results;
  decomposition(op, args, results);
  if (results.empty() || (results.size() == 1 && results.front().isNone())) return false;
  // Several results may come as one tuple, so that they can be optional together.
  if (results.front().isTuple()) {
    answer_with_all(results.front().toTupleRef().elements(), stack, args.size());
  } else {
    answer_with_all(results, stack, args.size());
  }
  return true;
}

class SymbolicKernel final : public c10::OperatorKernel {
 public:
  explicit SymbolicKernel(const Treatment& treatment) : treatment_(treatment) {}

  void operator()(const Op& op, DispatchKeySet keys, Stack* stack) const {
    const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
    const auto pass_on = [&](Stack& call) {
      op.redispatchBoxed(keys_below_symbolic(op, keys, torch::jit::last(call, args.size())), &call);
    };
    const bool decomposes =
        treatment_.decomposition != nullptr && runs_above_autograd(op) && may_decompose(treatment_, args);
    if (!(decomposes || treatment_.tries_paths) || !keys.has(kFakeKey) || !autograd_is_next(keys))
      return pass_on(*stack);
    const auto answer = [&](Stack& call) {
      const auto decompose_or_pass_on = [&] {
        if (!decomposes || !decomposed(op, treatment_.decomposition, call)) pass_on(call);
      };
      if (!decomposes || treatment_.gives_values) return decompose_or_pass_on();
      call_for_metadata(op, call, decompose_or_pass_on, /*with_values=*/[&] { pass_on(call); });
    };
    const auto answer_on_paths = [&](Stack& call) { call_trying_paths(op, call, answer); };
    if (!treatment_.avoids_pins) return answer_on_paths(*stack);
    call_avoiding_pins(op, *stack, answer_on_paths);
  }

 private:
  const Treatment& treatment_;
};

void set_kernel(const Op& op, Treatment& treatment, c10::KernelFunction kernel) {
  treatment.kernel.reset();
  treatment.kernel = c10::Dispatcher::singleton().registerImpl(op.operator_name(), kSymbolicKey, std::move(kernel),
                                                               std::nullopt, nullptr, "fakecheck");
}

Treatment& treatment_of(const Op& op) {
  Treatment& treatment = treatments()[op];
  if (!treatment.kernel)
    set_kernel(op, treatment, c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<SymbolicKernel>(treatment)));
  return treatment;
}

void treat(std::initializer_list<const char*> names, c10::function_ref<void(Treatment&)> change) {
  for (const std::string_view name : names) {
    const size_t dot = std::min(name.find('.'), name.size());
    const auto op = c10::Dispatcher::singleton().findSchema(
        {"aten::" + std::string(name.substr(0, dot)), std::string(name.substr(std::min(dot + 1, name.size())))});
    if (op) change(treatment_of(*op));
  }
}

}  // namespace

TORCH_LIBRARY_IMPL(_, TESTING_ONLY_GenericWrapper, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    // The ops of other libraries may be unloaded again.
    const auto op = name.name.starts_with("aten::") ? c10::Dispatcher::singleton().findSchema(name) : std::nullopt;
    if (op && returns_a_destination(op->schema())) treatment_of(*op);
  }
}

void with_symbols(std::initializer_list<const char*> names, Decomposition decomposition) {
  treat(names, [&](Treatment& treatment) { treatment.decomposition = decomposition; });
}

void metadata_with_symbols(std::initializer_list<const char*> names, Decomposition decomposition) {
  with_symbols(names, decomposition);
  treat(names, [](Treatment& treatment) { treatment.gives_values = false; });
}

void with_symbols_and_quantized(std::initializer_list<const char*> names, Decomposition decomposition) {
  with_symbols(names, decomposition);
  treat(names, [](Treatment& treatment) { treatment.takes_quantized = true; });
}

void try_paths_of(std::initializer_list<const char*> names) {
  treat(names, [](Treatment& treatment) { treatment.tries_paths = true; });
}

void avoid_pins_in(std::initializer_list<const char*> names) {
  treat(names, [](Treatment& treatment) { treatment.tries_paths = treatment.avoids_pins = true; });
}

bool has_decomposition(const Op& op) {
  const auto found = treatments().find(op);
  return found != treatments().end() && found->second.decomposition != nullptr;
}

bool answered_by_decomposition(const Op& op, const Call& call, Stack& stack) {
  const auto found = treatments().find(op);
  if (found == treatments().end() || found->second.decomposition == nullptr || runs_above_autograd(op)) return false;
  if (!may_decompose(found->second, call.args) || !decomposed(op, found->second.decomposition, stack)) return false;
  ++call.mode.statistics.composite;
  return true;
}

void set_symbolic_kernel(const Op& op, c10::KernelFunction kernel) {
  set_kernel(op, treatments()[op], std::move(kernel));
}

DispatchKeySet keys_below_symbolic(const Op& op, DispatchKeySet keys, Arguments args) {
  const DispatchKeySet below = keys & DispatchKeySet(DispatchKeySet::FULL_AFTER, kSymbolicKey);
  return below.has(kFakeKey) && needs_resolving(op, args) ? below - kLazyKeys : below;
}

}  // namespace fakecheck::fake
