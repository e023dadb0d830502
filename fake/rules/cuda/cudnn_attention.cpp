// cuDNN's attention. Its sizes are (batch, heads, length, width), or (tokens, heads, width) with variable lengths.
#include <numeric>

#include "fake/rules/cuda/attention.h"

namespace fakecheck::fake {
namespace {

void require_dtypes(const Tensor& query, const Tensor& key, const Tensor& value) {
  require_dtype(query, kHalves, "query");
  for (const Tensor& each : {key, value}) require_same_dtype(each, query);
}

/// What cuDNN's front end checks before it builds a graph.
void require_graph(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Tensor& each : {query, key, value}) {
    require_rank(each, query.dim(), query.dim(), "each of query, key and value");
    require_unit_last_stride(each);
    require_groups_of_heads(query.sym_size(1), each.sym_size(1));
  }
  try_each_gpu([&](Gpu gpu) {
    require(gpu != Gpu::kSm100 || query.dim() != 4 || query.sym_size(2) != 1,
            "expected a query length other than 1 with this cuDNN on sm100, but got {}", query);
  });
  require(key.sym_size(-1).sym_eq(query.sym_size(-1)), "{} and {} differ in head size", key, query);
  if (query.dim() == 4) {
    require(key.sym_size(2).sym_eq(value.sym_size(2)), "{} and {} differ in length", key, value);
    for (const Tensor& each : {key, value})
      require(each.sym_size(0).sym_eq(query.sym_size(0)), "{} and {} differ in batch size", each, query);
  }
  for (const Tensor& each : {query, value}) require_multiple(each.sym_size(-1), 8, "the width of a head");
}

void require_dropout(double dropout) { require(dropout != 1, "cuDNN can't take a dropout_p of 1"); }

void require_bias(const Tensor& bias, const Tensor& query, const SymInt& queries, const SymInt& keys) {
  if (!bias.defined()) return;
  require_rank(bias, 2, 4, "attn_bias");
  if (!is_empty(query)) require_dtype(bias, kHalves | at::kFloat, "attn_bias");
  const Sizes scores{query.sym_size(0), bias.dim() == 4 ? query.sym_size(1) : 1, queries, keys};
  require(expands_to(bias.sym_sizes(), scores), "attn_bias {} doesn't broadcast to the scores {}", bias, scores);
}

void require_long_queries(const SymInt& longest) {
  constexpr int64_t kTooShort = 128;
  require(longest.sym_gt(kTooShort), "variable-length sequences need max_q above {}, but it is {}", kTooShort, longest);
}

// Mirrors alloc_with_matching_layout (sdp_utils.h).
Tensor output_like(const Tensor& query, const Sizes& sizes) {
  if (same_sizes(sizes, query.sym_sizes())) return like(query);
  Ints order(query.dim());
  std::iota(order.begin(), order.end(), 0);
  // From the smallest stride to the largest, with strides of 0 last.
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return query.sym_stride(a) != 0 && (query.sym_stride(b) == 0 || query.sym_stride(a) < query.sym_stride(b));
  });
  return strided(sizes, strides_in_order(sizes, order), query.scalar_type());
}

// Mirrors run_cudnn_SDP_fprop (MHA.cpp).
std::pair<Tensor, Tensor> attended(const Tensor& query, const Tensor& key, const Tensor& value, const SymInt& length,
                                   bool wants_logsumexp) {
  if (is_empty(query) || is_empty(key) || is_empty(value)) return {};
  require_graph(query, key, value);
  const Sizes rows = concat(leading(query, 2), length);
  return {output_like(query, concat(rows, value.sym_size(-1))),
          wants_logsumexp ? dense(concat(rows, {1}), at::kFloat) : Tensor()};
}

// Mirrors run_cudnn_SDP_fprop_nestedtensor (MHA.cpp).
std::pair<Tensor, Tensor> attended_ragged(const Tensor& query, const Tensor& key, const Tensor& value,
                                          bool wants_logsumexp) {
  require_rank(query, 3, 3, "query");
  if (is_empty(query) || is_empty(key) || is_empty(value)) return {};
  if (key.dim() == 3) require_graph(query, key, value);
  return {dense(with_size(query.sym_sizes(), 2, value.sym_size(-1)), query.scalar_type()),
          wants_logsumexp ? dense({query.sym_size(1), query.sym_size(0)}, at::kFloat) : Tensor()};
}

// Mirrors _cudnn_attention_forward (attention.cu).
auto forward(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
             const Tensor& query_starts, const Tensor& key_starts, const SymInt& longest_query,
             const SymInt& longest_key, bool wants_logsumexp, double dropout) {
  require_dtypes(query, key, value);
  const bool is_ragged = query_starts.defined();
  if (is_ragged) {
    require_long_queries(longest_query);
    require(!bias.defined(), "expected no bias with variable-length sequences, but got {}", bias);
    require(key_starts.defined() || key.dim() == 4, "expected cum_seq_k, as the keys are not paged");
  } else {
    for (const Tensor& each : {query, value}) require_rank(each, 4, 4, "each of query and value");
    require_bias(bias, query, longest_query, longest_key);
  }
  const auto [output, logsumexp] = is_ragged ? attended_ragged(query, key, value, wants_logsumexp)
                                             : attended(query, key, value, longest_query, wants_logsumexp);
  if (output.defined()) require_dropout(dropout);
  const Tensor used_key_starts = is_ragged ? key_starts : Tensor();
  const Tensor seed = dense({}, at::kLong);
  const Tensor offset = dense({}, at::kLong);
  const Tensor debug_mask;
  return std::tuple{output,      logsumexp, query_starts, used_key_starts, longest_query,
                    longest_key, seed,      offset,       debug_mask};
}

// Mirrors _scaled_dot_product_cudnn_attention_cuda (attention.cu).
auto forward_of_batch(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
                      bool wants_logsumexp, double dropout) {
  return forward(query, key, value, bias, /*query_starts=*/{}, /*key_starts=*/{}, query.sym_size(2), key.sym_size(2),
                 wants_logsumexp, dropout);
}

bool cudnn_has_backward(const SymInt& key_width, const SymInt& value_width, Gpu gpu) {
  const int64_t widest = gpu == Gpu::kSm90 ? 256 : 128;
  if (key_width <= widest && value_width <= widest) return true;
  return gpu == Gpu::kSm100 && ((key_width == 192 && value_width == 128) || (key_width == 256 && value_width == 256));
}

// Mirrors _cudnn_attention_backward (attention_backward.cu).
auto backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& output,
              const Tensor& logsumexp, const Tensor& /*seed*/, const Tensor& /*offset*/, const Tensor& bias,
              const Tensor& query_starts, const Tensor& /*key_starts*/, const SymInt& longest_query,
              const SymInt& longest_key, double dropout) {
  const bool is_ragged = query_starts.defined();
  const int64_t rank = is_ragged ? 3 : 4;
  require_rank(query, rank, rank, "query");
  if (is_ragged) require_long_queries(longest_query);
  require_bias(bias, query, longest_query, longest_key);
  if (logsumexp.defined() && !is_empty(query) && !is_empty(key) && !is_empty(value)) {
    require_graph(query, key, value);
    require_dropout(dropout);
    for (const Tensor& each : {query, key, value}) require_unit_last_stride(like(each));
    const Sizes sizes = with_size(query.sym_sizes(), query.dim() - 1, value.sym_size(-1));
    for (const Tensor& each : {grad, output}) require_sizes(each, sizes, "the output or its gradient");
    require(logsumexp.sym_numel().sym_eq(product(leading(query, 1))), "logsumexp {} doesn't fit {}", logsumexp, query);
    try_each_gpu([&](Gpu gpu) {
      require(cudnn_has_backward(query.sym_size(-1), value.sym_size(-1), gpu),
              "the backward can't take heads as wide as those of {} and {}", query, value);
    });
    require(is_ragged || query.sym_size(2) != 1 || key.sym_size(2) != 1,
            "the backward needs more than one query or key, but got {} and {}", query, key);
  }
  return std::tuple{like(query), like(key), like(value)};
}

}  // namespace

FAKECHECK_RULES(cuda_cudnn_attention) {
  rule("_cudnn_attention_forward", forward).on(at::kCUDA);
  rule("_scaled_dot_product_cudnn_attention", forward_of_batch).on(at::kCUDA);
  rule("_cudnn_attention_backward _scaled_dot_product_cudnn_attention_backward", backward).on(at::kCUDA);
}

}  // namespace fakecheck::fake
