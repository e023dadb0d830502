// Composite ops whose kernels branch on a size, as to check it or to return early from an empty input. LibTorch takes
// them apart before the dispatch sees them, so this is where calls with unbacked sizes try each path.
#include "fake/composites/with_symbols.h"
#include "fake/dispatch/plan.h"
#include "fake/rules/support/overloads.h"

namespace fakecheck::fake {
namespace {

// The messages of these checks in LibTorch read plain sizes. Once a check is assumed, its kernel does the rest.

void require_one_for_each_channel(const Tensor& input, const Tensor& values) {
  if (!values.defined() || hint_of(values.sym_numel())) return;
  const SymInt channels = input.dim() > 1 ? input.sym_size(1) : 1;
  require(values.sym_numel().sym_eq(channels), "expected an element for each channel of {}, but got {}", input, values);
}

Answer check_group_norm(const Tensor& input, int64_t groups, const Tensor& weight, const Tensor& bias) {
  if (input.dim() > 1 && groups > 0)
    require((input.sym_size(1) % groups).sym_eq(0), "the channels of {} don't split into {} groups", input, groups);
  require_one_for_each_channel(input, weight);
  require_one_for_each_channel(input, bias);
  return std::nullopt;
}

Answer check_prelu(const Tensor& self, const Tensor& weight) {
  require_one_for_each_channel(self, weight);
  return std::nullopt;
}

/// These read sizes before they call an op that not every device has.
void require_device_kernel(const Op& op, Arguments args, Results& /*results*/) {
  const bool is_histogram = op.schema().name() == "aten::histogramdd";
  const Plan& plan = plan_for(is_histogram ? overload_named("aten::_histogramdd_bin_edges") : op);
  const c10::Device device = args[0].toTensor().device();
  require(plan.facts_on(device.type()).has_kernel.value_or(true), "there is no kernel on {}", device);
}

}  // namespace

FAKECHECK_RULES(unbacked_sizes) {
  with_symbols({"group_norm"}, by_function<check_group_norm>);
  with_symbols({"prelu"}, by_function<check_prelu>);
  with_symbols({"_upsample_lanczos2d_aa", "_upsample_lanczos2d_aa_backward", "histogramdd.int_bins"},
               require_device_kernel);

  try_paths_of({"dropout", "dropout_", "alpha_dropout", "alpha_dropout_", "feature_dropout", "feature_dropout_",
                "feature_alpha_dropout", "feature_alpha_dropout_"});
  try_paths_of({"batch_norm", "instance_norm", "bilinear", "cdist", "cosine_similarity", "nll_loss_nd", "pad",
                "_pad_circular", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
                "scaled_dot_product_attention", "_scaled_dot_product_attention_math"});
  try_paths_of({"fused_moving_avg_obs_fake_quant", "fake_quantize_per_tensor_affine_cachemask_backward", "resize_",
                "resize_as_", "cummaxmin_backward", "_gather_sparse_backward"});
  try_paths_of({"einsum", "cross", "cross.out", "inner", "tensordot", "linalg_matrix_rank",
                "linalg_matrix_rank.tol_tensor", "linalg_matrix_rank.atol_rtol_float",
                "linalg_matrix_rank.atol_rtol_tensor", "linalg_pinv", "linalg_pinv.atol_rtol_float",
                "linalg_pinv.rcond_tensor", "linalg_tensorinv", "linalg_tensorsolve", "logdet"});

  // These pad or cut their input to a length, make pieces that may be one element long, or choose a kernel by a size.
  avoid_pins_in({"fft_fft", "fft_fft2", "fft_fftn", "fft_ifft", "fft_ifft2", "fft_ifftn", "fft_rfft", "fft_rfft2",
                 "fft_rfftn", "fft_irfft", "fft_irfft2", "fft_irfftn", "fft_hfft", "fft_hfft2", "fft_hfftn",
                 "fft_ihfft", "fft_ihfft2", "fft_ihfftn"});
  avoid_pins_in({"fft_fft.out", "fft_fft2.out", "fft_fftn.out", "fft_ifft.out", "fft_ifft2.out", "fft_ifftn.out",
                 "fft_rfft.out", "fft_rfft2.out", "fft_rfftn.out", "fft_irfft.out", "fft_irfft2.out", "fft_irfftn.out",
                 "fft_hfft.out", "fft_hfft2.out", "fft_hfftn.out", "fft_ihfft.out", "fft_ihfft2.out",
                 "fft_ihfftn.out"});
  avoid_pins_in({"stft", "stft.center", "fft_fftshift", "fft_ifftshift", "linalg_vander", "vander", "combinations"});
  avoid_pins_in({"diff", "diff.out", "trapezoid.x", "trapezoid.dx", "trapz.x", "trapz.dx", "cumulative_trapezoid.x",
                 "cumulative_trapezoid.dx"});
  avoid_pins_in({"gradient.array", "gradient.scalarint", "gradient.scalararray", "gradient.scalarrayint",
                 "gradient.scalarrayarray", "gradient.tensorarrayint", "gradient.tensorarray"});
  avoid_pins_in({"_convolution_mode", "conv1d.padding", "conv2d.padding", "conv3d.padding", "ctc_loss.IntList"});
}

}  // namespace fakecheck::fake
