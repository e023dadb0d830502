// Softmax and its kin, and the gated linear unit.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

Args masked_softmax(Draw& draw) {
  if (draw.one_in(3)) {
    const Shape n{draw.size(1, 3), draw.size(1, 3), draw.size(1, 3)};
    const int64_t type = draw.between(0, 1);
    return {unchecked(draw.sized({n[0], n[1], n[2], n[2]})), draw.mask({type == 1 ? n[0] : n[2], n[2]}), 3, type};
  }
  const Tensor self = draw.tensor();
  return {self, draw.mask(self.sizes), draw.dim_of(self), 2};
}

Args glu(Draw& draw) {
  const Tensor half = draw.tensor({.min_rank = 1, .max_rank = 4});
  const int64_t dim = draw.dim_of(half);
  const Tensor whole = half.with_size(dim, 2 * half.size(dim));
  if (draw.name_has("backward_jvp")) return {whole, half, whole, half, whole, dim};
  if (draw.name_has("jvp")) return {half, whole, whole, dim};
  return draw.name_has("backward") ? Args{half, whole, dim} : Args{whole, dim};
}

}  // namespace

FAKECHECK_OPINFO(softmax) {
  op("softmax.int log_softmax.int special_softmax special_log_softmax _safe_softmax", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.dim_of(self), draw.maybe(draw.some_dtype())};
  });
  op("_softmax _log_softmax", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.dim_of(self), draw.wrong()};
  }).undefined_when(kIgnoresOutStrides, writes_expanded);
  op("_softmax_backward_data _log_softmax_backward_data", [](Draw& draw) {
    const Tensor output = unchecked(draw.tensor());
    return Args{output, output, draw.dim_of(output), draw.some_dtype()};
  }).undefined_when(kIgnoresOutStrides, writes_expanded);
  op("_masked_softmax", masked_softmax)
      .undefined_when("it divides by the size of an empty dimension", has_empty_tensor);
  op("_masked_softmax_backward", [](Draw& draw) {
    const Tensor output = draw.tensor();
    return Args{output, unchecked(output), draw.mask(output.sizes), draw.dim_of(output)};
  });
  op("glu glu_backward glu_jvp glu_backward_jvp", glu);
}

}  // namespace fakecheck::gen
