#include "generators/layouts.h"

#include <algorithm>
#include <numeric>

namespace fakecheck::gen {
namespace {

/// Dimensions from the outermost to the innermost.
Shape row_major_order(int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape channels_last_order(int64_t rank) {
  Shape order = row_major_order(rank);
  // An unbatched image has its channels first.
  if (rank >= 2) std::rotate(order.begin() + (rank > 3 ? 1 : 0), order.begin() + (rank > 3 ? 2 : 1), order.end());
  return order;
}

/// `gap` is asked, for each dimension, how many times wider than needed its step is.
Shape strides_in(const Shape& order, const Shape& sizes, const std::function<int64_t()>& gap) {
  Shape strides(sizes.size());
  int64_t step = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = step *= gap();
    step *= std::max<int64_t>(sizes[order[i]], 1);
  }
  return strides;
}

Shape dense_in(const Shape& order, const Shape& sizes) {
  return strides_in(order, sizes, [] { return 1; });
}

Shape draw_order(Draw& draw, int64_t rank) {
  if (rank >= 2 && draw.flag()) return draw.flag() ? draw.permutation(rank) : channels_last_order(rank);
  return row_major_order(rank);
}

Shape draw_strides(Draw& draw, const Shape& sizes, Arrangement arrangement) {
  const int64_t rank = std::ssize(sizes);
  switch (arrangement) {
    case Arrangement::kRowMajor:
      return row_major_strides(sizes);
    case Arrangement::kChannelsLast:
      return dense_in(channels_last_order(rank), sizes);
    case Arrangement::kPermuted: {
      Shape order = draw.flag() ? draw.permutation(rank) : row_major_order(rank);
      if (rank >= 2) std::swap(order[rank - 1], order[rank - 2]);
      return dense_in(order, sizes);
    }
    case Arrangement::kSliced:
      return strides_in(draw_order(draw, rank), sizes, [&] { return draw.between(0, 2) == 1 ? 2 : 1; });
    case Arrangement::kExpanded: {
      Shape kept = sizes;
      const int64_t surely = draw.between(0, rank - 1);
      for (int64_t d = 0; d < rank; ++d) kept[d] = d == surely || draw.one_in(3) ? 1 : sizes[d];
      Shape strides = dense_in(draw_order(draw, rank), kept);
      for (int64_t d = 0; d < rank; ++d) strides[d] = kept[d] == sizes[d] ? strides[d] : 0;
      return strides;
    }
    case Arrangement::kOverlapping:
      return draw.ints(rank, 1, 3);
  }
  return {};
}

void add_data(const Tensor& tensor, TensorSpec& spec) {
  if (!tensor.fill || spec.numel() == 0) return;
  // The gaps get a valid element too, for a kernel that wrongly reads them.
  spec.data.assign(spec.extent(), (*tensor.fill)(Shape(spec.sizes.size(), 0), spec.sizes));
  each_element(spec, [&](const Shape& index, int64_t place) { spec.data[place] = (*tensor.fill)(index, spec.sizes); });
}

TensorSpec bare(const Tensor& tensor, Shape strides) {
  return {.dtype = tensor.dtype,
          .sizes = tensor.sizes,
          .strides = std::move(strides),
          .device = tensor.stays_on_cpu ? "cpu" : ""};
}

bool strides_agree(const TensorSpec& tensor, const Shape& strides) {
  for (size_t d = 0; d < strides.size(); ++d) {
    if (tensor.sizes[d] > 1 && tensor.strides[d] != strides[d]) return false;
  }
  return true;
}

std::string_view arrangement_name(const TensorSpec& tensor) {
  if (tensor.layout != Layout::strided) return name_of(tensor.layout);
  const int64_t rank = std::ssize(tensor.sizes);
  if (rank == 0) return "0-dim";
  if (tensor.numel() == 0) return "empty";
  if (strides_agree(tensor, row_major_strides(tensor.sizes))) return "contiguous";
  if ((rank == 4 || rank == 5) && strides_agree(tensor, dense_in(channels_last_order(rank), tensor.sizes)))
    return "channels_last";
  for (int64_t d = 0; d < rank; ++d) {
    if (tensor.sizes[d] > 1 && tensor.strides[d] == 0) return "expanded";
  }
  const int64_t span = tensor.extent() - tensor.offset;
  return span == tensor.numel() ? "permuted" : span > tensor.numel() ? "sliced" : "overlapping";
}

}  // namespace

Arrangement draw_arrangement(Draw& draw, Arrangement common) {
  using enum Arrangement;
  if (!draw.one_in(2)) return common;
  return draw.pick({kRowMajor, kPermuted, kPermuted, kChannelsLast, kChannelsLast, kChannelsLast, kSliced, kSliced,
                    kExpanded, kExpanded, kOverlapping});
}

TensorSpec lay_out(Draw& draw, const Tensor& tensor, Arrangement arrangement, bool written) {
  if (tensor.spec) return *tensor.spec;
  if (tensor.fixed_layout && (tensor.fixed_sizes || !draw.wrong(20))) return row_major(tensor);
  // Elements that share an address can't hold what the entry asked for.
  const bool overlaps = arrangement == Arrangement::kExpanded || arrangement == Arrangement::kOverlapping;
  if (overlaps && (tensor.fill || (written && (arrangement == Arrangement::kOverlapping || !draw.wrong(2)))))
    arrangement = Arrangement::kSliced;

  TensorSpec spec = bare(tensor, draw_strides(draw, tensor.sizes, arrangement));
  if (std::ranges::count(tensor.sizes, 1) > 0 && draw.one_in(4)) {
    for (size_t d = 0; d < spec.sizes.size(); ++d) {
      if (spec.sizes[d] == 1) spec.strides[d] = draw.pick<int64_t>({1, 7, 2, 100, 0});
    }
  }
  if (draw.one_in(6)) spec.offset = draw.between(1, 4);
  if (is_quantized(spec.dtype) && tensor.rank() > 0 && draw.one_in(6))
    spec.quantization.axis = draw.between(0, tensor.rank() - 1);
  if (is_complex(spec.dtype)) spec.conj = draw.one_in(6);
  // Only the imaginary part of a conjugate is negated lazily in practice.
  const bool negatable =
      spec.dtype == Dtype::f32 || spec.dtype == Dtype::f64 || spec.dtype == Dtype::c64 || spec.dtype == Dtype::c128;
  if (negatable && !tensor.fill) spec.neg = draw.one_in(24);
  add_data(tensor, spec);
  return spec;
}

TensorSpec row_major(const Tensor& tensor) {
  if (tensor.spec) return *tensor.spec;
  TensorSpec spec = bare(tensor, row_major_strides(tensor.sizes));
  add_data(tensor, spec);
  return spec;
}

std::vector<std::string_view> layout_names(const TensorSpec& tensor) {
  std::vector<std::string_view> names{arrangement_name(tensor)};
  if (tensor.offset != 0) names.emplace_back("offset");
  if (tensor.storage) names.emplace_back("shared");
  if (tensor.conj) names.emplace_back("conj");
  if (tensor.neg) names.emplace_back("neg");
  return names;
}

}  // namespace fakecheck::gen
