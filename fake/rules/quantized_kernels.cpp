// Kernels that compute on quantized tensors. Each takes its sizes and its checks from the float op.
#include <ATen/ops/cat.h>
#include <ATen/ops/grid_sampler_2d.h>
#include <ATen/ops/quantized_max_pool2d.h>
#include <ATen/ops/reflection_pad1d.h>

#include "fake/dispatch/out/out.h"
#include "fake/dispatch/plan.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/rules/quantized.h"
#include "fake/rules/reduction.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/overloads.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

/// Where a quantized kernel puts the elements of its result.
enum class Order : uint8_t {
  kAsFloat,
  kRowMajor,
  kSuggested,          ///< channels_last if the input's strides look so, and otherwise row-major
  kDenseAndSuggested,  ///< the same, if the input is also dense in that format
};

/// What a kernel does with its `out=` tensor.
enum class OutUse : uint8_t {
  kResized,
  kIterated,  ///< one of other sizes takes the strides of the float op's result
  kCopied,    ///< it copies its result there, so that must broadcast, and the destination takes its quantizer
  kIgnored,   ///< it assigns to its C++ reference, so the caller gets a new tensor
};

/// Which tensors may be quantized per channel.
enum class PerChannel : uint8_t { kNone, kInputs, kOut };

using Requantize = at::QuantizerPtr (*)(const at::PerTensorAffineQuantizer&);

struct QuantizedKernel {
  Order order = Order::kSuggested;
  OutUse out = OutUse::kResized;
  PerChannel per_channel = PerChannel::kNone;
  Requantize requantize = nullptr;
  const char* float_op = nullptr;  ///< if not the op of the same name
};

Tensor as_float(const Tensor& tensor) {
  return tensor.is_quantized() ? strided(tensor.sym_sizes(), tensor.sym_strides(), at::kFloat) : tensor;
}

/// `result`, with the strides that `order` gives it for this input.
Tensor ordered(const Tensor& result, const Tensor& input, Order order) {
  if (order == Order::kAsFloat) return result;
  const MemoryFormat channels_last = channels_last_for(input.dim());
  const bool is_suggested = input.suggest_memory_format() == channels_last && result.dim() == input.dim();
  if (order == Order::kRowMajor || !is_suggested) return like(result, MemoryFormat::Contiguous);
  const bool keeps_format = order == Order::kSuggested || input.is_contiguous(channels_last);
  return like(result, keeps_format ? channels_last : MemoryFormat::Contiguous);
}

/// The results of the float overload `name`, for the call's inputs.
torch::jit::Stack float_results(std::string_view name, Arguments args) {
  const c10::OperatorHandle op = overload_named(name);
  torch::jit::Stack stack;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const c10::IValue& given = args[stack.size()];
    if (argument.is_out()) {
      stack.emplace_back(dense({0}, at::kFloat));
    } else if (argument.name() == "dtype" && given.isInt() && c10::isQIntType(given.toScalarType())) {
      stack.emplace_back();  // None
    } else {
      stack.push_back(with_tensors(given, as_float));
    }
  }
  op.callBoxed(stack);
  return stack;
}

/// Rejects the per-channel tensors that `kernel` doesn't take, and returns the first quantized argument.
Tensor checked_input(const Out& out, const QuantizedKernel& kernel, Arguments args) {
  const bool out_may_be_per_channel = kernel.per_channel == PerChannel::kOut || kernel.out == OutUse::kIgnored;
  const bool inputs_may_be_per_channel = kernel.per_channel == PerChannel::kInputs;
  Tensor input;
  each_tensor_in(args, [&](const Tensor& tensor) {
    if (!input.defined() && tensor.is_quantized()) input = tensor;
    const bool is_out = tensor.is_same(*out) && !tensor.is_same(input);
    const bool may_be_per_channel = is_out ? out_may_be_per_channel : inputs_may_be_per_channel;
    if (!may_be_per_channel) require_whole(tensor);
  });
  return input;
}

/// Writes `result` to `written` if that is defined, and returns what the call does.
Tensor write_result(const Tensor& written, OutUse use, const Tensor& result, const Tensor& float_result) {
  if (!written.defined() || use == OutUse::kIgnored) return result;
  if (use == OutUse::kResized) {
    resize(written, result.sym_sizes());
  } else if (use == OutUse::kCopied) {
    written.copy_(result);
  } else if (!same_sizes(written.sym_sizes(), result.sym_sizes())) {
    restride(written, result.sym_sizes(), float_result.sym_strides());
  }
  return written;
}

void answer_by_float_op(const QuantizedKernel& kernel, Arguments args, Results& results) {
  const Out out = current_out();
  const Tensor input = checked_input(out, kernel, args);
  at::QuantizerPtr quantizer = quantizer_of(input);
  if (kernel.requantize != nullptr) quantizer = kernel.requantize(*per_tensor(quantizer));

  std::string_view float_op = this_thread().call->plan.name;
  if (kernel.float_op != nullptr) float_op = kernel.float_op;
  for (const c10::IValue& value : float_results(float_op, args)) {
    Tensor result = ordered(value.toTensor(), input, kernel.order);
    if (result.is_floating_point()) result = quantized_as(result, quantizer);
    results.emplace_back(write_result(out[results.size()], kernel.out, result, value.toTensor()));
  }
}

Rule& by_float_op(std::string_view names, const QuantizedKernel& kernel) {
  return rule(names, [kernel](Arguments args, Results& results) { answer_by_float_op(kernel, args, results); })
      .on(Flavour::kQuantized);
}

/// A quantizer that spreads a range of `width` over all values of the dtype. The range starts at 0, or is centred on 0.
at::QuantizerPtr covering(const at::PerTensorAffineQuantizer& input, double width, bool from_zero) {
  const ScalarType dtype = input.scalar_type();
  const double steps = dtype == at::kQInt32 ? 0x1p32 : 0x1p8;
  int64_t zero_point = 0;
  if (from_zero && dtype == at::kQInt8) zero_point = INT8_MIN;
  if (!from_zero && dtype == at::kQUInt8) zero_point = -INT8_MIN;
  return at::make_per_tensor_affine_quantizer(width / steps, zero_point, dtype);
}

at::QuantizerPtr sigmoid_quantizer(const at::PerTensorAffineQuantizer& input) {
  return covering(input, /*width=*/1, /*from_zero=*/true);
}

at::QuantizerPtr tanh_quantizer(const at::PerTensorAffineQuantizer& input) {
  return covering(input, /*width=*/2, /*from_zero=*/false);
}

// Mirrors quantized_batch_norm (quantized/cpu/Normalization.cpp).
Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& /*mean*/,
                  const Tensor& /*variance*/, double /*eps*/, double scale, int64_t zero_point) {
  require_rank(input, 2, 5, "input");
  require_whole(input);
  require(weight.defined() && bias.defined(), "expected a weight and a bias");
  require_sizes(weight, input.sym_size(1), "weight");
  require_sizes(bias, input.sym_size(1), "bias");
  if (is_empty(input)) return input.clone();
  const at::QuantizerPtr quantizer = at::make_per_tensor_affine_quantizer(scale, zero_point, input.scalar_type());
  if (input.dim() < 4) {
    // The kernel computes channels-last images of width 1, and makes those contiguous.
    const Sizes sizes = concat(input.sym_sizes(), Sizes(4 - input.dim(), 1));
    const Tensor images = dense(sizes, at::kByte, MemoryFormat::ChannelsLast).contiguous();
    const SizesRef strides = images.sym_strides().slice(0, input.dim());
    return quantized_as(view_of(images, input.sym_sizes(), strides, /*offset=*/0), quantizer);
  }
  return quantized_as(like(input, at::kByte, channels_last_for(input.dim())), quantizer);
}

// Mirrors quantized_clone (QTensor.cpp).
Tensor clone(const Tensor& self, std::optional<MemoryFormat> given_format) {
  MemoryFormat format = given_format.value_or(MemoryFormat::Contiguous);
  if (format == MemoryFormat::Preserve) format = self.suggest_memory_format();
  return quantized_as(like(self, at::kByte, format), quantizer_of(self));
}

// Mirrors equal_quantized_cpu (QTensor.cpp).
bool equal(const Tensor& self, const Tensor& other) {
  if (!self.is_quantized() || !other.is_quantized() || !same_sizes(self.sym_sizes(), other.sym_sizes())) return false;
  const at::QuantizerPtr ours = quantizer_of(self);
  const at::QuantizerPtr theirs = quantizer_of(other);
  if (ours->qscheme() != theirs->qscheme() || self.dtype() != other.dtype()) return false;
  if (per_tensor(ours) != nullptr) {
    if (!ours->equalTo(theirs)) return false;
  } else if (per_channel(ours)->axis() != per_channel(theirs)->axis()) {
    return false;
  }
  bool same_elements = self.is_alias_of(other) && self.sym_storage_offset() == other.sym_storage_offset();
  for (int64_t d = 0; d < self.dim(); ++d)
    same_elements = same_elements && (self.sym_size(d) == 1 || self.sym_stride(d) == other.sym_stride(d));
  if (!is_empty(self) && !same_elements) refuse_data_dependent();
  return true;
}

// Mirrors fill_quantized_ (Fill.cpp).
// It quantizes a float tensor of the same sizes, in the format that `self` suggests.
Tensor fill_(const Tensor& self, const c10::IValue& value) {
  if (value.isTensor()) require_rank(value.toTensor(), 0, 0, "the value");
  const bool is_complex = value.isTensor() ? value.toTensor().is_complex() : value.toScalar().isComplex();
  require(!is_complex, "the value can't be complex");
  return self.copy_(like(self, at::kFloat, self.suggest_memory_format()));
}

// Mirrors copy_ (Copy.cpp), for quantized tensors.
// The destination takes the source's quantizer, unless the source is float.
Tensor copy_(const Tensor& self, const Tensor& source) {
  require(self.is_quantized(), "can't copy the quantized {} into {}", source, self);
  require(expands_to(source.sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", source, self);
  require_dtype(source, Dtypes(self.scalar_type()) | at::kFloat, "the source");
  if (source.is_quantized()) {
    require(self.qscheme() == source.qscheme(), "can't copy between per-tensor and per-channel quantization");
    require_no_internal_overlap(self);
    at::set_quantizer_(self, quantizer_of(source));
  } else {
    const auto both_in = [&](MemoryFormat format) {
      return self.is_contiguous(format) && source.is_contiguous(format);
    };
    require(both_in(MemoryFormat::Contiguous) || both_in(MemoryFormat::ChannelsLast),
            "can't quantize {} into {}, as they are not contiguous in the same memory format", source, self);
    const auto* channels = per_channel(quantizer_of(self));
    require(channels == nullptr || channels->axis() <= 1 || source.is_contiguous(),
            "expected {} to be quantized along axis 0 or 1 for a channels_last source", self);
  }
  return self;
}

/// A tensor that is quantized per channel can be copied, but not restrided.
void require_flippable(const Tensor& self, const Ints& dims) {
  for (const int64_t dim : dims) {
    if (!is_empty(self) && size_at(self, dim) > 1 && self.sym_stride(dim) != 0) require_whole(self);
  }
}

/// Whether `mean` and `std` reduce the integers themselves, as they do for the innermost dimensions of a row-major
/// tensor. That kernel gives its result the input's format, which must suit the rank.
bool reduces_directly(const Tensor& self, const std::optional<Ints>& dims, bool keepdim) {
  const DimMask mask = dim_mask(dims.value_or(Ints()), self.dim());
  const size_t count = mask.count();
  const bool innermost = count == 0 || (self.dim() > 0 && (mask >> (self.dim() - count)).count() == count);
  if (!innermost || !self.is_contiguous()) return false;
  require(keepdim || self.suggest_memory_format() == MemoryFormat::Contiguous,
          "a result of fewer dimensions can't have the format of {}", self);
  return true;
}

// Mirrors the checks of mean_quantized_cpu (quantized/cpu/ReduceOps.cpp).
void check_mean(const Tensor& self, const std::optional<Ints>& dims, bool keepdim, std::optional<ScalarType> dtype) {
  const bool direct = dtype.value_or(self.scalar_type()) == self.scalar_type() && reduces_directly(self, dims, keepdim);
  require(direct || !dtype, "the mean of {} can't have dtype {}", self, dtype.value_or(at::kFloat));
}

// Mirrors the checks of std_quantized_cpu (quantized/cpu/ReduceOps.cpp).
void check_std(const Tensor& self, const std::optional<Ints>& dims, const std::optional<Scalar>& correction,
               bool keepdim) {
  require(self.dim() > 0 || !dims || dims->empty(), "expected no dim for the 0-dim tensor {}", self);
  const bool too_few = reduced_count(self, reduced_dims(self, dims)) == 1 && correction && !correction->equal(0);
  if (!too_few) reduces_directly(self, dims, keepdim);
}

/// index_select selects the first slice of `out`, and a per-channel one that was empty has no scale for that slice.
void require_selectable_out(const Out& out, const Tensor& self, int64_t dim, const Tensor& index) {
  const auto* channels = out->is_quantized() ? per_channel(quantizer_of(*out)) : nullptr;
  if (channels == nullptr || self.dim() <= 1 || is_empty(self)) return;
  // Along dimension 1 it copies to a contiguous destination without selecting.
  const Sizes sizes = with_size(self.sym_sizes(), wrap_dim(dim, self), index.sym_numel());
  if (wrap_dim(dim, self) == 1 && (out->is_contiguous() || !same_sizes(out->sym_sizes(), sizes))) return;
  require(is_empty(index) || !is_empty(channels->scales()), "{} has no channels", *out);
}

void require_elements(const Tensor& self) { require(!is_empty(self), "the input can't be empty, but is {}", self); }

// Mirrors _prelu_kernel_quantized_cpu (qrelu.cpp).
// A weight of another rank holds a number for each channel.
Tensor prelu(const Tensor& self, const Tensor& weight) {
  require_rank(self, 1, INT64_MAX, "self");
  require_same_dtype(self, weight);
  for (const Tensor& each : {self, weight}) require_whole(each);
  const Sizes ones(self.dim(), 1);
  Tensor slopes = as_float(weight);
  if (weight.dim() != self.dim()) {
    slopes = slopes.reshape_symint(self.dim() > 1 ? with_size(ones, /*dim=*/1, weight.sym_numel()) : ones);
  }
  const Tensor result = elementwise({self, slopes}, at::kByte);
  const bool broadcasts = !same_sizes(result.sym_sizes(), self.sym_sizes());
  return quantized_as(ordered(result, self, broadcasts ? Order::kAsFloat : Order::kSuggested), quantizer_of(self));
}

// Mirrors cat_quantized_cpu (quantized/cpu/TensorShape.cpp).
// Images that are dense in channels_last stay so when joined along the channels, even if they are row-major too.
Tensor cat(Tensors tensors, int64_t dim) {
  const auto first = std::ranges::find_if(tensors, &Tensor::is_quantized);
  const at::QuantizerPtr quantizer = quantizer_of(*first);
  bool joins_channels = true;
  for (Tensor& tensor : tensors) {
    require_dtype(tensor, quantizer->scalar_type(), "each tensor");
    require_whole(tensor);
    joins_channels = joins_channels && tensor.is_contiguous(MemoryFormat::ChannelsLast) && wrap_dim(dim, tensor) == 1;
    tensor = as_float(tensor);
  }
  const Tensor joined = at::cat(tensors, dim);
  const MemoryFormat format = joins_channels ? MemoryFormat::ChannelsLast : joined.suggest_memory_format();
  return quantized_as(like(joined, format), quantizer);
}

// Mirrors quantized_max_pool1d (quantized/cpu/Pooling.cpp).
// It pools an image of height 1.
Tensor max_pool1d(const Tensor& self, const Ints& kernel, const Ints& stride, const Ints& padding, const Ints& dilation,
                  bool ceil_mode) {
  const auto with_height = [](int64_t height, const Ints& width) {
    require(width.size() == 1, "expected one number, but got {}", c10::IntArrayRef(width));
    return Ints{height, width[0]};
  };
  const Ints kernel_2d = with_height(1, kernel);
  const Ints stride_2d = with_height(1, stride.empty() ? kernel : stride);
  const Ints padding_2d = with_height(0, padding);
  const Ints dilation_2d = with_height(1, dilation);
  const Tensor image = self.unsqueeze(-2);
  return at::quantized_max_pool2d(image, kernel_2d, stride_2d, padding_2d, dilation_2d, ceil_mode).squeeze(-2);
}

// Mirrors channel_shuffle_quantized_cpu.
Tensor channel_shuffle(const Tensor& self, const SymInt& groups) {
  require_rank(self, 4, 4, "self");
  require_dtype(self, at::kQUInt8, "self");
  require_whole(self);
  require(groups == 1 || (groups > 0 && self.sym_size(1) > 0 && self.sym_size(1) % groups == 0),
          "the channels of {} don't split into {} groups", self, groups);
  const Tensor shuffled = like(self, at::kByte, MemoryFormat::ChannelsLast);
  return quantized_as(shuffled.contiguous(self.suggest_memory_format()), quantizer_of(self));
}

// Mirrors quantized_index (TensorAdvancedIndexing.cpp).
// The kernel dequantizes, indexes and quantizes again. Each conversion takes the format that its input suggests.
Tensor index(const Tensor& self, const c10::IValue& indices) {
  require(self.is_quantized(), "an index can't be quantized");
  require_whole(self);
  const Tensor selected = self.dequantize().index(indices.toOptionalTensorList());
  return quantized_as(like(selected, selected.suggest_memory_format()), quantizer_of(self));
}

// Mirrors grid_sampler_2d_cpu (GridSampler.cpp), for a quantized input.
// Only qu8 has a kernel, but an empty result of another dtype is returned before that shows.
Tensor grid_sampler_2d(const Tensor& input, const Tensor& grid, int64_t mode, int64_t padding, bool align_corners) {
  const Tensor result = at::grid_sampler_2d(as_float(input), like(grid, at::kFloat), mode, padding, align_corners);
  if (input.scalar_type() != at::kQUInt8) {
    require(is_empty(result), "not implemented for {}", input.scalar_type());
    return quantized_as(result, at::make_unknown_quantizer(input.scalar_type()));
  }
  require(mode == 0, "only bilinear interpolation is implemented for {}", input);
  require_dtype(grid, at::kFloat, "grid");
  require_whole(input);
  return quantized_as(result, quantizer_of(input));
}

// Mirrors reflection_pad1d_out_quantized_cpu (ReflectionPad.cpp).
// The kernel resizes nothing, and the destination takes the input's quantizer.
Tensor reflection_pad1d_out(const Tensor& self, const Sizes& padding, const Tensor& out) {
  require_whole(self);
  require_sizes(out, at::reflection_pad1d_symint(as_float(self), padding).sym_sizes(), "out");
  at::set_quantizer_(out, quantizer_of(self));
  return out;
}

}  // namespace

FAKECHECK_RULES(quantized_kernels) {
  // Each by_float_op line mirrors the ops' QuantizedCPU kernels, such as relu_quantized_cpu (qrelu.cpp).
  by_float_op("relu relu_ gelu gelu_ hardtanh hardtanh_ leaky_relu leaky_relu_ threshold clamp", {});
  by_float_op("leaky_relu.out", {.out = OutUse::kIterated});
  by_float_op("hardtanh.out", {.out = OutUse::kIgnored});
  rule("_prelu_kernel", prelu).on(Flavour::kQuantized);
  by_float_op("sigmoid hardsigmoid", {.requantize = sigmoid_quantizer});
  by_float_op("hardsigmoid.out", {.out = OutUse::kCopied, .requantize = sigmoid_quantizer});
  by_float_op("tanh", {.requantize = tanh_quantizer});
  by_float_op("masked_fill_.Scalar masked_fill_.Tensor", {});
  by_float_op("_index_put_impl_", {})
      .check([](const Tensor& /*self*/, const c10::IValue& /*indices*/, const Tensor& values) {
        require(!values.is_quantized(), "the values must not be quantized");
      });
  by_float_op("flip", {.per_channel = PerChannel::kInputs}).check(require_flippable);
  rule("cat", cat).on(Flavour::kQuantized);
  rule("index.Tensor", index).on(Flavour::kQuantized);
  by_float_op("index_select max min max.dim min.dim topk", {.order = Order::kRowMajor});
  by_float_op("index_select.out", {.order = Order::kRowMajor, .per_channel = PerChannel::kOut})
      .check(require_selectable_out);
  by_float_op("max.unary_out min.unary_out", {.order = Order::kRowMajor}).check(require_elements);
  by_float_op("cat.out", {.order = Order::kRowMajor, .out = OutUse::kCopied});
  by_float_op("mean.dim", {.order = Order::kRowMajor}).check(check_mean);
  by_float_op("mean.out", {.order = Order::kRowMajor, .out = OutUse::kIgnored}).check(check_mean);
  by_float_op("std.correction", {.order = Order::kRowMajor}).check(check_std);
  by_float_op("std.correction_out", {.order = Order::kRowMajor, .out = OutUse::kIgnored}).check(check_std);
  rule("grid_sampler_2d", grid_sampler_2d).on(Flavour::kQuantized);
  by_float_op(
      "_adaptive_avg_pool2d _adaptive_avg_pool3d upsample_bilinear2d upsample_nearest2d _upsample_nearest_exact2d",
      {.order = Order::kDenseAndSuggested});
  by_float_op("upsample_nearest3d _upsample_nearest_exact3d", {.order = Order::kDenseAndSuggested})
      .check(require_elements);
  by_float_op("adaptive_avg_pool3d.out", {.order = Order::kDenseAndSuggested, .out = OutUse::kIgnored});
  by_float_op("reflection_pad2d", {.order = Order::kRowMajor});
  by_float_op("reflection_pad2d.out", {.per_channel = PerChannel::kInputs});
  rule("reflection_pad1d.out", reflection_pad1d_out).on(Flavour::kQuantized);
  rule("channel_shuffle", channel_shuffle).on(Flavour::kQuantized);
  rule("quantized_max_pool1d", max_pool1d).on(Flavour::kQuantized);
  by_float_op("quantized_max_pool2d", {.order = Order::kDenseAndSuggested, .float_op = "aten::max_pool2d"});
  by_float_op("quantized_max_pool3d", {.order = Order::kDenseAndSuggested, .float_op = "aten::max_pool3d"});
  rule("clone", clone).on(Flavour::kQuantized);
  rule("equal", equal).on(Flavour::kQuantized);
  rule("fill_.Scalar fill_.Tensor", fill_).on(Flavour::kQuantized);
  rule("quantized_batch_norm", batch_norm).on(Flavour::kQuantized);
  rule("copy_", copy_).on(Flavour::kQuantized);
}

}  // namespace fakecheck::fake
