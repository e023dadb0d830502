// Counting elements into bins, and reducing segments.
#include <algorithm>
#include <numeric>

#include "opinfo/faults.h"
#include "opinfo/view.h"

namespace fakecheck::gen {
namespace {

Arg range_of(Draw& draw, int64_t coordinates) {
  Args bounds;
  for (int64_t i = 0; i < coordinates; ++i) bounds.insert(bounds.end(), {0.0, draw.wrong() ? -1.0 : 2.0});
  return draw.maybe(Arg::list(bounds));
}

Tensor edges(Draw& draw) { return draw.sized({draw.between(draw.wrong() ? 0 : 2, 4)}).holding({0, 1, 2, 3, 4}); }

Args histogramdd_args(Draw& draw) {
  const Shape batch = draw.shape({.min_rank = 1, .max_rank = 2});
  // The number of bins is exponential in it.
  const int64_t coordinates = draw.size_within(0, 3);
  const Parameter& parameter = *draw.schema().find("bins");
  Args bins(coordinates);
  for (Arg& each : bins) each = parameter.type == Parameter::Type::kTensor ? Arg(edges(draw)) : Arg(draw.between(1, 3));
  Args args{draw.sized(concat(batch, {coordinates})), parameter.list ? Arg::list(bins) : Arg(draw.between(1, 3))};
  if (draw.has("range")) args.push_back(range_of(draw, coordinates));
  args.insert(args.end(), {draw.maybe(draw.sized(batch)), draw.flag()});
  return args;
}

struct Segments {
  Tensor data;
  Tensor reduced;
  Arg reduce;
  Arg lengths;
  Arg offsets;
  int64_t axis;
};

/// The kernels read as far as the lengths or offsets say, and trust the leading sizes to agree.
Segments segments(Draw& draw) {
  const Tensor data = draw.tensor({.min_rank = 1, .max_rank = 3, .min_size = 1}).trusted();
  const int64_t axis = draw.between(0, data.rank() - 1);
  Shape marks = partition(draw, data.size(axis), draw.between(1, 3));
  const Tensor reduced = data.with_size(axis, std::ssize(marks));
  const bool by_offsets = draw.flag();
  if (by_offsets) {
    marks.insert(marks.begin(), 0);
    std::partial_sum(marks.begin(), marks.end(), marks.begin());
  }
  const Tensor held = draw.sized(concat(slice(data.sizes, 0, axis), {std::ssize(marks)}))
                          .as(draw.pick({Dtype::i64, Dtype::i32}))
                          .holding(marks)
                          .trusted();
  return {data,
          reduced,
          draw.any({"sum", "max", "min", "mean", "prod"}),
          by_offsets ? Arg() : held,
          by_offsets ? held : Arg(),
          axis};
}

constexpr const char* kStrays = "it steps out of bounds by the stride of a dimension of size 1";

bool strays(const Sample& sample) { return std::ranges::any_of(sample.tensors, has_odd_unit_strides); }

}  // namespace

FAKECHECK_OPINFO(histogram) {
  op("bincount", [](Draw& draw) {
    const Tensor self = draw.sized({draw.size()}).in_range(0, 4);
    return Args{self, draw.maybe(draw.sized(self.sizes).as(draw.pick({Dtype::f32, Dtype::f64, Dtype::i64}))),
                draw.between(0, 6)};
  });
  op("histc",
     [](Draw& draw) { return Args{draw.tensor(), draw.between(1, 4), draw.between(0, 1), draw.between(0, 3)}; });
  op("histogram.bin_ct", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.between(1, 4), range_of(draw, 1), draw.maybe(self), draw.flag()};
  });
  op("histogram.bins_tensor", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, edges(draw), draw.maybe(self), draw.flag()};
  });
  op("histogramdd histogramdd.int_bins histogramdd.TensorList_bins _histogramdd_bin_edges _histogramdd_from_bin_cts "
     "_histogramdd_from_bin_tensors",
     histogramdd_args);
  op("segment_reduce", [](Draw& draw) {
    const Segments s = segments(draw);
    return Args{s.data, s.reduce, s.lengths, Arg(), s.offsets, s.axis, draw.flag(), draw.maybe(draw.scalar())};
  }).undefined_when(kStrays, strays);
  op("_segment_reduce_backward",
     [](Draw& draw) {
       const Segments s = segments(draw);
       return Args{s.reduced, s.reduced, s.data, s.reduce, s.lengths, s.offsets, s.axis, draw.maybe(1.5)};
     })
      .trusting("axis")
      .undefined_when(kStrays, strays);
}

}  // namespace fakecheck::gen
