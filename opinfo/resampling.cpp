// Kernels that move or interpolate the pixels of images: upsampling, grid sampling, padding and shuffles.
#include "opinfo/cuda/host_access.h"
#include "opinfo/faults.h"
#include "opinfo/layers.h"
#include "opinfo/version.h"

namespace fakecheck::gen {
namespace {

Args upsample(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = batch_of_images(draw, spatial);
  const Shape extent = draw.one_in(6) ? trailing(self, spatial) : draw.shape({spatial, spatial, 1, 6});
  const bool by_factors = draw.has("scale_factors") && draw.flag();
  Args args{self, by_factors ? Arg() : extent};
  if (draw.name_has("backward")) args = {draw.sized(concat(leading(self, spatial), extent)), extent, self.sizes};
  if (draw.has("align_corners")) args.emplace_back(draw.flag());
  if (draw.has("scale_factors")) {
    args.push_back(by_factors ? Arg::list(Args(spatial, draw.pick({2.0, 1.5, 0.6, 1.0}))) : Arg());
  }
  return args;
}

bool writes_strided_bytes(const Sample& sample) {
  return any_keyword_tensor(sample, [](const TensorSpec& out) {
    return out.dtype == Dtype::u8 && out.strides != row_major_strides(out.sizes);
  });
}

Args grid_sample(Draw& draw) {
  const int64_t spatial = draw.name_has("2d") ? 2 : draw.name_has("3d") ? 3 : draw.between(2, 3);
  const Tensor input = batch_of_images(draw, spatial);
  const Shape extent = draw.shape({spatial, spatial, 0, 3});
  const Tensor grid = draw.sized(concat(concat({input.size(0)}, extent), {spatial}))
                          .as(is_quantized(draw.dtype()) ? Dtype::f32 : draw.dtype());
  Args args{input, grid, draw.between(0, spatial == 2 || draw.wrong() ? 2 : 1), draw.between(0, 2), draw.flag()};
  if (!draw.name_has("backward")) return args;
  const Args all = joined({draw.sized(concat(leading(input, spatial), extent))}, args);
  return draw.has("output_mask") ? joined(all, {output_mask(draw, 2)}) : all;
}

Args affine_grid(Draw& draw) {
  const int64_t spatial = draw.between(2, 3);
  const Tensor output = batch_of_images(draw, spatial);
  const Shape sizes =
      draw.name_has("backward") ? concat(trailing(output, spatial), {spatial}) : Shape{spatial, spatial + 1};
  return {draw.sized(concat({output.size(0)}, sizes)), output.sizes, draw.flag()};
}

/// A pair for each of the last `count` dimensions, which reflection allows. Some are negative.
Shape paddings(Draw& draw, const Tensor& self, int64_t count) {
  Shape padding;
  for (int64_t i = 0; i < 2 * count; ++i) {
    padding.push_back(draw.one_in(8) ? -1 : draw.between(0, std::min<int64_t>(self.size(-1 - i / 2) - 1, 2)));
  }
  return padding;
}

Args pad_image(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = image(draw, spatial);
  const Shape padding = paddings(draw, self, spatial);
  if (!draw.name_has("backward")) return {self, padding};
  return {unchecked(draw.results_of(forward_name(draw), {self, padding})[0]), unchecked(self), padding};
}

bool crops_too_much(const Sample& sample) {
  const Shape& sizes = tensor_at(sample, 0).sizes;
  const Values& padding = *sample.args[1].as<Values>();
  bool negative = false;
  bool zero = tensor_at(sample, 0).numel() == 0;
  for (size_t d = 0; d < sizes.size() && 2 * d + 1 < padding.size(); ++d) {
    const int64_t size =
        sizes[sizes.size() - 1 - d] + *padding[2 * d].as<int64_t>() + *padding[2 * d + 1].as<int64_t>();
    negative = negative || size < 0;
    zero = zero || size == 0;
  }
  return negative && zero;
}

bool misfits_quantized_out(const Sample& sample) {
  if (!is_quantized(sample.filed_dtype()) || sample.kwargs.empty()) return false;
  Shape sizes = tensor_at(sample, 0).sizes;
  for (const Value& each : *sample.args[1].as<Values>()) sizes.back() += *each.as<int64_t>();
  return sample.tensors.back().sizes != sizes;
}

Args pad(Draw& draw) {
  const int64_t spatial = draw.between(1, 3);
  const Tensor self = image(draw, spatial);
  Args args{self, paddings(draw, self, spatial)};
  if (!draw.has("mode")) return args;
  const int64_t mode = draw.between(0, 3);
  const std::array<const char*, 4> names{"reflect", "replicate", "circular", "constant"};
  return joined(args, {draw.name_has("enum") ? Arg(mode) : names.at(mode), mode == 3 ? draw.maybe(1.0) : Arg()});
}

Args pixel_shuffle(Draw& draw) {
  const int64_t factor = draw.between(1, 2);
  const Tensor self = draw.tensor({.min_rank = 3, .max_size = 3});
  if (!draw.name_has("unshuffle")) return {self.with_size(-3, self.size(-3) * factor * factor), factor};
  return {self.with_size(-2, self.size(-2) * factor).with_size(-1, self.size(-1) * factor), factor};
}

/// Without padding the sizes need no forward call, so the dtypes that the forward lacks get samples too.
Args unpadded_gradient(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = draw.tensor({.min_rank = spatial + 1, .max_rank = spatial + 2, .min_size = 1, .max_size = 3});
  return {unchecked(self), unchecked(self), Shape(2 * spatial, 0)};
}

}  // namespace

FAKECHECK_OPINFO(resampling) {
  for (const std::string name :
       {"upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d", "_upsample_nearest_exact1d",
        "_upsample_nearest_exact2d", "_upsample_nearest_exact3d", "upsample_linear1d", "upsample_bilinear2d",
        "upsample_bicubic2d", "upsample_trilinear3d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa",
        "_upsample_lanczos2d_aa"}) {
    op(name + ".vec", upsample);
    Entry& forward = op(name, upsample);
    if (name.find("nearest") == std::string::npos)
      forward.undefined_when("the u8 kernel overruns an out= tensor of unusual strides", writes_strided_bytes);
    Entry& backward = op(name + "_backward", upsample);
    if (name == "upsample_bicubic2d") overrunning(backward);
  }
  if (torch_since(16)) {
    op("_upsample_inter_area2d.vec", upsample);
    op("_upsample_inter_area2d", upsample)
        .undefined_when("the u8 kernel overruns an out= tensor of unusual strides", writes_strided_bytes);
  }
  op("grid_sampler grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback grid_sampler_2d_backward "
     "grid_sampler_3d_backward _grid_sampler_2d_cpu_fallback_backward",
     grid_sample)
      .undefined_on_cuda(kReadsOnHost, on_device_in("cpu_fallback"));
  op("affine_grid_generator affine_grid_generator_backward", affine_grid);
  for (const std::string name : {"reflection_pad", "replication_pad"}) {
    op(name + "1d", pad_image).undefined_when("the quantized kernel never resizes out", misfits_quantized_out);
    for (const char* suffix : {"2d", "3d"})
      overrunning(op(name + suffix, pad_image))
          .undefined_when("it returns a tensor of negative size if another size is 0", crops_too_much);
    op(name + "1d_backward", pad_image).trusting("padding");
    for (const char* suffix : {"2d_backward", "3d_backward"})
      overrunning(op(name + suffix, pad_image)).trusting("padding");
    extra_op(name + "1d_backward", unpadded_gradient).trusting("padding");
    for (const char* suffix : {"2d_backward", "3d_backward"})
      overrunning(extra_op(name + suffix, unpadded_gradient)).trusting("padding");
  }
  op("pad _pad_enum _pad_circular", pad);
  op("constant_pad_nd", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.widths(2 * draw.between(0, self.rank()), draw.one_in(3) ? -1 : 0, 2), draw.scalar()};
  });
  op("pixel_shuffle pixel_unshuffle", pixel_shuffle);
  op("channel_shuffle native_channel_shuffle", [](Draw& draw) {
    const int64_t groups = draw.groups(1, 3);
    const Tensor self = draw.tensor({.min_rank = 3});
    return Args{self.with_size(1, self.size(1) * groups), groups};
  });
}

}  // namespace fakecheck::gen
