// Embeddings and bags of them.
#include <ATen/ops/_embedding_bag_sparse_backward.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

constexpr Dtypes kIndices = Dtypes(at::kInt) | at::kLong;
// Values of the `mode` argument.
constexpr int64_t kSum = 0;
constexpr int64_t kMax = 2;

// Mirrors embedding_dense_backward_cpu (Embedding.cpp) and embedding_dense_backward_cuda (Embedding.cu).
Tensor embedding_dense_backward(const Tensor& grad, const Tensor& indices, const SymInt& rows, int64_t padding_idx,
                                bool scale_grad_by_freq) {
  require_dtype(indices, kIndices, "indices");
  require_rank(grad, 1, INT64_MAX, "grad_output");
  const SymInt width = grad.sym_size(-1);
  require(grad.sym_numel().sym_eq(indices.sym_numel() * width),
          "expected a row of grad_output for each of the indices {}, but got {}", indices, grad);
  if (on_cuda()) {
    require(!scale_grad_by_freq || !is_empty(indices), "expected non-empty indices with scale_grad_by_freq, but got {}",
            indices);
    require_kernel(grad.scalar_type());
  } else if (!is_empty(indices) && (padding_idx < 0 || padding_idx >= rows)) {
    // The CPU skips indices that equal padding_idx. If that is in range, whether the dtype matters depends on data.
    require_kernel(grad.scalar_type());
  }
  return dense({rows, width}, grad.scalar_type());
}

// Mirrors embedding_renorm_cpu_ (Embedding.cpp) and embedding_renorm_cuda_ (Embedding.cu).
Tensor embedding_renorm_(const Tensor& self, const Tensor& indices, double /*limit*/, double order) {
  require_rank(self, 2, 2, "the weight");
  require_dtype(indices, kIndices, "indices");
  if (is_empty(indices)) return self;
  if (on_cuda()) {
    require_kernel(self.scalar_type());
  } else {
    self.select(0, 0).norm(order);  // the kernel has whatever dtypes the norm of a row has
  }
  return self;
}

/// Whether the kernel sums with FBGEMM, and so leaves offset2bag empty.
bool sums_with_fbgemm(const Tensor& weight, const Tensor& scales, int64_t mode, int64_t padding_idx) {
  if (mode != kSum || !(kFloats - at::kDouble).has(weight.scalar_type())) return false;
  return weight.sym_stride(1) == 1 && padding_idx < 0 && (!scales.defined() || scales.sym_stride(0) == 1);
}

/// The dtype that `indices` and `offsets` promote to.
ScalarType index_dtype(const Tensor& indices, const Tensor& offsets) {
  return c10::promoteTypes(indices.scalar_type(), offsets.scalar_type());
}

void require_index_dtype(const Tensor& indices, const Tensor& offsets) {
  require(kIndices.has(index_dtype(indices, offsets)),
          "expected indices and offsets that promote to i32 or i64, but got {} and {}", indices, offsets);
}

void require_sum_mode(int64_t mode) {
  require(mode == kSum, "expected mode 0 (sum) with per_sample_weights, but got {}", mode);
}

void require_bags(const Tensor& weight, const Tensor& indices, const Tensor& offsets, int64_t mode,
                  const Tensor& scales) {
  require_rank(weight, 2, 2, "the weight");
  require_rank(indices, 1, 2, "indices");
  require_rank(offsets, 1, 1, "offsets");
  require_index_dtype(indices, offsets);
  require_dtype(weight, kFloats, "the weight");
  if (!scales.defined()) return;
  require_same_dtype(weight, scales);
  if (on_cuda()) {
    require_rank(scales, 1, INT64_MAX, "per_sample_weights");
    return;
  }
  require_sum_mode(mode);
  require_sizes(scales, indices.sym_numel(), "per_sample_weights");
}

// Mirrors _embedding_bag_cpu and _embedding_bag_forward_only_cpu (EmbeddingBag.cpp), and their CUDA counterparts.
template <bool kForBackward>
auto embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool /*scale_grad_by_freq*/,
                   int64_t mode, bool /*sparse*/, const Tensor& scales, bool include_last_offset, int64_t padding_idx) {
  require_bags(weight, indices, offsets, mode, scales);
  const SymInt bags = offsets.sym_size(0) - (include_last_offset ? 1 : 0);
  const Sizes sizes{bags, weight.sym_size(1)};
  if (on_cpu())
    require(weight.sym_size(0).sym_gt(0) | product({bags, indices.sym_numel()}).sym_eq(0),
            "can't look up rows in the empty weight {}", weight);
  const ScalarType index = index_dtype(indices, offsets);
  const bool skips_offset2bag = on_cpu() && sums_with_fbgemm(weight, scales, mode, padding_idx);
  // A sum that needs no backward never counts its bags, and leaves room for the last offset, as CUDA always does.
  const SymInt counts = !on_cpu() || (!kForBackward && mode == kSum) ? offsets.sym_size(0) : bags;
  const Sizes unused_max_sizes{on_cpu() ? counts : 0};

  const Tensor output = dense(sizes, weight.scalar_type());
  const Tensor offset2bag = dense({skips_offset2bag ? 0 : indices.sym_size(0)}, index);
  const Tensor bag_size = dense({counts}, index);
  const Tensor max_indices = dense(mode == kMax ? sizes : unused_max_sizes, index);
  return std::tuple{output, offset2bag, bag_size, max_indices};
}

// Mirrors _embedding_bag_dense_backward_cpu (EmbeddingBag.cpp) and its CUDA counterpart.
Tensor bag_dense_backward(const Tensor& grad, const Tensor& indices, const Tensor& offset2bag, const Tensor& bag_size,
                          const Tensor& maximum_indices, const SymInt& rows, bool /*scale_grad_by_freq*/, int64_t mode,
                          const Tensor& scales) {
  require_rank(grad, 2, 2, "grad");
  if (on_cuda() && mode != kMax && is_empty(indices)) return dense({rows, grad.sym_size(1)}, grad.scalar_type());
  require_dtype(grad, kFloats, "grad");
  if (on_cuda() && scales.defined()) require_sum_mode(mode);
  if (on_cuda() && mode != kMax) require(rows.sym_gt(0), "can't add gradients to a weight without rows");
  if (on_cuda() && mode == kMax) {
    nondeterministic();
    require_kernel(grad.scalar_type(), "max");
  }
  if (mode != kMax) {
    require_dtype(indices, kIndices, "indices");
    require_dtype_if_given(scales, grad.scalar_type(), "per_sample_weights");
    require_same_dtype(indices, offset2bag);
    require_same_dtype(indices, bag_size);
  } else if (!is_empty(grad)) {
    require_dtype(maximum_indices, kIndices, "maximum_indices");
  }
  return dense({rows, grad.sym_size(1)}, grad.scalar_type());
}

// Mirrors _embedding_bag_backward_symint (EmbeddingBag.cpp).
Tensor bag_backward(const Tensor& grad, const Tensor& indices, const Tensor& offsets, const Tensor& offset2bag,
                    const Tensor& bag_size, const Tensor& maximum_indices, const SymInt& rows, bool scale_grad_by_freq,
                    int64_t mode, bool sparse, const Tensor& scales, int64_t padding_idx) {
  const ScalarType index = index_dtype(indices, offsets);
  require_index_dtype(indices, offsets);
  for (const Tensor& each : {indices, offsets, offset2bag}) {
    const bool is_converted = !each.is_same(offset2bag) && each.scalar_type() != index;
    require(is_converted || each.is_contiguous(), "expected contiguous indices, offsets and offset2bag, but got {}",
            each);
  }
  // An empty offset2bag is worked out again.
  const bool is_given = !is_empty(offset2bag) || is_empty(indices);
  if (is_given) require_dtype(offset2bag, kIndices, "offset2bag");
  const Tensor bag_of_each = dense({indices.sym_size(0)}, is_given ? offset2bag.scalar_type() : index);
  if (sparse) {
    return at::_embedding_bag_sparse_backward_symint(grad, like(indices, index), like(offsets, index), bag_of_each,
                                                     bag_size, rows, scale_grad_by_freq, mode, scales, padding_idx);
  }
  return bag_dense_backward(grad, like(indices, index), bag_of_each, bag_size, maximum_indices, rows,
                            scale_grad_by_freq, mode, scales);
}

// Mirrors _embedding_bag_per_sample_weights_backward_cpu (EmbeddingBag.cpp) and its CUDA counterpart.
Tensor bag_scales_backward(const Tensor& grad, const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                           const Tensor& offset2bag, int64_t mode) {
  require_sum_mode(mode);
  require_rank(grad, 2, 2, "grad");
  require_rank(indices, 1, 1, "indices");
  require_rank(weight, 2, 2, "the weight");
  require(weight.sym_size(1) == grad.sym_size(1),
          "expected grad and weight with the same embedding size, but got {} and {}", grad, weight);
  if (on_cuda() && is_empty(indices)) return dense({0}, grad.scalar_type());
  require_bags(weight, indices, offsets, mode, /*scales=*/{});
  require_same_dtype(grad, weight);
  const ScalarType index = index_dtype(indices, offsets);
  require_dtype(offset2bag, index, "offset2bag");
  if (on_cpu()) {
    const bool is_converted = indices.scalar_type() != index;
    require(is_converted || indices.is_contiguous(), "indices must be contiguous, but are {}", indices);
    require(offset2bag.is_contiguous(), "offset2bag must be contiguous, but is {}", offset2bag);
  }
  return dense({indices.sym_size(0)}, grad.scalar_type());
}

}  // namespace

FAKECHECK_RULES(embedding) {
  rule("embedding_dense_backward", embedding_dense_backward);
  rule("embedding_renorm_", embedding_renorm_);
  rule("_embedding_bag", embedding_bag</*kForBackward=*/true>);
  rule("_embedding_bag_forward_only", embedding_bag</*kForBackward=*/false>);
  rule("_embedding_bag_backward", bag_backward);
  rule("_embedding_bag_dense_backward", bag_dense_backward);
  rule("_embedding_bag_per_sample_weights_backward", bag_scales_backward);
}

}  // namespace fakecheck::fake
