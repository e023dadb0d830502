// Composite ops whose kernels branch on a size, as to check it or to return early from an empty input. LibTorch takes
// them apart before the dispatch sees them, so this is where calls with unbacked sizes try each path.
#include "fake/composites/with_symbols.h"

namespace fakecheck::fake {

FAKECHECK_RULES(unbacked_sizes) {
  try_paths_of({"adaptive_avg_pool2d", "batch_norm", "cross_entropy_loss", "dropout", "group_norm",
                "scaled_dot_product_attention"});
  try_paths_of({"dropout_", "alpha_dropout", "alpha_dropout_", "feature_dropout", "feature_dropout_",
                "feature_alpha_dropout", "feature_alpha_dropout_", "instance_norm", "bilinear", "cdist"});
  try_paths_of({"_convolution_double_backward", "pad", "_pad_circular", "prelu", "nll_loss_nd", "cosine_similarity",
                "fused_moving_avg_obs_fake_quant"});
  try_paths_of({"einsum", "cross.out", "linalg_pinv", "linalg_pinv.atol_rtol_float", "linalg_pinv.rcond_tensor"});
  avoid_pins_in({"fft_fft", "fft_fft2", "fft_fftn", "fft_ifft", "fft_ifft2", "fft_ifftn", "fft_rfft", "fft_rfft2",
                 "fft_rfftn", "fft_irfft", "fft_irfft2", "fft_irfftn", "fft_hfft", "fft_hfft2", "fft_hfftn",
                 "fft_ihfft", "fft_ihfft2", "fft_ihfftn"});
  avoid_pins_in({"fft_fft.out", "fft_fft2.out", "fft_fftn.out", "fft_ifft.out", "fft_ifft2.out", "fft_ifftn.out",
                 "fft_rfft.out", "fft_rfft2.out", "fft_rfftn.out", "fft_irfft.out", "fft_irfft2.out", "fft_irfftn.out",
                 "fft_hfft.out", "fft_hfft2.out", "fft_hfftn.out", "fft_ihfft.out", "fft_ihfft2.out",
                 "fft_ihfftn.out"});
  avoid_pins_in({"linalg_vander", "vander", "combinations"});
  try_paths_of({"cross", "inner", "tensordot", "linalg_cond", "linalg_cond.p_str", "linalg_matrix_power",
                "matrix_power", "linalg_matrix_rank", "linalg_matrix_rank.tol_tensor",
                "linalg_matrix_rank.atol_rtol_float", "linalg_matrix_rank.atol_rtol_tensor", "linalg_tensorinv",
                "linalg_tensorsolve", "logdet"});
  avoid_pins_in({"diff", "diff.out", "trapezoid.x", "trapezoid.dx", "trapz.x", "trapz.dx", "cumulative_trapezoid.x",
                 "cumulative_trapezoid.dx"});
  avoid_pins_in({"gradient.array", "gradient.scalarint", "gradient.scalararray", "gradient.scalarrayint",
                 "gradient.scalarrayarray", "gradient.tensorarrayint", "gradient.tensorarray"});
  avoid_pins_in({"stft", "stft.center", "fft_fftshift", "fft_ifftshift"});
  avoid_pins_in({"_convolution_mode", "conv1d.padding", "conv2d.padding", "conv3d.padding"});
  try_paths_of({"adaptive_avg_pool3d", "adaptive_max_pool1d", "fake_quantize_per_tensor_affine_cachemask_backward"});
  try_paths_of({"_scaled_dot_product_attention_math", "cummaxmin_backward"});
}

}  // namespace fakecheck::fake
