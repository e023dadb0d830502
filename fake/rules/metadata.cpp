// Ops that change a tensor's own sizes, strides or storage.
#include <ATen/EmptyTensor.h>

#include <cstring>

#include "fake/dispatch/constants.h"
#include "fake/rule.h"
#include "fake/rules/view.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

bool is_negative(const SymInt& size) { return size.maybe_as_int().value_or(0) < 0; }
/// The kernel only checks whether the size in bytes overflows, so it accepts a negative size next to a size of 0.
Tensor resize_to_negative(const Tensor& self, const Sizes& sizes, std::optional<MemoryFormat> format) {
  at::detail::computeStorageNbytesContiguous(C10_AS_INTARRAYREF_SLOW(sizes), self.element_size());
  const Sizes strides = dense_strides(sizes, format.value_or(MemoryFormat::Contiguous));
  set_geometry(self, {sizes, strides, self.sym_storage_offset()});
  return self;
}

// Mirrors resize_ (Resize.cpp).
Tensor resize_(const Tensor& self, const Sizes& sizes, std::optional<MemoryFormat> format) {
  if (std::ranges::any_of(sizes, is_negative)) return resize_to_negative(self, sizes, format);
  if (format) {
    restride(self, sizes, dense_strides(sizes, *format));
  } else {
    resize(self, sizes);
  }
  return self;
}

// Mirrors resize_as_ (Resize.cpp).
Tensor resize_as_(const Tensor& self, const Tensor& model, std::optional<MemoryFormat> format) {
  if (format == MemoryFormat::Preserve) format = model.suggest_memory_format();
  return resize_(self, sizes_of(model), format);
}

// Mirrors as_strided__symint (TensorShape.cpp).
Tensor as_strided_(const Tensor& self, const Sizes& sizes, const Sizes& strides, const std::optional<SymInt>& offset) {
  const Geometry geometry{sizes, strides, offset.value_or(self.sym_storage_offset())};
  require_in_storage(self.storage(), self.scalar_type(), geometry);
  set_geometry(self, geometry);
  return self;
}

/// A loader reads a file into a storage that can't be resized, and then sets a tensor to it. A small one keeps its
/// values.
c10::Storage loaded(const Tensor& self, const c10::Storage& real) {
  require(!real.resizable(), "can't give the fake tensor {} a real storage", self);
  c10::Storage storage = storage_of(self).mode().converter.convert(real, real.device());
  FakeStorage& fake = *FakeStorage::from(storage);
  const bool is_small = std::cmp_less_equal(real.nbytes() / self.element_size(), kMaxConstantElements);
  if (is_small && real.device().is_cpu() && real.nbytes() > 0 && storage.use_count() == 1) {
    fake.become_constant();
    std::memcpy(fake.mutable_data(), real.data(), real.nbytes());
  }
  return storage;
}

Tensor set_storage(const Tensor& self, const c10::Storage& given, const Geometry& geometry) {
  const c10::Storage storage = FakeStorage::from(given) != nullptr ? given : loaded(self, given);
  require(storage.device() == self.device(), "can't give {} a storage on {}", self, storage.device());
  require(geometry.sizes.size() == geometry.strides.size(), "sizes {} and strides {} differ in length", geometry.sizes,
          geometry.strides);
  require(geometry.offset.sym_ge(0), "the storage offset can't be negative, but is {}", geometry.offset);
  const SymInt bytes = bytes_needed(geometry, self.scalar_type());

  self.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  set_geometry(self, geometry);
  storage_of(self).grow_to(bytes);
  return self;
}

// Mirrors set_storage_cpu_ (TensorShape.cpp).
Tensor set_to_part(const Tensor& self, const c10::IValue& source, const SymInt& offset, const Sizes& sizes,
                   const Sizes& strides) {
  const Sizes given = strides.empty() ? dense_strides(sizes) : strides;
  const bool is_unchanged =
      same_sizes(self.sym_sizes(), sizes) && (strides.empty() || same_sizes(self.sym_strides(), strides));
  // The kernel grows the storage only when the sizes or strides change.
  if (is_unchanged) require_in_storage(source.toStorage(), self.scalar_type(), {sizes, given, offset});
  return set_storage(self, source.toStorage(), {sizes, is_unchanged ? strides_of(self) : given, offset});
}

// Mirrors set_tensor_ (TensorShape.cpp).
Tensor set_to_tensor(const Tensor& self, const Tensor& source) {
  if (self.is_same(source)) return self;
  return set_to_part(self, source.storage(), source.sym_storage_offset(), sizes_of(source), strides_of(source));
}

// Mirrors set_cpu_ (TensorShape.cpp).
Tensor set_to_nothing(const Tensor& self) {
  const Tensor empty = dense({0}, self.scalar_type());
  return set_to_part(self, empty.storage(), /*offset=*/0, /*sizes=*/{0}, /*strides=*/{});
}

// Mirrors set_ with a Storage (TensorShape.cpp).
Tensor set_to_whole(const Tensor& self, const c10::IValue& source) {
  const SymInt count = source.toStorage().sym_nbytes() / self.element_size();
  return set_to_part(self, source, /*offset=*/0, /*sizes=*/{count}, /*strides=*/{});
}

// Mirrors is_set_to.
bool is_set_to(const Tensor& self, const Tensor& other) {
  return self.storage().is_alias_of(other.storage()) && self.sym_storage_offset() == other.sym_storage_offset() &&
         same_sizes(self.sym_sizes(), other.sym_sizes()) && same_sizes(self.sym_strides(), other.sym_strides());
}

}  // namespace

FAKECHECK_RULES(metadata) {
  rule("resize_", resize_);
  rule("as_strided_", as_strided_);
  rule("set_", set_to_nothing);
  rule("set_.source_Tensor", set_to_tensor);
  rule("set_.source_Storage", set_to_whole);
  rule("set_.source_Storage_storage_offset", set_to_part);
  rule("is_set_to", is_set_to).mixed_devices();
  rule("resize_as_", resize_as_).mixed_devices();
  checked("resize_as").mixed_devices();
}

}  // namespace fakecheck::fake
