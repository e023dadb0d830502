// Copies and fills, and reading a value.
#include <ATen/MemoryOverlap.h>

#include "fake/rules/support/destinations.h"
#include "fake/rules/support/fills.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// A copy between tensors whose neg bits differ runs the kernel of `neg`.
void require_negatable(const Tensor& target, const Tensor& source) {
  if (target.is_neg() == source.is_neg() || is_empty(target)) return;
  dense({}, target.scalar_type()).neg();  // rejects a dtype that `neg` lacks
  // The CPU has one kernel for both bits, with fewer dtypes.
  if (target.is_cpu() && source.is_cpu() && target.is_complex() && target.is_conj() != source.is_conj())
    require_dtype(target, kComplexes, "a copy that negates and conjugates");
}

// Mirrors copy_ (Copy.cpp).
Tensor copy_(const Tensor& self, const Tensor& source) {
  require(source.defined(), "the source is undefined");
  require(!source.is_meta() || self.is_meta(), "can't copy out of the meta tensor {}", source);
  require(!self._is_zerotensor(), "can't write to the zero tensor {}", self);
  if (source._is_zerotensor() || is_same_view(self, source)) return self;
  require_no_internal_overlap(self);
  require_no_overlap(self, source, Overlap::kPartial);
  require(expands_to(source.sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", source, self);
  require_negatable(self, source);
  return self;
}

// Mirrors clone (TensorFactories.cpp).
Tensor clone(const Tensor& self, std::optional<MemoryFormat> format) {
  Tensor copy = like(self, format.value_or(MemoryFormat::Preserve));
  require_negatable(copy, self);
  return copy;
}

// Mirrors _lazy_clone (AutogradComposite.cpp).
// The copy has a storage of the same size, and the same strides and offset.
Tensor lazy_clone(const Tensor& self) {
  const Tensor bytes = dense({self.storage().sym_nbytes()}, at::kByte);
  Tensor copy = make_tensor(bytes.storage(), self.scalar_type(), geometry_of(self));
  copy_lazy_bits(self, copy);
  return copy;
}

/// The functional forms of writes to a view keep the strides and the offset, unless elements share an address.
Tensor clone_keeping_strides(const Tensor& self) {
  if (at::has_internal_overlap(self) == at::MemOverlap::Yes) return self.clone();
  return lazy_clone(self);
}

// Mirrors copy (Copy.cpp).
Tensor copy(const Tensor& self, const Tensor& source) {
  const bool has_no_memory = self.storage().sym_nbytes().sym_eq(0).guard_or_false(__FILE__, __LINE__);
  if (has_no_memory) return copy_(strided(self.sym_sizes(), self.sym_strides(), self.scalar_type()), source);
  return copy_(clone_keeping_strides(self), source);
}

/// A copy of `self`, with `source` written to the part that `view` takes of it.
Tensor scatter_into_view(const Tensor& self, const Tensor& source, c10::function_ref<Tensor(const Tensor&)> view) {
  Tensor result = clone_keeping_strides(self);
  const Tensor part = view(result);
  require_sizes(source, part.sym_sizes(), "src");
  copy_(part, source);
  return result;
}

// Mirrors select_scatter_symint (TensorShape.cpp).
Tensor select_scatter(const Tensor& self, const Tensor& source, int64_t dim, const SymInt& index) {
  return scatter_into_view(self, source, [&](const Tensor& whole) { return whole.select_symint(dim, index); });
}

// Mirrors slice_scatter (TensorShape.cpp).
Tensor slice_scatter(const Tensor& self, const Tensor& source, int64_t dim, const std::optional<SymInt>& start,
                     const std::optional<SymInt>& end, const SymInt& step) {
  return scatter_into_view(self, source,
                           [&](const Tensor& whole) { return whole.slice_symint(dim, start, end, step); });
}

// Mirrors diagonal_scatter (TensorShape.cpp).
Tensor diagonal_scatter(const Tensor& self, const Tensor& source, int64_t offset, int64_t dim1, int64_t dim2) {
  return scatter_into_view(self, source, [&](const Tensor& whole) { return whole.diagonal(offset, dim1, dim2); });
}

// Mirrors _to_copy (TensorConversions.cpp).
Tensor to_copy(const Tensor& self, std::optional<ScalarType> dtype, std::optional<at::Layout> layout,
               const c10::IValue& /*device*/, const c10::IValue& /*pin_memory*/, bool /*non_blocking*/,
               std::optional<MemoryFormat> format) {
  require(layout.value_or(self.layout()) == self.layout(), "can't change the layout of {}", self);
  require(!self.is_meta() || call_device().is_meta(), "can't copy out of the meta tensor {}", self);
  Tensor copy = like(self, dtype.value_or(self.scalar_type()), format.value_or(MemoryFormat::Preserve));
  require_negatable(copy, self);
  return copy;
}

// Mirrors fill_ with a Scalar (Fill.cpp).
// Every element gets the same value, so elements may share an address.
Tensor fill_(const Tensor& self, const Scalar& value) {
  require_fills(value, self);
  return self;
}

// Mirrors fill_ with a Tensor (Fill.cpp).
Tensor fill_with_tensor(const Tensor& self, const Tensor& value) {
  require_rank(value, 0, 0, "value");
  if (value.device() == self.device()) require_no_internal_overlap(self);
  return self;
}

// Mirrors zero_ (Fill.cpp).
Tensor zero_(const Tensor& self) { return self; }

// Mirrors _local_scalar_dense_cpu (Scalar.cpp).
Scalar read_value(const Tensor& self) {
  require(!is_empty(self), "{} has no element to read", self);
  return first_element(self);
}

}  // namespace

FAKECHECK_RULES(copy) {
  rule("copy_", copy_).mixed_devices();
  rule("clone", clone);
  rule("copy", copy).mixed_devices();
  rule("select_scatter", select_scatter).mixed_devices();
  rule("slice_scatter", slice_scatter).mixed_devices();
  rule("diagonal_scatter", diagonal_scatter).mixed_devices();
  rule("_lazy_clone", lazy_clone);
  rule("_to_copy", to_copy);
  rule("fill_.Scalar", fill_);
  rule("fill_.Tensor", fill_with_tensor).mixed_devices();
  rule("zero_", zero_);
  rule("_local_scalar_dense", read_value);
}

}  // namespace fakecheck::fake
