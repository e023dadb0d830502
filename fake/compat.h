// Everything that differs between the versions of LibTorch that we build against. Internal.
#pragma once

#include <c10/core/DispatchKey.h>
#include <c10/core/ScalarType.h>
#include <c10/core/StorageImpl.h>

#include <optional>

namespace c10 {
struct TensorImpl;
}

namespace fakecheck::fake {

/// The key that marks a fake tensor. It is below autograd, autocast and the conj and neg bits, and above BackendSelect.
constexpr c10::DispatchKey kFakeKey = c10::DispatchKey::Fake;

/// Whether PyTorch's own C++ FakeTensor had the key before this library was loaded. Its Python package takes it
/// from 2.16 on.
bool shares_fake_key();

/// From 2.16 on, LibTorch's kernel for a quantized view demands this of a tensor with the key.
void record_fake_device(c10::TensorImpl& tensor);

/// The complex dtype whose parts are bf16. There is none in 2.10.
inline std::optional<c10::ScalarType> complex_bf16() {
  const c10::ScalarType dtype = c10::toComplexType(c10::kBFloat16);
  return dtype != c10::kComplexFloat ? std::optional(dtype) : std::nullopt;
}

/// Makes writable access to the storage's data call `refuse`, or throw LibTorch's own error where it has no such hook.
template <typename Storage>
void forbid_data_access(Storage& storage, void (*refuse)(c10::StorageImpl*)) {
  if constexpr (requires { storage.set_materializer(refuse); }) {
    if (!storage.has_materializer()) storage.set_materializer(refuse);
  } else {
    storage.set_throw_on_mutable_data_ptr();
  }
}

/// Undoes forbid_data_access, where LibTorch can.
template <typename Storage>
void allow_data_access(Storage& storage) {
  if constexpr (requires { storage.clear_materializer(); }) storage.clear_materializer();
}

}  // namespace fakecheck::fake
