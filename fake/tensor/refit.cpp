#include "fake/tensor/refit.h"

#include "fake/libtorch/boxed_tensors.h"
#include "fake/results.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using symbolic::Env;
using symbolic::Expr;

/// What becomes of a tensor if it has its new sizes already.
struct Fit {
  bool has_elements = true;
  bool has_other_strides = false;
};

Fit fit_under(Env& env, Expr fits, const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  Fit fit;
  env.algebra.suppose({&fits, 1}, [&] {
    const auto known = [&](const SymInt& number) { return env.algebra.simplest(expr_of(env, number)); };
    const auto most = [&](const SymInt& size) { return env.algebra.range_of(known(size)).highest; };
    for (size_t d = 0; d < sizes.size(); ++d) {
      const auto largest = std::min(most(sizes[d]), most(tensor.sym_sizes()[d]));
      fit.has_elements = fit.has_elements && largest > 0;
      if (largest > 1 && known(strides[d]) != known(tensor.sym_strides()[d])) fit.has_other_strides = true;
    }
  });
  return fit;
}

/// Whether the current call could be tried with `condition` true and with it false: its tensors are strided, and have
/// each unbacked symbol of the condition.
bool may_try_both(Env& env, Expr condition) {
  const Call* call = this_thread().call;
  if (call == nullptr || !env.may_try_paths()) return false;
  bool all_strided = true;
  std::vector<Expr> given;
  each_tensor_in(call->args, [&](const Tensor& tensor) {
    all_strided = all_strided && tensor.layout() == at::kStrided && !tensor.is_quantized();
    for (const SymInt& size : tensor.sym_sizes()) given.push_back(expr_of(env, size));
  });
  return all_strided && !any_part(condition, [&](Expr part) {
           const auto has_it = [&](Expr size) { return any_part(size, [&](Expr other) { return other == part; }); };
           return part->kind == symbolic::Kind::kSymbol && !part->hint && std::ranges::none_of(given, has_it);
         });
}

/// Throws where only the data knows whether `tensor` has these sizes, and the answer may depend on that. A rule may
/// have presumed that it doesn't, so each path is to be tried if it can be.
void require_no_fork(const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  const ModeState* mode = mode_of(tensor);
  const auto may_equal = [](const SymInt& a, const SymInt& b) { return TORCH_GUARD_OR_TRUE(a.sym_eq(b)); };
  if (mode == nullptr || mode->env == nullptr || !std::ranges::equal(tensor.sym_sizes(), sizes, may_equal)) return;
  Env& env = *mode->env;
  c10::SymBool all_equal = true;
  for (size_t d = 0; d < sizes.size(); ++d) all_equal = all_equal & tensor.sym_sizes()[d].sym_eq(sizes[d]);
  Expr fits = expr_of(env, Scalar(all_equal));
  const Fit fit = fit_under(env, fits, tensor, sizes, strides);
  if (fit.has_elements && (fit.has_other_strides || may_try_both(env, fits))) env.throw_data_dependent(fits);
}

}  // namespace

void refit(const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  if (same_sizes(tensor.sym_sizes(), sizes)) return;
  require_no_fork(tensor, sizes, strides);
  restride(tensor, sizes, strides);
}

}  // namespace fakecheck::fake
