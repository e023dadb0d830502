// Vector norms, which every other norm of a tensor is made of.
#include <cmath>

#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

Arg order(Draw& draw) { return draw.wrong() ? draw.scalar() : draw.any({2, 1, 0, 1.5, -1, HUGE_VAL, -HUGE_VAL}); }

Args norm(Draw& draw) {
  const Tensor self = draw.tensor();
  Args args{self, order(draw)};
  if (draw.has("dim")) args.insert(args.end(), {draw.dims_of(self), draw.flag()});
  if (const Parameter* dtype = draw.schema().find("dtype")) {
    args.push_back(dtype->optional ? draw.maybe(draw.some_dtype()) : draw.some_dtype());
  }
  return args;
}

}  // namespace

FAKECHECK_OPINFO(vector_norm) {
  op("linalg_vector_norm linalg__powsum norm.Scalar norm.ScalarOpt_dtype norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype",
     norm);
  op("dist", [](Draw& draw) {
    const std::vector<Tensor> both = draw.broadcasting(2);
    return Args{both[0], both[1], order(draw)};
  });
}

}  // namespace fakecheck::gen
