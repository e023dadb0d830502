// The back ends that CUDA has behind `convolution`, and the choice between them.
#include "fake/rules/convolution.h"

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/cuda/alignment.h"

namespace fakecheck::fake {
namespace {

bool has_large_output_padding(const Convolution& convolution) {
  return !std::ranges::equal(convolution.output_padding, convolution.stride, std::less{});
}

Tensor cudnn_output(const Tensor& input, const Tensor& weight, const Convolution& given, const SymInt& groups) {
  require_rank(weight, 3, 5, "the weight");
  const Sizes sizes = convolved_sizes(input, weight, checked_convolution(weight, given), groups);
  require_at_least(sizes, 0, "the size of the output");
  Tensor output = dense(sizes, input.scalar_type(), format_of(ConvBackend::Cudnn, input, weight));
  if (given.transposed || !is_empty(output)) require_same_dtype(input, weight);
  if (!is_empty(output)) require_kernel(input.scalar_type());
  return output;
}

// Mirrors cudnn_convolution (ConvShared.cpp).
Tensor cudnn_convolution(const Tensor& input, const Tensor& weight, const Sizes& padding, const Sizes& stride,
                         const Sizes& dilation, const SymInt& groups) {
  return cudnn_output(input, weight, {stride, padding, dilation, /*output_padding=*/{0}}, groups);
}

// Mirrors cudnn_convolution_out (ConvShared.cpp).
// It never resizes `out`, and returns an empty one before it looks at anything else.
Tensor cudnn_convolution_out(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& padding,
                             const Sizes& stride, const Sizes& dilation, const SymInt& groups) {
  if (is_empty(*out)) return *out;
  const Tensor output = cudnn_convolution(input, weight, padding, stride, dilation, groups);
  return out.deliver(output, {.resize = Resize::kNever});
}

// Mirrors cudnn_convolution_transpose (ConvShared.cpp).
Tensor cudnn_transposed(const Tensor& input, const Tensor& weight, const Sizes& padding, const Sizes& output_padding,
                        const Sizes& stride, const Sizes& dilation, const SymInt& groups) {
  return cudnn_output(input, weight, {stride, padding, dilation, output_padding, /*transposed=*/true}, groups);
}

// Mirrors cudnn_convolution_relu (ConvShared.cpp).
Tensor cudnn_relu(const Tensor& input, const Tensor& weight, const Tensor& bias, const Sizes& stride,
                  const Sizes& padding, const Sizes& dilation, const SymInt& groups) {
  Tensor output = cudnn_convolution(input, weight, padding, stride, dilation, groups);
  if (bias.defined()) require_sizes(bias, output.sym_size(1), "the bias");
  return output;
}

// Mirrors cudnn_convolution_add_relu (ConvShared.cpp).
Tensor cudnn_add_relu(const Tensor& input, const Tensor& weight, const Tensor& addend,
                      const std::optional<Scalar>& alpha, const Tensor& bias, const Sizes& stride, const Sizes& padding,
                      const Sizes& dilation, const SymInt& groups) {
  Tensor output = cudnn_relu(input, weight, bias, stride, padding, dilation, groups);
  require_sizes(addend, output.sym_sizes(), "z");
  if (alpha && !is_empty(output)) require_fits(*alpha, at::kFloat);
  return output;
}

// Mirrors conv_depthwise2d_forward_out and conv_depthwise3d_cuda (DepthwiseConv2d.cu, DepthwiseConv3d.cu).
template <int64_t kSpatial>
Tensor depthwise(const Out& out, const Tensor& input, const Tensor& weight, const Sizes& kernel, const Tensor& bias,
                 const Sizes& stride, const Sizes& padding, const Sizes& dilation) {
  require_rank(input, kSpatial + 2, kSpatial + 2, "the input");
  require_rank(weight, kSpatial + 2, kSpatial + 2, "the weight");
  require(kSpatial == 3 || (!is_empty(input) && !is_empty(weight)), "neither {} nor {} may be empty", input, weight);
  require_count(kernel, kSpatial, "kernel_size");
  if (kSpatial == 3) require_sizes(weight, concat(leading(weight, 3), kernel), "the weight");
  const Convolution convolution = checked_convolution(weight, {stride, padding, dilation, /*output_padding=*/{0}});
  const Sizes sizes = convolved_sizes(input, weight, convolution, /*groups=*/input.sym_size(1));
  require_at_least(sizes, 1, "the size of the output");
  if (bias.defined()) require_sizes(bias, sizes[1], "the bias");
  require_kernel(input.scalar_type());
  for (const Tensor* each : Operands{weight, bias}) require_same_dtype(*each, input);
  if (out) require_row_major(*out, "out");
  return dense(sizes, input.scalar_type());
}

}  // namespace

// Mirrors _select_conv_backend (Convolution.cpp). cuDNN also takes some depthwise calls in f16, with the same results.
ConvBackend cuda_backend(const Tensor& input, const Tensor& weight, const Convolution& convolution,
                         const SymInt& groups) {
  using enum ConvBackend;
  require_rank(input, 4, 5, "the input");
  const bool is_2d = input.dim() == 4;
  const bool uses_cudnn = convolution.may_use_cudnn && !has_large_output_padding(convolution);
  const bool is_depthwise = !convolution.transposed && groups > 1 && input.sym_size(1) == groups;
  if (is_depthwise) {
    if (uses_cudnn && format_of(Cudnn, input, weight) != MemoryFormat::Contiguous) return Cudnn;
    return is_2d ? CudaDepthwise2d : CudaDepthwise3d;
  }
  if (uses_cudnn) return Cudnn;
  if (convolution.transposed) return is_2d ? SlowTranspose2d : SlowTranspose3d;
  if (!is_2d) return SlowDilated3d;
  return convolution.is_dilated() ? SlowDilated2d : Slow2d;
}

FAKECHECK_RULES(cuda_convolution) {
  rule("cudnn_convolution", cudnn_convolution).on(at::kCUDA);
  rule("cudnn_convolution.out", cudnn_convolution_out).on(at::kCUDA);
  rule("cudnn_convolution_transpose", cudnn_transposed).on(at::kCUDA);
  rule("cudnn_convolution_relu", cudnn_relu).on(at::kCUDA);
  rule("cudnn_convolution_add_relu", cudnn_add_relu).on(at::kCUDA);
  rule("_conv_depthwise2d", depthwise<2>).on(at::kCUDA);
  rule("conv_depthwise3d", depthwise<3>).on(at::kCUDA);
  rule("mkldnn_convolution _nnpack_spatial_convolution", [] {
    fail("expected CPU tensors, but got CUDA tensors");
  }).on(at::kCUDA);
}

}  // namespace fakecheck::fake
