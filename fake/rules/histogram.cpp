// Counting elements into bins, and reducing segments.
#include <ATen/OpMathType.h>

#include <cmath>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

using Range = std::optional<std::vector<double>>;

ScalarType bincount_dtype(const Tensor& weights) {
  if (!weights.defined()) return at::kLong;
  return weights.scalar_type() == at::kFloat ? at::kFloat : at::kDouble;
}

// Mirrors _bincount_cpu (SummaryOps.cpp).
Tensor bincount(const Tensor& self, const Tensor& weights, const SymInt& minlength) {
  if (weights.defined()) nondeterministic_on_cuda();
  require(minlength.sym_ge(0), "minlength can't be negative, but is {}", minlength);
  require_rank(self, 1, 1, "self");
  if (is_empty(self)) return dense({minlength}, at::kLong);
  if (weights.defined()) require_sizes(weights, self.sym_sizes(), "weights");
  // There is a bin for each value up to the greatest.
  const SymInt bins = data_dependent_size(std::max<int64_t>(minlength.maybe_as_int().value_or(1), 1));
  return dense({bins.max(minlength)}, bincount_dtype(weights));
}

/// The kernel holds the bounds in `dtype`.
void require_range(const Scalar& low, const Scalar& high, ScalarType dtype) {
  require(at_least(high, low), "expected a range with min <= max, but got {} to {}", low, high);
  for (const Scalar& bound : {low, high}) {
    require(bound.isSymbolic() || std::isfinite(bound.toDouble()), "expected a finite bound, but got {}", bound);
    require_fits(bound, dtype);
  }
}

// Mirrors histogram_histc (Histogram.cpp).
Tensor histc(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  require(bins > 0, "the number of bins must be positive, but is {}", bins);
  const ScalarType dtype = self.scalar_type();
  require_range(min, max, !on_cuda() ? dtype : is_integral(dtype) ? at::kLong : at::toOpMathType(dtype));
  return dense({bins}, dtype);
}

// Mirrors _histc_out_cuda (SummaryOps.cu), which copies the counts to `out`.
Tensor cuda_histc(const Out& out, const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  if (self.is_floating_point()) nondeterministic();
  return out.checked_for_overlap(histc(self, bins, min, max));
}

/// `points` holds one coordinate of each point in its last dimension, and `bins` a count for each coordinate.
void require_points(const Tensor& points, SizesRef bins) {
  require_rank(points, 2, INT64_MAX, "self");
  require(points.sym_size(-1) == std::ssize(bins), "expected a number of bins for each coordinate of {}, but got {}",
          points, bins);
}

Tensor histogram_of(const Tensor& points, SizesRef bins, const Tensor& weight) {
  require_points(points, bins);
  for (const SymInt& count : bins) require(count.sym_gt(0), "the numbers of bins must be positive, but are {}", bins);
  if (weight.defined()) {
    require_same_dtype(points, weight);
    const Sizes given = weight.dim() == 0 ? Sizes{1} : sizes_of(weight);
    const SizesRef expected = points.sym_sizes().slice(0, points.dim() - 1);
    require(same_sizes(given, expected), "expected a weight for each point of {}, but got {}", points, weight);
  }
  require_kernel(points.scalar_type());
  return dense(bins, points.scalar_type());
}

// Mirrors histogramdd_bin_edges (Histogram.cpp).
Tensors bin_edges(const Tensor& points, const Sizes& bins, const Range& range) {
  require_points(points, bins);
  if (range) {
    require(range->size() == 2 * bins.size(), "expected {} numbers in range, but got {}", 2 * bins.size(),
            range->size());
    for (size_t i = 0; i < range->size(); i += 2) {
      const double margin = (*range)[i] == (*range)[i + 1] ? 0.5 : 0;  // an empty range is widened
      require_range((*range)[i] - margin, (*range)[i + 1] + margin, points.scalar_type());
    }
  } else if (!is_empty(points)) {
    require_kernel(points.scalar_type(), "range");
  }
  Tensors edges;
  for (const SymInt& count : bins) {
    if (count > 0) require_kernel(points.scalar_type(), "edges");
    edges.push_back(dense({count + 1}, points.scalar_type()));
  }
  return edges;
}

// Mirrors _histogramdd with bin counts (Histogram.cpp).
Tensor histogramdd_by_counts(const Tensor& points, const Sizes& bins, const Range& range, const Tensor& weight) {
  bin_edges(points, bins, range);
  return histogram_of(points, bins, weight);
}

// Mirrors _histogramdd with bin edges (Histogram.cpp).
Tensor histogramdd_by_edges(const Tensor& points, const Tensors& edges, const Tensor& weight) {
  Sizes bins;
  for (const Tensor& each : edges) {
    require_rank(each, 1, 1, "bins");
    require_same_dtype(points, each);
    bins.push_back(each.sym_numel() - 1);
  }
  return histogram_of(points, bins, weight);
}

Tensor as_points(const Tensor& self) { return dense({self.sym_numel(), 1}, self.scalar_type()); }
Tensor flattened(const Tensor& weight) {
  return weight.defined() ? dense({weight.sym_numel()}, weight.scalar_type()) : weight;
}

/// Densities come from a division in place.
Tensor normalized(const Out& out, const Tensor& counts, bool density) {
  return density ? out.checked_for_overlap(counts) : counts;
}

// Mirrors histogram with a bin count (Histogram.cpp).
auto histogram_by_count(const Out& out, const Tensor& self, int64_t bins, const Range& range, const Tensor& weight,
                        bool density) {
  const Tensor counts = histogramdd_by_counts(as_points(self), {bins}, range, flattened(weight));
  const Tensor hist = normalized(out, counts, density);
  const Tensor edges = dense({bins + 1}, self.scalar_type());
  return std::tuple{hist, out.checked_for_overlap(edges, Overlap::kInternal, /*inputs=*/{}, /*index=*/1)};
}

// Mirrors histogram with bin edges (Histogram.cpp).
auto histogram_by_edges(const Out& out, const Tensor& self, const Tensor& edges, const Tensor& weight, bool density) {
  const Tensor counts = histogramdd_by_edges(as_points(self), {edges}, flattened(weight));
  const Tensor hist = normalized(out, counts, density);
  const Tensor copied_edges = dense(edges.sym_sizes(), self.scalar_type());
  return std::tuple{hist, out.checked_for_overlap(copied_edges, Overlap::kPartial, {edges}, /*index=*/1)};
}

/// The number of segments that `lengths` or `offsets` mark out along the wrapped `axis`.
SymInt count_segments(const Tensor& data, std::string_view reduce, const Tensor& lengths, const Tensor& offsets,
                      int64_t axis) {
  constexpr std::array kReductions{"max", "amax", "min", "amin", "mean", "sum", "prod"};
  require(std::ranges::count(kReductions, reduce) > 0,
          "expected reduce to be max, amax, min, amin, mean, sum or prod, but got {}", reduce);
  require(lengths.defined() || offsets.defined(), "expected lengths or offsets, but both are None");
  const Tensor& marks = offsets.defined() ? offsets : lengths;
  require(marks.dim() == axis + 1 && data.dim() > axis, "axis {} of {} must be the last of {}", axis, data, marks);
  require_dtype(marks, Dtypes(at::kInt) | at::kLong, "lengths or offsets");
  require_kernel(data.scalar_type());
  return marks.sym_size(axis) - (offsets.defined() ? 1 : 0);
}

// Mirrors segment_reduce_kernel (SegmentReduce.cpp).
Tensor segment_reduce(const Tensor& data, std::string_view reduce, const Tensor& lengths, const Tensor& indices,
                      const Tensor& offsets, int64_t axis, bool unsafe, const std::optional<Scalar>& initial) {
  require(!indices.defined(), "expected lengths or offsets, but got indices");
  axis = wrap_dim(axis, data);
  const SymInt count = count_segments(data, reduce, lengths, offsets, axis);
  require(unsafe || offsets.defined() || !is_empty(lengths),
          "expected non-empty lengths unless unsafe is set, but got {}", lengths);
  Tensor result = dense(with_size(data.sym_sizes(), axis, count), data.scalar_type());
  if (initial && !is_empty(result)) require_fits(*initial, data.scalar_type());
  return result;
}

// Mirrors _segment_reduce_backward_kernel (SegmentReduce.cpp).
Tensor segment_reduce_backward(const Tensor& grad, const Tensor& output, const Tensor& data, std::string_view reduce,
                               const Tensor& lengths, const Tensor& offsets, int64_t axis,
                               const std::optional<Scalar>& initial) {
  count_segments(data, reduce, lengths, offsets, axis < 0 ? wrap_dim(axis, data) : axis);
  if (initial && (on_cuda() || reduce == "prod")) require_fits(*initial, data.scalar_type());
  require_same_dtype(grad, data);
  require_same_dtype(output, data);
  return dense(data.sym_sizes(), grad.scalar_type());
}

void require_bincount_out(const Out& out, const Tensor& self, const Tensor& weights) {
  require_same_device(*out, self);
  const bool is_weighted = weights.defined() && !is_empty(self);
  require_dtype(*out, is_weighted ? bincount_dtype(weights) : at::kLong, "out");
}

}  // namespace

FAKECHECK_RULES(histogram) {
  rule("bincount", bincount);
  checked("bincount.out").check(require_bincount_out);
  rule("histc", histc);
  rule("histc", cuda_histc).writes({Cast::kAny}).on(at::kCUDA);
  rule("histogram.bin_ct", histogram_by_count);
  rule("histogram.bins_tensor", histogram_by_edges);
  rule("_histogramdd_bin_edges", bin_edges);
  rule("_histogramdd_from_bin_cts", histogramdd_by_counts);
  rule("_histogramdd_from_bin_tensors", histogramdd_by_edges);
  rule("segment_reduce", segment_reduce);
  rule("_segment_reduce_backward", segment_reduce_backward);
}

}  // namespace fakecheck::fake
