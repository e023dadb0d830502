// Pooling and unpooling. `kSpatial` is the number of dimensions that are pooled.
#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/cuda/launch.h"
#include "fake/rules/quantized.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

struct Window {
  Sizes kernel;
  Sizes stride;  ///< if empty, the kernel
  Sizes padding;
  Sizes dilation;
  bool ceil_mode = false;

  SlidingWindow along(size_t d) const { return {kernel[d], stride[d], padding[d], dilation[d], ceil_mode}; }
};

/// `given` with an element for each pooled dimension.
Window checked_window(const Window& given, int64_t spatial) {
  const Sizes& stride = given.stride.empty() ? given.kernel : given.stride;
  Window window{.kernel = per_dimension(given.kernel, spatial, "kernel_size"),
                .stride = per_dimension(stride, spatial, "stride"),
                .padding = per_dimension(given.padding, spatial, "padding"),
                .dilation = per_dimension(given.dilation, spatial, "dilation"),
                .ceil_mode = given.ceil_mode};
  require_at_least(window.kernel, 1, "kernel_size");
  require_at_least(window.stride, 1, "stride");
  require_at_least(window.dilation, 1, "dilation");
  for (int64_t d = 0; d < spatial; ++d) {
    require(window.padding[d] <= window.kernel[d] / 2, "padding {} must be at most half of kernel_size {}",
            window.padding, window.kernel);
  }
  return window;
}

/// The output's sizes in the pooled dimensions. They may be less than 1.
Sizes pooled_extent(const Tensor& self, const Window& window) {
  const SizesRef input = trailing(self, window.kernel.size());
  Sizes extent;
  for (size_t d = 0; d < input.size(); ++d) extent.push_back(window.along(d).positions_in(input[d]));
  return extent;
}

Sizes pooled_sizes(const Tensor& self, const Window& given, int64_t spatial) {
  const Window window = checked_window(given, spatial);
  require_at_least(window.padding, 0, "padding");
  require_image(self, spatial);
  const Sizes extent = pooled_extent(self, window);
  require_at_least(extent, 1, "the size of the output");
  return concat(leading(self, spatial), extent);
}

/// Only a batch can be channels-last. The CPU's 3-d kernels reject one image whose four dimensions look like that.
MemoryFormat pooling_format(const Tensor& self, int64_t spatial) {
  if (on_cuda() && self.dim() < spatial + 2) return MemoryFormat::Contiguous;
  const MemoryFormat format = self.suggest_memory_format();
  require(spatial == 2 || format != MemoryFormat::ChannelsLast, "the memory format of {} is not supported", self);
  return format;
}

/// Whether a 3-d image without a batch would be channels-last with one.
bool is_channels_last_image(const Tensor& self) {
  return self.dim() == 4 && !self.is_contiguous() && self.unsqueeze(0).is_contiguous(MemoryFormat::ChannelsLast3d);
}

Tensor channels_last_image(SizesRef sizes, ScalarType dtype) {
  return strided(sizes, strides_in_order(sizes, {0, 3, 2, 1}), dtype);
}

/// CUDA's kernels return before they look at any dtype if they have nothing to write.
bool returns_early(const Tensor& written) { return on_cuda() && is_empty(written); }

/// For a kernel that on CUDA dispatches on the dtype only if `output` has elements.
void require_cuda_kernel_unless_empty(const Tensor& output) {
  if (on_cuda() && !is_empty(output)) require_kernel(output.scalar_type());
}

/// CUDA's kernels give an `out=` tensor new strides only for a channels-last input.
bool restrides_on_cuda(const Tensor& self) {
  return on_cuda() && self.suggest_memory_format() == channels_last_for(self.dim());
}

void require_gradient(const Tensor& grad, const Tensor& self, SizesRef sizes) {
  if (!returns_early(self)) require_same_dtype(grad, self);
  require_sizes(grad, sizes, "grad_output");
}

void require_indices(const Tensor& indices, SizesRef sizes) {
  if (!returns_early(indices)) require_dtype(indices, at::kLong, "indices");
  require_sizes(indices, sizes, "indices");
}

/// The CPU's channels-last kernel holds indices in integers as wide as the elements.
void require_indices_fit(const Tensor& self, int64_t spatial) {
  if (!on_cpu() || self.is_floating_point() || self.element_size() > 2) return;
  const int64_t most = self.element_size() == 1 ? INT8_MAX : INT16_MAX;
  require(product(trailing(self, spatial)) <= most, "expected at most {} pixels, but got {}", most, self);
}

// Mirrors the meta function of max_pool2d_with_indices (DilatedMaxPool2d.cpp), and
// max_pool3d_with_indices_out_cpu_template (DilatedMaxPool3d.cpp).
template <int64_t kSpatial>
auto max_pool(const Out& out, const Tensor& self, const Sizes& kernel, const Sizes& stride, const Sizes& padding,
              const Sizes& dilation, bool ceil_mode) {
  const Sizes sizes = pooled_sizes(self, {kernel, stride, padding, dilation, ceil_mode}, kSpatial);
  const MemoryFormat format = pooling_format(self, kSpatial);
  const ScalarType dtype = self.scalar_type();
  const bool is_unbatched_channels_last = kSpatial == 3 && is_channels_last_image(self);
  if (format != MemoryFormat::Contiguous || is_unbatched_channels_last) require_indices_fit(self, kSpatial);
  if (is_unbatched_channels_last) {
    return std::tuple{restriding(out[0], channels_last_image(sizes, dtype)),
                      restriding(out[1], channels_last_image(sizes, at::kLong))};
  }

  const bool ignores_dtypes = kSpatial == 3 && returns_early(self);
  const ScalarType output_type = ignores_dtypes ? out.dtype_or(dtype) : dtype;
  const ScalarType index_type = ignores_dtypes ? out.dtype_or(at::kLong, /*index=*/1) : at::kLong;
  const Tensor output = dense(sizes, output_type, format);
  const Tensor indices = dense(sizes, index_type, format);
  if (self.dim() == 5 && (!on_cuda() || restrides_on_cuda(self))) {
    restriding(out[0], output);
    restriding(out[1], indices);
  }
  return std::tuple{output, indices};
}

// Mirrors the meta function of max_pool2d_with_indices_backward (DilatedMaxPool2d.cpp).
Tensor max_pool2d_backward(const Tensor& grad, const Tensor& self, const Sizes& kernel, const Sizes& stride,
                           const Sizes& padding, const Sizes& dilation, bool ceil_mode, const Tensor& indices) {
  const Sizes sizes = pooled_sizes(self, {kernel, stride, padding, dilation, ceil_mode}, /*spatial=*/2);
  require_same_dtype(grad, self);
  require_gradient(grad, self, sizes);
  require_indices(indices, sizes);
  return in_format_of(self);
}

// Mirrors max_pool3d_with_indices_backward_out_cpu_template (DilatedMaxPool3d.cpp).
// It takes the size of the output from the gradient, and never compares it with the window's.
Tensor max_pool3d_backward(const Out& out, const Tensor& grad, const Tensor& self, const Sizes& kernel,
                           const Sizes& stride, const Sizes& padding, const Sizes& dilation, bool ceil_mode,
                           const Tensor& indices) {
  constexpr int64_t kSpatial = 3;
  checked_window({kernel, stride, padding, dilation, ceil_mode}, kSpatial);
  require_image(self, kSpatial);
  require_image(grad, kSpatial, "grad_output");
  require_gradient(grad, self, concat(leading(self, kSpatial), trailing(grad, kSpatial)));
  if (!is_empty(grad) || is_empty(indices)) require_indices(indices, grad.sym_sizes());
  const ScalarType dtype = self.scalar_type();
  // CUDA has a bug: it adds a batch dimension to the gradient of a channels-last image, and never removes it.
  if (on_cuda() && is_channels_last_image(self))
    return restriding(*out, dense(concat({1}, self.sym_sizes()), dtype, MemoryFormat::ChannelsLast3d));
  // Without a batch, the CPU takes the memory format from the gradient.
  if (!on_cuda() && is_channels_last_image(grad)) return restriding(*out, channels_last_image(self.sym_sizes(), dtype));
  if (on_cuda()) {
    const ScalarType result_type = is_empty(self) ? out.dtype_or(dtype) : dtype;
    Tensor result = like(self, result_type, pooling_format(self, kSpatial));
    if (self.dim() == 5 && restrides_on_cuda(self)) restriding(*out, result);
    return result;
  }
  for (const Tensor& each : {grad, self}) pooling_format(each, kSpatial);
  return restriding(*out, in_format_of(self));
}

Sizes averaged_sizes(const Tensor& self, const Window& window, std::optional<int64_t> divisor, int64_t spatial) {
  require(divisor != 0, "divisor_override can't be 0");
  return pooled_sizes(self, window, spatial);
}

// Mirrors the meta function of avg_pool2d (AveragePool2d.cpp).
Tensor avg_pool2d(const Out& out, const Tensor& self, const Sizes& kernel, const Sizes& stride, const Sizes& padding,
                  bool ceil_mode, bool /*count_include_pad*/, std::optional<int64_t> divisor) {
  const Window window{kernel, stride, padding, /*dilation=*/{1}, ceil_mode};
  Tensor output = in_format_of(self, averaged_sizes(self, window, divisor, /*spatial=*/2));
  if (restrides_on_cuda(self) && !is_empty(self)) restriding(*out, output);
  return output;
}

// Mirrors the meta function of avg_pool3d (AveragePool3d.cpp).
Tensor avg_pool3d(const Tensor& self, const Sizes& kernel, const Sizes& stride, const Sizes& padding, bool ceil_mode,
                  bool /*count_include_pad*/, std::optional<int64_t> divisor) {
  const Window window{kernel, stride, padding, /*dilation=*/{1}, ceil_mode};
  const Sizes sizes = averaged_sizes(self, window, divisor, /*spatial=*/3);
  const Sizes kernel_sizes = per_dimension(kernel, 3, "kernel_size");
  for (size_t d = 0; d < 3; ++d) {
    require(trailing(self, 3)[d] >= kernel_sizes[d], "the input {} is smaller than kernel_size {}", self, kernel);
  }
  return dense(sizes, self.scalar_type());
}

// Mirrors q_avg_pool2d and q_avg_pool3d (quantized/cpu/AveragePool2d.cpp, AveragePool3d.cpp).
// They accept an input that is smaller than the window. The 3-d result is always channels-last.
template <int64_t kSpatial>
Tensor quantized_avg_pool(const Tensor& self, const Sizes& kernel, const Sizes& stride, const Sizes& padding,
                          bool ceil_mode) {
  require_rank(self, kSpatial == 3 ? 5 : 3, kSpatial + 2, "the input");
  require_whole(self);
  const Window window = checked_window({kernel, stride, padding, /*dilation=*/{1}, ceil_mode}, kSpatial);
  const Sizes sizes = concat(leading(self, kSpatial), pooled_extent(self, window));
  const MemoryFormat channels_last = channels_last_for(kSpatial + 2);
  MemoryFormat format = MemoryFormat::Contiguous;
  if (kSpatial == 3 || self.is_contiguous(channels_last))
    format = made_contiguous(self, channels_last).suggest_memory_format();
  return quantized_as(dense(sizes, at::kByte, format), quantizer_of(self));
}

// Mirrors the meta function of avg_pool2d_backward (AveragePool2d.cpp).
Tensor avg_pool2d_backward(const Out& out, const Tensor& grad, const Tensor& self, const Sizes& kernel,
                           const Sizes& stride, const Sizes& padding, bool ceil_mode, bool /*count_include_pad*/,
                           std::optional<int64_t> divisor) {
  const Window window{kernel, stride, padding, /*dilation=*/{1}, ceil_mode};
  require_gradient(grad, self, averaged_sizes(self, window, divisor, /*spatial=*/2));
  Tensor result = in_format_of(self);
  if (restrides_on_cuda(self) && !is_empty(self)) restriding(*out, result);
  return result;
}

// Mirrors the meta function of avg_pool3d_backward (AveragePool3d.cpp).
Tensor avg_pool3d_backward(const Tensor& grad, const Tensor& self, const Sizes& kernel, const Sizes& stride,
                           const Sizes& padding, bool ceil_mode, bool count_include_pad,
                           std::optional<int64_t> divisor) {
  const Tensor output = avg_pool3d(self, kernel, stride, padding, ceil_mode, count_include_pad, divisor);
  require_gradient(grad, self, output.sym_sizes());
  return row_major_like(self);
}

/// Like require_image, but it is the first dimension that may be empty, even if there is no batch.
void require_nonempty_after_first(const Tensor& tensor, int64_t spatial, std::string_view name) {
  require_rank(tensor, spatial + 1, spatial + 2, name);
  require_at_least(tensor.sym_sizes().slice(1), 1, name);
}

/// The sizes of `self`, with `extent` in the pooled dimensions.
Sizes sizes_with_extent(const Tensor& self, const Sizes& extent, int64_t spatial) {
  require_count(extent, spatial, "output_size");
  require_rank(self, spatial + 1, spatial + 2, "the input");
  require_at_least(trailing(self, spatial), 1, "the size of the input");
  return concat(leading(self, spatial), extent);
}

/// The 3-d kernels keep the memory format only if the input has a batch.
Tensor in_format_if_batched(const Tensor& self, SizesRef sizes, int64_t spatial) {
  return self.dim() == spatial + 2 ? in_format_of(self, sizes) : dense(sizes, self.scalar_type());
}

// Mirrors adaptive_avg_pool2d_out_cpu_template (AdaptiveAveragePooling.cpp).
Tensor adaptive_avg_pool2d(const Tensor& self, const Sizes& extent) {
  const Sizes sizes = sizes_with_extent(self, extent, /*spatial=*/2);
  Tensor output = in_format_if_batched(self, sizes, /*spatial=*/2);
  if (!is_empty(output)) require_kernel(self.scalar_type());
  return output;
}

// Mirrors adaptive_avg_pool2d_backward_out_cpu_template (AdaptiveAveragePooling.cpp).
Tensor adaptive_avg_pool2d_backward(const Tensor& grad, const Tensor& self) {
  if (returns_early(self)) return in_format_of(self);
  require_nonempty_after_first(grad, /*spatial=*/2, "grad_output");
  require_rank(self, grad.dim(), grad.dim(), "the input");
  require_same_dtype(grad, self);
  // CUDA starts from a contiguous tensor, and gives it other strides only if it must.
  return on_cuda() ? made_contiguous(row_major_like(self), self.suggest_memory_format()) : in_format_of(self);
}

// Mirrors adaptive_avg_pool3d_out_cpu_template (AdaptiveAveragePooling3d.cpp).
Tensor adaptive_avg_pool3d(const Tensor& self, const Sizes& extent) {
  if (torch_since(16)) {
    require_rank(self, 4, 5, "the input");
    require_at_least(trailing(self, 3), 1, "the size of the input");
  } else {
    require_nonempty_after_first(self, /*spatial=*/3, "the input");
  }
  Tensor output = dense(sizes_with_extent(self, extent, /*spatial=*/3), self.scalar_type());
  require_cuda_kernel_unless_empty(output);
  return output;
}

// Mirrors adaptive_avg_pool3d_backward_out_cpu_template (AdaptiveAveragePooling3d.cpp).
Tensor adaptive_avg_pool3d_backward(const Tensor& grad, const Tensor& self) {
  require_nonempty_after_first(grad, /*spatial=*/3, "grad_output");
  require_rank(self, grad.dim(), grad.dim(), "the input");
  if (!returns_early(self)) require_same_dtype(grad, self);
  return row_major_like(self);
}

// These `out=` overloads have no functional sibling with a kernel.

/// Like write_to, but on CUDA an empty result goes to a tensor of any dtype.
Tensor write_pooled(const Tensor& out, const Tensor& result, Resize how = Resize::kRowMajor) {
  return write_to(out, returns_early(result) ? like(result, out.scalar_type()) : result, how);
}

// Mirrors adaptive_avg_pool2d_out_cpu and adaptive_avg_pool2d_out_cuda (AdaptiveAveragePooling.cpp and .cu).
Tensor adaptive_avg_pool2d_out(const Tensor& self, const Sizes& extent, const Tensor& out) {
  const bool restrides = on_cuda() ? restrides_on_cuda(self) : self.dim() == 4;
  // CUDA's channels-last kernel has a bug: it doesn't resize an `out=` tensor that is channels-last already.
  if (restrides_on_cuda(self) && out.is_contiguous(MemoryFormat::ChannelsLast)) {
    if (!is_empty(adaptive_avg_pool2d(self, extent)) && !is_empty(out)) require_same_dtype(out, self);
    return out;
  }
  const Resize how = restrides ? Resize::kAlwaysResult : Resize::kRowMajor;
  return write_pooled(out, adaptive_avg_pool2d(self, extent), how);
}

// Mirrors adaptive_avg_pool3d_out_cpu (AdaptiveAveragePooling3d.cpp).
Tensor adaptive_avg_pool3d_out(const Tensor& self, const Sizes& extent, const Tensor& out) {
  return write_pooled(out, adaptive_avg_pool3d(self, extent));
}

// Mirrors adaptive_avg_pool3d_backward_out_cpu (AdaptiveAveragePooling3d.cpp).
Tensor adaptive_avg_pool3d_backward_out(const Tensor& grad, const Tensor& self, const Tensor& out) {
  return write_pooled(out, adaptive_avg_pool3d_backward(grad, self));
}

// Mirrors the meta functions of adaptive_max_pool2d and 3d (AdaptiveMaxPooling2d.cpp, AdaptiveMaxPooling3d.cpp).
template <int64_t kSpatial>
auto adaptive_max_pool(const Tensor& self, const Sizes& extent) {
  require_nonempty_after_first(self, kSpatial, "the input");
  const MemoryFormat format = kSpatial == 2 ? self.suggest_memory_format() : MemoryFormat::Contiguous;
  const Sizes sizes = sizes_with_extent(self, extent, kSpatial);
  const Tensor output = dense(sizes, self.scalar_type(), format);
  const Tensor indices = dense(sizes, at::kLong, format);
  require_cuda_kernel_unless_empty(output);
  return std::tuple{output, indices};
}

// Mirrors the meta functions of adaptive_max_pool2d_backward and adaptive_max_pool3d_backward
// (AdaptiveMaxPooling2d.cpp, AdaptiveMaxPooling3d.cpp).
template <int64_t kSpatial>
Tensor adaptive_max_pool_backward(const Tensor& grad, const Tensor& self, const Tensor& indices) {
  require_nonempty_after_first(grad, kSpatial, "grad_output");
  require_rank(self, grad.dim(), grad.dim(), "the input");
  if (kSpatial == 2 || on_cuda()) require_same_dtype(grad, self);
  require_gradient(grad, self, concat(leading(self, kSpatial), trailing(grad, kSpatial)));
  require_indices(indices, grad.sym_sizes());
  return kSpatial == 2 ? in_format_of(self) : row_major_like(self);
}

void require_block_for_each_plane(const Tensor& self, int64_t spatial) {
  if (!on_cuda() || is_empty(self)) return;
  for (const SymInt& size : leading(self, spatial)) require_fits_grid(size, "the batch or the number of channels");
}

// Mirrors the meta functions of fractional_max_pool2d and 3d (FractionalMaxPool2d.cpp, FractionalMaxPool3d.cpp).
template <int64_t kSpatial>
auto fractional_max_pool(const Tensor& self, const Sizes& kernel, const Sizes& extent, const Tensor& samples) {
  require_count(kernel, kSpatial, "kernel_size");
  if (torch_since(14)) require_at_least(kernel, 1, "kernel_size");
  require_nonempty_after_first(self, kSpatial, "the input");
  const Sizes sizes = sizes_with_extent(self, extent, kSpatial);
  for (int64_t d = 0; d < kSpatial; ++d) {
    // The 3-d kernel needs one more element than the 2-d one.
    const SymInt needed = extent[d] + kernel[d] - (kSpatial == 2 ? 1 : 0);
    require(needed <= trailing(self, kSpatial)[d], "kernel_size {} and output_size {} are too large for {}", kernel,
            extent, self);
  }
  require_same_dtype(self, samples);
  require_rank(samples, 3, 3, "random_samples");
  const SymInt batch = self.dim() == kSpatial + 2 ? self.sym_size(0) : 1;
  const SymInt channels = self.sym_size(-kSpatial - 1);
  require_sizes(samples, {samples.sym_size(0).max(batch), channels, kSpatial}, "random_samples");
  const Tensor output = dense(sizes, self.scalar_type());
  const Tensor indices = dense(sizes, at::kLong);
  if (!is_empty(output)) require_kernel(self.scalar_type());
  require_block_for_each_plane(self, kSpatial);
  return std::tuple{output, indices};
}

// Mirrors the meta function of fractional_max_pool2d_backward (FractionalMaxPool2d.cpp), and
// fractional_max_pool3d_backward_out_cpu_template (FractionalMaxPool3d.cpp).
template <int64_t kSpatial>
Tensor fractional_max_pool_backward(const Out& out, const Tensor& grad, const Tensor& self, const Sizes& /*kernel*/,
                                    const Sizes& extent, const Tensor& indices) {
  require_rank(self, kSpatial + 1, kSpatial + 2, "the input");
  const Sizes sizes = concat(leading(self, kSpatial), extent);
  // CUDA's 3-d kernel takes only the sizes from the input.
  const bool takes_out_dtype = kSpatial == 3 && on_cuda();
  Tensor result = takes_out_dtype ? dense(self.sym_sizes(), out.dtype_or(self.scalar_type())) : row_major_like(self);
  require_gradient(grad, result, sizes);
  require_indices(indices, sizes);
  require_block_for_each_plane(self, kSpatial);
  return result;
}

Tensor unpooled(const Out& out, const Tensor& self, const Tensor& indices, const Sizes& extent, int64_t spatial) {
  require_nonempty_after_first(self, spatial, "the input");
  require_dtype(indices, at::kLong, "indices");
  require_sizes(indices, self.sym_sizes(), "indices");
  Tensor output = in_format_if_batched(self, sizes_with_extent(self, extent, spatial), spatial);
  if (!on_cpu()) output = row_major_like(output);
  if (is_empty(output)) return like(output, out.dtype_or(self.scalar_type()));
  require_kernel(self.scalar_type());
  return output;
}

// Mirrors max_unpooling2d_forward_out_cpu (MaxUnpooling.cpp).
Tensor max_unpool2d(const Out& out, const Tensor& self, const Tensor& indices, const Sizes& extent) {
  if (on_cuda() && out) require_contiguous_out(*out, out->sym_sizes());
  Tensor output = unpooled(out, self, indices, extent, /*spatial=*/2);
  if (self.dim() == 4 && !on_cuda()) restriding(*out, output);
  return output;
}

// Mirrors max_unpooling3d_forward_out_cpu (MaxUnpooling.cpp).
Tensor max_unpool3d(const Out& out, const Tensor& self, const Tensor& indices, const Sizes& extent, const Sizes& stride,
                    const Sizes& padding) {
  require_count(stride, 3, "stride");
  require_count(padding, 3, "padding");
  require_at_least(stride, 1, "stride");
  if (out) require_contiguous_out(*out, out->sym_sizes());
  return row_major_like(unpooled(out, self, indices, extent, /*spatial=*/3));
}

}  // namespace

FAKECHECK_RULES(pooling) {
  rule("avg_pool2d", quantized_avg_pool<2>).on(Flavour::kQuantized);
  rule("avg_pool3d", quantized_avg_pool<3>).on(Flavour::kQuantized);
  remembered(rule("max_pool2d_with_indices", copying(max_pool<2>))).writes(kStructured);
  rule("max_pool3d_with_indices", copying(max_pool<3>));
  remembered(rule("max_pool2d_with_indices_backward", copying(max_pool2d_backward))).writes(kStructured);
  rule("max_pool3d_with_indices_backward", copying(max_pool3d_backward));
  remembered(rule("avg_pool2d", copying(avg_pool2d))).writes(kStructured);
  rule("avg_pool3d", avg_pool3d);
  remembered(rule("avg_pool2d_backward", copying(avg_pool2d_backward))).writes(kStructured);
  rule("avg_pool3d_backward", avg_pool3d_backward).check(nondeterministic_on_cuda);
  remembered(rule("_adaptive_avg_pool2d", adaptive_avg_pool2d));
  rule("_adaptive_avg_pool3d", adaptive_avg_pool3d);
  remembered(rule("_adaptive_avg_pool2d_backward", adaptive_avg_pool2d_backward)).check(nondeterministic_on_cuda);
  rule("_adaptive_avg_pool3d_backward", adaptive_avg_pool3d_backward).check(nondeterministic_on_cuda);
  rule("adaptive_avg_pool2d.out", adaptive_avg_pool2d_out);
  rule("adaptive_avg_pool3d.out", adaptive_avg_pool3d_out);
  rule("adaptive_avg_pool3d_backward.grad_input", adaptive_avg_pool3d_backward_out).check(nondeterministic_on_cuda);
  rule("adaptive_max_pool2d", copying(adaptive_max_pool<2>)).writes(kStructured);
  rule("adaptive_max_pool3d", adaptive_max_pool<3>);
  rule("adaptive_max_pool2d_backward", copying(adaptive_max_pool_backward<2>))
      .writes(kStructured)
      .check(nondeterministic_on_cuda);
  rule("adaptive_max_pool3d_backward", adaptive_max_pool_backward<3>);
  rule("fractional_max_pool2d", fractional_max_pool<2>);
  rule("fractional_max_pool3d", fractional_max_pool<3>);
  rule("fractional_max_pool2d_backward", fractional_max_pool_backward<2>).check(nondeterministic_on_cuda);
  rule("fractional_max_pool3d_backward", fractional_max_pool_backward<3>).check(nondeterministic_on_cuda);
  rule("max_unpool2d", max_unpool2d).check(nondeterministic);
  rule("max_unpool3d", max_unpool3d).check(nondeterministic);

  // These write straight to an `out=` tensor on CUDA, whatever its strides.
  remembered(rule("max_pool2d_with_indices", max_pool<2>)).writes(kStructured).on(at::kCUDA);
  rule("max_pool3d_with_indices", max_pool<3>).on(at::kCUDA);
  remembered(rule("max_pool2d_with_indices_backward", max_pool2d_backward)).writes(kStructured).on(at::kCUDA);
  rule("max_pool3d_with_indices_backward", max_pool3d_backward).on(at::kCUDA).check(nondeterministic_on_cuda);
  remembered(rule("avg_pool2d", avg_pool2d)).writes(kStructured).on(at::kCUDA);
  remembered(rule("avg_pool2d_backward", avg_pool2d_backward)).writes(kStructured).on(at::kCUDA);
}

}  // namespace fakecheck::fake
