#include "fake/tensor.h"

#include <ATen/EmptyTensor.h>

#include "fake/compat.h"
#include "fake/sparse.h"

namespace fakecheck::fake {
namespace {

c10::DispatchKeySet dense_keys(c10::Device device) {
  if (device.is_cpu()) return c10::DispatchKeySet(c10::DispatchKey::CPU);
  return c10::DispatchKeySet(c10::computeDispatchKey(std::nullopt, c10::kStrided, device));
}

/// A tensor whose device need not be its storage's.
struct TwinImpl final : c10::TensorImpl {
  TwinImpl(c10::Storage storage, caffe2::TypeMeta dtype, c10::Device device)
      : TensorImpl(std::move(storage), dense_keys(device), dtype) {
    device_opt_ = device;
  }
};

bool is_static(const Geometry& geometry) {
  const auto symbolic = [](const c10::SymInt& n) { return n.is_heap_allocated(); };
  return !symbolic(geometry.offset) && std::ranges::none_of(geometry.sizes, symbolic) &&
         std::ranges::none_of(geometry.strides, symbolic);
}

}  // namespace

ModeState* mode_of(const at::Tensor& tensor) {
  const c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
  if (is_sparse(tensor)) return mode_of(parts_of(tensor).back());
  if (!impl->key_set().has(kFakeKey)) return nullptr;
  const FakeStorage* storage = FakeStorage::from(impl->unsafe_storage());
  return storage != nullptr ? &storage->mode() : nullptr;
}

c10::SymInt bytes_needed(const Geometry& geometry, at::ScalarType dtype) {
  const size_t item = c10::elementSize(dtype);
  if (!is_static(geometry)) {
    return at::detail::computeStorageNbytes(geometry.sizes, geometry.strides, static_cast<int64_t>(item),
                                            geometry.offset);
  }
  return static_cast<int64_t>(at::detail::computeStorageNbytes(c10::asIntArrayRefUnchecked(geometry.sizes),
                                                               c10::asIntArrayRefUnchecked(geometry.strides), item,
                                                               geometry.offset.as_int_unchecked()));
}

void set_geometry(const at::Tensor& tensor, const Geometry& geometry) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(geometry.sizes, geometry.strides, geometry.offset);
}

void copy_lazy_bits(const at::Tensor& from, const at::Tensor& to) {
  to._set_conj(from.is_conj() && to.is_complex());
  to._set_neg(from.is_neg());
}

at::Tensor make_tensor(c10::Storage storage, at::ScalarType dtype, const Geometry& geometry) {
  const auto keys = dense_keys(storage.device()).add(kFakeKey);
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, c10::scalarTypeToTypeMeta(dtype));
  set_geometry(tensor, geometry);
  return tensor;
}

at::Tensor make_twin(const at::Tensor& like, c10::Storage storage, c10::Device device) {
  auto twin = at::detail::make_tensor<TwinImpl>(std::move(storage), like.dtype(), device);
  set_geometry(twin, geometry_of(like));
  copy_lazy_bits(like, twin);
  if (like.unsafeGetTensorImpl()->is_wrapped_number()) twin.unsafeGetTensorImpl()->set_wrapped_number(true);
  return twin;
}

}  // namespace fakecheck::fake
