// The `_foreach_` ops on CUDA. Lists of like tensors go to one fused kernel, which has dtypes of its own and checks
// less than the ops that it stands for. Any other call goes to the composite kernel, as on the CPU.
#include <ATen/OpMathType.h>
#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linalg_vector_norm.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/plan.h"
#include "fake/rules/cuda/fused_lists.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/numbers.h"
#include "fake/rules/support/overloads.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

struct Foreach {
  Dtypes unfused;                    ///< the dtypes that go to the composite kernel
  bool numbers_may_promote = false;  ///< the fused kernel takes a number of any category
  bool bumps_versions = true;        ///< a few in-place kernels forget to
};

/// The arguments by their part in the call.
struct ListArguments {
  std::vector<Tensors> lists;
  std::vector<Scalar> numbers;
  bool has_number_for_each = false;
  Tensor single;  ///< the 0-dim tensor of a `.Tensor` overload
  bool have_one_length = true;
};

ListArguments operands_in(Arguments args) {
  ListArguments operands;
  std::optional<size_t> length;
  for (const c10::IValue& argument : args) {
    if (argument.isList()) {
      const size_t size = argument.toListRef().size();
      if (length.value_or(size) != size) operands.have_one_length = false;
      length = size;
    }
    if (argument.isTensorList()) {
      operands.lists.push_back(argument.toTensorVector());
    } else if (argument.isList()) {
      operands.has_number_for_each = true;
      for (const c10::IValue& number : argument.toListRef()) operands.numbers.push_back(number.toScalar());
    } else if (argument.isTensor()) {
      operands.single = argument.toTensor();
    } else if (argument.isScalar()) {
      operands.numbers.push_back(argument.toScalar());
    }
  }
  return operands;
}

// Mirrors can_use_fast_route (ForeachUtils.h).
bool is_fused(const ListArguments& operands, const Foreach& op) {
  if (!operands.have_one_length || operands.lists.empty() || operands.lists[0].empty()) return false;
  const Tensor& first = operands.lists[0][0];
  const ScalarType dtype = first.scalar_type();
  const auto keeps_dtype = [&](const Scalar& number) { return common_dtype({first, wrapped(number)}) == dtype; };
  if (op.unfused.has(dtype)) return false;
  if (!meets_fast_path_restrictions(operands.lists, /*dtypes_may_differ=*/false)) return false;
  if (!op.numbers_may_promote && !std::ranges::all_of(operands.numbers, keeps_dtype)) return false;
  return !operands.single.defined() || operands.single.scalar_type() == dtype;
}

void answer_unfused(Arguments args, Results& results) {
  std::vector<c10::IValue> stack = args.vec();
  overload_named(this_thread().call->plan.name)
      .callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, stack);
  results.append(stack.begin(), stack.end());
}

void answer_fused(const Foreach& op, Tensors self, Results& results) {
  require_kernel(self[0].scalar_type(), "fused");
  if (this_thread().call->plan.returns == 0) {
    if (!op.bumps_versions) return;
    for (const Tensor& written : self) written.unsafeGetTensorImpl()->bump_version();
    return;
  }
  for (Tensor& tensor : self) tensor = like(tensor);
  results.emplace_back(std::move(self));
}

void answer_foreach(const Foreach& op, Arguments args, Results& results) {
  ListArguments operands = operands_in(args);
  if (!is_fused(operands, op)) return answer_unfused(args, results);
  const Tensor& first = operands.lists[0][0];
  if (operands.single.defined()) {
    require_rank(operands.single, 0, 0, "the scalar tensor");
    require(operands.single.device() == first.device(), "expected the scalar tensor on {}, but got {}", first.device(),
            operands.single);
  }
  for (size_t i = 0; i < operands.numbers.size(); ++i) {
    const bool is_skipped = operands.has_number_for_each && is_empty(operands.lists[0][i]);
    const ScalarType held = at::toOpMathType(first.scalar_type());  // rejects a dtype that no such kernel has
    if (!is_skipped) require_fits(operands.numbers[i], held);
  }
  answer_fused(op, std::move(operands.lists[0]), results);
}

void answer_as(std::string_view overload, const c10::IValue& self, const Scalar& number, Results& results) {
  std::vector<c10::IValue> stack{self, number};
  overload_named(overload).callBoxed(stack);
  results.append(stack.begin(), stack.end());
}

/// A number of the kind that `item()` gives for this dtype.
Scalar number_like(ScalarType dtype) {
  if (dtype == at::kBool) return true;
  if (c10::isComplexType(dtype)) return c10::complex<double>(1);
  return c10::isFloatingType(dtype) ? Scalar(1.0) : Scalar(1);
}

// Mirrors foreach_tensor_mul_tensor_kernel_cuda and foreach_tensor_div_tensor_kernel_cuda.
// They read the number out of a CPU tensor, and call the Scalar overload.
void scale_by_tensor(const Foreach& op, Arguments args, Results& results) {
  const c10::IValue& self = args[0];
  const Tensor& other = args[1].toTensor();
  const std::string& name = this_thread().call->plan.name;
  const bool takes_any_rank = name == "aten::_foreach_div_.Tensor";
  const bool is_read = other.is_cpu() && (other.dim() == 0 || (takes_any_rank && other.sym_numel() == 1));
  if (!is_read) return answer_foreach(op, args, results);
  const std::string scalar_overload = name.substr(0, name.find('.')) + ".Scalar";
  answer_as(scalar_overload, self, number_like(other.scalar_type()), results);
}

// Mirrors foreach_tensor_sub_scalar_kernel_cuda and foreach_tensor_sub_scalarlist_kernel_cuda.
void subtract(const Foreach& op, Arguments args, Results& results) {
  for (const Scalar& number : operands_in(args).numbers)
    require(!number.isBoolean(), "can't subtract the boolean {}", number);
  answer_foreach(op, args, results);
}

// Mirrors foreach_tensor_div_scalar_kernel_cuda.
// The kernel multiplies by the number's reciprocal.
void divide(const Foreach& /*op*/, Arguments args, Results& results) {
  const c10::IValue& self = args[0];
  const Scalar divisor = args[1].toScalar();
  const Scalar reciprocal = divisor.isComplex() ? Scalar(c10::complex<double>(1)) : Scalar(1.0);
  const bool in_place = this_thread().call->plan.returns == 0;
  answer_as(in_place ? "aten::_foreach_mul_.Scalar" : "aten::_foreach_mul.Scalar", self, reciprocal, results);
}

// Mirrors foreach_tensor_copy_list_kernel_cuda_.
// The fused kernel converts as it copies.
void copy_(Arguments args, Results& results) {
  ListArguments operands = operands_in(args.slice(0, 2));
  const bool is_fused = operands.have_one_length && !operands.lists[0].empty() &&
                        meets_fast_path_restrictions(operands.lists, /*dtypes_may_differ=*/true);
  if (!is_fused) return answer_unfused(args, results);
  require_kernel(operands.lists[1][0].scalar_type(), "source");
  answer_fused(/*op=*/{}, std::move(operands.lists[0]), results);
}

// Mirrors foreach_tensor_clone_cuda.
// It makes the copies, and fills them by `_foreach_copy_`.
Tensors clone(const Tensors& self, std::optional<MemoryFormat> format) {
  require(!self.empty(), "expected at least one tensor");
  Tensors copies;
  for (const Tensor& tensor : self)
    copies.push_back(at::empty_like(tensor, {}, format.value_or(MemoryFormat::Preserve)));
  at::_foreach_copy_(copies, self);
  return copies;
}

bool is_reduced_fused(const Tensors& self) {
  return !self.empty() && self[0].is_floating_point() &&
         meets_fast_path_restrictions({self}, /*dtypes_may_differ=*/false);
}

bool has_fused_order(const Scalar& order) {
  return !order.isBoolean() && is_known(equal_to(order, 1) | equal_to(order, 2));
}

// Mirrors the checks of foreach_tensor_powsum_cuda (ForeachReduceOp.cu).
// The fused kernel has the orders 1 and 2, and won't narrow the dtype.
void require_powsum(const Tensors& self, const Scalar& order, std::optional<ScalarType> dtype) {
  require(!order.isBoolean() && !order.isComplex(), "ord must be an integer or a float, but is {}", order);
  require_either_way([&] {
    if (!has_fused_order(order) || !is_reduced_fused(self)) return;
    require_kernel(self[0].scalar_type(), "fused");
    if (!dtype) return;
    require(!c10::isComplexType(*dtype) && c10::promoteTypes(self[0].scalar_type(), *dtype) == *dtype,
            "{} can't be converted to {} without loss", self[0], *dtype);
  });
}

// Mirrors foreach_tensor_norm_cuda (ForeachReduceOp.cu).
// Autocast reaches the norms of the slow path, but not the fused kernel.
Tensors norms(Tensors self, const Scalar& order, std::optional<ScalarType> dtype) {
  require(!order.isBoolean() && !order.isComplex(), "ord must be an integer or a float, but is {}", order);
  require(!self.empty(), "expected at least one tensor");
  require_either_way([&] {
    if (has_fused_order(order) && is_reduced_fused(self)) require_kernel(self[0].scalar_type(), "fused");
  });
  const bool avoids_autocast = under_autocast() && is_reduced_fused(self) &&
                               (has_fused_order(order) || is_known(equal_to(order, 0) | equal_to(order, HUGE_VAL)));
  const c10::impl::ExcludeDispatchKeyGuard fused(avoids_autocast ? c10::autocast_dispatch_keyset
                                                                 : c10::DispatchKeySet());
  for (Tensor& each : self) each = at::linalg_vector_norm(each, order, std::nullopt, /*keepdim=*/false, dtype);
  return self;
}

/// Such as `_foreach_add.List _foreach_add_.List`.
std::string names_of(std::initializer_list<std::string_view> ops,
                     std::initializer_list<std::string_view> overloads = {""}) {
  std::string names;
  for (const std::string_view op : ops) {
    for (const std::string_view overload : overloads)
      names += c10::str("_foreach_", op, overload, " _foreach_", op, "_", overload, " ");
  }
  return names;
}

void foreach_rule(const std::string& names, Foreach op = {},
                  void (*function)(const Foreach&, Arguments, Results&) = answer_foreach) {
  rule(names, Kernel([op, function](Arguments args, Results& results) { function(op, args, results); })).on(at::kCUDA);
}

FAKECHECK_RULES(cuda_foreach) {
  constexpr Dtypes kIntegral = kInts | kWideUnsigned | kB8;
  constexpr Dtypes kComplex = ~(kReals | kWideUnsigned | kB8 | kFloat8s | at::kFloat4_e2m1fn_x2);
  // These mirror the foreach_tensor_*_cuda functions of ForeachUnaryOp.cu.
  foreach_rule(
      names_of({"acos",  "asin",  "atan", "cos",        "cosh",  "erf",     "erfc", "exp",  "expm1", "lgamma", "log",
                "log10", "log1p", "log2", "reciprocal", "rsqrt", "sigmoid", "sin",  "sinh", "sqrt",  "tan",    "tanh"}),
      {.unfused = kIntegral});
  foreach_rule(names_of({"ceil", "floor", "frac", "round", "sign", "trunc"}), {.unfused = kIntegral});
  foreach_rule(names_of({"neg"}));
  foreach_rule(names_of({"abs"}), {.unfused = kComplex});
  foreach_rule("_foreach_zero_", {.bumps_versions = false});

  // These mirror the foreach_tensor_*_cuda functions of two or three operands.
  const std::initializer_list<std::string_view> binary{".List", ".Scalar", ".ScalarList"};
  foreach_rule(names_of({"add", "mul"}, binary));
  foreach_rule(names_of({"clamp_max", "clamp_min", "maximum", "minimum"}, binary), {.unfused = kIntegral});
  foreach_rule(names_of({"sub"}, {".List"}));
  foreach_rule(names_of({"sub"}, {".Scalar", ".ScalarList"}), {.unfused = kB8}, subtract);
  foreach_rule(names_of({"div"}, {".List", ".ScalarList"}), {.unfused = kIntegral});
  foreach_rule(names_of({"lerp"}, {".List"}), {.unfused = kIntegral});
  foreach_rule(names_of({"lerp"}, {".Scalar", ".ScalarList"}), {.unfused = kIntegral, .bumps_versions = false});
  foreach_rule(names_of({"div"}, {".Scalar"}), {.unfused = kIntegral}, divide);
  foreach_rule(names_of({"pow"}, binary), {.unfused = kIntegral});
  foreach_rule("_foreach_pow.ScalarAndTensor", {.numbers_may_promote = true});
  foreach_rule(names_of({"addcmul", "addcdiv"}, {".Scalar", ".ScalarList"}), {.unfused = kIntegral});
  foreach_rule(names_of({"add"}, {".Tensor"}));
  foreach_rule(names_of({"mul"}, {".Tensor"}), {}, scale_by_tensor);
  foreach_rule(names_of({"div"}, {".Tensor"}), {.unfused = kIntegral}, scale_by_tensor);
  rule("_foreach_copy_", Kernel(copy_)).on(at::kCUDA);
  rule("_foreach_clone", clone).on(at::kCUDA);
  rule("_foreach_norm.Scalar", norms).on(at::kCUDA);
  checked("_foreach_powsum.Scalar").check(require_powsum).on(at::kCUDA);
}

}  // namespace
}  // namespace fakecheck::fake
