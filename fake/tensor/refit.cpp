#include "fake/tensor/refit.h"

#include "fake/checks.h"
#include "fake/results.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// Whether the data may give `tensor` these sizes, and its elements would then lie elsewhere than `strides` say.
bool may_keep_other_layout(const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  const auto may_equal = [](const SymInt& a, const SymInt& b) { return TORCH_GUARD_OR_TRUE(a.sym_eq(b)); };
  if (!std::ranges::equal(tensor.sym_sizes(), sizes, may_equal)) return false;
  const ModeState* mode = mode_of(tensor);
  if (mode == nullptr || mode->env == nullptr) return false;
  symbolic::Env& env = *mode->env;
  std::vector<symbolic::Expr> fits;
  for (size_t d = 0; d < sizes.size(); ++d)
    fits.push_back(expr_of(env, Scalar(tensor.sym_sizes()[d].sym_eq(sizes[d]))));
  bool has_elements = true;
  bool differs = false;
  env.algebra.suppose(fits, [&] {
    const auto known = [&](const SymInt& number) { return env.algebra.simplest(expr_of(env, number)); };
    for (size_t d = 0; d < sizes.size(); ++d) {
      const auto most = std::min(env.algebra.range_of(known(sizes[d])).highest,
                                 env.algebra.range_of(known(tensor.sym_sizes()[d])).highest);
      has_elements = has_elements && most > 0;
      differs = differs || (most > 1 && known(strides[d]) != known(tensor.sym_strides()[d]));
    }
  });
  return has_elements && differs;
}

}  // namespace

void refit(const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  if (same_sizes(tensor.sym_sizes(), sizes)) return;
  if (may_keep_other_layout(tensor, sizes, strides)) refuse_dynamic_shape();
  restride(tensor, sizes, strides);
}

}  // namespace fakecheck::fake
