// Calls on sparse or quantized tensors.
//
// LibTorch's kernels for these mostly call dense ops on their parts, or only edit metadata, so they run on fake tensors
// as a composite kernel does. One that touches data ends in a refusal, and needs a rule if metadata decides its result.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

#include "fake/dispatch/answer.h"
#include "fake/dispatch/registry.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/symbolic/shape_env.h"
#include "fake/tensor/sparse.h"

namespace fakecheck::fake {
namespace {

using c10::DispatchKey;

/// A build without the device's kernels can only go by the CPU's.
DispatchKey cpu_key(Flavour flavour) {
  return flavour == Flavour::kQuantized ? DispatchKey::QuantizedCPU
         : flavour == Flavour::kSparse  ? DispatchKey::SparseCPU
                                        : DispatchKey::SparseCsrCPU;
}

DispatchKey kernel_for(const c10::OperatorHandle& op, Flavour flavour) {
  for (const DispatchKey key :
       {cpu_key(flavour), DispatchKey::CompositeExplicitAutograd, DispatchKey::CompositeImplicitAutograd}) {
    if (op.hasKernelForDispatchKey(key)) return key;
  }
  // This one stands in for every back end but the sparse ones.
  constexpr DispatchKey kNonFunctional = DispatchKey::CompositeExplicitAutogradNonFunctional;
  require(flavour != Flavour::kSparse && op.hasKernelForDispatchKey(kNonFunctional), "there is no {} kernel",
          c10::toString(cpu_key(flavour)));
  return kNonFunctional;
}

/// A rule for these tensors may pass on a call, by returning None.
bool answered_by_rule(const Call& call, Flavour flavour, Stack& stack) {
  const Rule* rule = rule_for(call.plan, flavour);
  if (rule == nullptr) return false;
  Results results;
  for (const Kernel& check : RuleAccess::checks(*rule)) check(call.args, results);
  if (RuleAccess::kernel(*rule)) RuleAccess::kernel (*rule)(call.args, results);
  if (results.empty() || (results.size() == 1 && results.front().isNone())) return false;
  finish(call, stack, results);
  return true;
}

/// Whether a kernel is running again, only to see if it rejects the call. Then no element counts as a repeated one.
thread_local bool looking_for_errors = false;

/// Most sparse kernels coalesce before they look at anything else, so their refusal may hide an invalid call.
void reject_if_invalid(const c10::OperatorHandle& op, DispatchKey kernel, Stack args) {
  const auto copied = [](const Tensor& tensor) {
    if (is_sparse(tensor)) return with_structure_of(tensor, tensor.scalar_type());
    return tensor.dim() == 0 ? tensor : like(tensor);
  };
  for (c10::IValue& each : args) each = with_tensors(each, copied);
  looking_for_errors = true;
  const auto reset = c10::make_scope_exit([] { looking_for_errors = false; });
  try {
    op.callBoxedForDispatchKey(kernel, args);
  } catch (const c10::Error& error) {
    if (!refusal_in(error)) throw;
  }
}

bool has_unbacked_count(const Tensor& tensor) { return tensor.is_sparse() && !hint_of(stored_count(tensor)); }

/// LibTorch's constructor calls a tensor of fewer than two elements coalesced, so a new unbacked count hides that too.
bool hides_whether_coalesced(c10::ArrayRef<c10::IValue> args, c10::ArrayRef<c10::IValue> results) {
  bool hides = false;
  each_tensor_in(results,
                 [&](const Tensor& made) { hides = hides || (has_unbacked_count(made) && !is_coalesced(made)); });
  each_tensor_in(args, [&](const Tensor& given) { hides = hides && !has_unbacked_count(given); });
  return hides;
}

void answer_by_kernel(const c10::OperatorHandle& op, const Call& call, Flavour flavour, Stack& stack) {
  const DispatchKey kernel = kernel_for(op, flavour);
  if (looking_for_errors && call.plan.name == "aten::_coalesce") {
    stack.back() = with_structure_of(stack.back().toTensor(), stack.back().toTensor().scalar_type())._coalesced_(true);
    return;
  }
  Stack args(call.args.begin(), call.args.end());
  try {
    op.callBoxedForDispatchKey(kernel, stack);
  } catch (const c10::Error& error) {
    const auto reason = refusal_in(error);
    if (!reason || reason == Refusal::Reason::kUnsupported || !call.plan.returns_tensors) throw;
    if (flavour == Flavour::kQuantized) {
      if (kernel == cpu_key(flavour)) refuse_unsupported("it has no fake rule for quantized tensors");
      throw;
    }
    if (!looking_for_errors) reject_if_invalid(op, kernel, std::move(args));
    // What a sparse kernel reads is where the elements are, and that decides how many its result has.
    refuse_dynamic_shape();
  }
  if (call.mode.env != nullptr && hides_whether_coalesced(args, torch::jit::last(stack, call.plan.returns)))
    refuse_dynamic_shape();
}

}  // namespace

void answer_special(const c10::OperatorHandle& op, const Call& call, Flavour flavour, Stack& stack) {
  if (answered_by_rule(call, flavour, stack)) {
    ++call.mode.statistics.rule;
  } else {
    ++call.mode.statistics.composite;
    answer_by_kernel(op, call, flavour, stack);
  }
  each_tensor_in(torch::jit::last(stack, call.plan.returns), mark_fake);
}

}  // namespace fakecheck::fake
