// Ops that change a tensor's own sizes, strides or storage.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(metadata) {
  op("resize_ resize_as_", [](Draw& draw) {
    const Tensor target = draw.tensor();
    return Args{draw.one_in(3) ? target : draw.tensor(), draw.has("size") ? Arg(target.sizes) : Arg(target),
                draw.memory_format(target.rank())};
  });
  op("set_.source_Tensor set_data shallow_copy_data_", [](Draw& draw) { return Args{draw.tensor(), draw.tensor()}; });
}

}  // namespace fakecheck::gen
