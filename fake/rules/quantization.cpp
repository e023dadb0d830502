// Fake quantization, and products with packed or scaled weights. All take and return dense tensors.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

void require_quant_range(int64_t quant_min, int64_t quant_max) {
  require(quant_min <= quant_max, "quant_min {} exceeds quant_max {}", quant_min, quant_max);
}

void require_range_with_zero(int64_t quant_min, int64_t quant_max) {
  require(quant_min <= 0 && quant_max >= 0, "expected quant_min <= 0 <= quant_max, but got {} and {}", quant_min,
          quant_max);
}

auto result_and_mask(const Tensor& self) {
  require_kernel(self.scalar_type());
  return std::tuple{like(self), like(self, at::kBool)};
}

// Mirrors fake_quantize_per_tensor_affine_cachemask (FakeQuantPerTensorAffine.cpp).
auto fake_quantize_per_tensor(const Tensor& self, double /*scale*/, int64_t zero_point, int64_t quant_min,
                              int64_t quant_max) {
  require(quant_min <= zero_point && zero_point <= quant_max, "expected zero_point between {} and {}, but got {}",
          quant_min, quant_max, zero_point);
  return result_and_mask(self);
}

void require_one_value(const Operands& tensors) {
  for (const Tensor* each : tensors) require(each->sym_numel() == 1, "expected one element, but got {}", *each);
}

// Mirrors _fake_quantize_per_tensor_affine_cachemask_tensor_qparams (FakeQuantPerTensorAffine.cpp).
auto fake_quantize_with_tensor_qparams(const Tensor& self, const Tensor& scale, const Tensor& zero_point,
                                       const Tensor& enabled, int64_t quant_min, int64_t quant_max) {
  require_quant_range(quant_min, quant_max);
  if (on_cuda()) {
    // The kernel reads the first element of each on the device.
    require_dtype(scale, at::kFloat, "scale");
    require_dtype(zero_point, at::kInt, "zero_point");
    require_dtype(enabled, at::kLong, "fake_quant_enabled");
  } else {
    require_one_value({scale, zero_point, enabled});
  }
  return result_and_mask(self);
}

// Mirrors _fake_quantize_learnable_per_tensor_affine (FakeQuantPerTensorAffine.cpp).
Tensor learnable_per_tensor(const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t quant_min,
                            int64_t quant_max) {
  require_quant_range(quant_min, quant_max);
  for (const Tensor& each : {scale, zero_point}) {
    const Tensor first = each.select(0, 0);
    require_one_value({first});
  }
  return std::get<0>(result_and_mask(self));
}

/// The backward kernels compute in f32. They convert their tensors to it only for a bf16 input.
void require_f32(const Tensor& self, const Operands& others) {
  if (self.scalar_type() == at::kBFloat16) return;
  require_dtype(self, at::kFloat, "the input");
  for (const Tensor* each : others) require_same_dtype(self, *each);
}

// Mirrors _fake_quantize_learnable_per_tensor_affine_backward (FakeQuantPerTensorAffine.cpp).
auto learnable_per_tensor_backward(const Tensor& grad, const Tensor& self, const Tensor& scale,
                                   const Tensor& zero_point, int64_t quant_min, int64_t quant_max) {
  require_f32(self, {grad, scale, zero_point});
  learnable_per_tensor(self, scale, zero_point, quant_min, quant_max);
  require_range_with_zero(quant_min, quant_max);
  require(grad.sym_numel() == self.sym_numel(), "{} and {} differ in their number of elements", grad, self);
  if (is_empty(self)) return std::tuple{self, scale, zero_point};
  const Tensor broadcast = elementwise({self, grad}, at::kFloat);
  const Tensor grad_input = same_sizes(broadcast.sym_sizes(), self.sym_sizes()) ? like(self, at::kFloat) : broadcast;
  return std::tuple{grad_input, dense({1}, at::kFloat), dense({1}, at::kFloat)};
}

void require_channels(const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis) {
  require(axis >= 0 && axis < self.dim(), "axis {} is out of range for {}", axis, self);
  require_sizes(scale, self.sym_size(axis), "scale");
  require_sizes(zero_point, self.sym_size(axis), "zero_point");
}

// Mirrors fake_quantize_per_channel_affine_cachemask (FakeQuantPerChannelAffine.cpp).
auto fake_quantize_per_channel(const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis,
                               int64_t quant_min, int64_t quant_max) {
  require_dtype(scale, at::kFloat, "scale");
  require_dtype(zero_point, kF16 | at::kFloat | at::kInt, "zero_point");
  require_channels(self, scale, zero_point, axis);
  require_quant_range(quant_min, quant_max);
  require(zero_point.is_floating_point() || !is_empty(zero_point), "an integer zero_point can't be empty");
  return result_and_mask(self);
}

// Mirrors _fake_quantize_learnable_per_channel_affine (FakeQuantPerChannelAffine.cpp).
Tensor learnable_per_channel(const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis,
                             int64_t quant_min, int64_t quant_max) {
  require_dtype(zero_point, kReals, "zero_point");
  return std::get<0>(fake_quantize_per_channel(self, scale, like(zero_point, at::kInt), axis, quant_min, quant_max));
}

// Mirrors _fake_quantize_learnable_per_channel_affine_backward (FakeQuantPerChannelAffine.cpp).
auto learnable_per_channel_backward(const Tensor& grad, const Tensor& self, const Tensor& scale,
                                    const Tensor& zero_point, int64_t axis, int64_t quant_min, int64_t quant_max) {
  require_f32(self, {grad, scale, zero_point});
  require_sizes(grad, self.sym_sizes(), "grad");
  require_range_with_zero(quant_min, quant_max);
  require_channels(self, scale, zero_point, axis);
  require(!is_empty(zero_point), "zero_point can't be empty");
  if (is_empty(self)) return std::tuple{self, scale, zero_point};
  // For a vector the kernel sums over an empty list of dimensions, which means all of them.
  const SizesRef summed = self.dim() == 1 ? SizesRef() : scale.sym_sizes();
  return std::tuple{like(self, at::kFloat), dense(summed, at::kFloat), dense(summed, at::kFloat)};
}

// Mirrors fused_moving_avg_obs_fake_quant_cpu (fused_obs_fake_quant.cpp).
// The flags' values decide only whether the mask is a clone's or all true, and both have the same strides.
auto observe_and_quantize(const Tensor& self, const Tensor& observer_on, const Tensor& quantizer_on,
                          const Tensor& running_min, const Tensor& running_max, const Tensor& scale,
                          const Tensor& zero_point, double /*averaging*/, int64_t /*quant_min*/, int64_t /*quant_max*/,
                          int64_t axis, bool per_row) {
  require(axis < self.dim(), "ch_axis {} is out of range for {}", axis, self);
  require_one_value({observer_on, quantizer_on});
  if (per_row && is_empty(running_min)) {
    for (const Tensor& each : {running_min, running_max, scale, zero_point}) resize(each, self.sym_size(axis));
  }
  const ScalarType observed = on_cuda() ? self.scalar_type() : at::kFloat;
  for (const Tensor& each : {self, running_min, running_max}) require_dtype(each, observed, "the observed values");
  if (on_cuda()) {
    require_dtype(scale, at::kFloat, "scale");
    require_dtype(zero_point, at::kInt, "zero_point");
  }
  require(!is_empty(self), "can't observe the empty tensor {}", self);
  return result_and_mask(self);
}

void require_activations(const Tensor& self) {
  require_rank(self, 2, 2, "the input");
  require_dtype(self, kFloats - at::kDouble, "the input");
}

void require_packed(const Tensor& weight, ScalarType dtype) {
  require_rank(weight, 2, 2, "the weight");
  require_dtype(weight, dtype, "the weight");
  require(weight.is_contiguous(), "the weight must be contiguous, but is {}", weight);
}

// Mirrors _weight_int8pack_mm_cpu (LinearAlgebra.cpp).
Tensor int8_mm(const Tensor& self, const Tensor& weight, const Tensor& scales) {
  require_activations(self);
  require(self.sym_stride(1) == 1, "the rows of {} must be contiguous", self);
  require_rank(weight, 2, INT64_MAX, "the weight");
  require_dtype(weight, at::kChar, "the weight");
  require(weight.is_contiguous(), "the weight must be contiguous, but is {}", weight);
  require(weight.sym_size(1) == self.sym_size(1),
          "expected input and weight with the same number of columns, but got {} and {}", self, weight);
  require_sizes(scales, weight.sym_size(0), "scales");
  require_same_dtype(self, scales);
  return dense({self.sym_size(0), weight.sym_size(0)}, self.scalar_type());
}

constexpr int64_t kRowsInBlock = 16;

// Mirrors _convert_weight_to_int4pack_cpu (LinearAlgebra.cpp).
Tensor pack_int4(const Tensor& weight) {
  require_rank(weight, 2, 2, "the weight");
  require_dtype(weight, at::kInt, "the weight");
  require(weight.sym_size(0) % kRowsInBlock == 0 && weight.sym_size(1) % 2 == 0,
          "{} must have a multiple of {} rows, and an even number of columns", weight, kRowsInBlock);
  return dense({weight.sym_size(0), weight.sym_size(1) / 2}, at::kByte);
}

// Mirrors _weight_int4pack_mm_cpu (LinearAlgebra.cpp).
Tensor int4_mm(const Tensor& self, const Tensor& weight, int64_t group, const Tensor& scales) {
  require_activations(self);
  require(self.is_contiguous(), "the input must be contiguous, but is {}", self);
  require_packed(weight, at::kByte);
  require(weight.sym_size(1) == self.sym_size(1) / 2, "expected a weight with half the columns of {}, but got {}", self,
          weight);
  require(group == 32 || group == 64 || group == 128 || group == 256,
          "expected a group size of 32, 64, 128 or 256, but got {}", group);
  require(self.sym_size(1) % group == 0, "the columns of {} don't split into groups of {}", self, group);
  require(is_empty(self) || weight.sym_size(0) % kRowsInBlock == 0, "{} must have a multiple of {} rows", weight,
          kRowsInBlock);
  require_rank(scales, 3, 3, "qScaleAndZeros");
  require_sizes(scales, {scales.sym_size(0), weight.sym_size(0), 2}, "qScaleAndZeros");
  require_same_dtype(self, scales);
  return dense({self.sym_size(0), weight.sym_size(0)}, self.scalar_type());
}

void require_blocks(int64_t block, int64_t features) {
  constexpr int64_t kSmallestBlock = 32;
  require(block == features || (block > 0 && block % kSmallestBlock == 0 && features % block == 0),
          "{} features don't split into blocks of {}", features, block);
}

// Mirrors _dyn_quant_pack_4bit_weight_cpu (LinearAlgebra.cpp).
// Without KleidiAI, which is for Arm, the packed weight is all the arguments' elements as f32.
Tensor pack_4bit(const Tensor& weight, const Tensor& scales, const Tensor& bias, int64_t block, int64_t features) {
  require_dtype(weight, at::kByte, "the weight");
  require_blocks(block, features);
  const SymInt biases = bias.defined() ? bias.sym_numel() : 0;
  return dense({weight.sym_numel() + scales.sym_numel() + biases}, at::kFloat);
}

// Mirrors _dyn_quant_matmul_4bit_cpu (LinearAlgebra.cpp).
Tensor matmul_4bit(const Tensor& self, const Tensor& weight, int64_t block, int64_t features, int64_t outputs) {
  require_dtype(self, block == features ? kBF16 | at::kFloat : Dtypes(at::kFloat), "the input");
  require_blocks(block, features);
  const SymInt weights = product({outputs, features});
  const SymInt scales = weights / std::max<int64_t>(block, 1);
  const SymInt biases = weight.sym_numel() - weights / 2 - scales;
  require(biases.sym_eq(0) | biases.sym_eq(outputs), "{} doesn't hold {} by {} weights, their scales and maybe a bias",
          weight, outputs, features);
  return dense({self.sym_size(0), outputs}, self.scalar_type());
}

// Mirrors _scaled_mm_cpu (ScaledBlas.cpp).
Tensor scaled_mm(const Out& out, const Tensor& a, const Tensor& b, const Tensor& scale_a, const Tensor& scale_b,
                 const Tensor& bias, const Tensor& scale_result, std::optional<ScalarType> dtype) {
  require_rank(a, 2, 2, "the first factor");
  require_rank(b, 2, 2, "the second factor");
  require(a.sym_size(1) == b.sym_size(0), "{} and {} can't be multiplied", a, b);
  for (const Tensor& each : {a, b}) require_dtype(each, kFloat8s, "a factor");
  if (on_cpu()) require_one_value({scale_a, scale_b, scale_result});
  for (const Tensor& each : {scale_a, scale_b}) require_dtype(each, at::kFloat, "a scale");
  require(!bias.defined() || bias.sym_numel() == b.sym_size(1), "expected a bias for each column of {}, but got {}", b,
          bias);
  require_copyable_out(*out, {a.sym_size(0), b.sym_size(1)});
  return dense({a.sym_size(0), b.sym_size(1)}, dtype.value_or(out.dtype_or(a.scalar_type())));
}

// Mirrors _scaled_mm_cpu_v2 (ScaledBlas.cpp), which has no meta function before 2.14.
Tensor scaled_mm_v2(const Out& out, const Tensor& a, const Tensor& b, const Tensors& scales_a, const Ints& /*recipe_a*/,
                    const Ints& /*swizzle_a*/, const Tensors& scales_b, const Ints& /*recipe_b*/,
                    const Ints& /*swizzle_b*/, const Tensor& bias, std::optional<ScalarType> dtype) {
  require(scales_a.size() == 1 && scales_b.size() == 1, "expected one scale for each factor, but got {} and {}",
          scales_a.size(), scales_b.size());
  return scaled_mm(out, a, b, scales_a[0], scales_b[0], bias, /*scale_result=*/{}, dtype);
}

// Mirrors structured__scaled_mm_cpu_v2_out (ScaledBlas.cpp), in what it demands of `out`.
void require_scaled_mm_v2_out(const Out& out, const Tensor& a, const Tensor& b) {
  if (a.dim() == 2 && b.dim() == 2) require_copyable_out(*out, {a.sym_size(0), b.sym_size(1)});
}

}  // namespace

FAKECHECK_RULES(quantization) {
  rule("fake_quantize_per_tensor_affine_cachemask", fake_quantize_per_tensor);
  rule("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams", fake_quantize_with_tensor_qparams);
  rule("_fake_quantize_learnable_per_tensor_affine", learnable_per_tensor);
  rule("_fake_quantize_learnable_per_tensor_affine_backward", learnable_per_tensor_backward);
  rule("fake_quantize_per_channel_affine_cachemask", fake_quantize_per_channel);
  rule("_fake_quantize_learnable_per_channel_affine", learnable_per_channel);
  rule("_fake_quantize_learnable_per_channel_affine_backward", learnable_per_channel_backward);
  rule("_fused_moving_avg_obs_fq_helper", observe_and_quantize);
  rule("_weight_int8pack_mm", int8_mm);
  rule("_convert_weight_to_int4pack_for_cpu", pack_int4);
  rule("_weight_int4pack_mm_for_cpu", int4_mm);
  rule("_dyn_quant_pack_4bit_weight", pack_4bit);
  rule("_dyn_quant_matmul_4bit", matmul_4bit);
  rule("_scaled_mm", scaled_mm);
  if (torch_since(14)) {
    checked("_scaled_mm_v2.out").on(at::kCPU).check(require_scaled_mm_v2_out);
  } else if (torch_since(12)) {
    rule("_scaled_mm_v2", scaled_mm_v2).on(at::kCPU);
  }
}

}  // namespace fakecheck::fake
