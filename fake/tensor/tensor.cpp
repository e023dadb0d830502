#include "fake/tensor/tensor.h"

#include <ATen/EmptyTensor.h>

#include "fake/libtorch/compat.h"
#include "fake/tensor/sparse.h"
#include "fake/tensor/state.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

using symbolic::SymbolicImpl;

c10::DispatchKeySet dense_keys(c10::Device device) {
  if (device.is_cpu()) return c10::DispatchKeySet(c10::DispatchKey::CPU);
  return c10::DispatchKeySet(c10::computeDispatchKey(std::nullopt, c10::kStrided, device));
}

bool may_be_symbolic(const c10::Storage& storage) {
  return static_cast<FakeStorage*>(storage.unsafeGetStorageImpl())->mode().env != nullptr;
}

c10::DispatchKeySet keys_over(const c10::Storage& storage) {
  const c10::DispatchKeySet keys = dense_keys(storage.device()) | kFakeKeys;
  return may_be_symbolic(storage) ? keys.add(symbolic::kSymbolicKey) : keys;
}

template <typename... Arguments>
at::Tensor make_impl(const c10::Storage& storage, Arguments&&... arguments) {
  return may_be_symbolic(storage) ? at::detail::make_tensor<SymbolicImpl>(std::forward<Arguments>(arguments)...)
                                  : at::detail::make_tensor<c10::TensorImpl>(std::forward<Arguments>(arguments)...);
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
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (!impl.has_symbolic_sizes_strides() && is_static(geometry)) {
    impl.set_sizes_and_strides(c10::asIntArrayRefUnchecked(geometry.sizes),
                               c10::asIntArrayRefUnchecked(geometry.strides), geometry.offset.as_int_unchecked());
  } else if (typeid(impl) == typeid(SymbolicImpl)) {
    static_cast<SymbolicImpl&>(impl).assign(geometry);
  } else if (impl.has_symbolic_sizes_strides()) {
    impl.set_sizes_and_strides(geometry.sizes, geometry.strides, geometry.offset);
  } else {
    symbolic::set_specialised(impl, geometry);
  }
}

void copy_lazy_bits(const at::Tensor& from, const at::Tensor& to) {
  to._set_conj(from.is_conj() && to.is_complex());
  to._set_neg(from.is_neg());
}

at::Tensor make_tensor(c10::Storage storage, at::ScalarType dtype, const Geometry& geometry) {
  const auto keys = keys_over(storage);
  const c10::Storage& memory = storage;
  at::Tensor tensor = make_impl(memory, std::move(storage), keys, c10::scalarTypeToTypeMeta(dtype));
  set_geometry(tensor, geometry);
  return tensor;
}

at::Tensor make_static(c10::Storage storage, at::ScalarType dtype, c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  const auto keys = keys_over(storage);
  const c10::Storage& memory = storage;
  at::Tensor tensor = make_impl(memory, std::move(storage), keys, c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  return tensor;
}

at::Tensor make_view(const at::Tensor& base, at::ScalarType dtype, const Geometry& geometry) {
  // A view of an inference tensor is one too, and a view of any other is not, whatever the current mode.
  const c10::Storage& storage = base.storage();
  const auto keys = base.key_set();
  at::Tensor view =
      FakeStorage::from(storage) != nullptr
          ? make_impl(storage, c10::TensorImpl::VIEW, c10::Storage(storage), keys, c10::scalarTypeToTypeMeta(dtype))
          : at::detail::make_tensor<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(storage), keys,
                                                     c10::scalarTypeToTypeMeta(dtype));
  set_geometry(view, geometry);
  return view;
}

at::Tensor make_twin(const at::Tensor& like, c10::Storage storage, c10::Device device) {
  auto impl = c10::make_intrusive<SymbolicImpl>(std::move(storage), dense_keys(device), like.dtype());
  impl->claim(device);
  at::Tensor twin(std::move(impl));
  set_geometry(twin, geometry_of(like));
  copy_lazy_bits(like, twin);
  if (like.unsafeGetTensorImpl()->is_wrapped_number()) twin.unsafeGetTensorImpl()->set_wrapped_number(true);
  return twin;
}

}  // namespace fakecheck::fake
