// Elementwise kernels.
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

Tensor relu(const Tensor& self) { return elementwise({self}, self.scalar_type()); }

}  // namespace

FAKECHECK_RULES(pointwise) { rule("relu", relu).dtypes(kReals).writes(kIterated); }

}  // namespace fakecheck::fake
