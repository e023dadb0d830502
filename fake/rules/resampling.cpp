// Kernels that move or interpolate the pixels of images: upsampling, grid sampling, padding and shuffles.
#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/cuda/launch.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/numbers.h"
#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake {
namespace {

Sizes upsampled_sizes(SizesRef input, const Sizes& extent, size_t spatial) {
  require_count(extent, spatial, "output_size");
  require_count(input, spatial + 2, "the sizes of the input");
  require_at_least(input.slice(2), 1, "the size of the input");
  require_at_least(extent, 1, "output_size");
  return concat(input.slice(0, 2), extent);
}

/// The CPU's iterator sees the input in the output's sizes, with strides of 0 in the dimensions that it resamples.
void require_iterable_image(const Out& out, const Tensor& self, SizesRef sizes, DimMask resampled) {
  if (on_cuda() || !out || !out->is_alias_of(self) || !same_sizes(out->sym_sizes(), sizes)) return;
  Sizes strides = strides_of(self);
  for (size_t d = 0; d < strides.size(); ++d) {
    if (resampled[d]) strides[d] = 0;
  }
  const Tensor iterated = view_of(self, sizes, strides, self.sym_storage_offset());
  require_iterable(*out, {iterated});
}

constexpr DimMask kPixels(0b11100);

/// Whether the CPU goes through the iterator. In two dimensions it does so only for outputs too large to look dense.
bool upsamples_by_iterator(const Tensor& self) {
  if (self.dim() != 5) return self.dim() == 3;
  return !self.is_contiguous_or_false(MemoryFormat::ChannelsLast3d) || self.sym_size(1) <= 3;
}

// Mirrors the meta functions of upsample_nearest1d, upsample_bilinear2d and the other modes (UpSample*.cpp).
template <size_t kSpatial>
Tensor upsample(const Out& out, const Tensor& self, const Sizes& extent) {
  const Sizes sizes = upsampled_sizes(self.sym_sizes(), extent, kSpatial);
  require_image(self, kSpatial);
  if (out && !on_cuda() && upsamples_by_iterator(self)) require_iterable_image(out, self, sizes, kPixels);
  return in_format_of(self, sizes);
}

/// The memory format of an upsampling's gradient.
enum class Format : uint8_t { kContiguous, kAsGradOutput };

// Mirrors the meta functions of upsample_nearest1d_backward and the other modes (UpSample*.cpp).
template <size_t kSpatial, Format kFormat>
Tensor upsample_backward(const Tensor& grad, const Sizes& extent, const Sizes& input_sizes) {
  require_sizes(grad, upsampled_sizes(input_sizes, extent, kSpatial), "grad_output");
  return kFormat == Format::kAsGradOutput ? in_format_of(grad, input_sizes) : dense(input_sizes, grad.scalar_type());
}

/// Some kernels copy an image that keeps its size, before they look at the dtype.
void require_kernel_unless_copied(const Out& out, const Tensor& tensor, SizesRef sizes) {
  require_either_way([&] {
    if (!same_sizes(tensor.sym_sizes(), sizes)) return require_kernel(tensor.scalar_type(), "resample");
    if (!out || (is_dense(*out) && !out->is_alias_of(tensor))) return;
    const bool skips_copy = on_cuda() && out->is_set_to(tensor);
    if (!skips_copy) require_copyable_from(*out, tensor, sizes);
  });
}

/// From 2.16 on, the CPU's interpolation of one u8 image chooses its format whatever the stride of the batch.
Tensor in_format_of_bytes(const Tensor& self, const Tensor& output) {
  if (!torch_since(16) || on_cuda() || self.scalar_type() != at::kByte || self.sym_size(0) != 1) return output;
  const Sizes strides = with_size(self.sym_strides(), 0, INT64_MAX / 2);
  return like(output, view_of(self, self.sym_sizes(), strides, /*offset=*/0).suggest_memory_format());
}

/// The CPU's kernels for u8 and for antialiasing make a pass for each dimension that changes, and copy if none does.
/// Only a single pass reads the input while it writes the output. The AVX2 kernel for u8 checks nothing.
void require_separable(const Out& out, const Tensor& self, SizesRef sizes) {
  if (!out || !out->is_alias_of(self)) return;
  DimMask changed;
  for (const int64_t d : {2, 3}) changed[d] = self.sym_size(d) != sizes[d];
  if (changed.none()) require_copyable_from(*out, self, sizes);
  const bool by_avx2 = self.scalar_type() == at::kByte && self.sym_size(1) <= 4;
  if (changed.count() == 1 && !by_avx2) require_iterable_image(out, self, sizes, changed);
}

// Mirrors upsample_bilinear2d_kernel_impl (UpSampleKernel.cpp).
Tensor bilinear(const Out& out, const Tensor& self, const Sizes& extent) {
  const Tensor output = upsample<2>(out, self, extent);
  if (self.scalar_type() == at::kByte) require_separable(out, self, output.sym_sizes());
  return in_format_of_bytes(self, output);
}

// Mirrors upsample_bicubic2d_kernel_impl (UpSampleKernel.cpp).
Tensor bicubic(const Out& out, const Tensor& self, const Sizes& extent) {
  Tensor output = bilinear(out, self, extent);
  if (self.scalar_type() != at::kByte) require_iterable_image(out, self, output.sym_sizes(), kPixels);
  return output;
}

// Mirrors upsample_nearest2d_out_cuda_template and upsample_bilinear2d_out_cuda_template (UpSampleNearest2d.cu,
// UpSampleBilinear2d.cu).
Tensor upsample_or_copy(const Out& out, const Tensor& self, const Sizes& extent) {
  Tensor output = upsample<2>(out, self, extent);
  require_kernel_unless_copied(out, self, output.sym_sizes());
  return output;
}

// Mirrors _upsample_bilinear2d_aa_out_cpu (UpSampleBilinear2d.cpp), and its bicubic and Lanczos counterparts.
Tensor antialiased(const Out& out, const Tensor& self, const Sizes& extent) {
  Tensor output = upsample_or_copy(out, self, extent);
  output = in_format_of_bytes(self, output);
  require_separable(out, self, output.sym_sizes());
  if (out && !is_dense(*out) && !same_sizes(self.sym_sizes(), output.sym_sizes()))
    require_copyable_out(*out, output.sym_sizes());
  return output;
}

// Mirrors upsample_bicubic2d_backward_out_cpu (UpSampleBicubic2d.cpp).
Tensor upsample_bicubic_backward(const Out& out, const Tensor& grad, const Sizes& extent, const Sizes& input_sizes) {
  require_kernel_unless_copied(out, made_contiguous(grad), input_sizes);
  return upsample_backward<2, Format::kContiguous>(grad, extent, input_sizes);
}

/// CUDA fails to launch a kernel with no threads, and some of PyTorch's ops don't check for that.
void require_launchable(const Tensor& tensor) {
  require(!is_empty(tensor), "can't run on the empty tensor {}", tensor);
}

// Mirrors upsample_nearest2d_out_cuda_template (UpSampleNearest2d.cu), whose copy skips a tensor that is its source.
Tensor cuda_nearest2d(const Out& out, const Tensor& self, const Sizes& extent) {
  Tensor output = upsample_or_copy(out, self, extent);
  if (out && !out->is_set_to(self)) require_copyable_out(*out, output.sym_sizes());
  return output;
}

// Mirrors upsample_nearest1d_out_cuda_template (UpSampleNearest1d.cu).
Tensor cuda_nearest1d(const Out& out, const Tensor& self, const Sizes& extent) {
  Tensor output = upsample<1>(out, self, extent);
  require(output.sym_numel().sym_le(INT32_MAX), "the output {} is too large for 32-bit indices", output);
  return output;
}

// Mirrors upsample_nearest2d_backward_out_cuda_template (UpSampleNearest2d.cu) and its bilinear counterpart.
Tensor cuda_upsample2d_backward(const Out& out, const Tensor& grad, const Sizes& extent, const Sizes& input_sizes) {
  Tensor result = upsample_backward<2, Format::kAsGradOutput>(grad, extent, input_sizes);
  require_kernel_unless_copied(out, grad, input_sizes);
  return result;
}

/// How many pixels an antialiasing filter of `radius` covers. It widens as the image shrinks.
SymInt filter_size(int64_t radius, const SymInt& from, const SymInt& to, bool align_corners,
                   std::optional<double> factor) {
  const auto radius_at = [&](const SymInt& a, const SymInt& b) { return sum_of({product({radius, a}), b - 1}) / b; };
  SymInt reach;
  if (align_corners) {
    reach = radius_at((from - 1) * (to - 1).min(1), (to - 1).max(1));
  } else if (factor && *factor > 0) {
    reach = static_cast<int64_t>(std::min<double>(std::ceil(static_cast<double>(radius) / *factor), INT32_MAX));
  } else {
    reach = radius_at(from, to);
  }
  return sum_of({product({2, reach.max(radius)}), 1});
}

/// The columns of a block of the antialiasing kernels. Each keeps its weights in shared memory.
constexpr int64_t kBlockColumns = 32;

// Mirrors upsample_gen2d_aa_out_cuda_template (UpSampleBilinear2d.cu).
// A block has at least one row, with its weights and a buffer for each column.
template <int64_t kRadius>
Tensor cuda_antialiased(const Out& out, const Tensor& self, const Sizes& extent, bool align_corners,
                        std::optional<double> height_factor, std::optional<double> width_factor) {
  require_launchable(self);
  Tensor output = upsample<2>(out, self, extent);
  const SymInt height = filter_size(kRadius, self.sym_size(2), extent[0], align_corners, height_factor);
  const SymInt width = filter_size(kRadius, self.sym_size(3), extent[1], align_corners, width_factor);
  const SymInt weights = sum_of({product({width, kBlockColumns}), product({height, kBlockColumns + 1})});
  require_fits_shared_memory(product({weights, self.element_size()}));
  return output;
}

// Mirrors upsample_gen2d_aa_backward_out_cuda_template (UpSampleBilinear2d.cu).
template <int64_t kRadius, Format kFormat>
Tensor cuda_antialiased_backward(const Tensor& grad, const Sizes& extent, const Sizes& input_sizes, bool align_corners,
                                 std::optional<double> height_factor, std::optional<double> width_factor) {
  constexpr int64_t kBlockRows = 8;
  require_launchable(grad);
  Tensor result = upsample_backward<2, kFormat>(grad, extent, input_sizes);
  const SymInt height = filter_size(kRadius, input_sizes[2], extent[0], align_corners, height_factor);
  const SymInt width = filter_size(kRadius, input_sizes[3], extent[1], align_corners, width_factor);
  const SymInt weights = sum_of({product({width, kBlockColumns}), product({height, kBlockRows})});
  require_fits_shared_memory(product({weights, grad.element_size()}));
  return result;
}

/// Whether the kernel reads its tensors. CUDA's has a thread for each point of the grid, even without channels.
bool samples_any(const Tensor& grid, const Tensor& output) { return !is_empty(on_cuda() ? grid : output); }

void require_grid(const Tensor& input, const Tensor& grid, int64_t spatial) {
  require_rank(input, spatial + 2, spatial + 2, "the input");
  require_rank(grid, spatial + 2, spatial + 2, "the grid");
  require(grid.sym_size(0) == input.sym_size(0) && grid.sym_size(-1) == spatial,
          "the grid {} must have the batch of {}, and {} coordinates", grid, input, spatial);
  require_at_least(trailing(input, spatial), 1, "the size of the input");
}

// Mirrors grid_sampler_2d_cpu and grid_sampler_3d_cpu (GridSampler.cpp).
template <int64_t kSpatial>
Tensor grid_sample(const Tensor& input, const Tensor& grid, int64_t interpolation) {
  constexpr int64_t kBicubic = 2;
  require_grid(input, grid, kSpatial);
  require(kSpatial == 2 || torch_since(16) || interpolation != kBicubic,
          "bicubic interpolation needs a 4-d input, but got {}", input);
  const SizesRef extent = grid.sym_sizes().slice(1, kSpatial);
  Tensor output = dense(concat(leading(input, kSpatial), extent), input.scalar_type());
  if ((kSpatial == 3 && !on_cuda()) || samples_any(grid, output)) require_kernel(input.scalar_type());
  if (samples_any(grid, output)) require_same_dtype(input, grid);
  return output;
}

// Mirrors grid_sampler_2d_backward_cpu and grid_sampler_3d_backward_cpu (GridSampler.cpp).
template <int64_t kSpatial>
auto grid_sample_backward(const Tensor& grad, const Tensor& input, const Tensor& grid, int64_t interpolation,
                          int64_t /*padding*/, bool /*align_corners*/, const OutputMask<2>& wanted) {
  // The older kernels check only the rank of the gradient, and the 2-d one returns at once for an empty one.
  if (torch_since(14) || kSpatial == 3 || !is_empty(grad)) {
    const Tensor output = grid_sample<kSpatial>(input, grid, interpolation);
    require_rank(grad, kSpatial + 2, kSpatial == 2 ? 4 : INT64_MAX, "grad_output");
    if (!torch_since(14)) require_kernel(input.scalar_type());
    if (torch_since(14)) require_sizes(grad, output.sym_sizes(), "grad_output");
    if (samples_any(grid, output)) require_same_dtype(grad, input);
  } else {
    require_grid(input, grid, kSpatial);
  }
  return std::tuple{wanted[0] ? row_major_like(input) : Tensor(), row_major_like(grid)};
}

// Mirrors _grid_sampler_2d_cpu_fallback (GridSampler.cpp).
Tensor grid_sample_fallback(const Tensor& input, const Tensor& grid, int64_t interpolation) {
  Tensor output = grid_sample<2>(input, grid, interpolation);
  if (!is_empty(output)) require_dtype(input, at::kFloat, "the input");
  return output;
}

// Mirrors _grid_sampler_2d_cpu_fallback_backward (GridSampler.cpp).
auto grid_sample_fallback_backward(const Tensor& grad, const Tensor& input, const Tensor& grid, int64_t interpolation) {
  grid_sample_fallback(input, grid, interpolation);
  return grid_sample_backward<2>(grad, input, grid, interpolation, /*padding=*/0, /*align_corners=*/false,
                                 /*wanted=*/{true, true});
}

// Mirrors affine_grid_generator (AffineGridGenerator.cpp).
Tensor affine_grid(const Tensor& theta, const Sizes& sizes) {
  require(sizes.size() == 4 || sizes.size() == 5, "size must have 4 or 5 elements, but is {}", sizes);
  const SizesRef extent = SizesRef(sizes).slice(2);
  const int64_t spatial = std::ssize(extent);
  require_grid_points(extent, theta.scalar_type());
  const Tensor points = dense({sizes[0], product(extent), spatial + 1}, theta.scalar_type());
  const Tensor transformed = points.bmm(theta.transpose(1, 2));
  const Sizes grid_sizes = concat(concat(sizes[0], extent), {spatial});
  return transformed.view_symint(grid_sizes);
}

enum class Padding : uint8_t { kReflect, kReplicate };

/// `padding` has a pair for each spatial dimension, starting with the last.
Sizes padded_sizes(const Tensor& self, const Sizes& padding, int64_t spatial, Padding mode) {
  require_count(padding, 2 * spatial, "padding");
  require_rank(self, spatial + 1, spatial + 2, "the input");
  Sizes sizes = sizes_of(self);
  for (int64_t d = 0; d < spatial; ++d) {
    SymInt& size = sizes[self.dim() - 1 - d];
    const SymInt& before = padding[2 * d];
    const SymInt& after = padding[2 * d + 1];
    require(mode == Padding::kReplicate || before.max(after) < size, "padding {} must be less than the sizes of {}",
            padding, self);
    size = sum_of({size, before, after});
  }
  return sizes;
}

/// A structured kernel has the dtype of its `out=` tensor checked before it runs.
constexpr bool is_structured(int64_t spatial, Padding mode, bool backward) {
  if (mode == Padding::kReflect) return spatial != 2;
  return spatial == 1 || !backward;
}

Tensor cuda_padding_result(const Out& out, SizesRef sizes, ScalarType dtype, bool checks_dtype) {
  return dense(sizes, checks_dtype ? dtype : out.dtype_or(dtype));
}

Tensor cuda_padded(const Out& out, const Tensor& self, SizesRef sizes, bool structured) {
  const bool writes = TORCH_GUARD_OR_TRUE(product(sizes).sym_ne(0));
  if (writes) require_kernel(self.scalar_type());
  return cuda_padding_result(out, sizes, self.scalar_type(), /*checks_dtype=*/writes || structured);
}

// Mirrors reflection_pad2d_out_template and the meta functions of the other paddings (ReflectionPad.cpp,
// ReplicationPadding.cpp).
template <int64_t kSpatial, Padding kMode>
Tensor pad(const Out& out, const Tensor& self, const Sizes& padding) {
  const Sizes sizes = padded_sizes(self, padding, kSpatial, kMode);
  require_image(self, kSpatial);
  const SizesRef extent = SizesRef(sizes).slice(sizes.size() - kSpatial);
  // The older kernels ask only that one size be positive.
  const int64_t positive = std::ranges::count_if(extent, [](const SymInt& size) { return size >= 1; });
  const int64_t needed = torch_since(kMode == Padding::kReflect ? 16 : 14) ? kSpatial : 1;
  require(positive >= needed, "padding {} makes the output of {} too small", padding, self);
  if (on_cuda()) return cuda_padded(out, self, sizes, is_structured(kSpatial, kMode, /*backward=*/false));
  Tensor output = dense(sizes, self.scalar_type(), format_on_cpu(self));
  const bool restrides = kSpatial > 1 && (self.dim() > 3 || kMode == Padding::kReplicate);
  if (restrides) restriding(*out, output);
  return output;
}

// Mirrors reflection_pad2d_backward_out_template and the other backward kernels (ReflectionPad.cpp,
// ReplicationPadding.cpp).
template <int64_t kSpatial, Padding kMode>
Tensor pad_backward(const Out& out, const Tensor& grad, const Tensor& self, const Sizes& padding) {
  require_sizes(grad, padded_sizes(self, padding, kSpatial, kMode), "grad_output");
  // The structured kernels take the dtype from the input, and return at once from an empty gradient.
  const bool structured = is_structured(kSpatial, kMode, /*backward=*/true);
  const ScalarType dtype = structured ? self.scalar_type() : out.dtype_or(self.scalar_type());
  if (structured && is_empty(grad)) return dense(self.sym_sizes(), dtype);
  if (!is_empty(self) || (kSpatial == 2 && kMode == Padding::kReflect)) {
    require_kernel(grad.scalar_type());
    require_dtype(grad, dtype, "grad_output");
  }
  Tensor result = like(self, dtype, format_on_cpu(self));
  if (kSpatial > 1) restriding(*out, result);
  return result;
}

// Mirrors the backward kernels of ReflectionPad.cu and ReplicationPadding.cu.
template <int64_t kSpatial, Padding kMode>
Tensor cuda_pad_backward(const Out& out, const Tensor& grad, const Tensor& self, const Sizes& padding) {
  const bool returns_early = kSpatial == 2 && kMode == Padding::kReflect && is_empty(self);
  if (!returns_early) require_sizes(grad, padded_sizes(self, padding, kSpatial, kMode), "grad_output");
  const bool structured = is_structured(kSpatial, kMode, /*backward=*/true);
  const bool writes = !is_empty(self) && (kSpatial > 1 || !is_empty(grad));
  if (writes) {
    require_kernel(self.scalar_type());
    require_same_dtype(grad, self);
    if (kMode == Padding::kReflect && !deterministic_on_cuda()) require_launchable(grad);
  }
  return cuda_padding_result(out, self.sym_sizes(), self.scalar_type(), /*checks_dtype=*/writes || structured);
}

Tensor shuffled(const Tensor& self, const SymInt& channels, const SymInt& height, const SymInt& width) {
  const Sizes sizes = concat(leading(self, 3), {channels, height, width});
  Tensor output = dense(sizes, self.scalar_type(), format_on_cpu(self));
  if (is_empty(output)) return output;
  require_kernel(self.scalar_type());
  require(format_on_cpu(self) != MemoryFormat::ChannelsLast3d, "the memory format of {} is not supported", self);
  return output;
}

// Mirrors pixel_shuffle_cpu (PixelShuffle.cpp).
Tensor pixel_shuffle(const Tensor& self, int64_t factor) {
  require_rank(self, 3, INT64_MAX, "the input");
  require(factor > 0, "the factor must be positive, but is {}", factor);
  const SymInt area = product({factor, factor});
  require(self.sym_size(-3) % area == 0, "the channels of {} aren't a multiple of {}", self, area);
  const SymInt channels = self.sym_size(-3) / area;
  const SymInt height = self.sym_size(-2) * factor;
  const SymInt width = self.sym_size(-1) * factor;
  return shuffled(self, channels, height, width);
}

// Mirrors pixel_unshuffle_cpu (PixelShuffle.cpp).
Tensor pixel_unshuffle(const Tensor& self, int64_t factor) {
  require_rank(self, 3, INT64_MAX, "the input");
  require(factor > 0, "the factor must be positive, but is {}", factor);
  require(self.sym_size(-2) % factor == 0 && self.sym_size(-1) % factor == 0,
          "the height and width of {} aren't multiples of {}", self, factor);
  if (is_empty(self)) return like(self);  // the kernel clones an empty input, keeping its sizes
  const SymInt channels = self.sym_size(-3) * factor * factor;
  const SymInt height = self.sym_size(-2) / factor;
  const SymInt width = self.sym_size(-1) / factor;
  return shuffled(self, channels, height, width);
}

// Mirrors channel_shuffle, channel_shuffle_cpu and, on CUDA, math_channel_shuffle (ChanelShuffle.cpp).
Tensor channel_shuffle(const Tensor& self, const SymInt& groups) {
  require_rank(self, 3, INT64_MAX, "the input");
  require(groups > 0 && self.sym_size(1) % groups == 0, "the channels of {} don't split into {} groups", self, groups);
  if (is_empty(self)) return view_of(self, self.sym_sizes(), self.sym_strides(), self.sym_storage_offset());
  if (on_cuda()) {
    const bool moves_nothing = groups == 1 || self.sym_size(1) == groups;
    if (moves_nothing && !hint_of(self.sym_numel()) && self.is_contiguous_or_false())
      return self.view_symint(self.sym_sizes());
    const Tensor grouped = self.view_symint({self.sym_size(0), groups, self.sym_size(1) / groups, -1});
    return grouped.transpose(1, 2).contiguous().reshape_symint(self.sym_sizes());
  }
  require_kernel(self.scalar_type());
  return in_format_of(self);
}

}  // namespace

FAKECHECK_RULES(resampling) {
  using enum Format;
  const auto resamples = [](std::string_view names, const auto& function) -> Rule& {
    return remembered(rule(names, copying(function))).writes(kStructured);
  };
  resamples("upsample_nearest1d _upsample_nearest_exact1d", upsample<1>);
  resamples("upsample_linear1d", upsample<1>);
  resamples("upsample_nearest2d _upsample_nearest_exact2d", upsample<2>);
  resamples("upsample_bilinear2d", bilinear);
  resamples("upsample_bicubic2d", bicubic);
  rule("_upsample_bilinear2d_aa _upsample_bicubic2d_aa _upsample_lanczos2d_aa", antialiased).writes(kStructured);
  if (torch_since(16)) rule("_upsample_inter_area2d", antialiased).writes(kStructured);
  resamples("upsample_nearest3d _upsample_nearest_exact3d", upsample<3>);
  resamples("upsample_trilinear3d", upsample<3>);
  resamples("upsample_nearest1d_backward _upsample_nearest_exact1d_backward upsample_linear1d_backward",
            upsample_backward<1, kContiguous>);
  resamples("upsample_nearest2d_backward _upsample_nearest_exact2d_backward upsample_bilinear2d_backward",
            upsample_backward<2, kAsGradOutput>);
  resamples("upsample_bicubic2d_backward", upsample_bicubic_backward);
  resamples("_upsample_bilinear2d_aa_backward", upsample_backward<2, kAsGradOutput>);
  resamples("_upsample_bicubic2d_aa_backward _upsample_lanczos2d_aa_backward", upsample_backward<2, kContiguous>);
  resamples("upsample_nearest3d_backward _upsample_nearest_exact3d_backward", upsample_backward<3, kContiguous>);
  resamples("upsample_trilinear3d_backward", upsample_backward<3, kAsGradOutput>).check(nondeterministic_on_cuda);

  rule("affine_grid_generator", affine_grid);
  rule("grid_sampler_2d", grid_sample<2>);
  rule("grid_sampler_3d", grid_sample<3>);
  rule("grid_sampler_2d_backward", grid_sample_backward<2>).check(nondeterministic_on_cuda);
  rule("grid_sampler_3d_backward", grid_sample_backward<3>).check(nondeterministic_on_cuda);
  rule("_grid_sampler_2d_cpu_fallback", grid_sample_fallback);
  rule("_grid_sampler_2d_cpu_fallback_backward", grid_sample_fallback_backward);

  using enum Padding;
  resamples("reflection_pad1d", pad<1, kReflect>);
  resamples("reflection_pad2d", pad<2, kReflect>);
  resamples("reflection_pad3d", pad<3, kReflect>);
  resamples("replication_pad1d", pad<1, kReplicate>);
  resamples("replication_pad2d", pad<2, kReplicate>);
  resamples("replication_pad3d", pad<3, kReplicate>);
  resamples("reflection_pad1d_backward", pad_backward<1, kReflect>);
  resamples("reflection_pad2d_backward", pad_backward<2, kReflect>);
  resamples("reflection_pad3d_backward", pad_backward<3, kReflect>);
  resamples("replication_pad1d_backward", pad_backward<1, kReplicate>);
  resamples("replication_pad2d_backward", pad_backward<2, kReplicate>);
  resamples("replication_pad3d_backward", pad_backward<3, kReplicate>);

  rule("pixel_shuffle", pixel_shuffle);
  rule("pixel_unshuffle", pixel_unshuffle);
  rule("channel_shuffle native_channel_shuffle", channel_shuffle);
}

FAKECHECK_RULES(cuda_resampling) {
  using enum Format;
  // Most of CUDA's kernels write straight to an `out=` tensor, whatever its strides.
  const auto resamples = [](std::string_view names, const auto& function) -> Rule& {
    return remembered(rule(names, function)).writes(kStructured).on(at::kCUDA);
  };
  resamples("upsample_nearest1d _upsample_nearest_exact1d", cuda_nearest1d);
  resamples("upsample_linear1d", upsample<1>);
  resamples("upsample_nearest2d _upsample_nearest_exact2d", cuda_nearest2d);
  resamples("upsample_bilinear2d", upsample_or_copy);
  resamples("upsample_bicubic2d", upsample<2>);
  resamples("_upsample_bilinear2d_aa", copying(cuda_antialiased</*kRadius=*/1>));
  resamples("_upsample_bicubic2d_aa", copying(cuda_antialiased</*kRadius=*/2>));
  resamples("upsample_trilinear3d", upsample<3>);
  resamples("upsample_nearest1d_backward _upsample_nearest_exact1d_backward", upsample_backward<1, kContiguous>);
  resamples("upsample_linear1d_backward", upsample_backward<1, kContiguous>).check(nondeterministic_on_cuda);
  resamples("upsample_nearest2d_backward _upsample_nearest_exact2d_backward", copying(cuda_upsample2d_backward));
  resamples("upsample_bilinear2d_backward", copying(cuda_upsample2d_backward)).check(nondeterministic_on_cuda);
  resamples("upsample_bicubic2d_backward", upsample_backward<2, kContiguous>).check(nondeterministic_on_cuda);
  resamples("_upsample_bilinear2d_aa_backward", cuda_antialiased_backward</*kRadius=*/1, kAsGradOutput>)
      .check(nondeterministic_on_cuda);
  resamples("_upsample_bicubic2d_aa_backward", cuda_antialiased_backward</*kRadius=*/2, kContiguous>)
      .check(nondeterministic_on_cuda);
  resamples("upsample_nearest3d_backward _upsample_nearest_exact3d_backward", upsample_backward<3, kContiguous>);

  using enum Padding;
  resamples("reflection_pad1d", pad<1, kReflect>);
  resamples("reflection_pad2d", pad<2, kReflect>);
  resamples("reflection_pad3d", pad<3, kReflect>);
  resamples("replication_pad1d", pad<1, kReplicate>);
  resamples("replication_pad2d", pad<2, kReplicate>);
  resamples("replication_pad3d", pad<3, kReplicate>);
  resamples("reflection_pad1d_backward", cuda_pad_backward<1, kReflect>).check(nondeterministic_on_cuda);
  resamples("reflection_pad2d_backward", cuda_pad_backward<2, kReflect>);
  resamples("reflection_pad3d_backward", cuda_pad_backward<3, kReflect>).check(nondeterministic_on_cuda);
  resamples("replication_pad1d_backward", cuda_pad_backward<1, kReplicate>).check(nondeterministic_on_cuda);
  resamples("replication_pad2d_backward", cuda_pad_backward<2, kReplicate>).check(nondeterministic_on_cuda);
  resamples("replication_pad3d_backward", cuda_pad_backward<3, kReplicate>).check(nondeterministic_on_cuda);
}

}  // namespace fakecheck::fake
