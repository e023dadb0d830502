// What the toy back end tells fake tensors about its odd kernel.
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

Tensor column_major_relu(const Tensor& self) {
  return self.dim() < 2 ? like(self) : column_major(self.sym_sizes(), self.scalar_type());
}

}  // namespace

FAKECHECK_RULES(toy) { rule("relu", column_major_relu).on(c10::DeviceType::PrivateUse1); }

}  // namespace fakecheck::fake
