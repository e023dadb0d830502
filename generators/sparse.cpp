#include "generators/sparse.h"

#include <algorithm>
#include <numeric>

#include "generators/layouts.h"
#include "samples/sparse.h"

namespace fakecheck::gen {
namespace {

Tensor exactly(TensorSpec spec) {
  Tensor tensor{spec.sizes, spec.dtype};
  tensor.spec = std::make_shared<const TensorSpec>(std::move(spec));
  return tensor;
}

/// Without data.
TensorSpec spec_of(const SparseShape& shape, Dtype dtype, int64_t stored) {
  TensorSpec spec = row_major({shape.sizes(), dtype});
  spec.layout = shape.layout;
  if (shape.layout == Layout::sparse_coo) {
    spec.parts = {row_major({{std::ssize(shape.sparse), stored}, Dtype::i64})};
  } else {
    const size_t compressed = shape.layout == Layout::sparse_csr || shape.layout == Layout::sparse_bsr ? 0 : 1;
    const int64_t lines = shape.sparse[compressed] / (shape.block.empty() ? 1 : shape.block[compressed]);
    spec.parts = {row_major({concat(shape.batch, {lines + 1}), shape.index_dtype}),
                  row_major({concat(shape.batch, {stored}), shape.index_dtype})};
  }
  spec.parts.push_back(row_major({concat(concat(concat(shape.batch, {stored}), shape.block), shape.dense), dtype}));
  return spec;
}

}  // namespace

Layout sparse_layout(Draw& draw) {
  using enum Layout;
  return draw.pick({sparse_coo, sparse_coo, sparse_csr, sparse_csc, sparse_bsr, sparse_bsc});
}

SparseShape sparse_matrix(Draw& draw, Layout layout, int64_t rows, int64_t columns) {
  SparseShape shape{layout, {rows, columns}};
  if (is_blocked(layout)) shape.block = {2, 2};
  if (layout != Layout::sparse_coo && draw.one_in(4)) shape.index_dtype = Dtype::i32;
  return shape;
}

SparseShape sparse_shape(Draw& draw, Layout layout) {
  const Shape halves = draw.ints(2, 2, 3);
  SparseShape shape = sparse_matrix(draw, layout, 2 * halves[0], 2 * halves[1]);
  if (draw.one_in(3)) shape.dense = draw.ints(1, 1, 3);
  if (layout != Layout::sparse_coo && draw.one_in(3)) shape.batch = {2};
  if (layout == Layout::sparse_coo && draw.one_in(3)) shape.sparse.resize(draw.flag() ? 3 : 1, 2);
  return shape;
}

Tensor sparse_tensor(Draw& draw, const SparseShape& shape) {
  const int64_t places = place_count(spec_of(shape, draw.dtype(), 0));
  const int64_t stored = shape.stored     ? *shape.stored
                         : draw.one_in(8) ? 0
                                          : std::min(places, draw.between(2, places / 2));
  TensorSpec spec = spec_of(shape, draw.dtype(), stored);
  Shape chosen = slice(draw.permutation(places), 0, stored);
  spec.coalesced = shape.layout == Layout::sparse_coo && (shape.coalesced ? *shape.coalesced : !draw.one_in(3));
  if (spec.coalesced || shape.layout != Layout::sparse_coo) std::ranges::sort(chosen);
  put_elements(spec, chosen);
  return exactly(std::move(spec));
}

Tensor sparse_like(const TensorInfo& info) {
  const auto numbers = [](const std::vector<Extent>& extents) {
    Shape shape;
    for (const Extent& extent : extents) shape.push_back(std::get<int64_t>(extent));
    return shape;
  };
  const SparseInfo& sparse = *info.sparse;
  const Shape sizes = numbers(info.sizes);
  const int64_t dense = std::ssize(sizes) - sparse.dense_dim;
  const int64_t batch = dense - sparse.sparse_dim;
  const SparseShape shape{info.layout,  slice(sizes, batch, dense), slice(sizes, 0, batch), slice(sizes, dense),
                          sparse.block, sparse.index_dtype};
  const int64_t stored = std::min(std::get<int64_t>(sparse.nnz), place_count(spec_of(shape, info.dtype, 0)));
  TensorSpec spec = spec_of(shape, info.dtype, stored);
  Shape places(stored);
  std::iota(places.begin(), places.end(), 0);
  put_elements(spec, places);
  return exactly(std::move(spec));
}

std::vector<Tensor> parts_of(const Tensor& sparse) {
  std::vector<Tensor> parts;
  for (const TensorSpec& part : sparse.spec->parts) parts.push_back(exactly(part));
  return parts;
}

}  // namespace fakecheck::gen
