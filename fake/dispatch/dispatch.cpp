// The kernel that every call on fake tensors reaches.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "fake/dispatch/answer.h"
#include "fake/dispatch/arguments.h"
#include "fake/dispatch/constants.h"
#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/dispatch/out/guard.h"
#include "fake/dispatch/out/lazy_bits.h"
#include "fake/dispatch/out/out.h"
#include "fake/dispatch/paths/pins.h"
#include "fake/dispatch/plain_operands.h"
#include "fake/dispatch/registry.h"
#include "fake/dispatch/symbolic_key.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/compat.h"
#include "fake/symbolic/specialise.h"
#include "fake/tensor/ledger.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// Makes `call` the thread's current one, and its mode the active one: the tensors may have outlived their Scope.
class CallScope {
 public:
  CallScope(ThreadState& thread, const Call& call) : thread_(thread), outer_mode_(thread.mode) {
    thread.call = &call;
    if (outer_mode_ != &call.mode) {
      kept_ = c10::intrusive_ptr<ModeState>::reclaim_copy(&call.mode);
      had_keys_ = activate(&call.mode, /*with_keys=*/true);
    }
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() {
    thread_.call = thread_.call->outer;
    if (kept_) activate(outer_mode_, had_keys_);
  }

 private:
  ThreadState& thread_;
  ModeState* outer_mode_;
  c10::intrusive_ptr<ModeState> kept_;
  bool had_keys_ = false;
};

void answer_by_composite(const c10::OperatorHandle& op, c10::DispatchKey kernel, Stack& stack) {
  try {
    op.callBoxedForDispatchKey(kernel, stack);
  } catch (const Refusal&) {
    throw;
  } catch (const c10::Error& error) {
    if (refusal_in(error)) refuse_data_dependent();
    throw;
  }
}

void answer_without_kernel(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (op.hasTag(at::Tag::dynamic_output_shape)) refuse_dynamic_shape();
  if (op.hasTag(at::Tag::data_dependent_output)) refuse_data_dependent();
  if (!call.mode.options.fallback) refuse_unsupported("it has no fake rule, no composite kernel and no Meta kernel");
  ++call.mode.statistics.fallback;
  answer_by_fallback(op, call, stack);
}

void answer_without_rule(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  const Routing routing = routing_for(op, call.device.type());
  if (routing.route == Route::kComposite) {
    ++call.mode.statistics.composite;
    answer_by_composite(op, routing.kernel, stack);
  } else if (routing.route == Route::kMeta) {
    ++call.mode.statistics.meta;
    answer_by_meta_kernel(op, call, stack);
  } else {
    require(routing.route != Route::kNoRealKernel, "there is no kernel for strided tensors on {}", call.device);
    answer_without_kernel(op, call, stack);
  }
}

bool writes_shared_memory(const Call& call) {
  bool shares = false;
  for (const uint8_t index : call.plan.written) {
    each_tensor(call.args[index], [&](const at::Tensor& written) {
      each_tensor_in(call.args, [&](const at::Tensor& other) {
        shares = shares || (!other.is_same(written) && other.is_alias_of(written));
      });
    });
  }
  return shares && !call.plan.changes_only_metadata && !call.plan.name.starts_with("aten::_foreach_");
}

/// LibTorch's kernel first gets the symbols. If it can't take them, it gets their values.
void answer_symbolic_without_rule(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (answered_by_functional(op, call, stack)) return;
  if (answered_with_plain_operands(op, call, stack)) return;
  // A Meta kernel's checks for overlap pass over symbolic tensors.
  if (writes_shared_memory(call) && routing_for(op, call.device.type()).route == Route::kMeta)
    symbolic::specialise(std::span(stack).last(call.plan.arguments));
  Stack args = call.args.vec();
  const size_t below = stack.size() - args.size();
  try {
    answer_without_rule(op, call, stack);
  } catch (const c10::Error& error) {
    if (!symbolic::needs_plain_sizes(error)) throw;
    symbolic::specialise(args);
    stack.resize(below);
    stack.insert(stack.end(), args.begin(), args.end());
    answer_without_rule(op, {call.plan, call.mode, call.device, args, call.outer}, stack);
  }
}

void answer_by_rule(const BoundRule& bound, const Call& call, Stack& stack) {
  Results results;
  const auto compute = [&] { RuleAccess::kernel (*bound.rule)(call.args, results); };
  if (RuleAccess::remembered(*bound.rule) && call.plan.written.empty()) {
    remembered_results(call, results, compute);
  } else {
    compute();
  }
  if (bound.form != Form::kSame) {
    const Rule& rule = *bound.rule;
    Out(call).take(results, bound.form == Form::kOut ? RuleAccess::out(rule) : RuleAccess::in_place(rule));
  }
  require(results.size() == call.plan.returns, "its fake rule gave {} results, but its schema has {}", results.size(),
          call.plan.returns);
  finish(call, stack, results);
}

/// The kernels of sparse and quantized tensors need plain sizes. An invalid call is rejected even if those are
/// unbacked.
void specialise_special(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  try {
    symbolic::specialise(std::span(stack).last(call.plan.arguments));
  } catch (const GuardOnDataDependentSymbol&) {
    reject_as_functional(op, call);
    throw;
  }
}

bool asks_for_pinned_memory(const Call& call) {
  const std::optional<uint8_t> index = call.plan.pin_argument;
  if (!index || !call.args[*index].isBool() || !call.args[*index].toBool() || !call.plan.name.starts_with("aten::"))
    return false;
  require(!call.device.is_cuda(), "only CPU memory can be pinned, but the device is {}", call.device);
  return call.device.is_cpu();
}

void answer_accepted(ThreadState& thread, const c10::OperatorHandle& op, const Plan& plan, const Inputs& inputs,
                     Stack* stack) {
  const Call call{plan, *inputs.mode, inputs.device, torch::jit::last(*stack, plan.arguments), thread.call};
  const CallScope scope(thread, call);
  if (call.mode.env != nullptr && !inputs.has_constants) forget_written(plan, call.args);
  if (inputs.flavour != Flavour::kStrided) {
    if (call.mode.env != nullptr && answered_by_decomposition(op, call, *stack)) return;
    if (call.mode.env != nullptr) specialise_special(op, call, *stack);
    if (inputs.has_constants) forget_written(plan, call.args);
    answer_special(op, call, inputs.flavour, *stack);
    return;
  }
  if (inputs.first_dtype) require_kernel(*inputs.first_dtype, kFirstTensor);
  const bool pins = asks_for_pinned_memory(call);
  if (inputs.has_constants && !thread.computing_constants) {
    answer_with_constants(op, call, *stack);
  } else {
    answer(op, call, *stack);
  }
  if (pins) each_tensor_in(torch::jit::last(*stack, plan.returns), [](const Tensor& made) { storage_of(made).pin(); });
}

void answer_with_symbols(ThreadState& thread, const c10::OperatorHandle& op, const Plan& plan, const Inputs& inputs,
                         Stack& stack) {
  if (!plan.written.empty() && answered_on_resolved_copy(op, stack)) return;
  ModeState& mode = *inputs.mode;
  const auto answer_once = [&](Stack& args) { answer_accepted(thread, op, plan, inputs, &args); };
  const auto answer_on_paths = [&](Stack& args) {
    if (!mode.env->may_try_paths()) return answer_once(args);
    answer_or_try_paths(plan, mode, args, answer_once);
  };
  if (inputs.flavour != Flavour::kStrided) return answer_on_paths(stack);
  answer_avoiding_pins(plan, mode, stack, answer_on_paths);
}

void answer_call(ThreadState& thread, const c10::OperatorHandle& op, const Plan& plan, c10::DispatchKeySet keys,
                 Stack* stack) {
  const Inputs inputs = accept_inputs(plan, thread.mode, *stack);
  if (inputs.mode == nullptr) {
    // The key is set to trace real tensors, or came with thread-local state that LibTorch copied to another thread.
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kFakeKey), stack);
  } else if (inputs.mode->env != nullptr) [[unlikely]] {
    answer_with_symbols(thread, op, plan, inputs, *stack);
  } else {
    answer_accepted(thread, op, plan, inputs, stack);
  }
}

void dispatch_call(ThreadState& thread, const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  const Plan& plan = plan_for(op);
  if (!plan.destinations.empty() && op.schema().arguments()[plan.destinations.front()].is_out()) {
    const OutGuard guard(plan, torch::jit::last(*stack, plan.arguments));
    answer_call(thread, op, plan, keys, stack);
  } else {
    answer_call(thread, op, plan, keys, stack);
  }
}

}  // namespace

void dispatch(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
  ThreadState& thread = this_thread();
  if (thread.interceptor != nullptr) [[unlikely]] {
    thread.interceptor->intercept(op, *stack, [&] { dispatch_call(thread, op, keys, stack); });
  } else if (thread.mode != nullptr && thread.mode->watcher) [[unlikely]] {
    thread.mode->watcher->intercept(op, *stack, [&] { dispatch_call(thread, op, keys, stack); });
  } else {
    dispatch_call(thread, op, keys, stack);
  }
}

TORCH_LIBRARY_IMPL(_, Fake, library) {
  if (!hand_on_calls_to(&dispatch)) library.fallback(torch::CppFunction::makeFromBoxedFunction<&dispatch>());
}

void answer(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (call.mode.env != nullptr && answered_by_decomposition(op, call, stack)) return;
  Statistics& statistics = call.mode.statistics;
  const BoundRule bound = rule_for(call.plan, call.device.type());
  if (bound.rule != nullptr) {
    Results none;
    for (const Kernel& check : RuleAccess::checks(*bound.rule)) check(call.args, none);
    if (RuleAccess::kernel(*bound.rule)) {
      ++statistics.rule;
      Ledger* const ledger = call.mode.ledger.get();
      const size_t mark = ledger != nullptr ? ledger->mark() : 0;
      answer_by_rule(bound, call, stack);
      if (ledger != nullptr) ledger->end_rule(mark);
      return;
    }
  }
  if (call.mode.env != nullptr) {
    answer_symbolic_without_rule(op, call, stack);
  } else {
    answer_without_rule(op, call, stack);
  }
}

}  // namespace fakecheck::fake
