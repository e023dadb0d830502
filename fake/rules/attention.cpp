// Fused attention, and the fused layers of transformers.
#include <ATen/SDPBackend.h>
#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/_fused_sdp_choice.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/_native_multi_head_attention.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/layer_norm.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

// Mirrors _fused_sdp_choice_cpp (attention.cpp), by calling it, as it reads only metadata.
// Other devices get the math backend, as they do in PyTorch if they have no selector of their own.
int64_t sdp_choice(const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
                   double dropout, bool is_causal, std::optional<double> scale, bool enable_gqa) {
  if (!on_cpu()) return static_cast<int64_t>(at::SDPBackend::math);
  return at::native::_fused_sdp_choice_cpp(query, key, value, mask, dropout, is_causal, scale, enable_gqa);
}

void require_heads(const Tensor& query, const Tensor& key, const Tensor& value) {
  for (const Tensor& each : {query, key, value}) {
    require_rank(each, 4, 4, "each of query, key and value");
    require(each.sym_size(3).sym_eq(query.sym_size(3)), "{} and {} differ in head size", each, query);
    require_same_dtype(each, query);
  }
}

/// The kernels take the length of the sequence from `value`, and never compare the length of `key` with it.
void require_mask(const Tensor& mask, Dtypes allowed, const Tensor& query, const Tensor& value) {
  if (!mask.defined()) return;
  require_dtype(mask, allowed, "attn_mask");
  require(mask.dim() == 2 || mask.dim() == 4, "attn_mask must have 2 or 4 dimensions, but is {}", mask);
  const Sizes scores = with_size(query.sym_sizes(), 3, value.sym_size(2));
  require(expands_to(mask.sym_sizes(), scores), "attn_mask {} doesn't broadcast to the scores {}", mask, scores);
}

// Mirrors _scaled_dot_product_flash_attention_cpu (attention.cpp).
auto flash_attention(const Tensor& query, const Tensor& key, const Tensor& value, double dropout, bool /*is_causal*/,
                     const Tensor& mask) {
  require_heads(query, key, value);
  require(dropout == 0, "dropout_p must be 0, but is {}", dropout);
  require_mask(mask, Dtypes(query.scalar_type()) | at::kFloat, query, value);
  Tensor output = like(query);
  Tensor logsumexp = heads_inside(leading(query, 1), accumulated(query.scalar_type()));
  return std::tuple{std::move(output), std::move(logsumexp)};
}

// Mirrors _scaled_dot_product_flash_attention_cpu_backward (attention.cpp).
auto flash_attention_backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                              const Tensor& output, const Tensor& logsumexp, double /*dropout*/, bool /*is_causal*/,
                              const Tensor& mask) {
  require_heads(query, key, value);
  require_mask(mask, kFloats | kB8, query, value);
  require_same_dtype(grad, query);
  require_same_dtype(output, query);
  const ScalarType dtype = query.scalar_type();
  require_kernel(dtype, kFloats);
  require_dtype(logsumexp, accumulated(dtype), "logsumexp");
  return std::tuple{heads_inside(query.sym_sizes(), dtype), heads_inside(key.sym_sizes(), dtype),
                    heads_inside(value.sym_sizes(), dtype)};
}

// Mirrors transform_bias_rescale_qkv_cpu (attention.cpp).
// The three results are views of one tensor.
auto transform_qkv(const Tensor& qkv, const Tensor& bias, int64_t heads) {
  if (on_cuda()) require_same_dtype(qkv, bias);
  require_rank(qkv, 3, 3, "qkv");
  require(heads > 0 && qkv.sym_size(2) % (3 * heads) == 0, "{} doesn't split into 3 times {} heads", qkv, heads);

  const SymInt batch = qkv.sym_size(0);
  const SymInt head_size = qkv.sym_size(2) / (3 * heads);
  const Sizes sizes{batch, heads, qkv.sym_size(1), head_size};
  const Tensor all = dense(with_size(sizes, 0, 3 * batch), qkv.scalar_type());
  const auto part = [&](int64_t i) {
    const SymInt offset = i * batch * all.sym_stride(0);
    return view_of(all, sizes, all.sym_strides(), offset);
  };
  return std::tuple{part(0), part(1), part(2)};
}

/// The dtype of a product of such matrices. Autocast reaches those inside a kernel too.
ScalarType product_dtype(const Tensor& factor) {
  const bool is_cast = on_cuda() && under_autocast() && at::autocast::is_eligible(factor, at::kCUDA);
  return is_cast ? at::autocast::get_autocast_dtype(at::kCUDA) : factor.scalar_type();
}

/// The `out_features` of a linear layer whose `in_features` must be `features`.
SymInt linear_out_features(const Tensor& input, const SymInt& features, const Tensor& weight, const Tensor& bias) {
  require_rank(weight, 2, 2, "a weight");
  require(weight.sym_size(1) == features, "the weight {} must have {} columns", weight, features);
  const SymInt positions = input.sym_size(0) * input.sym_size(1);
  const bool has_bias_per_position = bias.dim() == 2 && bias.sym_size(0) != 1;
  const Sizes bias_sizes{has_bias_per_position ? positions : 1, weight.sym_size(0)};
  require(expands_to(bias.sym_sizes(), bias_sizes), "the bias {} doesn't fit the weight {}", bias, weight);
  for (const Tensor& each : {weight, bias})
    require(product_dtype(each) == product_dtype(input), "expected tensors of one dtype, but got {} and {}", input,
            each);
  return weight.sym_size(0);
}

// Mirrors masked_softmax_cuda (SoftMax.cu), whose kernel for short rows applies a padding mask to two heads at once.
void require_paired_heads(const Tensor& mask, int64_t heads, const Tensor& query) {
  const int64_t longest = query.element_size() > 4 ? 512 : 1024;
  require(heads % 2 == 0 || mask.dim() != 2 || !mask.is_contiguous() || query.sym_size(1) > longest,
          "a padding mask needs an even number of heads, but there are {}", heads);
}

/// Whether CUDA hands self-attention without a mask to a fused kernel.
bool fuses_heads(const Tensor& query, int64_t heads) {
  constexpr int64_t kAlignment = 8;
  const SymInt head_size = query.sym_size(2) / heads;
  if (head_size % kAlignment != 0) return false;
  const Tensor split = query.view_symint({query.sym_size(0), query.sym_size(1), heads, head_size}).transpose(1, 2);
  return at::_fused_sdp_choice(split, split, split) != static_cast<int64_t>(at::SDPBackend::math);
}

// Mirrors native_multi_head_attention_cpu (attention.cpp) and native_multi_head_attention_cuda (attention.cu).
auto multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value, int64_t width, int64_t heads,
                          const Tensor& qkv_weight, const Tensor& qkv_bias, const Tensor& weight, const Tensor& bias,
                          const Tensor& mask, bool need_weights, bool average, std::optional<int64_t> mask_type) {
  require_rank(query, 3, 3, "query");
  require(query.sym_size(2) == width, "query must have {} features, but is {}", width, query);
  require_sizes(key, query.sym_sizes(), "key");
  require_sizes(value, query.sym_sizes(), "value");
  require_sizes(qkv_weight, {3 * width, width}, "qkv_weight");
  require_sizes(qkv_bias, {3 * width}, "qkv_bias");
  require(heads > 0 && width % heads == 0, "{} features don't split into {} heads", width, heads);
  for (const Tensor& each : {key, value, qkv_weight}) require_same_dtype(query, each);
  if (is_empty(query)) return std::tuple{like(query), Tensor()};
  const ScalarType dtype = product_dtype(query);
  require_kernel(dtype);

  const SymInt batch = query.sym_size(0);
  const SymInt length = query.sym_size(1);
  const bool masks_padding = mask_type == kPaddingMask;
  if (mask.defined() && mask.dim() == 2 && mask_type.value_or(kFullMask) != kFullMask)
    require_sizes(mask, {masks_padding ? batch : length, length}, "the mask");
  if (on_cuda() && qkv_bias.scalar_type() != dtype) {
    // Only the fused path lets autocast convert the bias.
    const bool may_fuse = query.is_same(key) && query.is_same(value) && !mask.defined() && !need_weights;
    require(product_dtype(qkv_bias) == dtype && may_fuse && fuses_heads(query, heads),
            "qkv_bias must have dtype {}, but is {}", dtype, qkv_bias);
  }
  if (on_cuda() && mask.defined() && masks_padding) require_paired_heads(mask, heads, query);

  const SymInt features = linear_out_features(query, width, weight, bias);
  const Tensor scores = need_weights ? dense({batch, heads, length, length}, dtype) : Tensor();
  return std::tuple{dense({batch, length, features}, dtype), need_weights && average ? scores.sum(1) : scores};
}

/// The weight and the bias of a layer.
using Parameters = std::pair<const Tensor&, const Tensor&>;

/// Autocast reaches the ops inside the kernel of an encoder layer, and each has its own policy.
Tensor encoded_under_autocast(const Tensor& source, c10::function_ref<Tensor(const Tensor&)> attend, bool use_gelu,
                              bool norm_first, const std::array<Parameters, 2>& norms,
                              const std::array<Parameters, 2>& linears) {
  const auto feed_forward = [&](const Tensor& input) {
    const Tensor rows = input.view_symint({input.sym_size(0) * input.sym_size(1), input.sym_size(2)});
    const Tensor hidden = at::_addmm_activation(linears[0].second, rows, linears[0].first.t(), 1, 1, use_gelu);
    return at::addmm(linears[1].second, hidden, linears[1].first.t()).view_symint(input.sym_sizes());
  };
  const auto block = [&](const Tensor& input, c10::function_ref<Tensor(const Tensor&)> layer, const Parameters& norm) {
    const auto normalized = [&](const Tensor& x) {
      return at::layer_norm_symint(x, trailing(source, 1), norm.first, norm.second);
    };
    return norm_first ? layer(normalized(input)).add_(input) : normalized(layer(input).add_(input));
  };
  return block(block(source, attend, norms[0]), feed_forward, norms[1]);
}

// Mirrors transformer_encoder_layer_forward (transformer.cpp).
Tensor encoder_layer(const Tensor& source, int64_t width, int64_t heads, const Tensor& qkv_weight,
                     const Tensor& qkv_bias, const Tensor& weight, const Tensor& bias, bool use_gelu, bool norm_first,
                     double /*eps*/, const Tensor& norm_weight_1, const Tensor& norm_bias_1,
                     const Tensor& norm_weight_2, const Tensor& norm_bias_2, const Tensor& weight_1,
                     const Tensor& bias_1, const Tensor& weight_2, const Tensor& bias_2, const Tensor& mask,
                     std::optional<int64_t> mask_type) {
  if (is_empty(source)) return like(source);
  if (under_autocast()) {
    const auto attend = [&](const Tensor& x) {
      return std::get<0>(at::_native_multi_head_attention(x, x, x, width, heads, qkv_weight, qkv_bias, weight, bias,
                                                          mask.defined() ? std::optional(mask) : std::nullopt,
                                                          /*need_weights=*/false, /*average_attn_weights=*/true,
                                                          mask_type));
    };
    return encoded_under_autocast(source, attend, use_gelu, norm_first,
                                  {{{norm_weight_1, norm_bias_1}, {norm_weight_2, norm_bias_2}}},
                                  {{{weight_1, bias_1}, {weight_2, bias_2}}});
  }
  const Tensor attended =
      std::get<0>(multi_head_attention(source, source, source, width, heads, qkv_weight, qkv_bias, weight, bias, mask,
                                       /*need_weights=*/false, /*average=*/true, mask_type));
  require_sizes(attended, source.sym_sizes(), "the projected attention");
  for (const Tensor& each : {norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2}) {
    require_sizes(each, {width}, "a parameter of a norm");
    require_same_dtype(each, source);
  }
  const SymInt hidden = linear_out_features(source, width, weight_1, bias_1);
  const SymInt features = linear_out_features(source, hidden, weight_2, bias_2);
  require(features == width, "ffn_weight_2 must have {} rows, but is {}", width, weight_2);
  return attended;
}

}  // namespace

FAKECHECK_RULES(attention) {
  rule("_fused_sdp_choice", sdp_choice);
  remembered(rule("_scaled_dot_product_flash_attention_for_cpu", flash_attention));
  remembered(rule("_scaled_dot_product_flash_attention_for_cpu_backward", flash_attention_backward))
      .check(dispatches_on(/*argument=*/1));
  rule("_transform_bias_rescale_qkv", transform_qkv);
  rule("_native_multi_head_attention", multi_head_attention);
  rule("_transformer_encoder_layer_fwd", encoder_layer);
}

}  // namespace fakecheck::fake
