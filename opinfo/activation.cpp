// Elementwise activations, and their gradients.
#include "opinfo/broadcasting.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(activation) {
  op("gelu gelu_backward elu_backward hardshrink_backward hardsigmoid_backward hardswish_backward hardtanh_backward "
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
  });
}

}  // namespace fakecheck::gen
