// Attention, and the fused layers of transformers.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

Args attention(Draw& draw) {
  const Shape batch =
      draw.one_in(4) ? draw.shape({.max_rank = 3, .max_size = 2}) : Shape{draw.size(0, 2), draw.size(1, 2)};
  const bool grouped = !batch.empty() && draw.one_in(6);
  const Tensor key = draw.sized(concat(batch, {draw.size(), draw.size(1, 4)}));
  Tensor query = key.with_size(-2, draw.size());
  if (grouped) query = query.with_size(-3, 2 * key.size(-3));
  const Tensor value = draw.one_in(6) ? key.with_size(-1, draw.size(1)) : key;
  const bool causal = draw.one_in(3);
  const Shape scores = concat(draw.broadcastable(leading(query, 2)), {query.size(-2), key.size(-2)});
  const Arg mask = causal && !draw.wrong() ? Arg() : draw.any({Arg(), draw.sized(scores), draw.mask(scores)});
  Args args{query, key, value, mask, draw.one_in(6) ? 0.5 : 0.0, causal};
  if (draw.has("dropout_mask")) args.emplace_back();
  return joined(args, {draw.maybe(0.5), grouped});
}

bool groups_no_heads(const Sample& sample) {
  const auto lacks_heads = [&](size_t position) {
    const Shape& sizes = tensor_at(sample, position).sizes;
    return sizes.size() > 2 && sizes[sizes.size() - 3] == 0;
  };
  const bool grouped = !sample.kwargs.empty() && sample.kwargs.back().second == Value(true);
  return grouped && (lacks_heads(1) || lacks_heads(2));
}

/// The kernels check only the ranks and the head size.
Args flash_attention(Draw& draw) {
  const Tensor query = unchecked(draw.tensor({.min_rank = 4, .max_rank = 4, .min_size = 1})).contiguous();
  const Tensor key = query.with_size(2, draw.size(1));
  const Shape scores{query.size(2), key.size(2)};
  const Arg mask = draw.maybe(unchecked(draw.sized(draw.flag() ? scores : concat(leading(query, 2), scores))));
  if (!draw.name_has("backward")) return {query, key, key, draw.wrong() ? 0.5 : 0.0, draw.flag(), mask};
  const Tensor sums = query.with_sizes(leading(query, 1)).as(draw.dtype() == Dtype::f64 ? Dtype::f64 : Dtype::f32);
  return {query, query, key, key, query, sums, 0.0, draw.flag(), mask.tensor ? Arg(mask.tensor->trusted()) : mask};
}

Args linear(Draw& draw, int64_t rows, int64_t columns) { return {draw.sized({rows, columns}), draw.sized({rows})}; }

Args fused_layer(Draw& draw) {
  const int64_t heads = draw.between(1, 2);
  const int64_t width = heads * draw.size(1, 3);
  const Tensor source = draw.sized({draw.size(0, 3), draw.size(1, 3), width});
  if (draw.name_has("qkv")) {
    return {unchecked(source.with_size(2, 3 * width)), unchecked(draw.sized({3 * width})), heads};
  }
  const Args weights = joined(joined({width, heads}, linear(draw, 3 * width, width)), linear(draw, width, width));
  const Arg mask = draw.maybe(draw.mask(leading(source, 1)).trusted());
  if (draw.has("query")) return joined(joined({source, source, source}, weights), {mask, draw.flag(), draw.flag(), 1});
  const int64_t hidden = draw.size(1);
  Args args = joined(joined({source}, weights), {draw.flag(), draw.flag(), 1e-5});
  args.resize(args.size() + 4, draw.sized({width}));
  return joined(joined(joined(args, linear(draw, hidden, width)), linear(draw, width, hidden)), {mask, 1});
}

}  // namespace

FAKECHECK_OPINFO(attention) {
  op("scaled_dot_product_attention _scaled_dot_product_attention_math _fused_sdp_choice", attention)
      .undefined_when("grouped attention divides by the number of heads", groups_no_heads)
      .slow_when_huge();
  op("_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention_for_cpu_backward",
     flash_attention)
      .slow_when_huge();
  op("_transform_bias_rescale_qkv", fused_layer)
      .trusting("num_heads")
      .undefined_when("it reads an empty batch", has_empty_tensor);
  op("_native_multi_head_attention _transformer_encoder_layer_fwd", fused_layer)
      .trusting("num_head num_heads mask_type")
      .slow_when_huge();
  without_samples(
      "_scaled_dot_product_fused_attention_overrideable _scaled_dot_product_fused_attention_overrideable_backward",
      "only a back end outside LibTorch implements it");
}

}  // namespace fakecheck::gen
