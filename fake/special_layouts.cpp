// Calls on sparse or quantized tensors.
//
// LibTorch's kernels for these mostly call dense ops on their parts, or only edit metadata, so they run on fake tensors
// as a composite kernel does. One that touches data ends in a refusal, and needs a rule if metadata decides its result.
#include <ATen/core/dispatch/Dispatcher.h>

#include "fake/registry.h"
#include "fake/sparse.h"
#include "fake/steps.h"
#include "fake/values.h"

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
  const Rule* rule = call.plan.rule_for(flavour);
  if (rule == nullptr) return false;
  Results results;
  for (const Kernel& check : RuleAccess::checks(*rule)) check(call.args, results);
  if (RuleAccess::kernel(*rule)) RuleAccess::kernel (*rule)(call.args, results);
  if (results.empty() || (results.size() == 1 && results.front().isNone())) return false;
  finish(call, stack, results);
  return true;
}

}  // namespace

void answer_special(const c10::OperatorHandle& op, const Call& call, Flavour flavour, Stack& stack) {
  if (answered_by_rule(call, flavour, stack)) {
    ++call.mode.statistics.rule;
  } else {
    ++call.mode.statistics.composite;
    try {
      op.callBoxedForDispatchKey(kernel_for(op, flavour), stack);
    } catch (const c10::Error& error) {
      const auto reason = refusal_in(error);
      if (!reason || reason == Refusal::Reason::kUnsupported || !call.plan.returns_tensors) throw;
      // What a sparse kernel reads is where the elements are, and that decides how many its result has.
      if (flavour != Flavour::kQuantized) refuse_dynamic_shape();
      refuse_unsupported("it has no fake rule for quantized tensors");
    }
  }
  each_tensor_in(torch::jit::last(stack, call.plan.returns), mark_fake);
}

}  // namespace fakecheck::fake
