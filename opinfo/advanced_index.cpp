// Indexing by a list of integer tensors and masks, as in `x[i, :, mask]`.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

/// At least one of them is a tensor.
Arg indices_into(Draw& draw, const Tensor& self, bool with_masks) {
  const Shape common = draw.shape({.max_rank = 3, .max_size = 3});
  const int64_t count = draw.between(1, self.rank());
  const int64_t surely = draw.between(0, count - 1);
  Args indices;
  for (int64_t d = 0; d < count; ++d) {
    if (d != surely && draw.one_in(2)) {
      indices.emplace_back();
    } else if (with_masks && draw.one_in(5)) {
      const int64_t rank = draw.between(1, count - d);
      indices.emplace_back(draw.mask(slice(self.sizes, d, d + rank)));
      d += rank - 1;
    } else {
      const Tensor index = draw.indices(draw.broadcastable(common), self.size(d));
      indices.emplace_back(index.as(draw.one_in(5) ? Dtype::i32 : Dtype::i64));
    }
  }
  return Arg::list(indices);
}

/// Sizes that broadcast to what the indices select.
Shape fitting(Draw& draw, const Tensor& self, const Arg& indices) {
  return draw.broadcastable(draw.results_of("index.Tensor", {self.as(Dtype::f32), indices}).front().sizes);
}

Tensor indexed(Draw& draw) { return draw.tensor({.min_rank = 1, .max_rank = 4}); }

}  // namespace

FAKECHECK_OPINFO(advanced_index) {
  op("index.Tensor _unsafe_index.Tensor", [](Draw& draw) {
    const Tensor self = indexed(draw);
    return Args{self, indices_into(draw, self, /*with_masks=*/true)};
  });
  op("index_put _index_put_impl _unsafe_index_put", [](Draw& draw) {
    const Tensor self = indexed(draw);
    const Arg indices = indices_into(draw, self, /*with_masks=*/true);
    return Args{self, indices, draw.sized(draw.one_in(4) ? Shape() : fitting(draw, self, indices)), draw.flag()};
  });
  op("_unsafe_masked_index _unsafe_masked_index_put_accumulate", [](Draw& draw) {
    const Tensor self = indexed(draw);
    const Arg indices = indices_into(draw, self, /*with_masks=*/false);
    return Args{self, draw.mask(fitting(draw, self, indices)), indices,
                draw.has("fill") ? draw.scalar() : draw.sized(fitting(draw, self, indices))};
  });
}

}  // namespace fakecheck::gen
