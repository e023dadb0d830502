// What the rules of neural network layers share: images, sliding windows and mixed precision.
#pragma once

#include "fake/rules/support/destinations.h"

namespace fakecheck::fake {

/// Which gradients a backward op is asked for.
template <size_t kCount>
struct OutputMask : std::array<bool, kCount> {};

/// Lets a rule take one. The dispatcher doesn't hold a boxed `bool[3]` to its length.
template <size_t kCount>
OutputMask<kCount> unbox(const c10::IValue& value, detail::As<OutputMask<kCount>> /*type*/) {
  const c10::ArrayRef<c10::IValue> given = value.toListRef();
  require(given.size() == kCount, "output_mask must have {} elements, but has {}", kCount, given.size());
  OutputMask<kCount> mask{};
  std::ranges::transform(given, mask.begin(), &c10::IValue::toBool);
  return mask;
}

/// The same by name, for a layer with a weight and a bias.
struct Wanted {
  explicit Wanted(const OutputMask<3>& mask) : input(mask[0]), weight(mask[1]), bias(mask[2]) {}

  bool any() const { return input || weight || bias; }
  bool only_bias() const { return bias && !input && !weight; }

  bool input;
  bool weight;
  bool bias;
};

// The values of `mask_type` in masked softmax and multi-head attention.
constexpr int64_t kAttentionMask = 0;  ///< (length, length)
constexpr int64_t kPaddingMask = 1;    ///< (batch, length)
constexpr int64_t kFullMask = 2;       ///< the sizes of the input

/// The floating-point dtypes that oneDNN has on this processor.
Dtypes mkldnn_dtypes();

inline SizesRef leading(const Tensor& tensor, size_t dropped) {
  return tensor.sym_sizes().slice(0, tensor.dim() - dropped);
}
inline SizesRef trailing(const Tensor& tensor, size_t count) { return tensor.sym_sizes().slice(tensor.dim() - count); }

inline MemoryFormat channels_last_for(int64_t rank) {
  return rank == 5 ? MemoryFormat::ChannelsLast3d : MemoryFormat::ChannelsLast;
}

/// A result of `tensor`'s dtype, channels-last if its strides suggest that.
inline Tensor in_format_of(const Tensor& tensor, SizesRef sizes) {
  return dense(sizes, tensor.scalar_type(), tensor.suggest_memory_format());
}
inline Tensor in_format_of(const Tensor& tensor) { return in_format_of(tensor, tensor.sym_sizes()); }

inline Tensor row_major_like(const Tensor& tensor) { return like(tensor, MemoryFormat::Contiguous); }

/// For an op that has a channels-last kernel on the CPU alone.
inline MemoryFormat format_on_cpu(const Tensor& tensor) {
  return on_cpu() ? tensor.suggest_memory_format() : MemoryFormat::Contiguous;
}

/// `tensor.contiguous(format)`, without a dispatch.
inline Tensor made_contiguous(const Tensor& tensor, MemoryFormat format = MemoryFormat::Contiguous) {
  return tensor.is_contiguous_or_false(format) ? tensor : like(tensor, format);
}

/// The dtype that kernels compute in: f32 for f16 and bf16.
inline ScalarType accumulated(ScalarType dtype) { return (kF16 | kBF16).has(dtype) ? at::kFloat : dtype; }

/// Rounds down, which `/` on concrete sizes doesn't. `b` is positive.
inline SymInt floor_div(const SymInt& a, const SymInt& b) {
  return a.is_heap_allocated() || a >= 0 ? a / b : (a - b + 1) / b;
}

/// A window of a convolution or of pooling, along one dimension.
struct SlidingWindow {
  const SymInt& kernel;
  const SymInt& stride;
  const SymInt& padding;
  const SymInt& dilation;
  bool ceil_mode = false;

  /// How many elements it spans, including the gaps that dilation leaves.
  SymInt span() const { return sum_of({product({dilation, kernel - 1}), 1}); }

  /// How many positions it has in an input of `size`, which is the size of the output. It may be less than 1.
  SymInt positions_in(const SymInt& size) const {
    // With `ceil_mode` the last window may overhang, but must start inside the input or its left padding.
    const SymInt overhang = ceil_mode ? (stride - 1).min(sum_of({span(), -padding, -1})) : 0;
    return floor_div(sum_of({size, padding, padding, -span(), overhang}), stride) + 1;
  }
};

inline SymInt rounded_up(const SymInt& size, int64_t step) { return (size + step - 1) / step * step; }

/// Sizes (batch, heads, length, ...), with the heads inside the length in memory.
inline Tensor heads_inside(SizesRef sizes, ScalarType dtype) {
  return strided(sizes, strides_in_order(sizes, sizes.size() == 3 ? Ints{1, 2, 0} : Ints{3, 1, 2, 0}), dtype);
}

inline void require_count(SizesRef values, size_t count, std::string_view name) {
  require(values.size() == count, "{} must have {} elements, but is {}", name, count, values);
}

/// `values` for each of `count` dimensions. A single one stands for all.
inline Sizes per_dimension(const Sizes& values, size_t count, std::string_view name) {
  if (values.size() == 1) return Sizes(count, values[0]);
  require_count(values, count, name);
  return values;
}

inline void require_at_least(SizesRef values, int64_t lowest, std::string_view name) {
  for (const SymInt& value : values) {
    require(value.sym_ge(lowest), "{} must be at least {}, but is {}", name, lowest, values);
  }
}

/// Channels and `spatial` more dimensions, with or without a batch in front. Only the batch may be empty.
inline void require_image(const Tensor& tensor, int64_t spatial, std::string_view name = "the input") {
  require_rank(tensor, spatial + 1, spatial + 2, name);
  for (const SymInt& size : trailing(tensor, spatial + 1)) {
    require(size.sym_gt(0), "only the batch of {} may be empty, but it is {}", name, tensor);
  }
}

/// An affine grid takes the one point of a short dimension from a literal, which can't be f16 or bf16.
inline void require_grid_points(SizesRef extent, ScalarType dtype) {
  require_at_least(extent, 0, "the size of the grid");
  for (const SymInt& size : extent)
    require((size > 1 ? kNumbers : kNumbers - kF16 - kBF16).has(dtype), "can't make {} points of dtype {}", size,
            dtype);
}

/// Rejects a tensor that is given and has another dtype.
inline void require_dtype_if_given(const Tensor& tensor, Dtypes allowed, std::string_view name) {
  if (tensor.defined()) require_dtype(tensor, allowed, name);
}

}  // namespace fakecheck::fake
