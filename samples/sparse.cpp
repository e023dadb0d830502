#include "samples/sparse.h"

#include <algorithm>

namespace fakecheck {
namespace {

/// The sizes of the sparse dimensions, in blocks; for a compressed layout, the compressed one first.
Shape grid_of(const TensorSpec& sparse) {
  const Shape& first = sparse.parts.front().sizes;
  if (sparse.layout == Layout::sparse_coo)
    return {sparse.sizes.begin(), sparse.sizes.begin() + std::min(first.at(0), std::ssize(sparse.sizes))};
  const size_t batch = first.size() - 1;
  Shape grid{sparse.sizes.at(batch), sparse.sizes.at(batch + 1)};
  for (size_t d = 0; d < 2 && is_blocked(sparse.layout); ++d)
    grid[d] /= std::max<int64_t>(sparse.parts.back().sizes.at(batch + 1 + d), 1);
  if (sparse.layout == Layout::sparse_csc || sparse.layout == Layout::sparse_bsc) std::swap(grid[0], grid[1]);
  return grid;
}

void fill(TensorSpec& part, const std::function<int64_t(const Shape&)>& element) {
  part.data.assign(part.extent(), 0);
  each_element(part, [&](const Shape& index, int64_t place) { part.data[place] = element(index); });
}

}  // namespace

bool is_blocked(Layout layout) { return layout == Layout::sparse_bsr || layout == Layout::sparse_bsc; }

size_t count_parts(Layout layout) {
  if (layout == Layout::sparse_coo) return 2;
  return layout == Layout::sparse_csr || layout == Layout::sparse_csc || is_blocked(layout) ? 3 : 0;
}

int64_t stored_count(const TensorSpec& sparse) { return sparse.parts[sparse.parts.size() - 2].sizes.back(); }

int64_t place_count(const TensorSpec& sparse) { return numel_of(grid_of(sparse)); }

void put_elements(TensorSpec& sparse, const Shape& places) {
  const Shape grid = grid_of(sparse);
  const Shape steps = row_major_strides(grid);
  if (sparse.layout == Layout::sparse_coo) {
    fill(sparse.parts[0], [&](const Shape& index) { return places[index[1]] / steps[index[0]] % grid[index[0]]; });
    return;
  }
  fill(sparse.parts[0],
       [&](const Shape& index) { return std::ranges::lower_bound(places, index.back() * steps[0]) - places.begin(); });
  fill(sparse.parts[1], [&](const Shape& index) { return places[index.back()] % steps[0]; });
}

}  // namespace fakecheck
