// Sparse fake tensors: LibTorch's own sparse TensorImpls, over fake indices and values. Internal.
#pragma once

#include "fake/shapes.h"

namespace fakecheck::fake {

inline bool is_sparse(const Tensor& tensor) {
  constexpr c10::DispatchKeySet kSparseKeys({c10::DispatchKey::Sparse, c10::DispatchKey::SparseCsr});
  return tensor.key_set().has_any(kSparseKeys);
}

/// Indices and values for COO; compressed indices, plain indices and values otherwise. It makes no call.
Tensors parts_of(const Tensor& sparse);

/// The number of stored elements or blocks, in each batch.
SymInt stored_count(const Tensor& sparse);
bool is_coalesced(const Tensor& sparse);

/// A sparse tensor that holds these very parts, whether real or fake. Checks no index.
Tensor sparse_from(at::Layout layout, c10::IntArrayRef sizes, const Tensors& parts, bool coalesced);

/// The same for fake parts, while a call is answered. It and its parts may have symbolic sizes. Checks nothing.
Tensor sparse_with_symbols(at::Layout layout, SizesRef sizes, const Tensors& parts, bool coalesced);

/// A tensor with the indices of `model`, copied, and new values.
Tensor with_structure_of(const Tensor& model, ScalarType dtype);

/// LibTorch makes sparse tensors without the dispatcher. This gives one that it made of fake parts the fake key, so
/// that calls on it reach this library outside a Scope too.
void mark_fake(const Tensor& sparse);

}  // namespace fakecheck::fake
