// `convolution` and its backward, whose strides and errors are those of the back end that the real call chooses.
#include "fake/rules/convolution.h"

#include <ATen/ops/_nnpack_available.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/support/autocast.h"
#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake {

Sizes Convolution::output_extent(SizesRef input, SizesRef kernel) const {
  Sizes extent;
  for (size_t d = 0; d < input.size(); ++d) {
    const SlidingWindow window{kernel[d], stride[d], padding[d], dilation[d]};
    if (transposed) {
      const SymInt last_start = product({input[d] - 1, stride[d]});
      const SymInt margins = product({2, padding[d]});
      extent.push_back(sum_of({last_start, -margins, window.span(), output_padding[d]}));
    } else {
      extent.push_back(window.positions_in(input[d]));
    }
  }
  return extent;
}

MemoryFormat format_of(ConvBackend backend, const Tensor& input, const Tensor& weight) {
  if (backend != ConvBackend::Cudnn && !on_cpu()) return MemoryFormat::Contiguous;
  if (backend != ConvBackend::Cudnn) return at::native::_determine_backend_memory_format(input, weight, backend);
  // For cuDNN, LibTorch's own answer would depend on whether it was built with it.
  const MemoryFormat format = channels_last_for(weight.dim());
  const bool suggested = input.suggest_memory_format() == format || weight.suggest_memory_format() == format;
  const bool has_f64 = input.scalar_type() == at::kDouble || weight.scalar_type() == at::kDouble;
  return suggested && weight.dim() > 3 && !has_f64 ? format : MemoryFormat::Contiguous;
}

std::string_view kernel_of(ConvBackend backend) {
  if (!on_cpu()) return backend == ConvBackend::Cudnn ? "cudnn" : "main";
  return backend == ConvBackend::Slow2d || backend == ConvBackend::Slow3d ? "slow" : "main";
}

void require_summable(const Tensor& grad) {
  if (kFloats.has(grad.scalar_type())) return;
  Ints dims;
  for (int64_t d = 0; d < grad.dim(); ++d) {
    if (d != 1) dims.push_back(d);
  }
  grad.sum(dims, /*keepdim=*/false, grad.scalar_type());
}

void require_bias_dtype(ConvBackend backend, const Tensor& input, const Tensor& bias) {
  using enum ConvBackend;
  if (!bias.defined()) return;
  const bool copies_bias =
      backend == Slow3d || backend == SlowDilated2d || backend == SlowDilated3d || (backend == Slow2d && on_cpu());
  if (copies_bias) return;
  const bool adds_bias = backend == SlowTranspose2d && on_cpu();
  if (adds_bias && c10::canCast(bias.scalar_type(), input.scalar_type())) return;
  require_same_dtype(input, bias);
}

void require_small_output_padding(const Convolution& convolution) {
  for (size_t d = 0; d < convolution.stride.size(); ++d) {
    require(convolution.output_padding[d] < convolution.stride[d].max(convolution.dilation[d]),
            "output_padding {} must be less than the stride {} or the dilation {}", convolution.output_padding,
            convolution.stride, convolution.dilation);
  }
}

void require_weight_gradient(const Tensor& gradient, MemoryFormat format) {
  require(gradient.is_contiguous(format), "the weight's gradient {} is not in the input's format {}", gradient, format);
}

Convolution checked_convolution(const Tensor& weight, const Convolution& given) {
  require_rank(weight, 3, INT64_MAX, "the weight");
  const size_t spatial = weight.dim() - 2;
  Convolution all{.stride = per_dimension(given.stride, spatial, "stride"),
                  .padding = per_dimension(given.padding, spatial, "padding"),
                  .dilation = per_dimension(given.dilation, spatial, "dilation"),
                  .output_padding = per_dimension(given.output_padding, spatial, "output_padding"),
                  .transposed = given.transposed,
                  .may_use_cudnn = given.may_use_cudnn};
  require_at_least(all.stride, 1, "stride");
  require_at_least(all.padding, 0, "padding");
  require_at_least(all.dilation, 0, "dilation");
  require_at_least(all.output_padding, 0, "output_padding");
  return all;
}

Sizes convolved_sizes(const Tensor& input, const Tensor& weight, const Convolution& convolution, const SymInt& groups) {
  require(groups > 0, "groups must be positive, but is {}", groups);
  require_rank(input, weight.dim(), weight.dim(), "the input");
  const SizesRef filters = weight.sym_sizes();
  require(filters[0] >= groups && filters[0] % groups == 0, "the weight {} doesn't split into {} groups", weight,
          groups);
  const SymInt in_channels = convolution.transposed ? filters[0] : filters[1] * groups;
  require(input.sym_sizes()[1].sym_eq(in_channels), "the weight {} in {} groups takes {} channels, but the input is {}",
          weight, groups, in_channels, input);
  const Sizes extent = convolution.output_extent(input.sym_sizes().slice(2), filters.slice(2));
  if (!convolution.transposed) require_at_least(extent, 1, "the size of the output");
  const SymInt out_channels = convolution.transposed ? filters[1] * groups : filters[0];
  return concat({input.sym_sizes()[0], out_channels}, extent);
}

namespace {

/// A call as the back ends see it, where a 1-d convolution is a 2-d one of height 1.
struct BackendCall {
  Convolution convolution;
  Tensor input;
  Tensor weight;
  SymInt groups;
  Sizes output;
  ConvBackend backend = ConvBackend::Cudnn;
};

Tensor with_height(const Tensor& tensor) {
  Sizes sizes = sizes_of(tensor);
  Sizes strides = strides_of(tensor);
  strides.insert(strides.begin() + 2, sizes[2] * strides[2]);
  sizes.insert(sizes.begin() + 2, 1);
  return view_of(tensor, sizes, strides, tensor.sym_storage_offset());
}

Tensor without_height(const Tensor& tensor) {
  const DimMask height(1U << 2U);
  restride(tensor, reduced_sizes(tensor.sym_sizes(), height, /*keepdim=*/false),
           reduced_sizes(tensor.sym_strides(), height, /*keepdim=*/false));
  return tensor;
}

void add_height(BackendCall& call) {
  call.input = with_height(made_contiguous(call.input));
  call.weight = with_height(call.weight);
  call.output.insert(call.output.begin() + 2, 1);
  Convolution& each = call.convolution;
  for (Sizes* ones : {&each.stride, &each.dilation}) ones->insert(ones->begin(), 1);
  for (Sizes* zeros : {&each.padding, &each.output_padding}) zeros->insert(zeros->begin(), 0);
}

/// The check for overflow in select_conv_backend would itself overflow on a symbolic padding. Only the choice of NNPACK
/// depends on the padding, and that needs oneDNN to be off. Otherwise one that is enough for any kernel stands in.
Sizes plain_padding(const BackendCall& call) {
  constexpr int64_t kAmple = int64_t{1} << 30;
  const bool has_mkldnn = at::hasMKLDNN() && at::globalContext().userEnabledMkldnn();
  const bool may_use_nnpack = call.input.scalar_type() == at::kFloat && !has_mkldnn;
  Sizes padding = call.convolution.padding;
  for (SymInt& each : padding) {
    if (each.is_heap_allocated()) each = may_use_nnpack ? each.guard_int(__FILE__, __LINE__) : kAmple;
  }
  return padding;
}

/// A single image goes to other back ends than a batch does, and an unbacked size gets the answer for a batch.
Tensor with_plain_batch(const Tensor& input) {
  if (hint_of(input.sym_sizes()[0])) return input;
  return view_of(input, with_size(input.sym_sizes(), 0, 2), input.sym_strides(), input.sym_storage_offset());
}

ConvBackend backend_for(const BackendCall& call, const Tensor& bias) {
  const SymInt& batch = call.input.sym_sizes()[0];
  const SymInt& channels = call.input.sym_sizes()[1];
  if (TORCH_GUARD_OR_FALSE(batch.sym_eq(0)) || channels == 0) return ConvBackend::Empty;
  require(!is_empty(call.input), "only the batch or the channels may be empty, but the input is {}", call.input);
  if (on_cuda()) return cuda_backend(call.input, call.weight, call.convolution, call.groups);
  if (!on_cpu()) return ConvBackend::Cudnn;
  const Convolution& each = call.convolution;
  return at::native::select_conv_backend(with_plain_batch(call.input), call.weight, bias, each.stride,
                                         plain_padding(call), each.dilation, each.transposed, each.output_padding,
                                         call.groups, std::nullopt);
}

BackendCall backend_call(const Tensor& input, const Tensor& weight, const Tensor& bias, const Convolution& given,
                         const SymInt& groups) {
  BackendCall call{checked_convolution(weight, given), input, weight, groups, /*output=*/{}};
  call.output = convolved_sizes(input, weight, call.convolution, groups);
  if (bias.defined()) require_sizes(bias, call.output[1], "the bias");
  if (weight.dim() == 3) add_height(call);
  call.backend = backend_for(call, bias);
  return call;
}

bool is_mkldnn(ConvBackend backend) {
  return backend == ConvBackend::Mkldnn || backend == ConvBackend::MkldnnTranspose;
}

/// Whether the back end runs on one group at a time, and the results are concatenated.
bool splits_groups(const BackendCall& call) {
  using enum ConvBackend;
  const bool takes_groups = is_mkldnn(call.backend) || call.backend == Slow3d || call.backend == Cudnn ||
                            call.backend == CudaDepthwise2d || call.backend == CudaDepthwise3d;
  return !takes_groups && call.groups != 1;
}

Tensor one_group(const Tensor& tensor, int64_t dim, const SymInt& groups) {
  const Sizes sizes = with_size(tensor.sym_sizes(), dim, tensor.sym_sizes()[dim] / groups);
  return made_contiguous(view_of(tensor, sizes, tensor.sym_strides(), 0), tensor.suggest_memory_format());
}

/// Replaces the operands with those that the kernel gets, and returns its format. The kernel picks that from
/// the new strides, so it may differ from the first choice where sizes of 1 make them ambiguous.
MemoryFormat prepare_operands(BackendCall& call) {
  const MemoryFormat format = format_of(call.backend, call.input, call.weight);
  call.input = made_contiguous(call.input, format);
  if (call.backend != ConvBackend::Cudnn) call.weight = made_contiguous(call.weight, format);
  if (splits_groups(call)) {
    call.input = one_group(call.input, /*dim=*/1, call.groups);
    call.weight = one_group(call.weight, /*dim=*/0, call.groups);
  }
  return format_of(call.backend, call.input, call.weight);
}

/// A result whose groups lie along `dim`.
Tensor concatenated_groups(const BackendCall& call, SizesRef sizes, int64_t dim, ScalarType dtype,
                           MemoryFormat format) {
  if (!splits_groups(call)) return dense(sizes, dtype, format);
  require_joinable(dtype);
  const Tensor group = dense(with_size(sizes, dim, sizes[dim] / call.groups), dtype, format);
  return in_format_of(group, sizes);
}

/// oneDNN's transposed 2-d kernel ignores the dilation of a window of one pixel.
void require_positive_dilation(const BackendCall& call) {
  if (call.backend == ConvBackend::CudaDepthwise2d) return;
  const bool may_ignore = call.backend == ConvBackend::MkldnnTranspose && call.weight.dim() == 4;
  const Sizes& dilation = call.convolution.dilation;
  for (size_t d = 0; d < dilation.size(); ++d) {
    require(dilation[d] >= 1 || (may_ignore && call.weight.sym_sizes()[d + 2] == 1),
            "dilation must be at least 1, but is {}", dilation);
  }
}

/// `result` has the sizes of the output, or of a gradient. PyTorch doesn't ask cuDNN for an empty one.
void require_runnable(const BackendCall& call, SizesRef result) {
  require_positive_dilation(call);
  if (is_empty(call.weight)) {
    const bool is_skipped = on_cuda() && call.backend == ConvBackend::Cudnn && product(result) == 0;
    require(is_skipped || call.backend == ConvBackend::CudaDepthwise3d, "the weight can't be empty, but is {}",
            call.weight);
  }
  const bool may_be_empty = call.backend == ConvBackend::MkldnnTranspose || call.backend == ConvBackend::Cudnn;
  require_at_least(call.output, may_be_empty ? 0 : 1, "the size of the output");
  if (call.convolution.transposed && !is_mkldnn(call.backend)) require_small_output_padding(call.convolution);
}

/// No kernel runs on an empty input: it is multiplied by the weight, and viewed in the output's sizes.
Tensor empty_output(const BackendCall& call, const Tensor& bias) {
  const bool no_channels = call.input.sym_sizes()[1] == 0;
  const Tensor flat = call.weight.new_empty_symint({call.weight.sym_numel()});
  Tensor output = no_channels ? call.input.view(-1).mul(flat) : call.input.mul(flat.select(0, 0));
  if (bias.defined()) output.add_(bias.select(0, 0));
  return output.view_symint(no_channels ? with_size(call.output, 1, 0) : call.output);
}

Tensor backend_output(BackendCall& call, const Tensor& bias) {
  if (call.backend == ConvBackend::Empty) return empty_output(call, bias);
  require_runnable(call, call.output);
  require_same_dtype(call.input, call.weight);
  require_same_device(call.input, call.weight);
  require_same_device(call.input, bias);
  if (on_cpu() || TORCH_GUARD_OR_TRUE(product(call.output).sym_ne(0)))
    require_kernel(call.input.scalar_type(), kernel_of(call.backend));
  if (on_cuda() && bias.defined() && is_empty(call.weight)) bias.add(bias);  // rejects a dtype that `add` lacks
  require_bias_dtype(call.backend, call.input, bias);
  const MemoryFormat format = prepare_operands(call);
  return concatenated_groups(call, call.output, /*dim=*/1, call.input.scalar_type(), format);
}

/// Adds the guards that every back end needs, so that only those that choose between back ends are left.
void add_shared_guards(const Tensor& input, const Tensor& weight, const Convolution& given, const SymInt& groups) {
  convolved_sizes(input, weight, checked_convolution(weight, given), groups);
  for (const Tensor& operand : {input, weight}) {
    (void)operand.is_contiguous_or_false();
    if (operand.dim() > 3) (void)operand.is_contiguous_or_false(operand.suggest_memory_format());
  }
}

bool has_symbols(const Tensor& input, const Tensor& weight, const Convolution& given, const SymInt& groups) {
  const auto is_symbolic = [](const Tensor& each) { return each.unsafeGetTensorImpl()->has_symbolic_sizes_strides(); };
  const auto any_symbol = [](const Sizes& numbers) { return std::ranges::any_of(numbers, &SymInt::is_heap_allocated); };
  return is_symbolic(input) || is_symbolic(weight) || any_symbol(given.stride) || any_symbol(given.padding) ||
         any_symbol(given.dilation) || groups.is_heap_allocated();
}

Tensor convolved(const Tensor& input, const Tensor& weight, const Tensor& bias, const Convolution& given,
                 const SymInt& groups) {
  const auto compute = [&] {
    BackendCall call = backend_call(input, weight, bias, given, groups);
    const Tensor output = backend_output(call, bias);
    return weight.dim() == 3 ? without_height(output) : output;
  };
  if (!has_symbols(input, weight, given, groups)) return compute();
  add_shared_guards(input, weight, given, groups);
  return without_needless_guards([&] { return Tensors{compute()}; }).front();
}

// Mirrors convolution (Convolution.cpp).
Tensor convolution(const Tensor& input, const Tensor& weight, const Tensor& bias, const Sizes& stride,
                   const Sizes& padding, const Sizes& dilation, bool transposed, const Sizes& output_padding,
                   const SymInt& groups) {
  return convolved(input, weight, bias, {stride, padding, dilation, output_padding, transposed}, groups);
}

// Mirrors _convolution (Convolution.cpp).
Tensor convolution_with_flags(const Tensor& input, const Tensor& weight, const Tensor& bias, const Sizes& stride,
                              const Sizes& padding, const Sizes& dilation, bool transposed, const Sizes& output_padding,
                              const SymInt& groups, bool /*benchmark*/, bool /*deterministic*/, bool may_use_cudnn) {
  return convolved(input, weight, bias, {stride, padding, dilation, output_padding, transposed, may_use_cudnn}, groups);
}

/// oneDNN has kernels for these inputs too.
constexpr Dtypes kQuantized = Dtypes(at::kByte) | at::kChar | at::kFloat8_e4m3fn;

/// oneDNN converts the weight to the dtype that it computes in, if it can.
void require_convertible(const Tensor& weight, ScalarType dtype) {
  const Dtypes halves = dtype == at::kBFloat16 ? kBF16 : kBF16 | kF16;
  require_dtype(weight, kQuantized | at::kFloat8_e5m2 | halves | at::kFloat, "the weight");
}

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

Gradients empty_gradients(const BackendCall& call, const std::optional<Sizes>& bias_sizes, Wanted wanted) {
  require(!wanted.bias || bias_sizes.has_value(), "the bias gradient of an empty input needs bias_sizes");
  return {wanted.input ? like(call.input) : Tensor(), wanted.weight ? like(call.weight) : Tensor(),
          wanted.bias ? dense(bias_sizes.value_or(Sizes()), call.weight.scalar_type()) : Tensor()};
}

/// Whether each pixel of the output comes from the same one of the input, so that nothing needs unfolding.
bool is_pointwise(const BackendCall& call) {
  const Convolution& each = call.convolution;
  return product(call.weight.sym_sizes().slice(2)) == 1 && product(each.stride) == 1 && sum_of(each.padding) == 0 &&
         !each.is_dilated();
}

/// The dilated kernels add each image's sum to the bias's gradient, and integers sum to i64.
void require_accumulable(ScalarType dtype) {
  if (!kFloats.has(dtype)) dense({1}, dtype).add_(dense({1, 2}, dtype).sum(1));
}

void require_gradient_dtypes(const BackendCall& call, const Tensor& grad, Wanted wanted) {
  using enum ConvBackend;
  // For the input's gradient, the transposed 2-d kernel uses the input's dtype only to unfold `grad` into.
  const bool uses_input = wanted.weight || (wanted.input && (call.backend != SlowTranspose2d || !is_pointwise(call)));
  if (uses_input || is_mkldnn(call.backend)) require_same_dtype(grad, call.input);
  if (wanted.input && is_mkldnn(call.backend)) require_convertible(call.weight, grad.scalar_type());
  if (wanted.input && call.backend != Mkldnn) require_same_dtype(grad, call.weight);

  if (call.backend == SlowDilated2d || call.backend == SlowDilated3d) {
    require_kernel(call.input.scalar_type(), kernel_of(call.backend));
    if (wanted.bias) require_accumulable(grad.scalar_type());
  } else if (wanted.only_bias() && call.backend != SlowTranspose3d) {
    // For the bias's gradient alone, most kernels only sum.
    require_summable(splits_groups(call) ? one_group(grad, /*dim=*/1, call.groups) : grad);
  } else if (wanted.any()) {
    require_kernel((wanted.input ? grad : call.input).scalar_type(), "backward");
    if (wanted.only_bias()) require_summable(grad);
  }
}

// Mirrors cudnn_convolution_backward (ConvShared.cpp), where each gradient's format follows from its two factors.
Gradients cuda_gradients(BackendCall& call, const Tensor& grad, Wanted wanted) {
  const ScalarType dtype = grad.scalar_type();
  if (call.backend == ConvBackend::Cudnn) require_same_dtype(call.input, call.weight);
  if (wanted.input) require_same_dtype(grad, call.weight);
  if (wanted.weight) require_same_dtype(grad, call.input);
  const bool computes = wanted.input || (wanted.weight && !is_empty(call.weight));
  if (computes && !is_empty(grad)) require_kernel(dtype, kernel_of(call.backend));

  Tensor input = call.input;
  if (wanted.weight) input = made_contiguous(input, format_of(call.backend, input, call.weight));
  const MemoryFormat format = input.suggest_memory_format();
  const bool has_format =
      call.convolution.transposed ? grad.is_contiguous_or_false(format) : grad.suggest_memory_format() == format;
  const Tensor formatted_grad = has_format ? grad : like(grad, format);
  const auto gradient = [&](const Tensor& of, int64_t dim, const Tensor& factor) {
    const MemoryFormat result_format = format_of(call.backend, formatted_grad, factor);
    return concatenated_groups(call, of.sym_sizes(), dim, dtype, result_format);
  };
  const Tensor channels = dense({1, grad.sym_size(1)}, dtype);
  return {wanted.input ? gradient(input, /*dim=*/1, call.weight) : Tensor(),
          wanted.weight ? gradient(call.weight, /*dim=*/0, input) : Tensor(), wanted.bias ? channels.sum(0) : Tensor()};
}

/// Whether the back end checks its arguments even if no gradient is wanted.
bool always_checks(ConvBackend backend) {
  using enum ConvBackend;
  return !on_cpu() || backend == SlowDilated2d || backend == SlowDilated3d;
}

/// Whether the back end sums the bias's gradient without looking at the sizes.
bool only_sums(ConvBackend backend, Wanted wanted) {
  using enum ConvBackend;
  if (!on_cpu()) return !wanted.input && !wanted.weight && backend == Cudnn;
  return wanted.only_bias() && (backend == Slow2d || backend == Slow3d || backend == SlowTranspose2d);
}

/// The slow CPU kernels go through the input's batch, and never compare it with the gradient's. The transposed ones
/// fail where the gradient has too few images.
void require_gradient_sizes(const BackendCall& call, const Tensor& grad) {
  using enum ConvBackend;
  const SymInt& batch = grad.sym_sizes()[0];
  const bool unfolds = call.backend == Slow2d || call.backend == Slow3d;
  const bool selects = call.backend == SlowTranspose2d || call.backend == SlowTranspose3d;
  const bool takes_batch = on_cpu() && (unfolds || (selects && TORCH_GUARD_OR_FALSE(batch.sym_ge(call.output[0]))));
  require_sizes(grad, takes_batch ? with_size(call.output, 0, batch) : call.output, "grad_output");
}

Gradients gradients(BackendCall& call, const Tensor& grad, Wanted wanted) {
  if (!wanted.any() && !always_checks(call.backend)) return {};
  require_runnable(call, wanted.input ? call.input.sym_sizes() : call.weight.sym_sizes());
  const bool is_slow_2d = call.backend == ConvBackend::Slow2d || call.backend == ConvBackend::SlowTranspose2d;
  const bool ignores_sizes = only_sums(call.backend, wanted) || (on_cuda() && !wanted.input && is_empty(call.weight));
  if (!ignores_sizes) require_gradient_sizes(call, grad);
  if (!on_cpu()) return cuda_gradients(call, grad, wanted);
  require_gradient_dtypes(call, grad, wanted);

  const ScalarType dtype = grad.scalar_type();
  const Sizes input_sizes = sizes_of(call.input);
  const Sizes weight_sizes = sizes_of(call.weight);
  const MemoryFormat format = prepare_operands(call);
  const MemoryFormat weight_format = is_slow_2d ? call.weight.suggest_memory_format() : format;
  if (wanted.weight && weight_format != format) require_weight_gradient(like(call.weight, weight_format), format);
  // oneDNN gets the bias's gradient together with the weight's, and returns both.
  const bool has_weight = wanted.weight || (wanted.bias && is_mkldnn(call.backend));
  SymInt channels = ignores_sizes ? grad.sym_size(1) : call.output[1];
  if (wanted.bias && splits_groups(call)) require_joinable(dtype);
  if (ignores_sizes && splits_groups(call)) channels = channels / call.groups * call.groups;
  return {wanted.input ? concatenated_groups(call, input_sizes, /*dim=*/1, dtype, format) : Tensor(),
          has_weight ? concatenated_groups(call, weight_sizes, /*dim=*/0, dtype, weight_format) : Tensor(),
          wanted.bias ? dense({channels}, dtype) : Tensor()};
}

/// The dilated kernels take an input without a batch, and so does `convolution_backward` for them.
bool is_unbatched_dilated(const Tensor& input, const Tensor& weight, const Convolution& given, const SymInt& groups) {
  const bool is_unbatched = weight.dim() > 3 && input.dim() == weight.dim() - 1;
  if (!is_unbatched || given.transposed || groups != 1) return false;
  return on_cuda() ? given.is_dilated() || weight.dim() == 5 : on_cpu() && given.is_dilated();
}

Gradients unbatched_gradients(const Tensor& grad, const Tensor& input, const Tensor& weight, const Convolution& given,
                              Wanted wanted) {
  if (on_cpu() && grad.dim() == input.dim() && is_empty(grad) &&
      !is_empty(input)) {  // the kernel takes an output of no pixels
    return {wanted.input ? row_major_like(input) : Tensor(), wanted.weight ? row_major_like(weight) : Tensor(),
            wanted.bias ? dense({weight.sym_size(0)}, weight.scalar_type()) : Tensor()};
  }
  const Tensor batch = row_major_like(input.unsqueeze(0));
  BackendCall call = backend_call(batch, weight, /*bias=*/{}, given, /*groups=*/1);
  require(!is_mkldnn(call.backend) && call.backend != ConvBackend::Cudnn, "expected an input with a batch, but got {}",
          input);
  call.backend = weight.dim() == 4 ? ConvBackend::SlowDilated2d : ConvBackend::SlowDilated3d;
  require(format_of(call.backend, call.input, weight) == MemoryFormat::Contiguous,
          "an input without a batch can't take the format of the weight {}", weight);
  Gradients results = gradients(call, grad.unsqueeze(0), wanted);
  if (wanted.input) std::get<0>(results) = row_major_like(input);
  return results;
}

Gradients batched_gradients(const Tensor& grad, const Tensor& input, const Tensor& weight,
                            const std::optional<Sizes>& bias_sizes, const Convolution& given, const SymInt& groups,
                            Wanted wanted) {
  BackendCall call = backend_call(input, weight, /*bias=*/{}, given, groups);
  require_rank(grad, input.dim(), input.dim(), "grad_output");
  const auto is_zero = [](const SymInt& each) { return each == 0; };
  require(given.transposed || std::ranges::all_of(given.output_padding, is_zero),
          "only a transposed convolution takes an output_padding, but it is {}", given.output_padding);
  const bool is_1d = weight.dim() == 3;
  Gradients results;
  if (call.backend == ConvBackend::Empty) {
    results = empty_gradients(call, bias_sizes, wanted);
  } else {
    results = gradients(call, is_1d ? with_height(grad) : grad, wanted);
  }
  if (is_1d && wanted.input) without_height(std::get<0>(results));
  if (is_1d && wanted.weight) without_height(std::get<1>(results));
  return results;
}

// Mirrors convolution_backward (Convolution.cpp).
Gradients convolution_backward(const Tensor& grad, const Tensor& input, const Tensor& weight,
                               const std::optional<Sizes>& bias_sizes, const Sizes& stride, const Sizes& padding,
                               const Sizes& dilation, bool transposed, const Sizes& output_padding,
                               const SymInt& groups, const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  const Convolution given{stride, padding, dilation, output_padding, transposed};
  if (is_unbatched_dilated(input, weight, given, groups))
    return unbatched_gradients(grad, input, weight, given, wanted);
  if (!has_symbols(input, weight, given, groups))
    return batched_gradients(grad, input, weight, bias_sizes, given, groups, wanted);
  add_shared_guards(input, weight, given, groups);
  const Tensors results = without_needless_guards([&] {
    const auto [of_input, of_weight, of_bias] =
        batched_gradients(grad, input, weight, bias_sizes, given, groups, wanted);
    return Tensors{of_input, of_weight, of_bias};
  });
  return {results[0], results[1], results[2]};
}

// Mirrors mkldnn_convolution (mkldnn/Conv.cpp).
Tensor mkldnn_convolution(const Tensor& input, const Tensor& weight, const Tensor& bias, const Sizes& padding,
                          const Sizes& stride, const Sizes& dilation, const SymInt& groups) {
  const Convolution convolution = checked_convolution(weight, {stride, padding, dilation, /*output_padding=*/{0}});
  const Sizes sizes = convolved_sizes(input, weight, convolution, groups);
  if (bias.defined()) require_sizes(bias, sizes[1], "the bias");
  const ScalarType dtype = input.scalar_type();
  const MemoryFormat format = format_of(ConvBackend::Mkldnn, input, weight);
  // A contiguous result is converted from oneDNN's layout, which has no f8e5m2.
  const Dtypes if_unconverted = format == MemoryFormat::Contiguous ? Dtypes() : at::kFloat8_e5m2;
  require_kernel(dtype, mkldnn_dtypes() | kQuantized | if_unconverted);
  require(torch_since(14) || dtype != at::kFloat8_e4m3fn || format != MemoryFormat::Contiguous,
          "a contiguous result can't have dtype {}", dtype);
  require_at_least(convolution.dilation, 1, "dilation");
  require_at_least(weight.sym_sizes().slice(2), 1, "the size of the kernel");
  require_convertible(weight, dtype);
  require_dtype_if_given(bias, (Dtypes(dtype) | at::kFloat) - kQuantized - kFloat8s, "the bias");
  return dense(sizes, dtype, format);
}

// Mirrors _nnpack_spatial_convolution (NNPACK.cpp).
Tensor nnpack_convolution(const Tensor& input, const Tensor& weight, const Tensor& bias, const Sizes& padding,
                          const Sizes& stride) {
  require(at::_nnpack_available(), "NNPACK is not available");
  require_rank(weight, 4, 4, "the weight");
  const Convolution convolution =
      checked_convolution(weight, {stride, padding, /*dilation=*/{1}, /*output_padding=*/{0}});
  const Sizes sizes = convolved_sizes(input, weight, convolution, /*groups=*/1);
  for (const Tensor& each : {input, weight, bias}) require_dtype_if_given(each, at::kFloat, "each tensor");
  for (size_t d = 0; d < 2; ++d) {
    require(convolution.padding[d] < trailing(weight, 2)[d], "padding {} must be less than the kernel of {}", padding,
            weight);
  }
  // NNPACK's algorithm for a batch works on tiles, which must hold the kernel.
  constexpr int64_t kTile = 16;
  const c10::SymBool is_tiled = sizes[0].sym_ne(1) & product(convolution.stride).sym_eq(1);
  require(~is_tiled | weight.sym_size(2).max(weight.sym_size(3)).sym_le(kTile),
          "NNPACK takes a batch only with a kernel of at most {}, but the weight is {}", kTile, weight);
  return dense(sizes, at::kFloat);
}

}  // namespace

FAKECHECK_RULES(convolution) {
  remembered(rule("convolution", convolution)).mixed_devices();
  rule("_convolution", convolution_with_flags).mixed_devices();
  remembered(rule("convolution_backward", convolution_backward));
  rule("_nnpack_spatial_convolution", nnpack_convolution);
  rule("mkldnn_convolution", mkldnn_convolution);
}

}  // namespace fakecheck::fake
