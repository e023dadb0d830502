// Elementwise kernels of two or more operands. Those with the `pointwise` tag mostly need no entry.
#include "opinfo/broadcasting.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(binary) {
  op("add.Tensor sub.Tensor mul.Tensor div.Tensor div.Tensor_mode div.Scalar_mode divide.Tensor divide.Tensor_mode "
     "divide.Scalar_mode multiply.Tensor subtract.Tensor rsub.Tensor floor_divide _add_relu.Tensor arctan2 "
     "__and__.Tensor __or__.Tensor greater.Tensor greater_equal.Tensor less.Tensor less_equal.Tensor not_equal.Tensor "
     "special_gammainc special_gammaincc special_xlogy complex polar isclose allclose addcmul addcdiv lerp.Tensor "
     "clamp.Tensor clip.Tensor where.self where.ScalarOther where.ScalarSelf _test_serialization_subcmul",
     broadcasting);
  op("clamp clip", [](Draw& draw) {
    const bool both = draw.flag();
    const bool lower = both || draw.flag();
    return Args{draw.tensor(), lower ? draw.scalar() : Arg(),
                (both || !lower) && !draw.wrong() ? draw.scalar() : Arg()};
  });
}

}  // namespace fakecheck::gen
