// Elementwise activations, and their gradients.
#include <algorithm>

#include "opinfo/broadcasting.h"
#include "opinfo/faults.h"

namespace fakecheck::gen {
namespace {

bool broadcasts_in_onednn(const Sample& sample) {
  const TensorSpec& grad = tensor_at(sample, 0);
  const TensorSpec& self = tensor_at(sample, 1);
  const bool is_tanh =
      std::ranges::any_of(sample.kwargs, [](const auto& each) { return each.second == Value(std::string("tanh")); });
  return !is_tanh && self.numel() > 1 && (grad.sizes != self.sizes || grad.dtype != self.dtype);
}

bool misfits_out(const Sample& sample) {
  const bool training = sample.args.size() > 4 && sample.args[4] == Value(true);
  const bool has_out = !sample.kwargs.empty() && sample.kwargs.back().first == "out";
  const Shape& sizes = sample.tensors.front().sizes;
  const auto is_row_major = [&](const TensorSpec& t) {
    return t.sizes == sizes && t.strides == row_major_strides(sizes);
  };
  return training &&
         ((has_out && !is_row_major(sample.tensors.back())) || tensor_at(sample, 1).extent() < numel_of(sizes));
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
      .undefined_when("on some processors it hands oneDNN operands of different sizes or dtypes", broadcasts_in_onednn);
  op("log_sigmoid_forward", from_schema)
      .undefined_when("it regrows a buffer that shares its input's memory, and reads what it freed",
                      [](const Sample& sample) {
                        const TensorSpec& last = sample.tensors.back();
                        return last.storage && last.strides != row_major_strides(last.sizes);
                      });
}

}  // namespace fakecheck::gen
