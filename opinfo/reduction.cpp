// Kernels that reduce dimensions.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(reduction) {
  op("kthvalue", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const int64_t dim = draw.dim_of(self);
    return Args{self, draw.between(1, self.size(dim)), dim, draw.flag()};
  });
}

}  // namespace fakecheck::gen
