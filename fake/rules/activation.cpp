// Elementwise activations, and their gradients.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/iterated.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

void require_approximation(std::string_view name) {
  require(name == "none" || name == "tanh", "expected approximate to be none or tanh, but got {}", name);
}

// Mirrors hardtanh and hardtanh_out (Activation.cpp).
Tensor hardtanh(const Out& out, const Tensor& self, const Scalar& min, const Scalar& max) {
  const ScalarType dtype = self.scalar_type();
  require_kernel(dtype);
  require_clamp_bounds(min, max, dtype);
  if (dtype == at::kByte && !torch_since(16)) {
    // The kernel truncates them.
    require(greater_than(min, -1) & greater_than(max, -1),
            "expected non-negative bounds for an unsigned dtype, but got {} and {}", min, max);
  }
  return out ? elementwise({self}, dtype) : like(self);
}

void require_softshrink(const Tensor& self, const Scalar& lambda) {
  require(at_least(lambda, 0), "expected a non-negative lambda, but got {}", lambda);
  require(lambda.isSymbolic() || std::isfinite(lambda.toDouble()), "expected a finite lambda, but got {}", lambda);
  require_fits(lambda, self.scalar_type());
}

/// With a negative alpha or slope, the forward result doesn't show the sign of the input.
void require_invertible_elu(const Tensor& /*grad*/, const Scalar& alpha, const Scalar& /*scale*/,
                            const Scalar& /*input_scale*/, bool is_result) {
  if (is_result) require(at_least(alpha, 0), "expected a non-negative alpha with is_result, but got {}", alpha);
}

void require_invertible_leak(const Tensor& /*grad*/, const Tensor& /*self*/, const Scalar& slope, bool is_result) {
  if (is_result) require(at_least(slope, 0), "expected a non-negative slope with self_is_result, but got {}", slope);
}

// Mirrors log_sigmoid_forward_out_cpu (Activation.cpp).
auto log_sigmoid_forward(const Out& out, const Tensor& self) {
  const Tensor output = out.deliver(out.checked_for_overlap(row_major_like(self)), Writes{});
  const Tensor buffer = out.deliver(row_major_like(self), {.resize = Resize::kAlwaysResult}, /*index=*/1);
  return std::tuple{output, buffer};
}

// Mirrors log_sigmoid_forward_out_cuda (Activation.cpp), which doesn't use the buffer.
auto cuda_log_sigmoid_forward(const Out& out, const Tensor& self) {
  if (!out) return std::tuple{like(self), dense({0}, self.scalar_type())};
  require_iterable(*out, {self});
  return std::tuple{out.deliver(elementwise({self}, self.scalar_type()), kStructured), out[1]};
}

// Mirrors log_sigmoid_backward_cpu (Activation.cpp).
Tensor log_sigmoid_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& buffer) {
  const Tensor result = iterate({self, buffer, grad}, Promotion::kNone);
  return like_unless_broadcast(out, grad, result, MemoryFormat::Preserve);
}

// Mirrors log_sigmoid_backward_cuda (Activation.cpp).
Tensor cuda_log_sigmoid_backward(const Out& out, const Tensor& grad, const Tensor& self) {
  const Tensor result = iterate({self, grad}, Promotion::kNone);
  if (out) require_iterable(*out, {self, grad});
  if (out->is_same(self) || out->is_same(grad)) require_sizes(*out, result.sym_sizes(), "out");
  return like_unless_broadcast(out, grad, result, MemoryFormat::Preserve);
}

// Mirrors _prelu_kernel (Activation.cpp).
Tensor prelu(const Out& out, const Tensor& self, const Tensor& weight) {
  const Tensor result = iterate({self, weight}, Promotion::kNone);
  return like_unless_broadcast(out, self, result, MemoryFormat::Preserve);
}

// Mirrors _prelu_kernel_backward (Activation.cpp).
auto prelu_backward(const Tensor& grad, const Tensor& self, const Tensor& weight) {
  const Tensor result = iterate({self, weight, grad}, Promotion::kNone);
  return std::tuple{result, like(result)};
}

/// The checks that rrelu_with_noise has on both devices.
void require_rrelu(const Tensor& self, const Scalar& lower, const Scalar& upper, bool training) {
  const bool draws_in_dtype = training && on_cpu() && kFloats.has(self.scalar_type());
  for (const Scalar& bound : {lower, upper})
    require_factor_fits(bound, draws_in_dtype ? self.scalar_type() : at::kDouble);
  require_kernel(self.scalar_type(), training ? "training" : "main");
  if (!training) require_factor_fits((as_real(lower) + as_real(upper)) / 2.0, self.scalar_type());
}

// Mirrors rrelu_with_noise_out_cpu (Activation.cpp). The noise is used only in training.
Tensor rrelu_with_noise(const Out& out, const Tensor& self, const Tensor& noise, const Scalar& lower,
                        const Scalar& upper, bool training) {
  require_sizes(noise, self.sym_sizes(), "noise");
  require_rrelu(self, lower, upper, training);
  if (!training && out) {
    require_iterable(*out, {self});
    return out.deliver(elementwise({self}, self.scalar_type()), kStructured);
  }
  if (training) require_same_dtype(self, noise);
  return out.checked_for_overlap(row_major_like(self));
}

// Mirrors rrelu_with_noise_out_cuda (RreluWithNoise.cu).
Tensor cuda_rrelu_with_noise(const Out& out, const Tensor& self, const Tensor& noise, const Scalar& lower,
                             const Scalar& upper, bool training) {
  if (is_empty(self)) return dense(self.sym_sizes(), out.dtype_or(self.scalar_type()));
  require_rrelu(self, lower, upper, training);
  if (!training) return out.checked_for_overlap(row_major_like(self), Overlap::kPartial, {self});
  require_same_dtype(self, noise);
  return out.checked_for_overlap(row_major_like(self));
}

// Mirrors mish_backward (Activation.cpp).
// The result is allocated with the dtype of `self`, before type promotion.
Tensor mish_backward(const Tensor& grad, const Tensor& self) {
  const Tensor computed = iterate({grad, self});
  require(c10::canCast(computed.scalar_type(), self.scalar_type()), "can't cast {} to the dtype of {}", computed, self);
  return like(computed, self.scalar_type());
}

/// Here it is only the CPU that holds the threshold in f32.
void require_threshold_fits(const Scalar& number, ScalarType dtype) {
  (on_cuda() ? require_fits : require_factor_fits)(number, dtype);
}

/// The iterator checks `out` for overlap only if the result must be cast to its dtype.
Tensor threshold_result(const Out& out, const Operands& operands) {
  Tensor result = iterate_by_output(out, operands);
  const ScalarType computed = result.scalar_type();
  const bool is_cast_later = out.dtype_or(computed) != output_dtype(out, computed);
  return is_cast_later ? out.checked_for_overlap(result) : result;
}

// Mirrors the meta functions of threshold and threshold_backward (Activation.cpp).
Tensor threshold(const Out& out, const Tensor& self) { return threshold_result(out, {self}); }
Tensor threshold_backward(const Out& out, const Tensor& grad, const Tensor& self) {
  return threshold_result(out, {self, grad});
}

}  // namespace

FAKECHECK_RULES(activation) {
  // The one-line rules mirror each op's meta function or native function (Activation.cpp).
  unary("relu");
  unary("hardsigmoid hardswish mish");
  unary("silu");
  unary("elu").check(factors_fit(/*positions=*/{1, 2, 3}));
  unary("softplus").check(factors_fit(/*positions=*/{1, 2}));
  unary("hardshrink").check(scalars_fit(/*positions=*/{1}));
  unary("leaky_relu").check(factors_fit(/*positions=*/{1}));
  unary("softshrink").check(require_softshrink);
  unary("gelu").check([](const Tensor& /*self*/, std::string_view name) { require_approximation(name); });
  rule("threshold", threshold)
      .check(scalars_fit(/*positions=*/{1}, require_threshold_fits))
      .check(scalars_fit(/*positions=*/{2}))
      .writes({Cast::kSafe, Resize::kAsResult});
  rule("hardtanh", hardtanh).writes(kIteratedExact);
  rule("log_sigmoid_forward log_sigmoid_forward.output", log_sigmoid_forward);
  rule("log_sigmoid_forward log_sigmoid_forward.output", cuda_log_sigmoid_forward).on(at::kCUDA);
  rule("_prelu_kernel", prelu);
  rule("rrelu_with_noise", rrelu_with_noise);
  rule("rrelu_with_noise", cuda_rrelu_with_noise).on(at::kCUDA);

  // The same for the gradients. Those of sigmoid, tanh and logit are in BinaryOps.cpp.
  binary_by_output("sigmoid_backward silu_backward tanh_backward");
  binary_by_output("hardsigmoid_backward hardswish_backward");
  binary_by_output("logit_backward").check(scalars_fit(/*positions=*/{2}, require_fits_arithmetic));
  binary_by_output("hardshrink_backward softshrink_backward").check(scalars_fit(/*positions=*/{2}));
  binary_by_output("hardtanh_backward softplus_backward").check(factors_fit(/*positions=*/{2, 3}));
  binary_by_output("gelu_backward").check([](const Tensor& /*grad*/, const Tensor& /*self*/, std::string_view name) {
    require_approximation(name);
  });
  binary_by_output("elu_backward", /*positions=*/{0, 5})
      .check(require_invertible_elu)
      .check(factors_fit(/*positions=*/{1, 2, 3}));
  binary_by_output("leaky_relu_backward", /*positions=*/{1, 0})
      .check(require_invertible_leak)
      .check(factors_fit(/*positions=*/{2}));
  rule("mish_backward", mish_backward);
  rule("threshold_backward", threshold_backward)
      .check(scalars_fit(/*positions=*/{2}, require_threshold_fits))
      .writes({Cast::kSafe, Resize::kAsResult});
  rule("log_sigmoid_backward", log_sigmoid_backward).writes(kIteratedExact);
  rule("log_sigmoid_backward", cuda_log_sigmoid_backward).writes(kStructured).on(at::kCUDA);
  rule("_prelu_kernel_backward", prelu_backward);
}

}  // namespace fakecheck::fake
