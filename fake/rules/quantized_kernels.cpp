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
  kSuggested,          ///< channels_last if the input's strides look so, and otherwise row-major
  kDenseAndSuggested,  ///< the same, if the input is also dense in that format
  kIfChannelsLast,     ///< channels_last if the input is dense in that format, even if it is row-major too
  kChannelsLast,
};

/// What an `out=` kernel does with its destination.
enum class Out : uint8_t {
  kResized,
  kCopied,   ///< it copies its result there, so that must broadcast, and the destination takes its quantizer
  kIgnored,  ///< it assigns to its C++ reference, so the caller gets a new tensor
};

using Requantize = at::QuantizerPtr (*)(const at::PerTensorAffineQuantizer&);

struct Habits {
  Order order = Order::kSuggested;
  Out out = Out::kResized;
  bool per_channel = false;  ///< it takes per-channel tensors
  Requantize requantize = nullptr;
  const char* float_op = nullptr;  ///< if not the op of the same name
};

Tensor as_float(const Tensor& tensor) {
  return tensor.is_quantized() ? strided(tensor.sym_sizes(), tensor.sym_strides(), at::kFloat) : tensor;
}

void require_whole(const Tensor& tensor) {
  require(!tensor.is_quantized() || per_tensor(quantizer_of(tensor)) != nullptr,
          "{} must be quantized as a whole, not by channel", tensor);
}

Tensor ordered(const Tensor& result, const Tensor& input, Order order) {
  if (order == Order::kAsFloat) return result;
  const MemoryFormat last = input.dim() == 5 ? MemoryFormat::ChannelsLast3d : MemoryFormat::ChannelsLast;
  const bool suggested = input.suggest_memory_format() == last && result.dim() == input.dim();
  const bool is_last = order == Order::kChannelsLast || (order == Order::kSuggested && suggested) ||
                       (input.is_contiguous(last) &&
                        (order == Order::kIfChannelsLast || (order == Order::kDenseAndSuggested && suggested)));
  return like(result, is_last ? last : MemoryFormat::Contiguous);
}

/// The results of the float overload `name`, for the call's inputs.
torch::jit::Stack float_results(std::string_view name, Arguments args) {
  const size_t dot = std::min(name.find('.'), name.size());
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(
      std::string(name.substr(0, dot)).c_str(), std::string(name.substr(std::min(dot + 1, name.size()))).c_str());
  torch::jit::Stack stack;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const c10::IValue& given = args[stack.size()];
    if (argument.is_out()) {
      stack.emplace_back(dense({0}, at::kFloat));
    } else {
      stack.push_back(argument.name() == "dtype" && given.isInt() && c10::isQIntType(given.toScalarType())
                          ? c10::IValue()
                          : with_tensors(given, as_float));
    }
  }
  op.callBoxed(stack);
  return stack;
}

void through_floats(const Habits& habits, Arguments args, Results& results) {
  Tensor input;
  each_tensor_in(args, [&](const Tensor& tensor) {
    if (!input.defined() && tensor.is_quantized()) input = tensor;
    if (!habits.per_channel && (habits.out != Out::kIgnored || !tensor.is_same(destination()))) require_whole(tensor);
  });
  at::QuantizerPtr quantizer = quantizer_of(input);
  if (habits.requantize != nullptr) quantizer = habits.requantize(*per_tensor(quantizer));

  for (const c10::IValue& value :
       float_results(habits.float_op != nullptr ? habits.float_op : this_thread().call->plan.name, args)) {
    Tensor result = ordered(value.toTensor(), input, habits.order);
    if (result.is_floating_point()) result = quantized_as(result, quantizer);
    const Tensor& target = destination(results.size());
    if (target.defined() && habits.out == Out::kResized) resize(target, result.sym_sizes());
    if (target.defined() && habits.out == Out::kCopied) target.copy_(result);
    results.emplace_back(target.defined() && habits.out != Out::kIgnored ? target : result);
  }
}

Rule& kernels(std::string_view names, const Habits& habits) {
  return rule(names, [habits](Arguments args, Results& results) { through_floats(habits, args, results); })
      .on(Flavour::kQuantized);
}

/// The parameters that spread a range of `width` over all of the dtype's values. It starts at zero, or is centred
/// there.
at::QuantizerPtr covering(const at::PerTensorAffineQuantizer& input, double width, bool from_zero) {
  const ScalarType dtype = input.scalar_type();
  const double steps = dtype == at::kQInt32 ? 0x1p32 : 0x1p8;
  const int64_t zero_point = from_zero ? (dtype == at::kQInt8 ? INT8_MIN : 0) : (dtype == at::kQUInt8 ? -INT8_MIN : 0);
  return at::make_per_tensor_affine_quantizer(width / steps, zero_point, dtype);
}

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& /*mean*/,
                  const Tensor& /*variance*/, double /*eps*/, double scale, int64_t zero_point) {
  require_rank(input, 2, 5, "input");
  require_whole(input);
  require(weight.defined() && bias.defined(), "needs a weight and a bias");
  require_sizes(weight, input.sym_size(1), "weight");
  require_sizes(bias, input.sym_size(1), "bias");
  if (is_empty(input)) return input.clone();
  const at::QuantizerPtr quantizer = at::make_per_tensor_affine_quantizer(scale, zero_point, input.scalar_type());
  if (input.dim() < 4) return quantized_as(like(input, at::kByte, MemoryFormat::Contiguous), quantizer);
  return quantized_as(
      like(input, at::kByte, input.dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d), quantizer);
}

Tensor clone(const Tensor& self, std::optional<MemoryFormat> format) {
  const bool preserves = format.value_or(MemoryFormat::Contiguous) == MemoryFormat::Preserve;
  return quantized_as(
      like(self, at::kByte, preserves ? self.suggest_memory_format() : format.value_or(MemoryFormat::Contiguous)),
      quantizer_of(self));
}

bool equal(const Tensor& self, const Tensor& other) {
  if (!self.is_quantized() || !other.is_quantized() || !same_sizes(self.sym_sizes(), other.sym_sizes())) return false;
  const at::QuantizerPtr ours = quantizer_of(self);
  const at::QuantizerPtr theirs = quantizer_of(other);
  if (ours->qscheme() != theirs->qscheme() || self.dtype() != other.dtype()) return false;
  if (per_tensor(ours) != nullptr ? !ours->equalTo(theirs) : per_channel(ours)->axis() != per_channel(theirs)->axis())
    return false;
  const bool same_elements = self.is_alias_of(other) && self.sym_storage_offset() == other.sym_storage_offset() &&
                             same_sizes(self.sym_strides(), other.sym_strides());
  if (!is_empty(self) && !same_elements) refuse_data_dependent();
  return true;
}

/// It quantizes a float tensor of the same sizes, in the format that `self` suggests.
Tensor fill_(const Tensor& self, const c10::IValue& value) {
  if (value.isTensor()) require_rank(value.toTensor(), 0, 0, "the value");
  return self.copy_(like(self, at::kFloat, self.suggest_memory_format()));
}

/// The destination takes the source's quantizer, unless the source is float.
Tensor copy_(const Tensor& self, const Tensor& source) {
  require(self.is_quantized(), "can't copy the quantized {} into {}", source, self);
  require(expands_to(source.sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", source, self);
  require_dtype(source, Dtypes(self.scalar_type()) | at::kFloat, "the source");
  if (source.is_quantized()) {
    require(self.qscheme() == source.qscheme(), "can't copy between per-tensor and per-channel quantization");
    require_no_internal_overlap(self);
    at::set_quantizer_(self, quantizer_of(source));
  } else {
    require(self.is_contiguous() || self.is_contiguous(MemoryFormat::ChannelsLast),
            "can't quantize into {}, which is not dense", self);
  }
  return self;
}

}  // namespace

FAKECHECK_RULES(quantized_kernels) {
  constexpr Requantize kUnit = [](const at::PerTensorAffineQuantizer& input) {
    return covering(input, 1, /*from_zero=*/true);
  };
  kernels("relu relu_ gelu gelu_ hardtanh hardtanh_ leaky_relu leaky_relu_ leaky_relu.out threshold clamp", {});
  kernels("hardtanh.out", {.out = Out::kIgnored});
  kernels("_prelu_kernel", {Order::kRowMajor}).check([](const Tensor& self) {
    require_rank(self, 1, INT64_MAX, "self");
  });
  kernels("sigmoid hardsigmoid", {.requantize = kUnit});
  kernels("hardsigmoid.out", {.out = Out::kCopied, .requantize = kUnit});
  kernels("tanh", {.requantize = [](const at::PerTensorAffineQuantizer& input) {
            return covering(input, 2, /*from_zero=*/false);
          }});
  kernels("masked_fill_.Scalar masked_fill_.Tensor", {});
  kernels("_index_put_impl_", {})
      .check([](const Tensor& /*self*/, const c10::IValue& /*indices*/, const Tensor& values) {
        require(!values.is_quantized(), "the values must not be quantized");
      });
  kernels("flip", {Order::kSuggested});
  kernels(
      "cat index.Tensor index_select index_select.out max min max.dim min.dim max.unary_out min.unary_out sort.stable "
      "topk",
      {Order::kRowMajor});
  kernels("cat.out", {Order::kRowMajor, Out::kCopied});
  kernels("mean.dim std.correction", {Order::kRowMajor});
  kernels("mean.out std.correction_out", {Order::kRowMajor, Out::kIgnored});
  kernels("grid_sampler_2d", {Order::kRowMajor}).check([](const Tensor& /*input*/, const Tensor& grid) {
    require_dtype(grid, at::kFloat, "grid");
  });
  kernels("_adaptive_avg_pool2d upsample_bilinear2d", {Order::kIfChannelsLast});
  kernels(
      "avg_pool2d _adaptive_avg_pool3d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact2d "
      "_upsample_nearest_exact3d",
      {Order::kDenseAndSuggested});
  kernels("adaptive_avg_pool3d.out", {Order::kDenseAndSuggested, Out::kIgnored});
  kernels("avg_pool3d channel_shuffle", {Order::kChannelsLast});
  kernels("reflection_pad1d.out reflection_pad2d reflection_pad2d.out", {});
  kernels("quantized_max_pool1d", {.order = Order::kRowMajor, .float_op = "aten::max_pool1d"});
  kernels("quantized_max_pool2d", {.order = Order::kIfChannelsLast, .float_op = "aten::max_pool2d"});
  kernels("quantized_max_pool3d", {.order = Order::kIfChannelsLast, .float_op = "aten::max_pool3d"});
  rule("clone", clone).on(Flavour::kQuantized);
  rule("equal", equal).on(Flavour::kQuantized);
  rule("fill_.Scalar fill_.Tensor", fill_).on(Flavour::kQuantized);
  rule("quantized_batch_norm", batch_norm).on(Flavour::kQuantized);
  rule("copy_", copy_).on(Flavour::kQuantized);
}

}  // namespace fakecheck::fake
