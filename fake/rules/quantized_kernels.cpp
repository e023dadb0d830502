// Kernels that compute on quantized tensors. Each takes its sizes and its checks from the float op.
#include <ATen/core/dispatch/Dispatcher.h>

#include "fake/plan.h"
#include "fake/rules/quantized.h"
#include "fake/state.h"
#include "fake/values.h"

namespace fakecheck::fake {
namespace {

/// Where a quantized kernel puts the elements of its result.
enum class Order : uint8_t {
  kAsFloat,
  kRowMajor,
  kSuggested,     ///< channels_last if the input looks so, and otherwise row-major
  kChannelsLast,  ///< channels_last if the input is exactly so, and otherwise row-major
};

using Requantize = at::QuantizerPtr (*)(const at::PerTensorAffineQuantizer&);

struct Habits {
  Order order = Order::kSuggested;
  bool per_channel = false;  ///< it takes per-channel tensors
  Requantize requantize = nullptr;
  const char* float_op = nullptr;  ///< if not the op of the same name
};

Tensor as_float(const Tensor& tensor) { return tensor.is_quantized() ? strided(tensor.sym_sizes(), tensor.sym_strides(), at::kFloat) : tensor; }

Tensor ordered(const Tensor& result, const Tensor& input, Order order) {
  if (order == Order::kAsFloat) return result;
  MemoryFormat format = order == Order::kRowMajor || result.dim() != input.dim() ? MemoryFormat::Contiguous : input.suggest_memory_format();
  if (order == Order::kChannelsLast) {
    const MemoryFormat last = input.dim() == 5 ? MemoryFormat::ChannelsLast3d : MemoryFormat::ChannelsLast;
    format = input.is_contiguous(last) ? last : MemoryFormat::Contiguous;
  }
  return like(result, format);
}

void through_floats(const Habits& habits, Arguments args, Results& results) {
  const Plan& plan = this_thread().call->plan;
  Tensor input;
  each_tensor_in(args, [&](const Tensor& tensor) { input = input.defined() || !tensor.is_quantized() ? input : tensor; });
  at::QuantizerPtr quantizer = quantizer_of(input);
  const auto* whole = per_tensor(quantizer);
  require(whole != nullptr || habits.per_channel, "takes only tensors that are quantized as a whole");
  if (habits.requantize != nullptr) quantizer = habits.requantize(*whole);

  const std::string name = habits.float_op != nullptr ? habits.float_op : plan.name;
  const size_t dot = std::min(name.find('.'), name.size());
  torch::jit::Stack stack;
  for (const c10::IValue& argument : args) stack.push_back(with_tensors(argument, as_float));
  c10::Dispatcher::singleton().findSchemaOrThrow(name.substr(0, dot).c_str(), name.substr(std::min(dot + 1, name.size())).c_str()).callBoxed(stack);

  for (size_t i = 0; i < stack.size(); ++i) {
    const Tensor& result = stack[i].toTensor();
    const Tensor& target = destination(i);
    if (target.defined()) {
      resize(target, result.sym_sizes());
      results.emplace_back(target);
    } else {
      const Tensor placed = ordered(result, input, habits.order);
      results.emplace_back(result.is_floating_point() ? quantized_as(placed, quantizer) : placed);
    }
  }
}

void kernels(std::string_view names, const Habits& habits) {
  rule(names, [habits](Arguments args, Results& results) { through_floats(habits, args, results); }).on(Flavour::kQuantized);
}

/// The parameters that spread a range of `width` over all of the dtype's values. It starts at zero, or is centred there.
at::QuantizerPtr covering(const at::PerTensorAffineQuantizer& input, double width, bool from_zero) {
  const ScalarType dtype = input.scalar_type();
  const double steps = dtype == at::kQInt32 ? 0x1p32 : 0x1p8;
  const int64_t zero_point = from_zero ? (dtype == at::kQInt8 ? INT8_MIN : 0) : (dtype == at::kQUInt8 ? -INT8_MIN : 0);
  return at::make_per_tensor_affine_quantizer(width / steps, zero_point, dtype);
}

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& /*mean*/, const Tensor& /*variance*/, double /*eps*/, double scale, int64_t zero_point) {
  require_rank(input, 2, 5, "input");
  require(weight.defined() && bias.defined(), "needs a weight and a bias");
  require_sizes(weight, input.sym_size(1), "weight");
  require_sizes(bias, input.sym_size(1), "bias");
  if (is_empty(input)) return input.clone();
  Ints order{1};
  for (int64_t d = input.dim() - 1; d >= 0; --d) {
    if (d != 1) order.push_back(d);
  }
  return quantized_as(strided(input.sym_sizes(), strides_in_order(input.sym_sizes(), order), at::kByte), at::make_per_tensor_affine_quantizer(scale, zero_point, input.scalar_type()));
}

/// The destination takes the source's quantizer, unless the source is float.
Tensor copy_(const Tensor& self, const Tensor& source) {
  require(self.is_quantized(), "can't copy the quantized {} into {}", source, self);
  require(expands_to(source.sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", source, self);
  require_dtype(source, Dtypes(self.scalar_type()) | at::kFloat, "the source");
  if (source.is_quantized()) at::set_quantizer_(self, quantizer_of(source));
  return self;
}

}  // namespace

FAKECHECK_RULES(quantized_kernels) {
  kernels("relu relu_ gelu gelu_ hardtanh hardtanh_ hardtanh.out leaky_relu leaky_relu_ leaky_relu.out threshold clamp _prelu_kernel", {});
  kernels("sigmoid hardsigmoid hardsigmoid.out", {.requantize = [](const at::PerTensorAffineQuantizer& input) { return covering(input, 1, /*from_zero=*/true); }});
  kernels("tanh", {.requantize = [](const at::PerTensorAffineQuantizer& input) { return covering(input, 2, /*from_zero=*/false); }});
  kernels("fill_.Scalar fill_.Tensor masked_fill_.Scalar masked_fill_.Tensor _index_put_impl_", {});
  kernels("flip index.Tensor", {Order::kAsFloat});
  kernels("cat cat.out index_select index_select.out max min max.dim min.dim max.unary_out min.unary_out sort.stable topk", {Order::kRowMajor});
  kernels("mean.dim mean.out std.correction std.correction_out grid_sampler_2d reflection_pad1d.out", {Order::kRowMajor});
  kernels("avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_avg_pool3d.out channel_shuffle", {Order::kChannelsLast});
  kernels("upsample_nearest2d upsample_nearest3d _upsample_nearest_exact2d _upsample_nearest_exact3d upsample_bilinear2d", {Order::kChannelsLast});
  kernels("reflection_pad2d reflection_pad2d.out", {});
  kernels("quantized_max_pool1d", {.order = Order::kRowMajor, .float_op = "aten::max_pool1d"});
  kernels("quantized_max_pool2d", {.order = Order::kChannelsLast, .float_op = "aten::max_pool2d"});
  kernels("quantized_max_pool3d", {.order = Order::kChannelsLast, .float_op = "aten::max_pool3d"});
  rule("quantized_batch_norm", batch_norm).on(Flavour::kQuantized);
  rule("copy_", copy_).on(Flavour::kQuantized);
}

}  // namespace fakecheck::fake
