// Composite ops whose kernels branch on a size, as to check it or to return early from an empty input. LibTorch takes
// them apart before the dispatch sees them, so this is where calls with unbacked sizes try each path.
#include "fake/composites/with_symbols.h"

namespace fakecheck::fake {

FAKECHECK_RULES(unbacked_sizes) {
  try_paths_of({"adaptive_avg_pool2d", "batch_norm", "cross_entropy_loss", "dropout", "group_norm",
                "scaled_dot_product_attention"});
  try_paths_of({"dropout_", "alpha_dropout", "alpha_dropout_", "feature_dropout", "feature_dropout_",
                "feature_alpha_dropout", "feature_alpha_dropout_", "instance_norm", "bilinear", "cdist"});
  try_paths_of({"fft_fft", "fft_fft2", "fft_fftn", "fft_ifft", "fft_ifft2", "fft_ifftn", "fft_rfft", "fft_rfft2",
                "fft_rfftn", "fft_irfft", "fft_irfft2", "fft_irfftn", "fft_hfft", "fft_hfft2", "fft_hfftn", "fft_ihfft",
                "fft_ihfft2", "fft_ihfftn"});
  try_paths_of({"cross", "inner", "tensordot", "linalg_cond", "linalg_cond.p_str", "linalg_matrix_power",
                "matrix_power", "linalg_matrix_rank", "linalg_matrix_rank.tol_tensor",
                "linalg_matrix_rank.atol_rtol_float", "linalg_matrix_rank.atol_rtol_tensor", "linalg_tensorinv",
                "linalg_tensorsolve", "linalg_vander", "logdet"});
  try_paths_of({"diff", "trapezoid.x", "trapezoid.dx", "trapz.x", "trapz.dx", "cumulative_trapezoid.x",
                "cumulative_trapezoid.dx"});
  try_paths_of({"adaptive_avg_pool3d", "adaptive_max_pool1d", "fake_quantize_per_tensor_affine_cachemask_backward"});
  try_paths_of({"_scaled_dot_product_attention_math", "cummaxmin_backward"});
}

}  // namespace fakecheck::fake
