// Pooling and unpooling.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

/// The input, and the window up to `ceil_mode`.
Args windowed(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const int64_t count = draw.one_in(5) ? 1 : spatial;
  const Shape kernel = draw.widths(count, 1, 3);
  Shape padding;
  for (const int64_t size : kernel) padding.push_back(draw.between(0, size / 2));
  const int64_t smallest = draw.one_in(4) ? 1 : std::ranges::max(kernel);
  Args args{image(draw, spatial, smallest), kernel, draw.one_in(4) ? Shape{} : draw.widths(count, 1, 3), padding};
  if (draw.has("dilation")) args.emplace_back(draw.ints(count, 1, draw.one_in(4) ? 2 : 1));
  args.emplace_back(draw.flag());
  if (draw.has("count_include_pad")) args.emplace_back(draw.flag());
  if (draw.has("divisor_override")) args.push_back(draw.maybe(2));
  return args;
}

/// Indices that are in range for any input.
Tensor zero_indices(Draw& draw, const Shape& sizes) { return draw.indices(sizes, 1); }

Args windowed_backward(Draw& draw) {
  const Args forward = windowed(draw);
  const Tensor grad = draw.results_of(forward_name(draw), forward)[0];
  const Args args = joined({grad}, forward);
  return draw.has("indices") ? joined(args, {unchecked(zero_indices(draw, grad.sizes))}) : args;
}

Args adaptive(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = image(draw, spatial);
  const Shape extent = draw.one_in(4) ? Shape(spatial, 1) : draw.shape({spatial, spatial, 0, 4});
  if (!draw.name_has("backward")) return {self, extent};
  const Tensor grad = unchecked(draw.sized(concat(leading(self, spatial), extent)));
  if (!draw.has("indices")) return {grad, unchecked(self)};
  return {grad, unchecked(self), unchecked(zero_indices(draw, grad.sizes))};
}

Args fractional(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = image(draw, spatial, 4);
  const Shape kernel = draw.ints(spatial, 1, 2);
  const Shape extent = draw.ints(spatial, 1, draw.wrong() ? 4 : 2);
  if (draw.name_has("backward")) {
    const Tensor grad = unchecked(draw.sized(concat(leading(self, spatial), extent)));
    return {grad, unchecked(self), kernel, extent, unchecked(zero_indices(draw, grad.sizes))};
  }
  const Shape samples{self.rank() == spatial + 2 ? self.size(0) : 1, self.size(-spatial - 1), spatial};
  return {self, kernel, extent, draw.sized(samples).in_range(0.0, 0.9)};
}

Args unpool(Draw& draw) {
  const int64_t spatial = named_rank(draw);
  const Tensor self = image(draw, spatial);
  const Args args{self, zero_indices(draw, self.sizes), draw.ints(spatial, 1, 5)};
  return spatial == 2 ? args : joined(args, {draw.ints(3, 1, 2), draw.ints(3, 0, 1)});
}

Entry& sized_by_argument(Entry& entry) {
  return entry.undefined_when("it returns a tensor of negative size if another size is 0", [](const Sample& sample) {
    const auto* extent = sample.args.at(sample.op.find("unpool") == std::string::npos ? 1 : 2).as<Values>();
    const auto has = [&](int64_t size) { return std::ranges::count(*extent, Value(size)) > 0; };
    return has(-1) && (has(0) || tensor_at(sample, 0).numel() == 0);
  });
}

Entry& backward(Entry& entry) {
  return entry.undefined_when("it doesn't check that the input has pixels, or the gradient's batch",
                              [](const Sample& sample) {
                                const TensorSpec& grad = tensor_at(sample, 0);
                                const TensorSpec& self = tensor_at(sample, 1);
                                if (grad.sizes.size() != self.sizes.size() || self.sizes.empty()) return true;
                                return grad.sizes[0] != self.sizes[0] || (self.numel() == 0 && grad.numel() > 0);
                              });
}

}  // namespace

FAKECHECK_OPINFO(pooling) {
  op("max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices avg_pool1d avg_pool2d",
     windowed);
  overrunning(op("max_pool3d_with_indices avg_pool3d", windowed));
  backward(op("max_pool2d_with_indices_backward avg_pool2d_backward", windowed_backward));
  backward(overrunning(op("max_pool3d_with_indices_backward avg_pool3d_backward", windowed_backward)));
  sized_by_argument(
      op("adaptive_avg_pool1d _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d",
         adaptive));
  sized_by_argument(overrunning(op("adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool3d", adaptive)));
  backward(op("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward", adaptive));
  backward(overrunning(op("adaptive_avg_pool3d_backward.grad_input adaptive_max_pool3d_backward", adaptive)));
  overrunning(op("fractional_max_pool2d fractional_max_pool3d", fractional)).trusting("output_size");
  backward(overrunning(op("fractional_max_pool2d_backward fractional_max_pool3d_backward", fractional)))
      .trusting("output_size");
  overrunning(op("max_unpool2d max_unpool3d", unpool));
}

}  // namespace fakecheck::gen
