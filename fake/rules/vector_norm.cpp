// Vector norms, which every other norm of a tensor is made of.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/reduction.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

/// Whether the kernel takes its path for a `count` of 1 element for each result. It doesn't for a 0-dim tensor with an
/// explicit dimension.
bool reduces_single_elements(const Tensor& self, const OptionalDims& dims, const SymInt& count) {
  return self.dim() == 0 ? !dims || dims->empty() : count == 1;
}

/// The dtype that the norm is computed in.
ScalarType computation_dtype(const Tensor& self, std::optional<ScalarType> dtype) {
  require(self.is_floating_point() || self.is_complex(), "expected floating-point or complex numbers, but got {}",
          self);
  if (!dtype) return self.scalar_type();
  require(c10::isComplexType(*dtype) == self.is_complex() && c10::promoteTypes(self.scalar_type(), *dtype) == *dtype,
          "{} can't be converted to {} without loss", self, *dtype);
  return *dtype;
}

// Mirrors structured_linalg_vector_norm_out (LinearAlgebra.cpp).
Tensor vector_norm(const Out& out, const Tensor& self, const Scalar& order, const OptionalDims& dims, bool keepdim,
                   std::optional<ScalarType> given) {
  require(!order.isComplex(), "the order can't be complex, but is {}", order);
  const ScalarType dtype = computation_dtype(self, given);
  const DimMask mask = reduced_dims(self, dims);
  const SymInt count = reduced_count(self, mask);
  const c10::SymBool is_negative = greater_than(0, order);
  const c10::SymBool is_infinite = order.isFloatingPoint() ? equal_to(order, HUGE_VAL) : false;
  require(count.sym_ne(0) | ~(is_negative | is_infinite),
          "the norm of order {} has no identity, so it can't reduce an empty dimension of {}", order, self);
  const auto has_order = [&](int64_t p) { return is_known(equal_to(order, p)); };
  const Sizes sizes = reduced_sizes(self.sym_sizes(), mask, keepdim);

  // The norm of one element is its absolute value, which more dtypes have.
  const bool empty = is_empty(self);
  const bool single = reduces_single_elements(self, dims, count);
  if (!empty && !single) require_kernel(dtype);
  if (on_cuda() && single && !has_order(0)) require_kernel(dtype, "abs");
  if (empty && count != 1 && is_known(is_negative)) require_fits(HUGE_VAL, dtype);
  // From 2.16 on, the CPU works these orders out apart, and copies the result.
  const auto is_apart = [&] { return has_order(2) || ((kF16 | kBF16).has(dtype) && (has_order(0) || has_order(1))); };
  const bool may_be_copied = torch_since(16) && on_cpu() && !empty;
  if (out && (count == 1 || (may_be_copied && !is_dense(*out) && is_apart()))) require_copyable_out(*out, sizes);
  // `abs`, or `ne` for order 0, reads the input itself, unless that has to be converted first.
  if (out && single && dtype == self.scalar_type() && !self.is_complex()) {
    const Sizes strides = reduced_sizes(self.sym_strides(), mask, /*keepdim=*/false);
    const Tensor source = keepdim ? self : view_of(self, sizes, strides, self.sym_storage_offset());
    require_copyable_from(*out, source, sizes);
  }
  return dense(sizes, c10::toRealValueType(dtype));
}

// Mirrors the meta function of norm.ScalarOpt_dim (ReduceOps.cpp).
Tensor norm(const Out& out, const Tensor& self, const std::optional<Scalar>& order, const Ints& dims, bool keepdim) {
  return vector_norm(out, self, order.value_or(2), dims, keepdim, /*given=*/std::nullopt);
}

// Mirrors the meta function of norm.ScalarOpt_dim_dtype (ReduceOps.cpp).
Tensor norm_in_dtype(const Out& out, const Tensor& self, const std::optional<Scalar>& order, const Ints& dims,
                     bool keepdim, ScalarType dtype) {
  // The kernel allocates a result of that dtype, and then demands a real one.
  require(out || !c10::isComplexType(dtype), "dtype can't be complex, but is {}", dtype);
  return vector_norm(out, self, order.value_or(2), dims, keepdim, dtype);
}

// Mirrors linalg__powsum (LinearAlgebra.cpp).
// The sum of powers, before the root that would make it a norm.
Tensor sum_of_powers(const Tensor& self, const Scalar& order, const OptionalDims& dims, bool keepdim,
                     std::optional<ScalarType> given) {
  require_fits(order, at::kDouble);
  ScalarType dtype = given.value_or(self.scalar_type());
  const DimMask mask = reduced_dims(self, dims);
  const Sizes sizes = reduced_sizes(self.sym_sizes(), mask, keepdim);
  const SymInt count = reduced_count(self, mask);
  if (torch_since(14) && self.is_complex() && product(sizes) != 0) dtype = c10::toComplexType(dtype);
  const bool only_converts = torch_since(14) && self.is_complex() && reduces_single_elements(self, dims, count);
  if (!is_empty(self) && !only_converts) require_kernel(dtype);
  if (!given && c10::isIntegralType(dtype, /*includeBool=*/true)) dtype = at::kLong;
  return dense(sizes, c10::toRealValueType(dtype));
}

}  // namespace

FAKECHECK_RULES(vector_norm) {
  rule("linalg_vector_norm", vector_norm);
  rule("norm.ScalarOpt_dim", norm);
  rule("norm.ScalarOpt_dim_dtype", norm_in_dtype);
  rule("linalg__powsum", sum_of_powers);
}

}  // namespace fakecheck::fake
