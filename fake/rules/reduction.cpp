// Kernels that reduce dimensions.
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

auto kthvalue(const Tensor& self, const SymInt& k, int64_t dim, bool keepdim) {
  const SymInt size = size_at(self, dim);
  require(k >= 1 && k <= size, "k is {}, but dimension {} has size {}", k, dim, size);
  if (self.dim() > 0) require_kernel(self.scalar_type(), kReals);
  const Sizes sizes = reduced_sizes(self.sym_sizes(), dim_mask(dim, self.dim()), keepdim);
  return std::tuple{dense(sizes, self.scalar_type()), dense(sizes, at::kLong)};
}

}  // namespace

FAKECHECK_RULES(reduction) { rule("kthvalue", kthvalue); }

}  // namespace fakecheck::fake
