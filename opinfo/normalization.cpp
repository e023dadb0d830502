// Batch, layer, group and weight normalization.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

constexpr double kMomentum = 0.1;
constexpr double kEps = 1e-5;

/// Parameters may be f32 beside an f16 or bf16 input.
Tensor parameter(Draw& draw, const Shape& sizes) {
  const bool reduced = draw.dtype() == Dtype::f16 || draw.dtype() == Dtype::bf16;
  return draw.sized(sizes).as(reduced && draw.flag() ? Dtype::f32 : draw.dtype());
}

Tensor batch(Draw& draw) { return draw.tensor({.min_rank = 2}); }

/// Only the public ops check the sizes of the parameters.
Args batch_norm(Draw& draw) {
  const bool checks = draw.has("cudnn_enabled");
  const Tensor input = checks ? batch(draw) : unchecked(batch(draw));
  const Tensor each = checks ? parameter(draw, {input.size(1)}) : unchecked(parameter(draw, {input.size(1)}));
  const bool training = draw.flag() || !draw.has("running_mean");
  Args args{input, draw.maybe(each), draw.maybe(each)};
  if (const Parameter* mean = draw.schema().find("running_mean")) {
    const bool may_lack = mean->optional && training && !draw.name_has("no_update");
    args.resize(5, may_lack && draw.flag() ? Arg() : each);
  }
  if (draw.has("training") || draw.has("use_input_stats")) args.emplace_back(training);
  return completed(draw, joined(args, {kMomentum, kEps}));
}

Args batch_norm_backward(Draw& draw) {
  const Tensor input = unchecked(batch(draw));
  const Tensor each = unchecked(parameter(draw, {input.size(1)}));
  const bool training = draw.flag();
  const Arg running = training ? draw.maybe(each) : each;
  const Tensor saved = training ? each : each.with_sizes({0});
  const Arg weight = draw.schema().find("weight")->optional ? draw.maybe(each) : each;
  Args args{input, input, weight, running, running, saved, saved, training, kEps, output_mask(draw)};
  if (!draw.name_has("native")) args.emplace_back(draw.sized({0}).as(Dtype::u8));
  return draw.has("impl_index") ? joined({0}, args) : args;
}

Args layer_norm(Draw& draw) {
  const Tensor input = draw.tensor({.min_rank = 1});
  const Shape normalized = trailing(input, draw.between(1, input.rank()));
  const Tensor each = parameter(draw, normalized);
  if (draw.name_has("rms")) return {input, normalized, draw.maybe(each), draw.maybe(kEps)};
  if (!draw.name_has("backward")) return {input, normalized, draw.maybe(each), draw.maybe(each), kEps};
  const Shape kept = leading(input, std::ssize(normalized));
  const Tensor saved = unchecked(each.with_sizes(concat(kept, Shape(normalized.size(), 1)))).contiguous();
  const bool affine = !draw.one_in(3);
  return {unchecked(input),
          unchecked(input),
          normalized,
          saved,
          saved,
          affine ? each : Arg(),
          affine ? each : Arg(),
          affine ? output_mask(draw) : Arg::list({true, false, false})};
}

Args group_norm(Draw& draw) {
  const int64_t groups = draw.groups(1, 3);
  const int64_t channels = groups * draw.size(1, 2);
  const Tensor input = batch(draw).with_size(1, channels);
  const Tensor each = parameter(draw, {channels});
  if (draw.has("num_groups")) return {input, groups, draw.maybe(each), draw.maybe(each)};
  const Args sizes{input.size(0), channels, numel_of(slice(input.sizes, 2)), groups};
  if (!draw.name_has("backward")) return joined(joined({input, draw.maybe(each), draw.maybe(each)}, sizes), {kEps});
  const Tensor saved = each.with_sizes({input.size(0), groups}).contiguous();
  return joined(joined({input, input, saved, saved, draw.maybe(each)}, sizes), {output_mask(draw)});
}

Args weight_norm(Draw& draw) {
  const bool fused = draw.name_has("interface");
  const Tensor v = draw.tensor({.min_rank = 1, .max_rank = 4, .min_size = 1});
  const int64_t dim =
      fused || draw.name_has("backward") ? draw.pick<int64_t>({0, v.rank() - 1}) : draw.between(0, v.rank() - 1);
  const Tensor g = unchecked(draw.sized(Shape(v.rank(), 1)).with_size(dim, v.size(dim)).contiguous());
  if (!draw.name_has("backward")) return {unchecked(v), g, dim};
  const bool reduced = draw.dtype() == Dtype::f16 || draw.dtype() == Dtype::bf16;
  const Tensor dense = unchecked(v.contiguous());
  return {dense, dense, g, reduced ? g.as(Dtype::f32) : g, dim};
}

/// The public ops return early for an empty input.
bool divides_by_no_channels(const Sample& sample) {
  const TensorSpec& input = tensor_at(sample, 0);
  const bool is_kernel = sample.op.find("native") != std::string::npos || sample.op.find("update") != std::string::npos;
  return is_kernel && input.sizes.size() > 1 && input.sizes[1] == 0 && input.strides[1] == 1;
}

}  // namespace

FAKECHECK_OPINFO(normalization) {
  op("batch_norm instance_norm _batch_norm_impl_index native_batch_norm _native_batch_norm_legit "
     "_native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training _batch_norm_with_update "
     "_batch_norm_no_update",
     batch_norm)
      .undefined_on_cuda("its channels-last kernel divides by the number of channels", divides_by_no_channels);
  op("native_batch_norm_backward batch_norm_backward", batch_norm_backward)
      .undefined_when("it divides by zero for an empty input",
                      [](const Sample& sample) { return tensor_at(sample, 1).numel() == 0; });
  op("_batch_norm_impl_index_backward", batch_norm_backward).trusting("impl_index");
  op("batch_norm_update_stats", [](Draw& draw) {
    const Tensor input = unchecked(batch(draw));
    const Arg running = draw.maybe(unchecked(parameter(draw, {input.size(1)})));
    return Args{input, running, running, kMomentum};
  });
  op("layer_norm native_layer_norm native_layer_norm_backward rms_norm _fused_rms_norm", layer_norm);
  op("group_norm native_group_norm native_group_norm_backward", group_norm);
  op("_weight_norm _weight_norm_interface _weight_norm_interface_backward _weight_norm_differentiable_backward",
     weight_norm)
      .trusting("dim");
  op("norm_except_dim", [](Draw& draw) {
    const Tensor v = draw.tensor({.min_rank = 1});
    return Args{v, draw.between(1, 3), draw.between(-1, v.rank() - 1)};
  });
  op("renorm", [](Draw& draw) {
    const Tensor self = batch(draw);
    return Args{self, draw.wrong() ? draw.scalar() : 2, draw.dim_of(self), draw.wrong() ? draw.scalar() : 0.5};
  });
}

}  // namespace fakecheck::gen
