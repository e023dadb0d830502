// Sorting, selecting by rank, searching and finding distinct elements.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

Args searchsorted_args(Draw& draw) {
  const bool is_number = draw.name_has("Scalar");
  const Tensor sorted = draw.tensor({.min_rank = 1, .max_rank = is_number ? 1 : 3});
  const Tensor values = sorted.rank() == 1 ? draw.tensor() : sorted.with_size(-1, draw.size());
  return {sorted,      is_number ? draw.scalar() : values, draw.flag(),
          draw.flag(), draw.any({Arg(), "right", "left"}), draw.maybe(draw.indices(sorted.sizes, sorted.size(-1)))};
}

Args quantile_args(Draw& draw) {
  const Tensor self = draw.tensor();
  const Arg q =
      draw.name_has("scalar") ? Arg(draw.wrong() ? 1.5 : 0.3) : Arg(draw.tensor({.max_rank = 1}).in_range(0.0, 1.0));
  return {self, q, draw.maybe(draw.dim_of(self)), draw.flag(),
          draw.any({"linear", "lower", "higher", "midpoint", "nearest"})};
}

}  // namespace

FAKECHECK_OPINFO(sorting) {
  op("kthvalue topk", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const int64_t dim = draw.dim_of(self);
    return Args{self, draw.between(1, self.size(dim)), dim, draw.flag()};
  });
  op("searchsorted.Tensor searchsorted.Scalar", searchsorted_args);
  op("bucketize.Tensor bucketize.Scalar", [](Draw& draw) {
    return completed(draw, {draw.name_has("Scalar") ? draw.scalar() : draw.tensor(), draw.sized({draw.size()})});
  });
  op("isin.Tensor_Tensor", [](Draw& draw) { return completed(draw, {draw.tensor(), draw.tensor()}); });
  op("quantile quantile.scalar nanquantile nanquantile.scalar", quantile_args);
}

}  // namespace fakecheck::gen
