// FlashAttention 2. Its sizes are (batch, length, heads, width), or (tokens, heads, width) with variable lengths.
#include "fake/rules/cuda/attention.h"
#include "fake/rules/cuda/launch.h"

namespace fakecheck::fake {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

struct FlashCall {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor query_starts;
  Tensor key_starts;
  SymInt longest_query;
  SymInt longest_key;
  double dropout = 0;
  bool is_causal = false;
  bool wants_debug_mask = false;
  SymInt window_left = -1;
  SymInt window_right = -1;
  Tensor used_keys;
  Tensor slopes;
  Tensor block_table;

  bool is_ragged() const { return query_starts.defined() || key_starts.defined(); }
  SymInt batch() const { return is_ragged() ? query_starts.sym_numel() - 1 : query.sym_size(0); }
  SymInt query_length() const { return is_ragged() ? longest_query : query.sym_size(1); }
  SymInt key_length() const { return is_ragged() ? longest_key : key.sym_size(1); }
};

void require_operands(const FlashCall& call) {
  require_dtype(call.query, kHalves, "query");
  if (call.is_ragged()) require_starts(call.query_starts, call.key_starts);
  const int64_t rank = call.is_ragged() ? 3 : 4;
  require_rank(call.query, rank, rank, "query");
  for (const Tensor& each : {call.query, call.key, call.value}) {
    require_same_dtype(each, call.query);
    require_unit_last_stride(each);
  }
}

void require_pages(const FlashCall& call) {
  constexpr int64_t kPage = 256;
  require(call.is_ragged(), "block_table needs cum_seq_q and cum_seq_k");
  require_dtype(call.block_table, at::kInt, "block_table");
  require_rank(call.block_table, 2, 2, "block_table");
  require_unit_last_stride(call.block_table);
  require(call.block_table.sym_size(0).sym_eq(call.batch()), "block_table must have {} rows, but is {}", call.batch(),
          call.block_table);
  require_multiple(call.key.sym_size(1), kPage, "the length of a page");
}

void require_heads(const FlashCall& call) {
  constexpr int64_t kWidest = 256;
  const SymInt width = call.query.sym_size(-1);
  require(call.batch().sym_gt(0), "expected a positive batch size, but got {}", call.batch());
  require_multiple(width, 8, "the width of a head");
  require(width.sym_le(kWidest), "a head can be at most {} wide, but query is {}", kWidest, call.query);
  const int64_t rank = call.block_table.defined() ? 4 : call.query.dim();
  require_rank(call.key, rank, rank, "key");
  require(call.key.sym_size(-1).sym_eq(width), "{} and {} differ in head size", call.key, call.query);
  require_sizes(call.value, call.key.sym_sizes(), "value");
  require_groups_of_heads(call.query.sym_size(-2), call.key.sym_size(-2));
  if (!call.is_ragged())
    require(call.key.sym_size(0).sym_eq(call.batch()), "{} and {} differ in batch size", call.key, call.query);
  require(call.dropout < 1, "dropout_p must be less than 1, but is {}", call.dropout);
}

void require_options(const FlashCall& call) {
  require(!call.wants_debug_mask || call.dropout > 0, "return_debug_mask needs dropout");
  if (call.block_table.defined()) require_pages(call);
  if (call.is_ragged() && call.used_keys.defined()) {
    require_dtype(call.used_keys, at::kInt, "seqused_k");
    require_sizes(call.used_keys, {call.batch()}, "seqused_k");
    require_row_major(call.used_keys, "seqused_k");
  }
  require(!call.slopes.defined(), "PyTorch builds the kernel without ALiBi, but alibi_slopes is {}", call.slopes);
}

/// With one query in each sequence, the kernel takes the heads of a group as a sequence of queries.
bool folds_groups(const FlashCall& call) {
  const auto is_open = [&](const SymInt& window) {
    return window < 0 || (!call.is_ragged() && window >= call.key_length());
  };
  return call.query.sym_size(-2) > call.key.sym_size(-2) && call.dropout == 0 && call.query_length() == 1 &&
         is_open(call.window_left) && is_open(call.window_right);
}

Tensor folded_output(const FlashCall& call) {
  const Tensor& query = call.query;
  const SymInt heads = call.key.sym_size(-2);
  const SymInt group = query.sym_size(-2) / heads;
  const SymInt width = query.sym_size(-1);
  const Tensor folded = query.reshape_symint({call.batch(), heads, group, width}).transpose(1, 2);
  const Tensor kernel_query = call.is_ragged() ? folded.reshape_symint({call.batch() * group, heads, width}) : folded;
  const Tensor written = like(kernel_query);
  const Tensor unfolded = written.reshape_symint(folded.sym_sizes()).transpose(1, 2).reshape_symint(query.sym_sizes());
  return strided(unfolded.sym_sizes(), unfolded.sym_strides(), query.scalar_type());
}

Tensor logsumexp_of(const FlashCall& call) {
  const SymInt heads = call.query.sym_size(-2);
  if (call.is_ragged()) return dense({heads, call.query.sym_size(0)}, at::kFloat);
  return dense({call.batch(), heads, call.query_length()}, at::kFloat);
}

Tensor debug_mask_of(const FlashCall& call) {
  constexpr int64_t kBlock = 128;
  if (!call.wants_debug_mask) return dense({0}, call.query.scalar_type());
  const Sizes scores{rounded_up(call.query_length(), kBlock), rounded_up(call.key_length(), kBlock)};
  return dense(concat({call.batch(), call.query.sym_size(-2)}, scores), call.query.scalar_type());
}

// The results that the schemas call `rng_state` and `unused`.
Tensor rng_state() { return dense({2}, at::kUInt64); }
Tensor unused_result() { return dense({}, at::kUInt64); }

bool has_empty_batch(const FlashCall& call) { return !call.is_ragged() && call.batch() == 0; }

// Mirrors mha_fwd and mha_varlen_fwd (flash_api.cpp).
Tensor attended(const FlashCall& call) {
  require_operands(call);
  if (has_empty_batch(call)) return row_major_like(call.query);
  require_heads(call);
  require_options(call);
  const bool folds = folds_groups(call);
  if (!is_empty(call.key)) {
    require(product({call.query.sym_size(-2), call.is_ragged() ? 1 : call.query_length()}).sym_gt(0),
            "expected at least one head and one query, but got {}", call.query);
    require_fits_grid(call.batch(), "the batch size");
    require_fits_grid((folds ? call.key : call.query).sym_size(-2), "the number of heads");
  }
  return folds ? folded_output(call) : like(call.query);
}

/// `args` are those of `_flash_attention_forward`, of which older versions of torch have fewer.
FlashCall flash_call(Arguments args) {
  size_t next = 0;
  const auto take = [&]<typename T>(T& field) {
    if (next < args.size() && !args[next].isNone()) field = detail::unbox(args[next], detail::As<T>{});
    ++next;
  };
  FlashCall call;
  double scale = 0;
  std::apply([&](auto&... fields) { (take(fields), ...); },
             std::tie(call.query, call.key, call.value, call.query_starts, call.key_starts, call.longest_query,
                      call.longest_key, call.dropout, call.is_causal, call.wants_debug_mask, scale, call.window_left,
                      call.window_right, call.used_keys, call.slopes, call.block_table));
  return call;
}

// Mirrors _flash_attention_forward (attention.cu). It is untyped, as its schema differs between versions of torch.
void forward(Arguments args, Results& results) {
  const FlashCall call = flash_call(args);
  const Tensor output = attended(call);
  results.assign({output, logsumexp_of(call), rng_state(), unused_result(), debug_mask_of(call)});
}

// Mirrors _flash_attention_forward_no_dropout_inplace (attention.cu), which takes `out` before the other arguments.
void forward_in_place(Arguments args, Results& results) {
  const Tensor& out = args.front().toTensor();
  const FlashCall call = flash_call(args.slice(1));
  require(call.dropout == 0, "dropout_p must be 0, but is {}", call.dropout);
  attended(call);
  if (!has_empty_batch(call)) {
    require_same_dtype(out, call.query);
    require_unit_last_stride(out);
    require_sizes(out, call.query.sym_sizes(), "out");
  }
  results.emplace_back(logsumexp_of(call));
}

// Mirrors mha_bwd and mha_varlen_bwd (flash_api.cpp).
ThreeTensors backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                      const Tensor& output, const Tensor& /*logsumexp*/, const Tensor& query_starts,
                      const Tensor& key_starts, const SymInt& longest_query, const SymInt& longest_key,
                      double dropout) {
  const FlashCall call{query, key, value, query_starts, key_starts, longest_query, longest_key, dropout};
  require_operands(call);
  for (const Tensor& each : {grad, output}) require_same_dtype(each, query);
  require_unit_last_stride(made_contiguous(output));
  if (!has_empty_batch(call)) {
    require_heads(call);
    for (const Tensor& each : {grad, output}) require_sizes(each, query.sym_sizes(), "the output or its gradient");
  }
  return {like(query), like(key), like(value)};
}

// Mirrors _scaled_dot_product_flash_attention_cuda (attention.cu), which has the heads before the length.
auto forward_by_heads(const Tensor& query, const Tensor& key, const Tensor& value, double dropout, bool is_causal,
                      bool wants_debug_mask) {
  const FlashCall call{.query = heads_swapped(query),
                       .key = heads_swapped(key),
                       .value = heads_swapped(value),
                       .dropout = dropout,
                       .is_causal = is_causal,
                       .wants_debug_mask = wants_debug_mask};
  require(key.sym_size(2).sym_eq(value.sym_size(2)), "{} and {} differ in length", key, value);
  return std::tuple{with_heads_swapped(attended(call)),
                    logsumexp_of(call),
                    /*cum_seq_q=*/Tensor(),
                    /*cum_seq_k=*/Tensor(),
                    /*max_q=*/query.sym_size(2),
                    /*max_k=*/key.sym_size(2),
                    rng_state(),
                    unused_result(),
                    debug_mask_of(call)};
}

// Mirrors _scaled_dot_product_flash_attention_backward_cuda (attention_backward.cu).
ThreeTensors backward_by_heads(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                               const Tensor& output, const Tensor& logsumexp, const Tensor& query_starts,
                               const Tensor& key_starts, const SymInt& longest_query, const SymInt& longest_key,
                               double dropout) {
  if (!grad.defined()) return {};
  const auto [of_query, of_key, of_value] =
      backward(heads_swapped(grad), heads_swapped(query), heads_swapped(key), heads_swapped(value),
               heads_swapped(output), logsumexp, query_starts, key_starts, longest_query, longest_key, dropout);
  return {with_heads_swapped(of_query), with_heads_swapped(of_key), with_heads_swapped(of_value)};
}

}  // namespace

FAKECHECK_RULES(cuda_flash_attention) {
  rule("_flash_attention_forward", Kernel(forward)).on(at::kCUDA);
  rule("_flash_attention_forward_no_dropout_inplace", Kernel(forward_in_place)).on(at::kCUDA);
  rule("_flash_attention_backward", backward).on(at::kCUDA);
  rule("_scaled_dot_product_flash_attention", forward_by_heads).on(at::kCUDA);
  rule("_scaled_dot_product_flash_attention_backward", backward_by_heads).on(at::kCUDA);
}

}  // namespace fakecheck::fake
