// Sparse tensors for an entry.
#pragma once

#include "generators/draw.h"

namespace fakecheck::gen {

/// The sizes are `batch`, then `sparse`, then `dense`.
struct SparseShape {
  Layout layout = Layout::sparse_coo;
  Shape sparse;
  Shape batch;
  Shape dense;
  Shape block;
  Dtype index_dtype = Dtype::i64;
  std::optional<bool> coalesced;  ///< drawn if not set
  std::optional<int64_t> stored;  ///< drawn if not set

  Shape sizes() const { return concat(concat(batch, sparse), dense); }
};

/// One of the five sparse layouts.
Layout sparse_layout(Draw& draw);

/// A matrix of `layout` with no batch or dense dimensions. A blocked layout needs even sizes.
SparseShape sparse_matrix(Draw& draw, Layout layout, int64_t rows, int64_t columns);
/// A tensor of `layout`, which may have batch and dense dimensions.
SparseShape sparse_shape(Draw& draw, Layout layout);

Tensor sparse_tensor(Draw& draw, const SparseShape& shape);
inline Tensor sparse_tensor(Draw& draw, Layout layout) { return sparse_tensor(draw, sparse_shape(draw, layout)); }

/// A tensor that `info` could describe.
Tensor sparse_like(const TensorInfo& info);

/// The dense tensors that a sparse one is made of.
std::vector<Tensor> parts_of(const Tensor& sparse);

}  // namespace fakecheck::gen
