// Copies and fills, and reading a value.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(copy) {
  op("copy_", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.sized(draw.broadcastable(self.sizes)).as(draw.some_dtype()), draw.flag()};
  });
  op("clone contiguous chalf", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const Arg format = draw.memory_format(self.rank());
    return format.value.is<None>() ? Args{self} : Args{self, format};
  });
  op("_to_copy to.dtype_layout", [](Draw& draw) {
    const Tensor self = draw.tensor();
    Args args{self, draw.maybe(draw.some_dtype()), draw.maybe(Layout::strided), Arg(), Arg(), draw.flag()};
    if (draw.has("copy")) args.emplace_back(draw.flag());
    args.push_back(draw.memory_format(self.rank()));
    return args;
  });
  op("type_as to.other",
     [](Draw& draw) { return completed(draw, {draw.tensor(), draw.tensor().as(draw.some_dtype())}); });
  op("fill_.Tensor", [](Draw& draw) { return Args{draw.tensor(), draw.sized({})}; });
  op("fill_diagonal_", [](Draw& draw) {
    const Shape sizes = draw.flag() ? Shape(3, draw.size()) : draw.shape({.min_rank = 2, .max_rank = 2});
    return Args{draw.sized(sizes), draw.scalar(), draw.flag()};
  });
  op("item _local_scalar_dense is_nonzero",
     [](Draw& draw) { return Args{draw.wrong(4) ? draw.tensor() : draw.tensor({.max_size = 1})}; });
}

}  // namespace fakecheck::gen
