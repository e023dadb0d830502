// cuDNN's CTC loss and spatial transformers.
#include <ATen/Context.h>

#include "fake/rules/cuda/alignment.h"
#include "fake/rules/cuda/cudnn.h"
#include "fake/rules/support/determinism.h"

namespace fakecheck::fake {
namespace {

constexpr int64_t kTooLongTarget = 256;

bool suits_cudnn(const Tensor& log_probs, const Tensor& targets, int64_t blank) {
  if (!at::globalContext().userEnabledCuDNN() || blank != 0) return false;
  if (!log_probs.is_cuda() || log_probs.dim() != 3 || log_probs.scalar_type() != at::kFloat) return false;
  return targets.dim() == 1 && targets.scalar_type() == at::kInt && targets.is_contiguous();
}

// Mirrors _use_cudnn_ctc_loss (LossCTC.cpp).
bool uses_cudnn(const Tensor& log_probs, const Tensor& targets, const Ints& input_lengths, const Ints& target_lengths,
                int64_t blank) {
  if (!suits_cudnn(log_probs, targets, blank) || !targets.is_cpu()) return false;
  const SymInt steps = log_probs.sym_size(0);
  const auto is_full = [&](int64_t length) { return steps == length; };
  const auto is_short = [&](int64_t length) { return length < kTooLongTarget && steps >= length; };
  return std::ranges::all_of(input_lengths, is_full) && std::ranges::all_of(target_lengths, is_short);
}

// Mirrors _use_cudnn_ctc_loss_tensor (LossCTC.cpp), whose answer depends on data once the other conditions hold.
bool uses_cudnn_with_tensors(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                             const Tensor& target_lengths, int64_t blank) {
  const bool has_ints = input_lengths.scalar_type() == at::kInt && target_lengths.scalar_type() == at::kInt;
  if (suits_cudnn(log_probs, targets, blank) && has_ints) refuse_data_dependent();
  return false;
}

// Mirrors _cudnn_ctc_loss (LossCTC.cpp), which returns the gradient with the loss.
auto ctc_loss(const Tensor& log_probs, const Tensor& targets, const c10::IValue& input_lengths,
              const c10::IValue& target_lengths, int64_t blank) {
  require_rank(log_probs, 3, 3, "log_probs");
  require_dtype(log_probs, at::kFloat, "log_probs");
  require_rank(targets, 1, 1, "targets");
  require_dtype(targets, at::kInt, "targets");
  require_row_major(targets, "targets");
  require(log_probs.is_cuda() && (input_lengths.isTensor() || targets.is_cpu()),
          "expected log_probs on CUDA and targets on the CPU, but got {} and {}", log_probs, targets);
  for (const c10::IValue& lengths : {input_lengths, target_lengths}) {
    const SymInt count = lengths.isTensor() ? lengths.toTensor().sym_size(0) : std::ssize(lengths.toListRef());
    require(count.sym_eq(log_probs.sym_size(1)), "expected a length for each of {}, but got {}", log_probs, count);
  }
  require(blank == 0, "blank must be 0, but is {}", blank);
  return std::tuple{dense({log_probs.sym_size(1)}, at::kFloat), row_major_like(log_probs)};
}

void require_grid(const Tensor& input, const Tensor& grid) {
  require(cudnn_samples(input, grid), "cuDNN can't sample {} at {}", input, grid);
  require_rank(grid, 4, 4, "the grid");
  require_sizes(grid, {input.sym_size(0), grid.sym_size(1), grid.sym_size(2), 2}, "the grid");
}

// Mirrors cudnn_grid_sampler_forward (GridSampler.cpp).
Tensor grid_sample(const Tensor& input, const Tensor& grid) {
  require_grid(input, grid);
  require_same_dtype(input, grid);
  return dense(concat(leading(input, 2), {grid.sym_size(1), grid.sym_size(2)}), input.scalar_type());
}

// Mirrors cudnn_grid_sampler_backward (GridSampler.cpp).
auto grid_sample_backward(const Tensor& input, const Tensor& grid, const Tensor& grad) {
  require_grid(input, grid);
  require_rank(grad, 4, 4, "grad_output");
  require_dtype(grad, kFloats, "grad_output");
  return std::tuple{row_major_like(input), row_major_like(grid)};
}

// Mirrors cudnn_affine_grid_generator_forward (AffineGridGenerator.cpp).
Tensor affine_grid(const Tensor& theta, int64_t batch, int64_t /*channels*/, int64_t height, int64_t width) {
  require_sizes(theta, {batch, 2, 3}, "theta");
  require_at_least({height, width}, 0, "the size of the grid");
  return dense({batch, height, width, 2}, theta.scalar_type());
}

// Mirrors cudnn_affine_grid_generator_backward (AffineGridGenerator.cpp).
Tensor affine_grid_backward(const Tensor& grad, int64_t batch, int64_t /*channels*/, int64_t height, int64_t width) {
  require_sizes(grad, {batch, height, width, 2}, "the gradient");
  return dense({batch, 2, 3}, grad.scalar_type());
}

}  // namespace

FAKECHECK_RULES(cuda_cudnn_layers) {
  rule("_use_cudnn_ctc_loss", uses_cudnn).mixed_devices().on(at::kCUDA);
  rule("_use_cudnn_ctc_loss.Tensor", uses_cudnn_with_tensors).mixed_devices().on(at::kCUDA);
  rule("_use_miopen_ctc_loss _use_miopen_ctc_loss.Tensor", [] { return false; }).mixed_devices().on(at::kCUDA);
  rule("_cudnn_ctc_loss _cudnn_ctc_loss.Tensor", ctc_loss).mixed_devices().on(at::kCUDA);
  rule("cudnn_grid_sampler", grid_sample).on(at::kCUDA);
  rule("cudnn_grid_sampler_backward", grid_sample_backward).on(at::kCUDA).check(nondeterministic_on_cuda);
  rule("cudnn_affine_grid_generator", affine_grid).on(at::kCUDA);
  rule("cudnn_affine_grid_generator_backward", affine_grid_backward).on(at::kCUDA);
}

}  // namespace fakecheck::fake
