#include "fake/dispatch/paths/outcome.h"

#include <c10/util/ScopeExit.h>

#include "fake/libtorch/boxed_tensors.h"
#include "fake/shapes.h"
#include "fake/symbolic/node.h"
#include "fake/symbolic/specialise.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using symbolic::Expr;

/// Fake tensors that a trial may change, and that share memory as the originals do.
class Copies {
 public:
  explicit Copies(const Plan& plan) : writes_(!plan.written.empty()) {}

  Tensor of(const Tensor& tensor) {
    ModeState* mode = mode_of(tensor);
    if (mode == nullptr || (!writes_ && storage_of(tensor).has_memory())) return tensor;
    c10::Storage storage;
    for (size_t i = 0; i < originals_.size(); ++i) {
      if (originals_[i].is_same(tensor)) return copies_[i];
      if (originals_[i].is_alias_of(tensor)) storage = copies_[i].storage();
    }
    if (!storage) {
      storage = make_storage(*mode, tensor.device(), tensor.storage().sym_nbytes());
      FakeStorage::from(storage)->symbols() = storage_of(tensor).symbols();
    }
    Tensor copy = make_tensor(storage, tensor.scalar_type(), geometry_of(tensor));
    copy_lazy_bits(tensor, copy);
    if (tensor._is_zerotensor()) copy._set_zero(true);
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) copy.unsafeGetTensorImpl()->set_wrapped_number(true);
    if (!writes_ && tensor.requires_grad()) copy.set_requires_grad(true);
    originals_.push_back(tensor);
    return copies_.emplace_back(std::move(copy));
  }

  const Tensors& all() const { return copies_; }

 private:
  bool writes_;
  Tensors originals_;
  Tensors copies_;
};

}  // namespace

Outcome::Outcome(const Plan& plan, ModeState& mode, c10::ArrayRef<c10::IValue> args, Answerer answer,
                 symbolic::Path start)
    : env_(mode.env), path_(std::move(start)) {
  Copies copies(plan);
  torch::jit::Stack given;
  for (const c10::IValue& value : args)
    given.push_back(with_tensors(value, [&](const Tensor& tensor) { return copies.of(tensor); }));

  // A trial is neither traced nor counted.
  const auto restore = c10::make_scope_exit(
      [&mode, statistics = mode.statistics, interceptor = std::exchange(this_thread().interceptor, nullptr)] {
        mode.statistics = statistics;
        this_thread().interceptor = interceptor;
      });
  try {
    torch::jit::Stack stack = given;
    env_->on_path(path_, [&] { answer(stack); });
    for (const c10::IValue& result : stack) describe(result, copies.all());
    gives_more_ = plan.is_in_place || plan.written.size() > plan.returns;
    for (const c10::IValue& result : stack) {
      const auto is_aliased = [&](const Tensor& input) { return input.is_alias_of(result.toTensor()); };
      const bool is_strided = result.isTensor() && result.toTensor().has_storage() && !result.toTensor().is_quantized();
      gives_more_ =
          gives_more_ || !is_strided || (plan.written.empty() && std::ranges::any_of(copies.all(), is_aliased));
    }
    for (const uint8_t index : plan.written) describe(given[index], copies.all());
  } catch (const c10::Error& error) {
    error_ = std::current_exception();
    is_refused_ = refusal_in(error) || symbolic::needs_plain_sizes(error);
  } catch (const std::runtime_error&) {
    error_ = std::current_exception();
  }

  Exprs sizes = sizes_;
  each_tensor_in(args, [&](const Tensor& tensor) {
    for (const SymInt& size : concat(tensor.sym_sizes(), tensor.sym_numel())) sizes.push_back(expr_of(*env_, size));
  });
  is_corner_ = !is_invalid() && leaves_no_choice(sizes);
}

void Outcome::describe(const c10::IValue& value, const Tensors& inputs) {
  if (value.isTensor()) {
    describe(value.toTensor(), inputs);
  } else if (value.isList()) {
    kinds_ += c10::str(value.toListRef().size(), " of ");
    for (const c10::IValue& item : value.toListRef()) describe(item, inputs);
  } else if (value.isScalar() && !value.isComplexDouble()) {
    kinds_ += "number,";
    sizes_.push_back(expr_of(*env_, value.toScalar()));
  } else {
    kinds_ += c10::str(value, ",");
  }
}

void Outcome::describe(const Tensor& tensor, const Tensors& inputs) {
  if (!tensor.defined()) {
    kinds_ += "undefined,";
    return;
  }
  kinds_ += c10::str(tensor.options(), tensor.dim(), ",");
  for (const SymInt& size : tensor.sym_sizes()) sizes_.push_back(expr_of(*env_, size));
  if (tensor.layout() != at::kStrided) return;

  const auto base = std::ranges::find_if(inputs, [&](const Tensor& input) { return input.is_alias_of(tensor); });
  aliases_ += c10::str(base - inputs.begin(), tensor.is_conj() ? "conj" : "", tensor.is_neg() ? "neg," : ",");
  // Later ops read even the strides that place no element. Only an unbacked size has to do without them.
  const bool all_count = path_.point.has_value();
  const bool has_elements = all_count || tensor.sym_numel().maybe_as_int() != 0;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    const bool counts = all_count || (has_elements && tensor.sym_size(d).maybe_as_int() != 1);
    strides_.push_back(expr_of(*env_, counts ? tensor.sym_stride(d) : SymInt(0)));
  }
  strides_.push_back(expr_of(*env_, has_elements ? tensor.sym_storage_offset() : SymInt(0)));
}

bool Outcome::leaves_no_choice(const Exprs& sizes) const {
  symbolic::Algebra& algebra = env_->algebra;
  bool found = false;
  algebra.suppose(path_.conditions(), [&] {
    found = std::ranges::any_of(sizes, [&](Expr size) {
      return !size->hint && !path_.has_own_symbol(size) && algebra.range_of(size).highest <= 1;
    });
  });
  return found;
}

Outcome Outcome::simplified() const {
  Outcome outcome = *this;
  outcome.is_simplified_ = true;
  env_->algebra.suppose(path_.conditions(), [&] {
    for (Exprs* numbers : {&outcome.sizes_, &outcome.strides_}) {
      for (Expr& number : *numbers) number = env_->algebra.simplest(number);
    }
  });
  return outcome;
}

bool Outcome::covers(const Outcome& other) const {
  if (!other.is_answered() || kinds_ != other.kinds_ || (!other.is_corner_ && aliases_ != other.aliases_)) return false;
  symbolic::Algebra& algebra = env_->algebra;
  const auto agree = [&](Expr own, Expr others) {
    // What the call itself takes from data has another symbol on each path.
    if (path_.has_own_symbol(own)) return algebra.range_of(own).lowest <= algebra.range_of(others).lowest;
    return algebra.simplest(own) == algebra.simplest(others);
  };
  bool same = false;
  try {
    algebra.suppose(other.path_.conditions(), [&] {
      same = std::ranges::equal(sizes_, other.sizes_, agree) &&
             (other.is_corner_ || std::ranges::equal(strides_, other.strides_, agree));
    });
  } catch (const c10::Error&) {
    return false;  // an expression divides by a size that is 0 there
  }
  return same;
}

}  // namespace fakecheck::fake
