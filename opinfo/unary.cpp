// Elementwise kernels of one tensor. Most need no entry, as their schemas say enough.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {

FAKECHECK_OPINFO(unary) {
  op("polygamma special_polygamma", [](Draw& draw) { return Args{draw.between(0, 3), draw.tensor()}; });
  op("mvlgamma special_multigammaln",
     [](Draw& draw) { return Args{draw.tensor().in_range(2, 4), draw.between(1, 3)}; });
}

}  // namespace fakecheck::gen
