// Making quantized tensors, and converting them back.
#include "fake/rules/quantized.h"

#include <ATen/Context.h>

#include "fake/dispatch/out/out.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/rules/support/target.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {

Tensor quantized_as(const Tensor& shaped, const at::QuantizerPtr& quantizer) {
  const ScalarType dtype = quantizer->scalar_type();
  require(c10::isQIntType(dtype), "{} is not a quantized dtype", dtype);
  const Geometry geometry{shaped.sym_sizes(), shaped.sym_strides()};
  const SymInt bytes = bytes_needed(geometry, dtype);
  return make_quantized(make_storage(this_thread().call->mode, call_device(), bytes), quantizer, geometry);
}

void require_whole(const Tensor& tensor) {
  require(!tensor.is_quantized() || per_tensor(quantizer_of(tensor)) != nullptr,
          "expected per-tensor quantization, but {} is quantized per channel", tensor);
}

namespace {

using c10::IValue;
using OptionalDtype = std::optional<ScalarType>;
using OptionalFormat = std::optional<MemoryFormat>;

Tensor in_suggested_format(const Tensor& self, ScalarType dtype) {
  return like(self, dtype, self.suggest_memory_format());
}

Tensor empty_with(const Sizes& sizes, const at::QuantizerPtr& quantizer, OptionalFormat format) {
  return quantized_as(dense(sizes, at::kByte, format.value_or(MemoryFormat::Contiguous)), quantizer);
}

// Mirrors empty_affine_quantized (quantized/TensorFactories.cpp).
Tensor empty_per_tensor(const Sizes& sizes, OptionalDtype dtype, const IValue& /*layout*/, const IValue& /*device*/,
                        const IValue& /*pin_memory*/, double scale, int64_t zero_point, OptionalFormat format) {
  const auto quantizer = at::make_per_tensor_affine_quantizer(scale, zero_point, dtype.value_or(at::kFloat));
  return empty_with(sizes, quantizer, format);
}

// Mirrors empty_per_channel_affine_quantized (quantized/TensorFactories.cpp).
Tensor empty_per_channel(const Sizes& sizes, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                         OptionalDtype dtype, const IValue& /*layout*/, const IValue& /*device*/,
                         const IValue& /*pin_memory*/, OptionalFormat format) {
  const auto quantizer = at::make_per_channel_affine_quantizer(scales, zero_points, axis, dtype.value_or(at::kFloat));
  return empty_with(sizes, quantizer, format);
}

// Mirrors empty_unknown_quantized (quantized/TensorFactories.cpp).
Tensor empty_unknown(const Sizes& sizes, ScalarType dtype, const IValue& /*layout*/, const IValue& /*device*/,
                     const IValue& /*pin_memory*/, OptionalFormat format) {
  return empty_with(sizes, at::make_unknown_quantizer(dtype), format);
}

std::pair<int64_t, int64_t> zero_point_range(ScalarType dtype) {
  if (dtype == at::kQInt8) return {INT8_MIN, INT8_MAX};
  if (dtype == at::kQInt32) return {INT32_MIN, INT32_MAX};
  return {0, UINT8_MAX};
}

void require_zero_point(int64_t zero_point, ScalarType dtype) {
  const auto [lowest, highest] = zero_point_range(dtype);
  require(lowest <= zero_point && zero_point <= highest, "zero point {} is out of range for {}", zero_point, dtype);
}

// Mirrors quantize_per_tensor (QTensor.cpp).
Tensor quantize_per_tensor(const Tensor& self, double scale, int64_t zero_point, ScalarType dtype) {
  require_dtype(self, at::kFloat, "self");
  require_zero_point(zero_point, dtype);
  const auto quantizer = at::make_per_tensor_affine_quantizer(scale, zero_point, dtype);
  return quantized_as(in_suggested_format(self, at::kByte), quantizer);
}

// Mirrors quantize_per_tensor_tensor_qparams (QTensor.cpp).
Tensor quantize_by_tensors(const Tensor& self, const Tensor& scale, const Tensor& zero_point, ScalarType dtype) {
  require_dtype(self, at::kFloat, "self");
  const auto scale_value = scale.item().toDouble();
  return quantize_per_tensor(self, scale_value, zero_point.item().toLong(), dtype);
}

// Mirrors quantize_per_tensor_list_cpu (QTensor.cpp).
Tensors quantize_each(const Tensors& tensors, const Tensor& scales, const Tensor& zero_points, ScalarType dtype) {
  for (const Tensor& tensor : tensors) require_dtype(tensor, at::kFloat, "each tensor");
  Tensors results;
  for (int64_t i = 0; i < std::ssize(tensors); ++i)
    results.push_back(quantize_by_tensors(tensors[i], scales[i], zero_points[i], dtype));
  return results;
}

/// Checks the `out=` tensors of an overload that may refuse before it copies results of `dtype` there. `self` and
/// `outs` are each a tensor or a list.
void require_quantized_outs(const IValue& self, ScalarType dtype, const IValue& outs) {
  Tensors inputs;
  each_tensor(self, [&](const Tensor& input) { inputs.push_back(input); });
  size_t next = 0;
  each_tensor(outs, [&](const Tensor& out) {
    const size_t position = next++;
    const bool keeps_sizes = position < inputs.size() && same_sizes(inputs[position].sym_sizes(), out.sym_sizes());
    if (keeps_sizes) require_no_internal_overlap(out);
    const bool grows = position < inputs.size() && is_empty(out) && !is_empty(inputs[position]);
    const bool fills =
        at::globalContext().deterministicAlgorithms() && at::globalContext().deterministicFillUninitializedMemory();
    require(!grows || !fills || !out.is_quantized(), "the new memory of {} can't be filled deterministically", out);
    if (dtype != at::kHalf) require_dtype(out, dtype, "out");
    require_whole(out);
  });
}

void check_quantize_out(const IValue& self, const Tensor& /*scale*/, const Tensor& /*zero_point*/, ScalarType dtype,
                        const IValue& out) {
  require_quantized_outs(self, dtype, out);
}

void check_quantize_dynamic_out(const IValue& self, ScalarType dtype, bool /*reduce_range*/, const IValue& out) {
  require_quantized_outs(self, dtype, out);
}

/// The kernels take the channels of a channels-last tensor from its second dimension alone.
Tensor with_reachable_channels(Tensor result, int64_t axis) {
  require(axis <= 1 || result.is_contiguous(), "expected axis 0 or 1 for the channels_last tensor {}, but got {}",
          result, axis);
  return result;
}

// Mirrors quantize_per_tensor_dynamic (QTensor.cpp).
Tensor quantize_dynamic(const Tensor& self, ScalarType dtype) {
  require(dtype == at::kQInt8 || dtype == at::kQUInt8 || dtype == at::kHalf, "can't quantize to {}", dtype);
  if (dtype == at::kHalf) return self.contiguous().to(at::kHalf);
  require_dtype(self, at::kFloat, "self");
  require(!is_empty(self), "expected a non-empty tensor to compute the scale from, but got {}", self);
  refuse_data_dependent();
}

// Mirrors make_per_channel_affine_quantizer (Quantizer.cpp), which asks for plain sizes.
at::QuantizerPtr channel_quantizer(const Tensor& scales, const Tensor& zero_points, int64_t axis, ScalarType dtype) {
  require_rank(scales, 1, 1, "scales");
  require_sizes(zero_points, scales.sym_sizes(), "zero_points");
  require(scales.is_floating_point(), "the scales must be floating-point, but are {}", scales);
  if (zero_points.is_floating_point()) {
    return c10::make_intrusive<at::PerChannelAffineFloatQParamsQuantizer>(
        dtype, scales.to(at::kFloat).contiguous(), zero_points.to(at::kFloat).contiguous(), axis);
  }
  return c10::make_intrusive<at::PerChannelAffineQuantizer>(dtype, scales.to(at::kDouble).contiguous(),
                                                            zero_points.to(at::kLong).contiguous(), axis);
}

// Mirrors quantize_per_channel (QTensor.cpp).
Tensor quantize_per_channel(const Tensor& self, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                            ScalarType dtype) {
  const at::QuantizerPtr quantizer = channel_quantizer(scales, zero_points, axis, dtype);
  require_dtype(self, at::kFloat, "self");
  require(0 <= axis && axis < self.dim(), "axis {} is out of range for {}", axis, self);
  require_sizes(scales, self.sym_size(axis), "scales");
  return quantized_as(with_reachable_channels(in_suggested_format(self, at::kByte), axis), quantizer);
}

ScalarType quantized_dtype(const Tensor& integers) {
  require_dtype(integers, Dtypes(at::kByte) | at::kChar | at::kInt, "self");
  return c10::toQIntType(integers.scalar_type());
}

// Mirrors make_per_tensor_quantized_tensor_cpu (MakePerTensorQuantizedTensor.cpp) and its CUDA counterpart.
Tensor from_integers(const Tensor& self, double scale, int64_t zero_point) {
  const auto quantizer = at::make_per_tensor_affine_quantizer(scale, zero_point, quantized_dtype(self));
  const Tensor shaped = on_cuda() ? dense(self.sym_sizes(), at::kByte) : in_suggested_format(self, at::kByte);
  return quantized_as(shaped, quantizer);
}

// Mirrors make_per_channel_quantized_tensor_cpu (QTensor.cpp).
Tensor from_integers_per_channel(const Tensor& self, const Tensor& scales, const Tensor& zero_points, int64_t axis) {
  const auto quantizer = channel_quantizer(scales, zero_points, axis, quantized_dtype(self));
  return empty_with(sizes_of(self), quantizer, /*format=*/std::nullopt);
}

// Mirrors dequantize_quantized (QTensor.cpp).
Tensor dequantize(const Tensor& self) {
  const auto* channels = per_channel(quantizer_of(self));
  return with_reachable_channels(in_suggested_format(self, at::kFloat), channels != nullptr ? channels->axis() : 0);
}

// Mirrors dequantize_tensors_quantized_cpu (QTensor.cpp).
Tensors dequantize_each(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.dequantize();
  return tensors;
}

// Mirrors dequantize_cpu_or_cuda (QTensor.cpp).
Tensor dequantize_plain(const Tensor& self) { return self.to(at::kFloat); }

// Mirrors int_repr_quantized_cpu (IntReprQuant.cpp).
Tensor int_repr(const Tensor& self) { return in_suggested_format(self, c10::toUnderlying(self.scalar_type())); }

// Mirrors empty_affine_quantized_other_backends_stub and its per-channel counterpart.
void needs_a_quantized_dtype() { fail("expected a quantized dtype"); }

// Mirrors quantized_resize_cpu_ (quantized/cpu/TensorOperators.cpp), which answers all but one case. A kernel resizes
// its `out=` tensor without it, but from 2.16 on not a fake one.
std::optional<Tensor> resize_quantized(const Tensor& self, const Sizes& sizes) {
  require(!on_cuda(), "a quantized tensor on CUDA can't be resized");
  const Call* outer = current_call().outer;
  if (!torch_since(16) || outer == nullptr || !Out(*outer)->is_same(self)) return std::nullopt;
  resize(self, sizes);
  return self;
}

}  // namespace

FAKECHECK_RULES(quantized) {
  constexpr Flavour kQuantized = Flavour::kQuantized;
  rule("resize_", resize_quantized).on(kQuantized);
  rule("_empty_affine_quantized _empty_per_channel_affine_quantized", needs_a_quantized_dtype);
  rule("_empty_affine_quantized", empty_per_tensor).on(kQuantized);
  rule("_empty_per_channel_affine_quantized", empty_per_channel).on(kQuantized).mixed_devices();
  rule("empty.memory_format", empty_unknown).on(kQuantized);
  rule("quantize_per_tensor", quantize_per_tensor);
  rule("quantize_per_tensor.tensor_qparams", quantize_by_tensors);
  rule("quantize_per_tensor.tensors", quantize_each);
  rule("quantize_per_tensor_dynamic", quantize_dynamic);
  for (const Flavour flavour : {Flavour::kStrided, kQuantized}) {
    checked("quantize_per_tensor.tensor_qparams_out quantize_per_tensor.tensors_out")
        .on(flavour)
        .check(check_quantize_out);
    checked("quantize_per_tensor_dynamic.out").on(flavour).check(check_quantize_dynamic_out);
  }
  rule("quantize_per_channel", quantize_per_channel);
  rule("_make_per_tensor_quantized_tensor", from_integers);
  rule("_make_per_channel_quantized_tensor", from_integers_per_channel);
  rule("dequantize.self", dequantize_plain);
  rule("dequantize.self", dequantize).on(kQuantized);
  rule("dequantize.tensors", dequantize_each).on(kQuantized);
  rule("int_repr", int_repr).on(kQuantized);
}

}  // namespace fakecheck::fake
