#include "fake/dispatch/out/out.h"

#include "fake/libtorch/boxed_tensors.h"
#include "fake/tensor/refit.h"
#include "fake/tensor/state.h"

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

}  // namespace

const Tensor& Out::operator[](size_t index) const {
  static const Tensor undefined;
  if (call_ == nullptr || index >= call_->plan.destinations.size()) return undefined;
  const c10::IValue& value = call_->args[call_->plan.destinations[index]];
  return value.isTensor() ? value.toTensor() : undefined;
}

ScalarType Out::dtype_or(ScalarType otherwise, size_t index) const {
  const Tensor& target = (*this)[index];
  return target.defined() ? target.scalar_type() : otherwise;
}

void Out::fit(const Tensor& target, const Tensor& result, const Writes& writes) const {
  const bool fits = same_sizes(target.sym_sizes(), result.sym_sizes());
  if (fits && writes.resize != Resize::kAlwaysResult) return;
  bool resizable = writes.resize != Resize::kNever;
  if (writes.overlap == Overlap::kPartial) {
    // TensorIterator won't resize an output that is also an input.
    each_input(*call_, [&](const Tensor& input) { resizable = resizable && !input.is_same(target); });
  }
  if (!fits && !resizable) {
    require_sizes(target, result.sym_sizes(), "the tensor written to");
    return;
  }
  if (writes.resize == Resize::kRowMajor) {
    resize(target, result.sym_sizes());
  } else if (writes.resize == Resize::kAsResult) {
    refit(target, result.sym_sizes(), result.sym_strides());
  } else {
    restride(target, result.sym_sizes(), result.sym_strides());
  }
}

void Out::write(const c10::IValue& result, const c10::IValue& target, const Writes& writes) const {
  if (result.isList()) {
    const auto results = result.toListRef();
    const auto targets = target.toListRef();
    require(results.size() == targets.size(), "has {} results, but {} tensors to write them to", results.size(),
            targets.size());
    for (size_t i = 0; i < results.size(); ++i) write(results[i], targets[i], writes);
  } else if (result.toTensor().defined() && target.toTensor().defined()) {
    require_castable(result.toTensor(), target.toTensor(), writes.cast);
    require_writable(*call_, target.toTensor(), writes.overlap);
    fit(target.toTensor(), result.toTensor(), writes);
  }
}

Tensor Out::deliver(Tensor result, Writes writes, size_t index) const {
  const Tensor& target = (*this)[index];
  if (!target.defined()) return result;
  if (call_->plan.destinations[index] == 0) writes.resize = Resize::kNever;
  write(std::move(result), target, writes);
  return target;
}

void Out::take(Results& results, Writes writes) const {
  const Plan& plan = call_->plan;
  if (plan.is_in_place) writes.resize = Resize::kNever;
  for (size_t i = 0; i < std::min(results.size(), plan.destinations.size()); ++i) {
    const c10::IValue& target = call_->args[plan.destinations[i]];
    write(results[i], target, writes);
    results[i] = target;
  }
  if (plan.returns == 0) results.clear();
}

Tensor Out::checked_for_overlap(Tensor result, Overlap level, const Operands& inputs, size_t index) const {
  const Tensor& written = (*this)[index];
  if (!written.defined()) return result;
  fit(written, result, {.resize = Resize::kAsResult});
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, level);
  return result;
}

Out current_out() { return Out(current_call()); }

const Tensor& destination(size_t index) { return current_out()[index]; }

Tensor delivered(Tensor result, Writes writes, size_t index) {
  return current_out().deliver(std::move(result), writes, index);
}

void resize_by_op(const Tensor& out, SizesRef sizes) {
  if (!same_sizes(out.sym_sizes(), sizes)) out.resize__symint(sizes);
}

void require_separate(const Tensor& written, const Operands& inputs) {
  if (!written.defined()) return;
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, Overlap::kAny);
}

}  // namespace fakecheck::fake
