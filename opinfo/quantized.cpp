// Ops that make quantized tensors, or exist only for them. Other ops get quantized samples from their usual entries.
#include "generators/layouts.h"
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

using enum Dtype;

Dtype quantized_dtype(Draw& draw) { return is_quantized(draw.dtype()) ? draw.dtype() : draw.pick({qu8, qi8, qi32}); }
Tensor scales(Draw& draw, Shape sizes) {
  return draw.sized(std::move(sizes)).as(f64).in_range(0.25, 1.0).trusted().contiguous();
}
Tensor zero_points(Draw& draw, Shape sizes) { return draw.indices(std::move(sizes), 4).trusted().contiguous(); }

Args per_channel(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1, .min_size = 1});
  const int64_t axis = draw.between(0, self.rank() - 1);
  return {self.trusted(), scales(draw, {self.size(axis)}), zero_points(draw, {self.size(axis)}), axis};
}

Args max_pool(Draw& draw) {
  const int64_t dims = draw.name_has("1d") ? 1 : draw.name_has("2d") ? 2 : 3;
  const Shape leading = draw.ints(dims == 3 || draw.flag() ? 2 : 1, 1, 3);
  return {draw.sized(concat(leading, draw.ints(dims, 3, 5))), draw.ints(dims, 1, 3), draw.ints(dims, 1, 2),
          Shape(dims, 0), Shape(dims, 1)};
}

}  // namespace

FAKECHECK_OPINFO(quantized) {
  op("quantize_per_tensor",
     [](Draw& draw) { return Args{draw.tensor(), 0.5, draw.between(0, 3), quantized_dtype(draw)}; });
  op("quantize_per_tensor.tensor_qparams", [](Draw& draw) {
    return Args{draw.tensor(), scales(draw, {}), zero_points(draw, {}), quantized_dtype(draw)};
  }).only({f32});
  op("quantize_per_tensor.tensors", [](Draw& draw) {
    return Args{std::vector{draw.tensor(), draw.tensor()}, scales(draw, {2}), zero_points(draw, {2}),
                quantized_dtype(draw)};
  }).only({f32});
  op("quantize_per_tensor_dynamic", [](Draw& draw) {
    return Args{draw.tensor(), draw.pick({qu8, qi8, f16}), draw.flag()};
  }).only({f32});
  op("quantize_per_channel", [](Draw& draw) {
    Args args = per_channel(draw);
    args.emplace_back(quantized_dtype(draw));
    return args;
  });
  op("_make_per_tensor_quantized_tensor", [](Draw& draw) { return Args{draw.tensor(), 0.5, 1}; });
  op("_make_per_channel_quantized_tensor", per_channel).trusting("axis");
  op("_empty_affine_quantized", [](Draw& draw) {
    const Shape sizes = draw.shape();
    return Args{sizes, draw.dtype(), Arg(), Arg(), Arg(), 0.5, 1, draw.memory_format(std::ssize(sizes))};
  });
  op("_empty_per_channel_affine_quantized", [](Draw& draw) {
    const Args args = per_channel(draw);
    return Args{args[0].tensor->sizes, args[1], args[2], args[3], draw.dtype()};
  });
  op("q_per_channel_scales q_per_channel_zero_points q_per_channel_axis", [](Draw& draw) {
    Tensor self = draw.tensor({.min_rank = 1});
    TensorSpec spec = row_major(self);
    if (is_quantized(self.dtype) && !draw.one_in(6)) spec.quantization.axis = draw.between(0, self.rank() - 1);
    self.spec = std::make_shared<const TensorSpec>(std::move(spec));
    return Args{self};
  });
  op("empty_quantized", [](Draw& draw) { return Args{draw.shape(), draw.tensor()}; });
  op("dequantize.tensors", [](Draw& draw) { return Args{std::vector{draw.tensor(), draw.tensor()}}; });
  op("quantized_max_pool1d quantized_max_pool2d quantized_max_pool3d", max_pool);
  op("quantized_batch_norm", [](Draw& draw) {
    const Tensor input = draw.tensor({.min_rank = 2, .min_size = 1});
    const Tensor statistic = draw.sized({input.size(1)}).as(f32).contiguous();
    return Args{input, statistic, statistic, statistic, statistic, 1e-5, 0.25, 1};
  });
}

}  // namespace fakecheck::gen
