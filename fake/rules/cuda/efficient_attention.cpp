// Memory-efficient attention. Its sizes are (batch, length, heads, width).
#include "fake/rules/cuda/attention.h"
#include "fake/rules/cuda/launch.h"

namespace fakecheck::fake {
namespace {

using FourTensors = std::tuple<Tensor, Tensor, Tensor, Tensor>;

struct EfficientCall {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor bias;
  Tensor query_starts;
  Tensor key_starts;
  SymInt longest_query;

  bool is_ragged() const { return query_starts.defined() || key_starts.defined(); }
  SymInt batch() const { return is_ragged() ? query_starts.sym_numel() - 1 : query.sym_size(0); }
  SymInt query_length() const { return is_ragged() ? longest_query : query.sym_size(1); }
  SymInt heads() const { return query.sym_size(2); }
  Sizes rows() const { return {batch(), heads(), query_length()}; }
  bool has_work() const { return TORCH_GUARD_OR_TRUE(product(rows()).sym_ne(0) & key.sym_size(1).sym_ne(0)); }
  Sizes output_sizes() const { return with_size(query.sym_sizes(), 3, value.sym_size(3)); }
};

void require_operands(const EfficientCall& call) {
  const Tensor& query = call.query;
  for (const Tensor& each : {query, call.key, call.value}) {
    require_rank(each, 4, 4, "each of query, key and value");
    require_unit_last_stride(each);
  }
  require_dtype(query, kHalves | at::kFloat, "query");
  require_sizes(call.key, {query.sym_size(0), call.key.sym_size(1), call.key.sym_size(2), query.sym_size(3)}, "key");
  require_sizes(call.value, with_size(call.key.sym_sizes(), 3, call.value.sym_size(3)), "value");
  require_groups_of_heads(call.heads(), call.key.sym_size(2));
  require(call.heads().sym_gt(0), "expected at least one head, but the query is {}", query);
  constexpr int64_t kLargestHead = 65536;
  if (call.has_work()) {
    require(query.sym_size(3).max(call.value.sym_size(3)).sym_le(kLargestHead),
            "no kernel takes the heads of {} and {}", query, call.value);
  }
  if (!call.is_ragged()) return;
  require_starts(call.query_starts, call.key_starts);
  require(query.sym_size(0) == 1, "expected a batch of 1 with variable-length sequences, but got the query {}", query);
}

void require_bias(const EfficientCall& call) {
  if (!call.bias.defined()) return;
  require_same_dtype(call.bias, call.query);
  const Sizes scores{call.query.sym_size(0), call.heads(), call.query.sym_size(1), call.key.sym_size(1)};
  require_sizes(call.bias, scores, "the bias");
  require_unit_last_stride(call.bias);
}

/// A stride that the kernel steps by must be aligned, unless there is just one step.
void require_aligned_steps(const Tensor& tensor, int64_t dim, const SymInt& steps, int64_t vector) {
  require(is_multiple(tensor.sym_stride(dim), vector) | steps.sym_le(1), "stride {} of {} must be a multiple of {}",
          dim, tensor, vector);
}

/// The kernels read every tensor as the query's dtype.
void require_aligned_address(const EfficientCall& call, const Tensor& tensor, int64_t vector) {
  const int64_t bytes = vector * call.query.element_size();
  require(is_multiple(tensor.sym_storage_offset() * tensor.element_size(), bytes),
          "{} must start at a multiple of {} bytes", tensor, bytes);
}

/// A kernel is chosen by the alignment of the heads, even if it has nothing to do.
void require_aligned_heads(const Operands& tensors, int64_t vector) {
  for (const Tensor* each : tensors) require_multiple(each->sym_stride(2), vector, "the stride of the heads");
}

// Mirrors check_supported (kernel_forward.h and kernel_backward.h).
void require_aligned(const EfficientCall& call, const Operands& tensors, int64_t vector) {
  for (const Tensor* each : tensors) {
    require_aligned_address(call, *each, vector);
    require_multiple(each->sym_stride(1), vector, "the stride of the tokens");
  }
  if (!call.bias.defined()) return;
  require_aligned_address(call, call.bias, vector);
  require_aligned_steps(call.bias, /*dim=*/0, call.batch(), vector);
  require_aligned_steps(call.bias, /*dim=*/1, call.heads(), vector);
  require_aligned_steps(call.bias, /*dim=*/2, call.query_length(), vector);
}

/// With dropout, the kernel's seed and offset are on the CPU.
Tensor seed_or_offset(const Tensor& query, double dropout) {
  if (dropout == 0) return dense({}, at::kLong);
  return query.new_empty({}, at::TensorOptions(at::kLong).device(at::kCPU));
}

/// 0 is no mask, and 1 and 2 are causal from the top left and the bottom right.
void require_mask_type(int64_t mask_type, bool has_window) {
  require(mask_type >= 0 && mask_type <= 2, "custom_mask_type must be 0, 1 or 2, but is {}", mask_type);
  require(!has_window || mask_type != 0, "a window needs a causal mask");
}

/// The output, the logsumexp, and the seed and offset of dropout.
FourTensors attended(const EfficientCall& call, double dropout, int64_t mask_type, bool wants_logsumexp,
                     int64_t window) {
  constexpr int64_t kRowsInBlock = 32;
  require_operands(call);
  require_bias(call);
  const Sizes rows = call.rows();
  // The values don't have to be aligned.
  require_aligned_heads({call.query, call.key}, vector_length(call.query));
  if (call.has_work()) {
    require_aligned(call, {call.query, call.key}, vector_length(call.query));
    require_mask_type(mask_type, window > 0);
    require_fits_grid(call.heads(), "the number of heads");
  }
  const Tensor output = dense(call.output_sizes(), call.query.scalar_type());
  const SymInt saved_rows = wants_logsumexp ? rounded_up(rows[2], kRowsInBlock) : 0;
  const Tensor logsumexp = dense(with_size(rows, 2, saved_rows), at::kFloat);
  return {output, logsumexp, seed_or_offset(call.query, dropout), seed_or_offset(call.query, dropout)};
}

// Mirrors _efficient_attention_forward (attention.cu).
auto forward(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
             const Tensor& query_starts, const Tensor& key_starts, const std::optional<SymInt>& longest_query,
             const std::optional<SymInt>& longest_key, double dropout, int64_t mask_type, bool wants_logsumexp,
             std::optional<double> /*scale*/, const Tensor& used_keys, std::optional<int64_t> window) {
  const EfficientCall call{query, key, value, bias, query_starts, key_starts, longest_query.value_or(0)};
  require(longest_query || !call.is_ragged(), "variable-length sequences need max_seqlen_q");
  if (used_keys.defined()) {
    require_dtype(used_keys, at::kInt, "seqlen_k");
    require_unit_last_stride(used_keys);
  }
  const FourTensors results = attended(call, dropout, mask_type, wants_logsumexp, window.value_or(0));
  if (call.has_work()) require_fits_grid(call.batch(), "the batch size");
  const SymInt key_length = longest_key.value_or(call.is_ragged() ? 0 : key.sym_size(1));
  return std::tuple_cat(results, std::tuple{call.query_length(), key_length});
}

// Mirrors check_supported (kernel_backward.h).
void require_aligned_backward(const EfficientCall& call, const Tensor& grad, const Tensor& output,
                              const Tensor& logsumexp) {
  constexpr int64_t kVector = 4;
  constexpr int64_t kLogsumexpVector = 8;
  const Operands operands{call.query, call.key, call.value};
  require_aligned_heads(operands, kVector);
  if (!call.has_work()) return;
  require_aligned(call, operands, kVector);
  for (const Tensor* each : operands) require_aligned_steps(*each, /*dim=*/0, call.batch(), kVector);
  require_aligned_address(call, made_contiguous(grad), kVector);
  require_aligned_address(call, output, kVector);
  // In f32 it multiplies the output and its gradient before it starts the kernel.
  if (call.query.scalar_type() == at::kFloat) {
    require_same_device(grad, output);
    require_sizes(output, grad.sym_sizes(), "out");
  }
  require_rank(logsumexp, 3, 3, "logsumexp");
  require_aligned_steps(logsumexp, /*dim=*/0, call.batch(), kLogsumexpVector);
  require_aligned_steps(logsumexp, /*dim=*/1, call.heads(), kLogsumexpVector);
}

Tensor padded_like(const Tensor& bias) {
  constexpr int64_t kAlignment = 16;
  const Sizes padded = concat(leading(bias, 1), rounded_up(bias.sym_size(-1), kAlignment));
  return view_of(dense(padded, bias.scalar_type()), bias.sym_sizes(), dense_strides(padded), /*offset=*/0);
}

/// The gradients of the query, the key, the value and the bias.
FourTensors gradients(const EfficientCall& call, const Tensor& grad, const Tensor& output, const Tensor& logsumexp,
                      double dropout, bool of_bias) {
  require_operands(call);
  require_bias(call);
  require_sizes(grad, call.output_sizes(), "grad_out");
  require(call.bias.defined() || !of_bias, "can't compute the gradient of a bias that is None");
  require_aligned_backward(call, grad, output, logsumexp);
  require((dropout >= 0 && dropout <= 1) || !call.has_work(), "dropout_p must be from 0 to 1, but is {}", dropout);
  return {row_major_like(call.query), row_major_like(call.key), row_major_like(call.value),
          of_bias ? padded_like(call.bias) : Tensor()};
}

// Mirrors _efficient_attention_backward (attention_backward.cu).
FourTensors backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                     const Tensor& bias, const Tensor& output, const Tensor& query_starts, const Tensor& key_starts,
                     const SymInt& longest_query, const SymInt& longest_key, const Tensor& logsumexp, double dropout,
                     const Tensor& /*seed*/, const Tensor& /*offset*/, int64_t mask_type, bool of_bias,
                     std::optional<double> /*scale*/, std::optional<int64_t> /*splits*/, std::optional<int64_t> window,
                     bool shares_storage) {
  if (!grad.defined()) return {};
  const EfficientCall call{query, key, value, bias, query_starts, key_starts, longest_query};
  FourTensors results = gradients(call, grad, output, logsumexp, dropout, of_bias);
  if (call.has_work()) require_mask_type(mask_type, window.value_or(0) != 0);
  if (call.is_ragged()) {
    require(!bias.defined(), "expected no bias with variable-length sequences, but got {}", bias);
    const auto fits = [](const SymInt& longest, const Tensor& tokens) {
      return longest > 0 && longest <= tokens.sym_size(1);
    };
    require(fits(longest_query, query) && fits(longest_key, key),
            "expected max_seqlen_q and max_seqlen_k from 1 to the lengths of {} and {}, but got {} and {}", query, key,
            longest_query, longest_key);
  }
  if (!shares_storage) return results;

  for (const Tensor& each : {key, value}) require_sizes(each, query.sym_sizes(), "each tensor that shares a gradient");
  const Sizes stacked = concat(concat(leading(query, 2), {3}), trailing(query, 2));
  const Tensor all = dense(stacked, query.scalar_type());
  return {all.select(2, 0), all.select(2, 1), all.select(2, 2), std::get<3>(results)};
}

// Mirrors _scaled_dot_product_efficient_attention_cuda (attention.cu), which has the heads before the length.
FourTensors forward_by_heads(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias,
                             bool wants_logsumexp, double dropout) {
  const EfficientCall call{heads_swapped(query), heads_swapped(key), heads_swapped(value), bias};
  FourTensors results = attended(call, dropout, /*mask_type=*/0, wants_logsumexp, /*window=*/0);
  std::get<0>(results) = with_heads_swapped(std::get<0>(results));
  return results;
}

// Mirrors _scaled_dot_product_efficient_attention_backward_cuda (attention_backward.cu).
FourTensors backward_by_heads(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                              const Tensor& bias, const Tensor& output, const Tensor& logsumexp, const Tensor& /*seed*/,
                              const Tensor& /*offset*/, double dropout, const OutputMask<4>& wanted) {
  if (!grad.defined()) return {};
  // It copies a bias that is not aligned.
  const Tensor aligned = bias.defined() ? padded_like(bias) : Tensor();
  const EfficientCall call{heads_swapped(query), heads_swapped(key), heads_swapped(value), aligned};
  const auto [of_query, of_key, of_value, of_bias] =
      gradients(call, heads_swapped(grad), heads_swapped(output), logsumexp, dropout, /*of_bias=*/wanted[3]);
  return {with_heads_swapped(of_query), with_heads_swapped(of_key), with_heads_swapped(of_value), of_bias};
}

// Mirrors _fill_mem_eff_dropout_mask_ (attention.cu), which has a thread for each query.
Tensor fill_dropout_mask(const Tensor& self) {
  constexpr int64_t kThreads = 1024;
  require_row_major(self, "the mask");
  require_dtype(self, at::kFloat, "the mask");
  require_rank(self, 4, INT64_MAX, "the mask");
  require(self.sym_size(2) <= kThreads, "expected at most {} queries, but the mask is {}", kThreads, self);
  return self;
}

}  // namespace

FAKECHECK_RULES(cuda_efficient_attention) {
  rule("_efficient_attention_forward", forward).on(at::kCUDA);
  rule("_efficient_attention_backward", backward).on(at::kCUDA);
  rule("_scaled_dot_product_efficient_attention", forward_by_heads).on(at::kCUDA);
  rule("_scaled_dot_product_efficient_attention_backward", backward_by_heads).on(at::kCUDA);
  rule("_fill_mem_eff_dropout_mask_", fill_dropout_mask).on(at::kCUDA);
}

}  // namespace fakecheck::fake
