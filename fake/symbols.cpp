#include "fake/symbols.h"

#include <c10/util/ScopeExit.h>

#include "fake/checks.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/state.h"
#include "fake/tensor/symbolic_impl.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using symbolic::Env;
using symbolic::Expr;
using symbolic::forget_layout;
using symbolic::Type;

Env* current_env() { return this_thread().call->mode.env; }

/// Such as `aten::nonzero(b8[4]{1}) in aten::index.Tensor`.
std::string origin() {
  const Call* call = this_thread().call;
  std::string tensors;
  each_tensor_in(call->args,
                 [&](const Tensor& tensor) { tensors += (tensors.empty() ? "" : ", ") + describe(tensor); });
  std::string text = call->plan.name + "(" + tensors + ")";
  for (call = call->outer; call != nullptr; call = call->outer) text += " in " + call->plan.name;
  return text;
}

Scalar remembered(const Tensor& tensor, const char* question, c10::function_ref<Scalar()> make) {
  if (current_env() == nullptr || !tensor.has_storage()) return make();
  auto& answers = storage_of(tensor).symbols();
  const std::string key = question + describe(tensor);
  const auto known = answers.find(key);
  return known != answers.end() ? known->second : answers.emplace(key, make()).first->second;
}

symbolic::Range range_of(ScalarType dtype) {
  const auto bits = static_cast<int>(8 * c10::elementSize(dtype));
  if (dtype == at::kBool) return {0, 1};
  if (!c10::isIntegralType(dtype, /*includeBool=*/false) || dtype == at::kLong) return {};
  if (c10::isSignedType(dtype)) return {-std::ldexp(1.0L, bits - 1), std::ldexp(1.0L, bits - 1) - 1};
  return symbolic::Range::between(0, std::ldexp(1.0L, bits) - 1);
}

/// Strides of dimensions of size 1 have no effect on where elements lie, but later ops read them, so they count.
bool same_metadata(Env& env, const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  const auto same = [&](const SymInt& x, const SymInt& y) {
    return env.algebra.simplest(expr_of(env, x)) == env.algebra.simplest(expr_of(env, y));
  };
  return a.dtype() == b.dtype() && std::ranges::equal(a.sym_sizes(), b.sym_sizes(), same) &&
         std::ranges::equal(a.sym_strides(), b.sym_strides(), same);
}

}  // namespace

SymInt data_dependent_size(int64_t lowest, const std::optional<SymInt>& highest) {
  Env* env = current_env();
  if (env == nullptr) refuse_dynamic_shape();
  return unbacked_size(*env, origin(), lowest, highest);
}

SymInt nonzero_count(const Tensor& tensor) {
  return remembered(tensor, "nonzero ", [&] { return Scalar(data_dependent_size(0, tensor.sym_numel())); }).toSymInt();
}

Scalar first_element(const Tensor& tensor) {
  Env* env = current_env();
  if (env == nullptr || tensor.is_complex() || tensor.is_quantized()) refuse_data_dependent();
  const ScalarType dtype = tensor.scalar_type();
  const Type type = dtype == at::kBool ? Type::kBool : tensor.is_floating_point() ? Type::kFloat : Type::kInt;
  return remembered(tensor, "item ", [&] { return to_scalar(*env, env->unbacked(type, origin(), range_of(dtype))); });
}

Tensors without_needless_guards(c10::function_ref<Tensors()> compute) {
  Env* env = current_env();
  if (env == nullptr) return compute();
  std::optional<Tensors> first;
  const auto agrees = [&] {
    Tensors results;
    // A tensor remembers whether it is contiguous, and must not learn that on a way that is not taken.
    const auto forget = c10::make_scope_exit([&] {
      if (!env->has_branched()) return;
      each_tensor_in(this_thread().call->args, forget_layout);
      std::ranges::for_each(results, forget_layout);
    });
    try {
      results = compute();
    } catch (const c10::Error&) {
      return false;
    }
    if (!first) first = results;
    return std::ranges::equal(*first, results,
                              [&](const Tensor& a, const Tensor& b) { return same_metadata(*env, a, b); });
  };
  return env->each_way(agrees) && first ? *std::move(first) : compute();
}

}  // namespace fakecheck::fake
