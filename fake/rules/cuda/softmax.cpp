// CUDA's masked softmax.
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

Sizes at_least_1d(const Tensor& tensor) { return tensor.dim() == 0 ? Sizes{1} : sizes_of(tensor); }

/// Whether a warp can hold the row. Otherwise the kernels fill in the masked elements, and call the plain softmax.
bool fits_in_a_warp(const Tensor& self, int64_t dim) {
  constexpr int64_t kMostElements = 1024;
  constexpr int64_t kMostBytes = 4096;
  const SymInt length = size_at(self, dim);
  const bool is_last = dim >= std::max<int64_t>(self.dim() - 1, 0);
  return is_last && length <= kMostElements && length * self.element_size() <= kMostBytes;
}

/// Whether `mask` is a matrix for square scores, with a row for each place in their dimension `rows`.
bool masks_scores(const Tensor& self, const Tensor& mask, int64_t rows) {
  return self.dim() == 4 && self.sym_size(2) == self.sym_size(3) &&
         same_sizes(mask.sym_sizes(), {self.sym_size(rows), self.sym_size(3)});
}

// Mirrors masked_softmax_cuda (SoftMax.cu).
Tensor masked_softmax(const Tensor& self, const Tensor& mask, std::optional<int64_t> dim,
                      std::optional<int64_t> given_type) {
  require_dtype(mask, kB8, "the mask");
  const int64_t type = given_type.value_or(-1);
  require(type >= kAttentionMask && type <= kFullMask, "mask_type must be given as 0, 1 or 2");
  const bool pads = type == kPaddingMask && masks_scores(self, mask, /*rows=*/0);
  const bool attends = type == kAttentionMask && masks_scores(self, mask, /*rows=*/2);
  if (!pads && !attends) require_sizes(mask, self.sym_sizes(), "the mask");

  const bool is_contiguous = (attends ? mask.expand_symint(self.sym_sizes()) : mask).is_contiguous();
  const Sizes sizes = at_least_1d(self);
  if (!fits_in_a_warp(self, dim.value_or(std::ssize(sizes) - 1)) || !is_contiguous)
    return dense(sizes, dtype_for_sums(self.scalar_type()));
  require(!pads || self.sym_size(1) % 2 == 0, "expected an even number of heads, but got {}", self);
  return like(self);
}

// Mirrors masked_softmax_backward_cuda (SoftMax.cu).
Tensor masked_softmax_backward(const Tensor& grad, const Tensor& output, const Tensor& mask,
                               std::optional<int64_t> given_dim) {
  if (is_empty(grad)) return like(grad);
  require(given_dim || output.dim() > 0, "expected a dim for the 0-dim output {}", output);
  const int64_t dim = wrap_dim(given_dim.value_or(-1), output);
  require(same_sizes(at_least_1d(mask), at_least_1d(grad)), "the mask {} doesn't fit {}", mask, grad);
  require_dtype(mask, kB8, "the mask");
  require_same_dtype(grad, output);
  require(dim < std::max<int64_t>(grad.dim(), 1), "dimension {} is out of range for {}", dim, grad);
  if (fits_in_a_warp(grad, dim)) {
    broadcast_sizes(grad.sym_sizes(), output.sym_sizes());  // the kernel multiplies them
    require(size_at(output, dim).sym_le(grad.sym_numel()), "the output {} is longer than its gradient {}", output,
            grad);
  } else {
    require(expands_to(output.sym_sizes(), at_least_1d(grad)), "the output {} doesn't fit {}", output, grad);
  }
  return fits_in_a_warp(grad, dim) ? like(grad) : row_major_like(grad);
}

}  // namespace

FAKECHECK_RULES(cuda_softmax) {
  rule("_masked_softmax", masked_softmax).on(at::kCUDA);
  rule("_masked_softmax_backward", masked_softmax_backward).on(at::kCUDA);
}

}  // namespace fakecheck::fake
