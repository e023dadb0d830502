// Derives the in-place and out= overloads of an op from its functional rule.
#include "fake/memo.h"
#include "fake/registry.h"
#include "fake/state.h"
#include "fake/steps.h"
#include "fake/values.h"

namespace fakecheck::fake {
namespace {

template <typename Visit>
void each_input(const Call& call, const Visit& visit) {
  for (const uint8_t index : call.plan.tensor_arguments) {
    if (std::ranges::count(call.plan.destinations, index) == 0) each_tensor(call.args[index], visit);
  }
}

void require_castable(const Tensor& result, const Tensor& target, Cast cast) {
  const ScalarType from = result.scalar_type();
  const ScalarType to = target.scalar_type();
  require(from == to || cast == Cast::kAny || (cast == Cast::kSafe && c10::canCast(from, to)),
          "a result of dtype {} can't be written to a tensor of dtype {}", from, to);
}

void require_writable(const Call& call, const Tensor& target, Overlap overlap) {
  if (overlap == Overlap::kIgnored) return;
  require_no_internal_overlap(target);
  if (overlap == Overlap::kInternal) return;
  each_input(call, [&](const Tensor& input) { require_no_overlap(target, input, overlap); });
}

void fit_sizes(const Call& call, const Tensor& result, const Tensor& target, const Writes& writes) {
  const bool fits = same_sizes(target.sym_sizes(), result.sym_sizes());
  if (fits && writes.resize != Resize::kAlwaysResult) return;
  bool resizable = writes.resize != Resize::kNever;
  if (writes.overlap == Overlap::kPartial) {
    // TensorIterator won't resize an output that is also an input.
    each_input(call, [&](const Tensor& input) { resizable = resizable && !input.is_same(target); });
  }
  if (!fits && !resizable) {
    require_sizes(target, result.sym_sizes(), "the tensor written to");
    return;
  }
  const bool may_fit = !fits && writes.resize != Resize::kAlwaysResult &&
                       std::ranges::equal(target.sym_sizes(), result.sym_sizes(), [](const SymInt& a, const SymInt& b) {
                         return a.sym_eq(b).guard_or_true(__FILE__, __LINE__);
                       });
  const Sizes strides = may_fit ? strides_of(target) : Sizes();
  if (writes.resize == Resize::kRowMajor) {
    resize(target, result.sym_sizes());
  } else {
    restride(target, result.sym_sizes(), result.sym_strides());
  }
  // Only the data knows whether the tensor has the right sizes already, and so keeps its strides.
  if (may_fit && !same_sizes(strides, target.sym_strides())) refuse_dynamic_shape();
}

void deliver(const Call& call, const c10::IValue& result, const c10::IValue& target, const Writes& writes) {
  if (result.isList()) {
    const auto results = result.toListRef();
    const auto targets = target.toListRef();
    require(results.size() == targets.size(), "has {} results, but {} tensors to write them to", results.size(),
            targets.size());
    for (size_t i = 0; i < results.size(); ++i) deliver(call, results[i], targets[i], writes);
  } else if (result.toTensor().defined() && target.toTensor().defined()) {
    require_castable(result.toTensor(), target.toTensor(), writes.cast);
    require_writable(call, target.toTensor(), writes.overlap);
    fit_sizes(call, result.toTensor(), target.toTensor(), writes);
  }
}

}  // namespace

void fit_to(const Tensor& target, const Tensor& result, const Writes& writes) {
  fit_sizes(*this_thread().call, result, target, writes);
}

Tensor delivered(Tensor result, Writes writes, size_t index) {
  const Call& call = *this_thread().call;
  const Tensor& target = destination(index);
  if (!target.defined()) return result;
  if (call.plan.destinations[index] == 0) writes.resize = Resize::kNever;
  deliver(call, std::move(result), target, writes);
  return target;
}

void answer_by_rule(const BoundRule& bound, const Call& call, Stack& stack) {
  Results results;
  const auto compute = [&] { RuleAccess::kernel (*bound.rule)(call.args, results); };
  if (call.plan.remembered) {
    remembered_results(call, results, compute);
  } else {
    compute();
  }
  if (bound.form != Form::kSame) {
    Writes writes = bound.form == Form::kOut ? RuleAccess::out(*bound.rule) : RuleAccess::in_place(*bound.rule);
    if (bound.form == Form::kInPlace) writes.resize = Resize::kNever;
    for (size_t i = 0; i < std::min(results.size(), call.plan.destinations.size()); ++i) {
      const c10::IValue& target = call.args[call.plan.destinations[i]];
      deliver(call, results[i], target, writes);
      results[i] = target;
    }
    if (call.plan.returns == 0) results.clear();
  }
  require(results.size() == call.plan.returns, "its fake rule gave {} results, but its schema has {}", results.size(),
          call.plan.returns);
  finish(call, stack, results);
}

}  // namespace fakecheck::fake
