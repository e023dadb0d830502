// Elementwise activations, and their gradients.
#include <algorithm>

#include "opinfo/broadcasting.h"
#include "opinfo/faults.h"

namespace fakecheck::gen {
namespace {

/// Whether one dimension's stride is too small to step over another.
bool overlaps(const TensorSpec& tensor) {
  for (size_t inner = 0; inner < tensor.sizes.size(); ++inner) {
    for (size_t outer = 0; outer < tensor.sizes.size(); ++outer) {
      const int64_t step = tensor.strides[inner];
      const bool within = step <= tensor.strides[outer] && tensor.strides[outer] < step * tensor.sizes[inner];
      if (inner != outer && tensor.sizes[inner] > 1 && tensor.sizes[outer] > 1 && within) return true;
    }
  }
  return false;
}

bool misfits_onednn(const Sample& sample) {
  const TensorSpec& grad = tensor_at(sample, 0);
  const TensorSpec& self = tensor_at(sample, 1);
  const bool is_tanh =
      std::ranges::any_of(sample.kwargs, [](const auto& each) { return each.second == Value(std::string("tanh")); });
  const bool is_contiguous = is_row_major(self) || has_odd_unit_strides(self);
  return !is_tanh && self.numel() > 1 && is_contiguous &&
         (grad.sizes != self.sizes || grad.dtype != self.dtype || sample.tensors.back().dtype != self.dtype ||
          overlaps(grad));
}

bool misfits_out(const Sample& sample) {
  const bool training = sample.args.size() > 4 && sample.args[4] == Value(true);

  const Shape& sizes = sample.tensors.front().sizes;
  const TensorSpec& last = sample.tensors.back();
  return training && ((has_out(sample) && (last.sizes != sizes || !is_row_major(last))) ||
                      tensor_at(sample, 1).extent() < numel_of(sizes));
}

}  // namespace

FAKECHECK_OPINFO(activation) {
  op("gelu elu_backward hardshrink_backward hardsigmoid_backward hardswish_backward hardtanh_backward "
     "leaky_relu_backward mish_backward softplus_backward softshrink_backward log_sigmoid_backward "
     "infinitely_differentiable_gelu_backward _prelu_kernel _prelu_kernel_backward rrelu_with_noise_backward",
     broadcasting);
  op("prelu", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.sized(self.rank() >= 2 && draw.flag() ? Shape{self.size(1)} : Shape(draw.between(0, 1), 1))};
  });
  op("rrelu", [](Draw& draw) { return Args{draw.tensor(), 0.125, draw.wrong() ? 0.0 : 0.5, draw.flag()}; });
  op("rrelu_with_noise", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, self, 0.125, 0.5, draw.flag()};
  }).undefined_when("in training it writes noise and out as row-major, whatever their layouts", misfits_out);
  op("gelu_backward", broadcasting)
      .undefined_when("on some processors it hands oneDNN a gradient that it has not broadcast, cast or made dense",
                      misfits_onednn);
  op("log_sigmoid_forward", from_schema).undefined_when(kOverruns, has_short_out);
}

}  // namespace fakecheck::gen
