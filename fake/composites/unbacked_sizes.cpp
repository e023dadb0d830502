// Composite ops whose kernels branch on a size, as to check it or to return early from an empty input. LibTorch takes
// them apart before the dispatch sees them, so this is where calls with unbacked sizes try each path.
#include <ATen/ops/adaptive_avg_pool2d_ops.h>
#include <ATen/ops/batch_norm_ops.h>
#include <ATen/ops/cross_entropy_loss_ops.h>
#include <ATen/ops/dropout_ops.h>
#include <ATen/ops/group_norm_ops.h>
#include <ATen/ops/scaled_dot_product_attention_ops.h>

#include "fake/dispatch/takeover.h"
#include "fake/libtorch/compat.h"

namespace fakecheck::fake {
namespace {

/// For an op that models call often: a call whose input has no symbols passes without being boxed.
template <typename Overload, typename Signature = typename Overload::schema>
struct Frequent;

template <typename Overload, typename... Rest>
struct Frequent<Overload, at::Tensor(const at::Tensor&, Rest...)> {
  static at::Tensor call(c10::DispatchKeySet keys, const at::Tensor& input, Rest... rest) {
    if (!input.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
      constexpr c10::DispatchKeySet kBelow(c10::DispatchKeySet::FULL_AFTER, kTakeoverKey);
      return Overload::redispatch(keys & kBelow, input, std::forward<Rest>(rest)...);
    }
    static const Op op = c10::Dispatcher::singleton().findSchemaOrThrow(Overload::name, Overload::overload_name);
    Stack stack;
    torch::jit::push(stack, input, std::forward<Rest>(rest)...);
    call_trying_paths(op, keys, &stack);
    return std::move(stack.back()).toTensor();
  }
};

template <typename Overload>
void try_paths_of_frequent(torch::Library& library, const char* name) {
  try_paths_of(library, name, torch::CppFunction(TORCH_FN(Frequent<Overload>::call)));
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  try_paths_of_frequent<at::_ops::adaptive_avg_pool2d>(library, "adaptive_avg_pool2d");
  try_paths_of_frequent<at::_ops::batch_norm>(library, "batch_norm");
  try_paths_of_frequent<at::_ops::cross_entropy_loss>(library, "cross_entropy_loss");
  try_paths_of_frequent<at::_ops::dropout>(library, "dropout");
  try_paths_of_frequent<at::_ops::group_norm>(library, "group_norm");
  try_paths_of_frequent<at::_ops::scaled_dot_product_attention>(library, "scaled_dot_product_attention");

  try_paths_of(library, {"dropout_", "alpha_dropout", "alpha_dropout_", "feature_dropout", "feature_dropout_",
                         "feature_alpha_dropout", "feature_alpha_dropout_", "instance_norm", "bilinear", "cdist"});
  try_paths_of(library, {"fft_fft", "fft_fft2", "fft_fftn", "fft_ifft", "fft_ifft2", "fft_ifftn", "fft_rfft",
                         "fft_rfft2", "fft_rfftn", "fft_irfft", "fft_irfft2", "fft_irfftn", "fft_hfft", "fft_hfft2",
                         "fft_hfftn", "fft_ihfft", "fft_ihfft2", "fft_ihfftn"});
  try_paths_of(library, {"cross", "inner", "tensordot", "linalg_cond", "linalg_cond.p_str", "linalg_matrix_power",
                         "matrix_power", "linalg_matrix_rank", "linalg_matrix_rank.tol_tensor",
                         "linalg_matrix_rank.atol_rtol_float", "linalg_matrix_rank.atol_rtol_tensor",
                         "linalg_tensorinv", "linalg_tensorsolve", "linalg_vander", "logdet"});
  try_paths_of(library, {"diff", "trapezoid.x", "trapezoid.dx", "trapz.x", "trapz.dx", "cumulative_trapezoid.x",
                         "cumulative_trapezoid.dx"});
  try_paths_of(library,
               {"adaptive_avg_pool3d", "adaptive_max_pool1d", "fake_quantize_per_tensor_affine_cachemask_backward"});
  // From 2.16 on, subclass_paths.cpp takes these over.
  if (!torch_since(16)) try_paths_of(library, {"_scaled_dot_product_attention_math", "cummaxmin_backward"});
}

}  // namespace fakecheck::fake
