// The kernels behind `convolution`, called directly, and the ops that unfold images into columns.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/convolution.h"

namespace fakecheck::fake {
namespace {

void require_window(const Convolution& convolution, SizesRef kernel, size_t spatial) {
  require_count(kernel, spatial, "kernel_size");
  require_count(convolution.stride, spatial, "stride");
  require_count(convolution.padding, spatial, "padding");
  require_count(convolution.dilation, spatial, "dilation");
  require_at_least(kernel, 1, "kernel_size");
  require_at_least(convolution.stride, 1, "stride");
  require_at_least(convolution.dilation, 1, "dilation");
}

/// The sizes of the output, with a batch if the input has one.
Sizes output_sizes(const Tensor& input, const SymInt& channels, SizesRef kernel, const Convolution& convolution) {
  const Sizes extent = convolution.output_extent(trailing(input, kernel.size()), kernel);
  require_at_least(extent, 1, "the size of the output");
  const SizesRef batch = leading(input, kernel.size() + 1);
  return concat(concat(batch, channels), extent);
}

Tensor output_of(const Out& out, ConvBackend backend, const Tensor& input, const Tensor& weight, const Tensor& bias,
                 SizesRef sizes) {
  const ScalarType dtype = input.scalar_type();
  require_kernel(dtype, kernel_of(backend));
  const bool unfolds = backend == ConvBackend::Slow2d || backend == ConvBackend::Slow3d;
  const bool takes_out_dtype = on_cuda() && unfolds && is_empty(input);
  if ((unfolds && on_cpu()) || !is_empty(input)) require_same_dtype(input, weight);
  require_bias_dtype(backend, input, bias);
  const MemoryFormat format = format_of(backend, input, weight);
  Tensor output = dense(sizes, takes_out_dtype ? out.dtype_or(dtype) : dtype, format);
  if (backend == ConvBackend::Slow2d && on_cpu()) restriding(*out, output);
  const bool copies_bias = unfolds || backend == ConvBackend::SlowTranspose2d;
  if (bias.defined() && copies_bias) require_copyable_from(*out, bias, sizes);
  return output;
}

/// For the kernels that multiply the unfolded input by the weight as a matrix.
Sizes unfolded_output_sizes(const Tensor& input, const Tensor& weight, const Sizes& kernel, const Sizes& stride,
                            const Sizes& padding, int64_t spatial) {
  const Convolution convolution{.stride = stride, .padding = padding, .dilation = Sizes(spatial, 1)};
  require_window(convolution, kernel, spatial);
  require_rank(input, spatial + 2, spatial + 2, "the input");
  require_at_least(trailing(input, spatial), 1, "the size of the input");
  require(!is_empty(weight) && (weight.dim() == 2 || weight.dim() == spatial + 2),
          "the weight must be a matrix or have {} dimensions, and not be empty, but is {}", spatial + 2, weight);
  return output_sizes(input, weight.sym_size(0), kernel, convolution);
}

Sizes slow_2d_sizes(const Tensor& input, const Tensor& weight, const Sizes& kernel, const Sizes& stride,
                    const Sizes& padding) {
  Sizes sizes = unfolded_output_sizes(input, weight, kernel, stride, padding, /*spatial=*/2);
  const SymInt channels = product(trailing(weight, weight.dim() - 1)) / product(kernel);
  require(input.sym_size(1) == channels || (on_cpu() && input.sym_size(1) == 0),
          "the weight {} takes {} channels, but the input is {}", weight, channels, input);
  return sizes;
}

// Mirrors slow_conv2d_forward_out_cpu (ConvolutionMM2d.cpp).
Tensor slow_conv2d(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& kernel, const Tensor& bias,
                   const Sizes& stride, const Sizes& padding) {
  const Sizes sizes = slow_2d_sizes(input, weight, kernel, stride, padding);
  if (bias.defined()) require_sizes(bias, sizes[1], "the bias");
  return output_of(out, ConvBackend::Slow2d, input, weight, bias, sizes);
}

// Mirrors slow_conv2d_backward_weight_out_cpu_template (ConvolutionMM2d.cpp).
void require_cpu_weight_gradient(const Tensor& input, const Tensor& weight, const Sizes& kernel, const Sizes& stride,
                                 const Sizes& padding) {
  const MemoryFormat format = format_of(ConvBackend::Slow2d, input, weight);
  require_weight_gradient(in_format_of(weight), format);
  // With a window of one pixel the columns are a view of the input, which this kernel never makes contiguous.
  const bool is_pointwise = product(kernel) * product(stride) == 1 && same_sizes(padding, {0, 0});
  if (!is_pointwise) return;
  const SymInt pixels = product(trailing(input, 2));
  if (format == MemoryFormat::Contiguous) {
    input.view_symint({input.sym_size(0), input.sym_size(1), pixels});
  } else if (!is_dense(input)) {
    const Sizes columns{input.sym_size(0), pixels, input.sym_size(1)};
    input.as_strided_symint(columns, dense_strides(columns));  // rejects an input whose storage is too small
  }
}

// Mirrors slow_conv2d_backward_cpu (ConvolutionMM2d.cpp).
auto slow_conv2d_backward(const Tensor& grad, const Tensor& input, const Tensor& weight, const Sizes& kernel,
                          const Sizes& stride, const Sizes& padding, const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  if (wanted.input || wanted.weight) {
    require_sizes(grad, slow_2d_sizes(input, weight, kernel, stride, padding), "grad_output");
    require_kernel(input.scalar_type(), "backward");
    if (on_cpu() || !is_empty(input)) require_same_dtype(grad, input);
  }
  if (wanted.input && (on_cpu() || !is_empty(input))) require_same_dtype(grad, weight);
  if (wanted.weight && on_cpu()) require_cpu_weight_gradient(input, weight, kernel, stride, padding);
  if (wanted.bias) require_summable(grad);
  const ScalarType dtype = grad.scalar_type();
  const DimMask all_but_channels(0b1101);
  return std::tuple{
      wanted.input ? like(input, dtype, format_of(ConvBackend::Slow2d, input, weight)) : Tensor(),
      wanted.weight ? like(weight, dtype, format_on_cpu(weight)) : Tensor(),
      wanted.bias ? dense(reduced_sizes(grad.sym_sizes(), all_but_channels, /*keepdim=*/false), dtype) : Tensor()};
}

// Mirrors slow_conv2d_backward_out_cpu (ConvolutionMM2d.cpp).
auto slow_conv2d_backward_out(const Out& out, const Tensor& grad, const Tensor& input, const Tensor& weight,
                              const Sizes& kernel, const Sizes& stride, const Sizes& padding, const Tensor& grad_input,
                              const Tensor& grad_weight, const Tensor& grad_bias) {
  const auto [of_input, of_weight, of_bias] =
      slow_conv2d_backward(grad, input, weight, kernel, stride, padding, /*output_mask=*/{true, true, true});
  const bool takes_out_dtype = on_cuda() && is_empty(input);
  const ScalarType dtype = takes_out_dtype ? out.dtype_or(of_input.scalar_type()) : of_input.scalar_type();
  write_to(grad_input, like(of_input, dtype), Resize::kAlwaysResult);
  write_to(grad_weight, takes_out_dtype ? like(of_weight, grad_weight.scalar_type()) : of_weight,
           Resize::kAlwaysResult);
  resize(grad_bias, of_bias.sym_sizes());
  return std::tuple{grad_input, grad_weight, grad_bias};
}

// Mirrors slow_conv3d_forward_out_cpu (ConvolutionMM3d.cpp).
// It takes the number of groups from the ratio of the channels.
Tensor slow_conv3d(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& kernel, const Tensor& bias,
                   const Sizes& stride, const Sizes& padding) {
  // The older kernel reads three numbers, and ignores any more.
  const auto read = [](const Sizes& given) {
    return torch_since(14) || given.size() < 3 ? given : Sizes(SizesRef(given).slice(0, 3));
  };
  const Sizes sizes = unfolded_output_sizes(input, weight, read(kernel), read(stride), read(padding), /*spatial=*/3);
  require_image(input, /*spatial=*/3);
  require(input.sym_size(1) % weight.sym_size(1) == 0, "the weight {} doesn't fit the input {}", weight, input);
  if (bias.defined()) require_sizes(bias, sizes[1], "the bias");
  require_contiguous_out(*out, sizes);
  return output_of(out, ConvBackend::Slow3d, input, weight, bias, sizes);
}

// Mirrors slow_conv_dilated2d_cpu and slow_conv_dilated3d_cpu (NaiveDilatedConvolution.cpp).
template <int64_t kSpatial>
Tensor slow_conv_dilated(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& kernel,
                         const Tensor& bias, const Sizes& stride, const Sizes& padding, const Sizes& dilation) {
  const Convolution convolution{.stride = stride, .padding = padding, .dilation = dilation};
  require_window(convolution, kernel, kSpatial);
  require_rank(input, kSpatial + 1, kSpatial + 2, "the input");
  require_rank(weight, kSpatial + 2, kSpatial + 2, "the weight");
  const SymInt in_channels = input.sym_size(-kSpatial - 1);
  const SymInt out_channels = weight.sym_size(0);
  require_sizes(weight, concat({out_channels, in_channels}, kernel), "the weight");
  if (bias.defined()) require_sizes(bias, out_channels, "the bias");
  const Sizes extent = convolution.output_extent(trailing(input, kSpatial), kernel);
  const bool may_be_empty = on_cpu() || product(leading(input, kSpatial)) == 0;
  require_at_least(extent, may_be_empty ? 0 : 1, "the size of the output");

  const Sizes sizes = concat(concat(leading(input, kSpatial + 1), out_channels), extent);
  const ConvBackend backend = kSpatial == 2 ? ConvBackend::SlowDilated2d : ConvBackend::SlowDilated3d;
  return output_of(out, backend, input, weight, bias, sizes);
}

// Mirrors slow_conv_transpose2d_out_cpu_template and slow_conv_transpose3d_out_cpu_template
// (NaiveConvolutionTranspose2d.cpp, NaiveConvolutionTranspose3d.cpp).
template <int64_t kSpatial>
Tensor slow_conv_transpose(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& kernel,
                           const Tensor& bias, const Sizes& stride, const Sizes& padding, const Sizes& output_padding,
                           const Sizes& dilation) {
  const Convolution convolution{stride, padding, dilation, output_padding, /*transposed=*/true};
  require_window(convolution, kernel, kSpatial);
  require_count(output_padding, kSpatial, "output_padding");
  require_small_output_padding(convolution);
  require_rank(input, kSpatial + 1, kSpatial + 2, "the input");
  require_rank(weight, kSpatial + 2, kSpatial + 2, "the weight");
  if (kSpatial == 3) require_sizes(weight, concat(leading(weight, 3), kernel), "the weight");
  require(!is_empty(input) && !is_empty(weight), "neither {} nor {} may be empty", input, weight);
  require(input.sym_size(-kSpatial - 1) == weight.sym_size(0), "the weight {} doesn't fit the input {}", weight, input);
  if (bias.defined()) require_sizes(bias, weight.sym_size(1), "the bias");
  const ConvBackend backend = kSpatial == 2 ? ConvBackend::SlowTranspose2d : ConvBackend::SlowTranspose3d;
  const auto output = [&] {
    const Sizes sizes = output_sizes(input, weight.sym_size(1), kernel, convolution);
    return output_of(out, backend, input, weight, bias, sizes);
  };
  Tensor result = output();
  if (input.dim() == kSpatial + 2) return result;

  // The kernels have a bug: they add a batch dimension to `input.contiguous()` in place, which changes the input itself
  // if it is contiguous. Only the 3-d one removes that dimension again.
  if (kSpatial == 3) {
    if (input.is_contiguous()) restride(input, input.sym_sizes(), dense_strides(input.sym_sizes()));
    return restriding(*out, result);
  }
  if (!input.is_contiguous()) {
    restriding(*out, result);
    return output();  // the bias may overlap the new strides
  }
  resize(input, concat({1}, input.sym_sizes()));
  return output();
}

/// The kernels add a batch dimension to the output and remove it again. They check its dtype only if they write to it.
Tensor columns_result(const Out& out, const Tensor& self, SizesRef sizes, bool batched) {
  const ScalarType dtype = self.scalar_type();
  Tensor result = dense(sizes, is_empty(self) ? out.dtype_or(dtype) : dtype);
  if (!batched) restriding(*out, result);
  return result;
}

/// How many positions a window has in an image of sizes `extent`.
SymInt count_windows(SizesRef extent, const Sizes& kernel, const Convolution& convolution) {
  require_at_least(convolution.padding, 0, "padding");
  const Sizes positions = convolution.output_extent(extent, kernel);
  require_at_least(positions, 1, "the number of windows");
  return product(positions);
}

// Mirrors im2col_out_cpu_template (Im2Col.cpp).
Tensor im2col(const Out& out, const Tensor& self, const Sizes& kernel, const Sizes& dilation, const Sizes& padding,
              const Sizes& stride) {
  const Convolution convolution{.stride = stride, .padding = padding, .dilation = dilation};
  require_window(convolution, kernel, /*spatial=*/2);
  require_image(self, /*spatial=*/2);
  const SymInt windows = count_windows(trailing(self, 2), kernel, convolution);
  const SymInt rows = product({self.sym_size(-3), product(kernel)});
  const Sizes sizes = concat(leading(self, 3), {rows, windows});
  return columns_result(out, self, sizes, /*batched=*/self.dim() == 4);
}

// Mirrors col2im_out_cpu_template (Col2Im.cpp).
Tensor col2im(const Out& out, const Tensor& self, const Sizes& extent, const Sizes& kernel, const Sizes& dilation,
              const Sizes& padding, const Sizes& stride) {
  const Convolution convolution{.stride = stride, .padding = padding, .dilation = dilation};
  require_window(convolution, kernel, /*spatial=*/2);
  require_count(extent, 2, "output_size");
  require_at_least(extent, 1, "output_size");
  require_image(self, /*spatial=*/1);
  require(self.sym_size(-2) % product(kernel) == 0, "the rows of {} don't split into kernels of {}", self, kernel);
  const SymInt windows = count_windows(extent, kernel, convolution);
  require(self.sym_size(-1) == windows, "expected {} columns, but the input is {}", windows, self);
  const SymInt channels = self.sym_size(-2) / product(kernel);
  const Sizes sizes = concat(concat(leading(self, 2), channels), extent);
  return columns_result(out, self, sizes, /*batched=*/self.dim() == 3);
}

}  // namespace

FAKECHECK_RULES(convolution_kernels) {
  rule("_slow_conv2d_forward", slow_conv2d);
  rule("_slow_conv2d_backward.output_mask", slow_conv2d_backward);
  rule("_slow_conv2d_backward.grad_input", slow_conv2d_backward_out);
  rule("slow_conv3d_forward", slow_conv3d);
  rule("slow_conv_dilated2d", slow_conv_dilated<2>);
  rule("slow_conv_dilated3d", slow_conv_dilated<3>);
  rule("slow_conv_transpose2d", slow_conv_transpose<2>).writes(kStructured);
  rule("slow_conv_transpose3d", slow_conv_transpose<3>);
  rule("im2col", im2col);
  rule("col2im", col2im);
}

}  // namespace fakecheck::fake
