// Comparisons of whole tensors, assertions, and the ops that LibTorch tests itself with.
#include <cmath>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

/// Whether each element of `a` meets itself, once both are broadcast to `sizes`.
bool pair_same_elements(const Tensor& a, const Tensor& b, SizesRef sizes) {
  return a.is_alias_of(b) && is_same_view(a.expand_symint(sizes).squeeze(), b.expand_symint(sizes).squeeze());
}

// Mirrors cpu_equal (ReduceOps.cpp) and cuda_equal (Equal.cpp).
bool equal(const Tensor& self, const Tensor& other) {
  if (!std::ranges::equal(self.sym_sizes(), other.sym_sizes())) return false;
  if (on_cuda() && is_empty(self)) return true;
  const bool same_elements = is_same_view(self, other);
  require_kernel(common_dtype({self, other}), same_elements ? "same-tensor" : "main");
  // A tensor is taken to equal itself, which only a NaN would disprove: LibTorch's attention modules ask this.
  if (is_empty(self) || same_elements) return true;
  if (is_integral(self.scalar_type()) && pair_same_elements(self, other, self.sym_sizes())) return true;
  refuse_data_dependent();
}

// Mirrors allclose (TensorCompare.cpp).
bool allclose(const Tensor& self, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const bool is_integer = c10::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  const bool nan_is_close = equal_nan || is_integer;
  const auto bits = static_cast<int>(8 * self.element_size());
  const bool all_are_close = is_integer && atol >= (self.scalar_type() == at::kBool ? 1 : std::ldexp(1.0, bits));
  const Tensor close = self.isclose(other, rtol, atol, equal_nan);
  if (is_empty(close) || all_are_close) return true;
  if (nan_is_close && pair_same_elements(self, other, close.sym_sizes())) return true;
  refuse_data_dependent();
}

// Mirrors _assert_async_cpu (TensorCompare.cpp).
// Whether the assertion holds depends on data, so it passes.
void assert_async(const Tensor& self) { require(self.sym_numel() == 1, "expected one element, but got {}", self); }

// Mirrors _functional_assert_async_msg_cpu (TensorCompare.cpp).
Tensor functional_assert_async(const Tensor& self, std::string_view /*message*/, const Tensor& token) {
  assert_async(self);
  return like(token);
}

// These mirror the assertions of Constraints.cpp, whose kernels would specialise a symbol.

void assert_scalar(const Scalar& claim, std::string_view message) {
  require(claim.isSymBool() ? claim.toSymBool() : ~equal_to(claim, 0), "{}",
          message.empty() ? std::string_view("the assertion failed") : message);
}

Tensor functional_assert_scalar(const Scalar& claim, std::string_view message, const Tensor& token) {
  assert_scalar(claim, message);
  return token.clone();
}

using Bound = std::optional<int64_t>;

void constrain_range(const Scalar& number, Bound min, Bound max) {
  const SymInt value = number.toSymInt();
  if (min) require(value.sym_ge(*min), "{} is less than {}", value, *min);
  if (max) require(value.sym_le(*max), "{} is greater than {}", value, *max);
}

void constrain_size(const Scalar& number, Bound min, Bound max) {
  if (max) require(*max > 2, "the max of a size must be greater than 2, but is {}", *max);
  constrain_range(number, min.value_or(0), max);
}

template <auto kConstrain>
Tensor functional_constraint(const Scalar& number, Bound min, Bound max, const Tensor& token) {
  kConstrain(number, min, max);
  return token.clone();
}

// Mirrors _assert_tensor_metadata (ComparisonUtils.cpp).
void assert_metadata(const Tensor& self, const std::optional<Sizes>& sizes, const std::optional<Sizes>& strides,
                     std::optional<ScalarType> dtype, std::optional<c10::Device> device,
                     std::optional<at::Layout> layout) {
  if (sizes) require_sizes(self, *sizes, "the tensor");
  if (strides) {
    static constexpr std::string_view kFormat = "expected strides {}, but got {}";
    require(std::ssize(*strides) == self.dim(), kFormat, *strides, self);
    for (int64_t d = 0; d < self.dim(); ++d) require(self.sym_stride(d).sym_eq((*strides)[d]), kFormat, *strides, self);
  }
  if (dtype) require(self.scalar_type() == *dtype, "expected dtype {}, but got {}", *dtype, self);
  if (layout) require(self.layout() == *layout, "expected layout {}, but got {}", *layout, self);
  if (!device || self.is_meta()) return;
  // A device without an index stands for any of its type.
  const c10::Device own = self.device();
  const bool index_fits = !device->has_index() || !own.has_index() || device->index() == own.index();
  require(device->type() == own.type() && index_fits, "expected a tensor on {}, but got {}", *device, self);
}

// Mirrors _make_dep_token_cpu.
Tensor make_token(std::optional<ScalarType> dtype, const c10::IValue& /*layout*/, const c10::IValue& /*device*/,
                  const c10::IValue& /*pin_memory*/, std::optional<MemoryFormat> format) {
  return dense({}, c10::dtype_or_default(dtype), format.value_or(MemoryFormat::Contiguous));
}

Tensor add_list(const Tensor& values, const c10::IValue& addends, ScalarType dtype) {
  if (addends.isNone()) return values;
  require_rank(values, 1, 1, "values");
  require_dtype(values, dtype, "values");
  require(values.sym_size(0) <= std::ssize(addends.toListRef()), "expected an addend for each element of {}", values);
  return like(values);
}

// Mirrors _test_optional_intlist and _test_optional_floatlist (TestOps.cpp).
Tensor add_ints(const Tensor& values, const c10::IValue& addends) { return add_list(values, addends, at::kInt); }
Tensor add_floats(const Tensor& values, const c10::IValue& addends) { return add_list(values, addends, at::kFloat); }

/// LibTorch's composite kernel would read past the sizes.
void require_batch_dims(const Tensor& self, const Tensor& /*other*/, int64_t count) {
  require(count >= 0 && count <= self.dim(), "{} can't have {} batch dimensions", self, count);
}

}  // namespace

FAKECHECK_RULES(misc) {
  rule("equal", equal);
  rule("allclose", allclose);
  rule("_assert_async _assert_async.msg", assert_async);
  rule("_functional_assert_async.msg", functional_assert_async);
  rule("_assert_scalar", assert_scalar);
  rule("_functional_assert_scalar", functional_assert_scalar);
  rule("sym_constrain_range", constrain_range);
  rule("sym_constrain_range_for_size", constrain_size);
  rule("_functional_sym_constrain_range", functional_constraint<constrain_range>);
  rule("_functional_sym_constrain_range_for_size", functional_constraint<constrain_size>);
  rule("_assert_tensor_metadata", assert_metadata);
  rule("_make_dep_token", make_token);
  // These mirror foobar, _test_parallel_materialize and _test_functorch_fallback.
  rule("_foobar _test_parallel_materialize", [](const Tensor& self) { return self; });
  rule("_test_functorch_fallback", [](const Tensor& self) { return like(self); });
  rule("_test_optional_intlist _test_optional_filled_intlist", add_ints);
  rule("_test_optional_floatlist", add_floats);
  checked("is_same_size _has_same_storage_numel").mixed_devices();
  checked("_new_zeros_with_same_feature_meta").check(require_batch_dims).mixed_devices();
}

}  // namespace fakecheck::fake
