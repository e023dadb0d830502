// CUDA's and cuDNN's kernels of batch norm, and the steps of SyncBatchNorm.
#include <ATen/AccumulateType.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/cuda/alignment.h"
#include "fake/rules/cuda/cudnn.h"

namespace fakecheck::fake {
namespace {

using TwoTensors = std::tuple<Tensor, Tensor>;
using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;
using FourTensors = std::tuple<Tensor, Tensor, Tensor, Tensor>;

/// Each step has two kernels that read raw memory and require exact dtypes, and one that converts any.
enum class Path : uint8_t { kRowMajor, kChannelsLast, kStrided };

bool has_channels_innermost(const Tensor& tensor) {
  if (tensor.is_contiguous_or_false() && tensor.sym_stride(1) == 1) return true;
  return tensor.is_contiguous_or_false(channels_last_for(tensor.dim()));
}

// Mirrors batch_norm_choose_impl (Normalization.cu).
Path path_of(const Tensor& tensor) {
  require_rank(tensor, 2, INT64_MAX, "the input");
  if (tensor.is_contiguous_or_false()) return tensor.sym_stride(1) == 1 ? Path::kChannelsLast : Path::kRowMajor;
  return tensor.is_contiguous_or_false(MemoryFormat::ChannelsLast) ? Path::kChannelsLast : Path::kStrided;
}

bool all_contiguous(const Operands& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor* each) { return each->is_contiguous_or_false(); });
}

ScalarType statistics_dtype(const Tensor& input) { return at::toAccumulateType(input.scalar_type(), /*is_cuda=*/true); }

Tensor per_channel(const Tensor& input, ScalarType dtype) { return dense({input.sym_size(1)}, dtype); }

/// The kernels have a block for each channel, and the row-major ones for each image too.
void require_launchable(const Tensor& input, Path path) {
  require_kernel(input.scalar_type());
  require(input.sym_size(1).sym_ne(0) & (input.sym_size(0).sym_ne(0) | c10::SymBool(path == Path::kChannelsLast)),
          "can't normalize the empty input {}", input);
}

/// The elementwise channels-last kernels launch a block for each group of pixels, and so need some.
void require_pixels(const Tensor& input) { require(!is_empty(input), "can't normalize the empty input {}", input); }

bool has_channels_of(const Tensor& input, const Tensor& parameter) {
  return TORCH_GUARD_OR_TRUE(parameter.sym_numel().sym_eq(input.sym_size(1)));
}

/// The kernels that read raw memory take an element for each channel, and accept more.
void require_channels(const Tensor& input, const Operands& parameters) {
  for (const Tensor* each : parameters) {
    require(has_channels_of(input, *each) || each->sym_numel() > input.sym_size(1),
            "{} must have an element for each channel of {}", *each, input);
  }
}

/// The kernels that use a TensorIterator need exactly one.
void require_exact_channels(const Tensor& input, const Operands& parameters) {
  for (const Tensor* each : parameters)
    require(has_channels_of(input, *each), "{} must have one element for each channel of {}", *each, input);
}

void require_vectors(const Operands& tensors, ScalarType dtype, Path path) {
  for (const Tensor* each : tensors) {
    require_dtype(*each, dtype, "a parameter or statistic");
    if (path == Path::kRowMajor) require_rank(*each, 1, 1, "a parameter or statistic");
  }
}

/// Checks a call of a kernel that reads raw memory. Parameters have the input's dtype or that of the statistics, and
/// the first one says which.
void require_raw_kernel(const Tensor& input, const Operands& parameters, const Operands& statistics, Path path) {
  require_launchable(input, path);
  const bool is_mixed = parameters.size() > 0 && parameters[0].scalar_type() != input.scalar_type();
  require_vectors(parameters, is_mixed ? statistics_dtype(input) : input.scalar_type(), path);
  require_vectors(statistics, statistics_dtype(input), path);
}

/// What an `out=` tensor will be once it has the sizes of `input`.
Tensor resized_output(const Out& out, const Tensor& input, Path path) {
  if (!out) return like(input);
  if (same_sizes(out->sym_sizes(), input.sym_sizes())) return *out;
  const ScalarType dtype = out->scalar_type();
  if (path == Path::kChannelsLast) return strided(input.sym_sizes(), input.sym_strides(), dtype);
  if (path == Path::kRowMajor) return dense(input.sym_sizes(), dtype);
  return elementwise({input}, dtype);
}

// Mirrors batch_norm_elementwise (Normalization.cu).
Tensor normalized(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                  const Tensor& invstd) {
  Path path = path_of(input);
  const Tensor output = resized_output(out, input, path);
  const Operands vectors{weight, bias, mean, invstd};
  if (path == Path::kChannelsLast) {
    const bool layouts_match = all_contiguous(vectors) && same_sizes(output.sym_strides(), input.sym_strides());
    if (!layouts_match) path = Path::kStrided;
  }
  require_channels(input, vectors);
  if (path == Path::kStrided) {
    require_kernel(input.scalar_type());
    require_exact_channels(input, vectors);
    for (const Tensor* each : vectors) require_rank(*each, 1, 1, "a parameter or statistic");
    if (out) require_iterable(output, {input, weight, bias, mean, invstd});
    if (out && path_of(input) == Path::kStrided) require_no_internal_overlap(*out);
  } else {
    require_raw_kernel(input, {weight, bias}, {mean, invstd}, path);
    require_same_dtype(output, input);
    if (path == Path::kChannelsLast) require_pixels(input);
    if (path == Path::kRowMajor && out) output.view_symint({input.sym_size(0), input.sym_size(1), -1});
  }
  return output;
}

// Mirrors batch_norm_elemt_cuda_out (Normalization.cu).
Tensor normalized_out(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                      const Tensor& invstd) {
  return out.deliver(normalized(out, input, weight, bias, mean, invstd), kStructured);
}

// Mirrors batch_norm_mean_var (Normalization.cu).
void require_mean_var(const Tensor& input, const Tensor& mean, const Tensor& var) {
  const Path path = path_of(input);
  if (path == Path::kStrided || (path == Path::kChannelsLast && !all_contiguous({mean, var}))) {
    require_kernel(input.scalar_type(), "var_mean");
    require_dtype(var, c10::toRealValueType(mean.scalar_type()), "save_invstd");
    require(is_empty(input) || same_sizes(mean.sym_strides(), var.sym_strides()),
            "the statistics must have the same strides, but are {} and {}", mean, var);
    return;
  }
  require_raw_kernel(input, /*parameters=*/{}, {mean, var}, path);
  require(all_contiguous({mean, var}), "the statistics must be contiguous, but are {} and {}", mean, var);
}

// Mirrors batch_norm_update_stats (Normalization.cu).
void require_running_update(const Tensor& running_mean, const Tensor& running_var, const Tensor& mean,
                            const Tensor& var) {
  require(running_mean.defined() == running_var.defined(), "running_mean and running_var must be given together");
  if (!running_mean.defined()) return;
  require_kernel(running_mean.scalar_type(), "running");
  for (const Tensor& each : {running_mean, running_var})
    require(each.sym_numel().sym_eq(mean.sym_numel()), "expected {} running statistics, but got {}", mean.sym_numel(),
            each);
  for (const Tensor& each : {running_mean, running_var}) require_iterable(each, {running_mean, running_var, mean, var});
}

/// A saved statistic, or its `out=` tensor `written` once that has the right size.
Tensor saved_statistic(const Tensor& input, const Tensor& written) {
  if (!written.defined()) return per_channel(input, statistics_dtype(input));
  if (same_sizes(written.sym_sizes(), {input.sym_size(1)})) return written;
  return per_channel(input, written.scalar_type());
}

// Mirrors batch_norm_cuda_out (Normalization.cu). Unlike the CPU's, it saves statistics in evaluation too.
ThreeTensors batch_norm(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const Tensor& running_mean, const Tensor& running_var, bool training) {
  require_rank(input, 2, INT64_MAX, "the input");
  require_channels(input, {running_mean, running_var});
  const Tensor mean = saved_statistic(input, out[1]);
  const Tensor invstd = saved_statistic(input, out[2]);
  if (training) {
    require_mean_var(input, mean, invstd);
    require_running_update(running_mean, running_var, mean, invstd);
  } else {
    require(running_mean.defined() && running_var.defined(), "evaluation needs running_mean and running_var");
    require_kernel(running_var.scalar_type(), "running");
    for (const Tensor& each : {running_mean, running_var}) require_rank(each, 0, 1, "a running statistic");
    require_iterable(mean, {running_mean});
    require_iterable(invstd, {running_var});
  }
  return {normalized(out, input, weight, bias, mean, invstd), mean, invstd};
}

// Mirrors _batch_norm_legit_no_stats_cuda (Normalization.cu).
ThreeTensors batch_norm_without_stats(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                                      bool training) {
  return batch_norm(out, input, weight, bias, /*running_mean=*/{}, /*running_var=*/{}, training);
}

// Mirrors batch_norm_stats_cuda (Normalization.cu).
TwoTensors local_statistics(const Tensor& input) {
  require_rank(input, 2, INT64_MAX, "the input");
  require_launchable(input, has_channels_innermost(input) ? Path::kChannelsLast : Path::kRowMajor);
  return {per_channel(input, statistics_dtype(input)), per_channel(input, statistics_dtype(input))};
}

// Mirrors batch_norm_update_stats_cuda (Normalization.cu).
TwoTensors updated_statistics(const Tensor& input, const Tensor& running_mean, const Tensor& running_var) {
  require_rank(input, 2, INT64_MAX, "the input");
  require(!is_empty(input), "expected a non-empty input, but got {}", input);
  const Tensor mean = per_channel(input, statistics_dtype(input));
  require_mean_var(input, mean, mean);
  require_running_update(running_mean, running_var, mean, mean);
  return {mean, like(mean)};
}

// Mirrors batch_norm_gather_stats_cuda_template (Normalization.cuh). `mean` and `invstd` have a row for each GPU.
TwoTensors gathered_statistics(const Tensor& input, const Tensor& mean, const Tensor& invstd,
                               const Tensor& running_mean, const Tensor& running_var, double /*momentum*/,
                               double /*eps*/, const c10::IValue& count_or_counts) {
  const ScalarType dtype = (running_mean.defined() ? running_mean : input).scalar_type();
  require_kernel(dtype);
  for (const Tensor& each : {mean, invstd}) {
    require_rank(each, 2, 2, "each of mean and invstd");
    require_dtype(each, accumulated(dtype), "each of mean and invstd");
  }
  require_sizes(invstd, mean.sym_sizes(), "invstd");
  require_channels(mean, {running_mean, running_var});
  require_vectors({running_mean, running_var}, dtype, Path::kRowMajor);
  if (count_or_counts.isTensor()) {
    const Tensor& counts = count_or_counts.toTensor();
    require(counts.sym_numel().sym_ge(mean.sym_size(0)), "expected a count for each row of {}, but got {}", mean,
            counts);
    require_vectors({counts}, dtype, Path::kRowMajor);
  }
  return {per_channel(mean, mean.scalar_type()), per_channel(mean, mean.scalar_type())};
}

Tensor parameter_gradient(const Tensor& input, const Tensor& weight, bool wanted) {
  require(weight.defined() || !wanted, "can't compute the gradient of a weight or bias when the weight is None");
  return wanted ? per_channel(input, weight.scalar_type()) : Tensor();
}

void require_gradient(const Tensor& grad, const Tensor& input) {
  require(same_sizes(grad.sym_sizes(), input.sym_sizes()) || grad.sym_numel() == input.sym_numel(),
          "the gradient {} doesn't fit the input {}", grad, input);
  require_same_dtype(grad, input);
}

// Mirrors batch_norm_backward_reduce_cuda (Normalization.cu). Its channels-last kernel returns every result.
FourTensors gradient_sums(const Tensor& grad, const Tensor& input, const Tensor& mean, const Tensor& invstd,
                          const Tensor& weight, bool of_input, bool of_weight, bool of_bias) {
  require_rank(input, 2, INT64_MAX, "the input");
  require_gradient(grad, input);
  const bool channels_last =
      has_channels_innermost(grad) && has_channels_innermost(input) && all_contiguous({weight, mean, invstd});
  require_raw_kernel(input, {weight}, {mean, invstd}, channels_last ? Path::kChannelsLast : Path::kRowMajor);
  if (channels_last) {
    const auto sums = [&] { return per_channel(input, mean.scalar_type()); };
    const auto of_parameter = [&] {
      return weight.defined() ? per_channel(input, weight.scalar_type()) : dense({0}, mean.scalar_type());
    };
    return {sums(), sums(), of_parameter(), of_parameter()};
  }
  const auto sums = [&] { return of_input ? row_major_like(mean) : Tensor(); };
  return {sums(), sums(), parameter_gradient(input, weight, of_weight), parameter_gradient(input, weight, of_bias)};
}

// Mirrors batch_norm_backward_elemt_cuda (Normalization.cu), where the statistics' dtype says if precisions are mixed.
Tensor gradient_from_sums(const Tensor& grad, const Tensor& input, const Tensor& mean, const Tensor& invstd,
                          const Tensor& weight, const Tensor& sum, const Tensor& weighted_sum, const Tensor& counts) {
  require_rank(input, 2, INT64_MAX, "the input");
  require_gradient(grad, input);
  require_dtype(counts, at::kInt, "count");
  const bool channels_last = has_channels_innermost(grad) && has_channels_innermost(input);
  const Operands statistics{mean, invstd, sum, weighted_sum};
  require_raw_kernel(input, {weight}, statistics, channels_last ? Path::kChannelsLast : Path::kRowMajor);
  if (channels_last) require_pixels(input);
  if (!channels_last) require_dtype_if_given(weight, mean.scalar_type(), "the weight");
  return channels_last ? like(input) : row_major_like(input);
}

// Mirrors batch_norm_elementwise_backward_train (Normalization.cu).
Tensor gradient_in_training(const Tensor& grad, const Tensor& input, const Operands& vectors) {
  const Path path = path_of(input) == path_of(grad) ? path_of(input) : Path::kStrided;
  if (path == Path::kRowMajor) return row_major_like(input);
  if (path == Path::kStrided || !all_contiguous(vectors)) return in_format_of(input);
  require_pixels(input);
  return like(input);
}

/// cuDNN saves no statistics in evaluation, so the running ones stand in.
Tensor saved_or_running(const Tensor& input, const Tensor& saved, const Tensor& running, bool training) {
  require(saved.defined(), "needs the saved statistics, even if they are empty");
  if (!is_empty(saved)) return saved;
  require(!training && running.defined(), "needs the saved statistics in training, and the running ones in evaluation");
  return running.scalar_type() == statistics_dtype(input) ? running : per_channel(input, statistics_dtype(input));
}

// Mirrors batch_norm_backward_cuda (Normalization.cu).
ThreeTensors batch_norm_backward(const Tensor& grad, const Tensor& input, const Tensor& weight,
                                 const Tensor& running_mean, const Tensor& running_var, const Tensor& saved_mean,
                                 const Tensor& saved_invstd, bool training, double /*eps*/,
                                 const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  require_rank(input, 2, INT64_MAX, "the input");
  for (const Tensor* each : Operands{weight, running_mean, running_var, saved_mean, saved_invstd}) {
    if (!is_empty(*each)) require_channels(input, {*each});
  }
  const bool needs_sums = training || wanted.weight || wanted.bias;
  if (needs_sums && wanted.input && !has_channels_innermost(input)) {
    require_gradient(grad, input);
    require_raw_kernel(input, {weight, running_mean, running_var}, {saved_mean, saved_invstd}, Path::kRowMajor);
    return {row_major_like(input), parameter_gradient(input, weight, wanted.weight),
            parameter_gradient(input, weight, wanted.bias)};
  }
  const Tensor inverted = running_var.defined() ? row_major_like(running_var) : Tensor();
  const Tensor invstd = saved_or_running(input, saved_invstd, inverted, training);
  if (is_empty(saved_invstd)) require_kernel(running_var.scalar_type(), "running");
  if (!needs_sums) {
    if (wanted.input) require_kernel(grad.scalar_type());
    return {wanted.input ? row_major_like(grad) : Tensor(), {}, {}};
  }
  const Tensor mean = saved_or_running(input, saved_mean, running_mean, training);
  const auto [sum, weighted_sum, of_weight, of_bias] =
      gradient_sums(grad, input, mean, invstd, weight, wanted.input, wanted.weight, wanted.bias);
  Tensor of_input;
  if (wanted.input)
    of_input = training ? gradient_in_training(grad, input, {weight, mean, invstd}) : row_major_like(input);
  return {of_input, of_weight, of_bias};
}

/// The first of `vectors` is the weight.
void require_cudnn_operands(const Tensor& input, const Operands& vectors) {
  require_rank(input, 2, 5, "the input");
  require(input.is_contiguous(input.suggest_memory_format()), "the input must be contiguous, but is {}", input);
  const ScalarType dtype = input.scalar_type() == at::kHalf ? at::kFloat : input.scalar_type();
  for (const Tensor* each : vectors) {
    require_dtype(*each, dtype, "a parameter or statistic");
    require(each->sym_numel().sym_eq(input.sym_size(1)), "{} must have an element for each channel of {}", *each,
            input);
  }
  require_kernel(input.scalar_type(), "cudnn");
}

// Mirrors cudnn_batch_norm (BatchNorm.cpp).
FourTensors cudnn_batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                             const Tensor& var, bool training) {
  const bool has_running = mean.defined() && var.defined();
  require(bias.defined() && (training || has_running), "needs a bias, and in evaluation the running statistics");
  const Operands vectors{weight, bias, mean, var};
  require_cudnn_operands(input, vectors);
  for (const Tensor* each : vectors) require_row_major(*each, "a parameter or statistic");
  const auto saved = [&] { return dense({training ? input.sym_size(1) : 0}, weight.scalar_type()); };
  return {in_format_of(input), saved(), saved(), dense({training ? kSizeChosenByCudnn : 0}, at::kByte)};
}

// Mirrors cudnn_batch_norm_out (BatchNorm.cpp).
// It writes its first three tensors without resizing them, and returns a new reserve.
FourTensors cudnn_batch_norm_out(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                                 const Tensor& mean, const Tensor& var, bool training) {
  const Tensor reserve = std::get<3>(cudnn_batch_norm(input, weight, bias, mean, var, training));
  return {out[0], out[1], out[2], reserve};
}

// Mirrors cudnn_batch_norm_backward (BatchNorm.cpp).
ThreeTensors cudnn_batch_norm_backward(const Tensor& input, const Tensor& grad, const Tensor& weight,
                                       const Tensor& /*mean*/, const Tensor& /*var*/, const Tensor& saved_mean,
                                       const Tensor& saved_var) {
  require(saved_mean.defined() && saved_var.defined(), "needs the saved statistics");
  require_cudnn_operands(input, {weight, saved_mean, saved_var});
  for (const Tensor& each : {saved_mean, saved_var}) require_row_major(each, "a saved statistic");
  require_sizes(grad, input.sym_sizes(), "grad_output");
  require_same_dtype(grad, input);
  return {in_format_of(input), row_major_like(weight), row_major_like(weight)};
}

// Mirrors _batch_norm_with_update_cuda (Normalization.cu).
FourTensors batch_norm_with_update(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                                   const Tensor& mean, const Tensor& var, double /*momentum*/, double eps) {
  if (eps >= 0 && batch_norm_uses_cudnn(input, weight, bias, mean, var, /*training=*/true))
    return cudnn_batch_norm(input, weight, bias, mean, var, /*training=*/true);
  const auto [output, saved_mean, invstd] = batch_norm(out, input, weight, bias, mean, var, /*training=*/true);
  const Tensor reserve = dense({0}, at::kByte);
  return {output, saved_mean, invstd, reserve};
}

// Mirrors _batch_norm_with_update_cuda_out (Normalization.cu).
// CUDA's own kernel leaves the reserve alone.
FourTensors batch_norm_with_update_out(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                                       const Tensor& mean, const Tensor& var, double /*momentum*/, double eps) {
  if (eps >= 0 && batch_norm_uses_cudnn(input, weight, bias, mean, var, /*training=*/true))
    return cudnn_batch_norm_out(out, input, weight, bias, mean, var, /*training=*/true);
  const auto [output, saved_mean, invstd] = batch_norm(out, input, weight, bias, mean, var, /*training=*/true);
  return {out.deliver(output, kStructured, /*index=*/0), out.deliver(saved_mean, kStructured, /*index=*/1),
          out.deliver(invstd, kStructured, /*index=*/2), out[3]};
}

// Mirrors _new_batch_norm_backward_cuda (Normalization.cu).
ThreeTensors backward_by_any_kernel(const Tensor& grad, const Tensor& input, const Tensor& weight, const Tensor& mean,
                                    const Tensor& var, const Tensor& saved_mean, const Tensor& saved_var, bool training,
                                    double eps, const OutputMask<3>& wanted) {
  if (eps >= 0 && batch_norm_uses_cudnn(input, weight, /*bias=*/weight, mean, var, /*training=*/true))
    return cudnn_batch_norm_backward(input, grad, weight, mean, var, saved_mean, saved_var);
  return batch_norm_backward(grad, input, weight, mean, var, saved_mean, saved_var, training, eps, wanted);
}

}  // namespace

FAKECHECK_RULES(cuda_batch_norm) {
  const auto cuda = [](std::string_view names, auto function) -> Rule& {
    return rule(names, function).writes({.resize = Resize::kAsResult}).on(at::kCUDA);
  };
  remembered(cuda("native_batch_norm _native_batch_norm_legit", batch_norm));
  cuda("_native_batch_norm_legit.no_stats", batch_norm_without_stats);
  cuda("_batch_norm_with_update", batch_norm_with_update);
  cuda("_batch_norm_with_update.out", batch_norm_with_update_out);
  cuda("_batch_norm_no_update", [] { fail("expected CPU tensors, as this op has only the CPU's kernel"); });
  cuda("batch_norm_update_stats", updated_statistics);
  remembered(cuda("native_batch_norm_backward", batch_norm_backward));
  cuda("batch_norm_backward", backward_by_any_kernel);
  cuda("cudnn_batch_norm", cudnn_batch_norm);
  cuda("cudnn_batch_norm.out", cudnn_batch_norm_out);
  cuda("cudnn_batch_norm_backward", cudnn_batch_norm_backward);
  cuda("batch_norm_stats", local_statistics);
  cuda("batch_norm_gather_stats batch_norm_gather_stats_with_counts", gathered_statistics);
  cuda("batch_norm_elemt", normalized);
  cuda("batch_norm_elemt.out", normalized_out);
  cuda("batch_norm_backward_reduce", gradient_sums);
  cuda("batch_norm_backward_elemt", gradient_from_sums);
}

}  // namespace fakecheck::fake
