// Batch, layer, group and weight normalization.
#include <ATen/AccumulateType.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

/// The dtype of the parameters and statistics: the input's, or f32 beside an f16 or bf16 input.
ScalarType parameter_dtype(const Tensor& input, const Operands& parameters) {
  const ScalarType dtype = input.scalar_type();
  const ScalarType chosen = parameters.size() == 0 ? dtype : parameters[0].scalar_type();
  require(chosen == dtype || chosen == accumulated(dtype), "parameters of dtype {} can't be used with the input {}",
          chosen, input);
  for (const Tensor* parameter : parameters) require_dtype(*parameter, chosen, "a parameter");
  return chosen;
}

/// The dtype of the weight, or of the input if there is none.
ScalarType weight_dtype(const Tensor& input, const Tensor& weight) {
  return (weight.defined() ? weight : input).scalar_type();
}

/// An accelerator keeps statistics in full precision whatever the parameters' dtype.
ScalarType statistics_dtype(const Tensor& input, const Operands& parameters) {
  require_kernel(input.scalar_type());
  return on_cpu() ? parameter_dtype(input, parameters) : accumulated(input.scalar_type());
}

/// The first format in which `tensor` is contiguous. It may not be the one that its strides suggest.
std::optional<MemoryFormat> contiguous_format(const Tensor& tensor) {
  for (const MemoryFormat format : {MemoryFormat::Contiguous, channels_last_for(tensor.dim())}) {
    if (tensor.is_contiguous_or_false(format)) return format;
  }
  return std::nullopt;
}

/// `vectorized` says whether the other operands let the kernel take its path for contiguous inputs.
Tensor batch_norm_result(const Tensor& input, bool vectorized) {
  const auto format = vectorized ? contiguous_format(input) : std::nullopt;
  return like(input, format.value_or(input.suggest_memory_format()));
}

/// Whether the `out=` tensor, if any, will be contiguous in some format.
bool writes_contiguously(const Out& out, const Tensor& input) {
  return !out || !same_sizes(out->sym_sizes(), input.sym_sizes()) || contiguous_format(*out);
}

/// Unless precisions are mixed, evaluation checks a parameter's dtype only when it reads it. The fast path reads none
/// for an empty input. The slow path reads only the square root of the variance, which is the last parameter.
ScalarType evaluation_dtype(const Tensor& input, const Operands& parameters, bool fast) {
  if (parameters[0].scalar_type() != input.scalar_type()) return statistics_dtype(input, parameters);
  if (is_empty(input) && fast) return statistics_dtype(input, {});
  const Tensor& var = parameters[parameters.size() - 1];
  const Tensor root = fast ? var : like(var, floating(var.scalar_type()));
  Operands read;
  for (size_t i = 0; i + 1 < parameters.size(); ++i) read.add(parameters[i]);
  read.add(root);
  return statistics_dtype(input, read);
}

/// The slow path broadcasts the tensors that it applies to the input. The others are read by channel, without a check.
void require_channels(const Tensor& input, const Tensor& parameter, bool broadcasts) {
  const SymInt channels = input.sym_size(1);
  const SymInt count = parameter.sym_numel();
  require(broadcasts ? count.sym_eq(channels) | count.sym_eq(1) : count.sym_ge(channels),
          "{} must have an element for each channel of {}", parameter, input);
}

/// Evaluation leaves the `out=` tensors for the statistics alone, though the fast path asks for their memory.
ThreeTensors evaluated_into(const Out& out, const Tensor& output, ScalarType statistics, bool fast) {
  if (fast && is_empty(output)) return {like(output, out->scalar_type()), {}, {}};
  if (fast) {
    for (const size_t i : {1, 2}) {
      require_dtype(out[i], statistics, "a statistic");
      require_rank(out[i], 1, 1, "a statistic");
    }
  }
  return {like(output), {}, {}};
}

// Mirrors batch_norm_cpu_out (Normalization.cpp). Its fast path is for contiguous tensors, and its slow path uses a
// TensorIterator.
ThreeTensors batch_norm(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const Tensor& mean, const Tensor& var, bool training) {
  require_rank(input, 2, INT64_MAX, "the input");
  require(mean.defined() == var.defined(), "running_mean and running_var must be given together");
  require(training || mean.defined(), "evaluation needs running_mean and running_var");
  require(!training || !is_empty(input), "expected a non-empty input in training, but got {}", input);

  const Operands parameters{weight, bias, mean, var};
  const bool vectorized = std::ranges::all_of(parameters, [](const Tensor* each) { return each->is_contiguous(); });
  const bool fast = vectorized && contiguous_format(input) && writes_contiguously(out, input);
  const ScalarType dtype = training ? statistics_dtype(input, parameters) : evaluation_dtype(input, parameters, fast);
  for (const Tensor* each : fast ? Operands{mean, var} : parameters) require_rank(*each, 1, 1, "a parameter");
  for (const Tensor* each : parameters) {
    const bool is_applied = !training || each == &weight || each == &bias;
    require_channels(input, *each, /*broadcasts=*/!fast && is_applied);
  }

  const Tensor output = batch_norm_result(input, vectorized);
  if (out && !fast) {
    const Operands read{input, weight, bias, training ? out[1] : mean, training ? out[2] : mean};
    require_copyable_out(*out, output.sym_sizes());
    for (const Tensor* each : read) require_copyable_from(*out, *each, output.sym_sizes());
  }
  if (out && !training) return evaluated_into(out, output, dtype, fast);
  const bool saves_statistics = training || !on_cpu();
  const Sizes saved{saves_statistics ? input.sym_sizes()[1] : 0};
  return {output, dense(saved, dtype), dense(saved, dtype)};
}

// Mirrors _batch_norm_legit_no_stats_cpu (Normalization.cpp).
ThreeTensors batch_norm_without_stats(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                                      bool training) {
  return batch_norm(out, input, weight, bias, /*mean=*/{}, /*var=*/{}, training);
}

// Mirrors _batch_norm_with_update_cpu and _batch_norm_no_update (Normalization.cpp).
template <bool kTraining>
auto batch_norm_with_reserve(const Out& out, const Tensor& input, const Tensor& weight, const Tensor& bias,
                             const Tensor& mean, const Tensor& var) {
  const Tensor reserve = out ? Tensor() : dense({0}, at::kByte);
  return std::tuple_cat(batch_norm(out, input, weight, bias, mean, var, kTraining), std::tuple{reserve});
}

// Mirrors batch_norm_backward_cpu (Normalization.cpp).
ThreeTensors batch_norm_backward(const Tensor& grad, const Tensor& input, const Tensor& weight, const Tensor& mean,
                                 const Tensor& var, const Tensor& saved_mean, const Tensor& saved_invstd, bool training,
                                 double /*eps*/, const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  require_rank(input, 2, INT64_MAX, "the input");
  require_same_dtype(grad, input);
  require_kernel(input.scalar_type());
  if (on_cpu() && weight.defined()) require_rank(weight, 1, 1, "the weight");
  const bool has_saved = saved_mean.defined() && saved_invstd.defined();
  const bool has_running = mean.defined() && var.defined();
  require(training ? has_saved : has_running,
          "needs the saved statistics in training, and the running ones in evaluation");
  const ScalarType dtype =
      on_cpu() ? parameter_dtype(input, {weight, mean, var, saved_mean, saved_invstd}) : weight_dtype(input, weight);
  const bool vectorized = contiguous_format(grad) && grad.suggest_memory_format() == input.suggest_memory_format();
  const Sizes channels{input.sym_sizes()[1]};
  return {wanted.input ? batch_norm_result(input, vectorized) : Tensor(),
          wanted.weight ? dense(channels, dtype) : Tensor(), wanted.bias ? dense(channels, dtype) : Tensor()};
}

// Mirrors batch_norm_update_stats_cpu (Normalization.cpp).
auto batch_norm_update_stats(const Tensor& input, const Tensor& mean, const Tensor& var) {
  require_rank(input, 2, INT64_MAX, "the input");
  require(!is_empty(input), "expected a non-empty input, but got {}", input);
  const ScalarType dtype = statistics_dtype(input, {mean, var});
  return std::tuple{dense({input.sym_size(1)}, dtype), dense({input.sym_size(1)}, dtype)};
}

void require_layer(const Tensor& input, const Sizes& normalized, const Tensor& weight, const Tensor& bias) {
  const bool has_valid_rank = !normalized.empty() && std::ssize(normalized) <= input.dim();
  require(has_valid_rank && same_sizes(trailing(input, normalized.size()), normalized),
          "expected normalized_shape to match the last sizes of {}, but got {}", input, normalized);
  if (weight.defined()) require_sizes(weight, normalized, "the weight");
  if (bias.defined()) require_sizes(bias, normalized, "the bias");
}

/// The dtype of the statistics on CUDA, whose kernels don't support mixed precision, and run only if there are rows.
ScalarType cuda_layer_dtype(const Tensor& input, const Sizes& normalized, const Operands& parameters) {
  const SymInt rows = product(leading(input, normalized.size()));
  if (TORCH_GUARD_OR_TRUE(rows.sym_ne(0))) {
    require_kernel(input.scalar_type());
    for (const Tensor* each : parameters) require_dtype(*each, input.scalar_type(), "a parameter");
  }
  return at::toAccumulateType(input.scalar_type(), /*is_cuda=*/true);
}

void require_cuda_layer_backward(const Tensor& grad, const Tensor& input, const Sizes& normalized, const Tensor& weight,
                                 const Operands& statistics) {
  if (is_empty(input)) return;
  require_kernel(input.scalar_type());
  require(grad.sym_numel().sym_eq(input.sym_numel()), "the gradient {} doesn't fit the input {}", grad, input);
  const SymInt rows = product(leading(input, normalized.size()));
  for (const Tensor* each : statistics)
    require(each->sym_numel().sym_eq(rows), "expected {} saved statistics, but got {}", rows, *each);
  for (const Tensor* each : Operands{grad, weight}) require_same_dtype(*each, input);
  for (const Tensor* each : statistics) require_dtype(*each, accumulated(input.scalar_type()), "a saved statistic");
}

// Mirrors layer_norm_cpu (layer_norm.cpp).
ThreeTensors layer_norm(const Tensor& input, const Sizes& normalized, const Tensor& weight, const Tensor& bias) {
  require_layer(input, normalized, weight, bias);
  const ScalarType dtype =
      on_cuda() ? cuda_layer_dtype(input, normalized, {weight, bias}) : statistics_dtype(input, {weight, bias});
  const Sizes saved = concat(leading(input, normalized.size()), Sizes(normalized.size(), 1));
  return {row_major_like(input), dense(saved, dtype), dense(saved, dtype)};
}

// Mirrors layer_norm_backward_cpu (layer_norm.cpp).
ThreeTensors layer_norm_backward(const Tensor& grad, const Tensor& input, const Sizes& normalized, const Tensor& mean,
                                 const Tensor& rstd, const Tensor& weight, const Tensor& bias,
                                 const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  require_layer(input, normalized, weight, bias);
  require((weight.defined() || !wanted.weight) && (bias.defined() || !wanted.bias),
          "can't compute the gradient of a weight or bias that is None");
  if (on_cuda()) require_cuda_layer_backward(grad, input, normalized, weight, {mean, rstd});
  if (on_cuda() && wanted.bias && !is_empty(input)) require_same_dtype(bias, input);
  if (on_cpu() && product(leading(input, normalized.size())) != 0) {
    require_kernel(input.scalar_type());
    require_same_dtype(grad, input);
    parameter_dtype(input, {weight.defined() ? weight : input, mean, rstd, wanted.bias ? bias : mean});
  }
  return {wanted.input ? row_major_like(input) : Tensor(), wanted.weight ? row_major_like(weight) : Tensor(),
          wanted.bias ? row_major_like(bias) : Tensor()};
}

// Mirrors _fused_rms_norm_cuda (layer_norm_kernel.cu). On the CPU the op is a composite.
auto fused_rms_norm(const Tensor& input, const Sizes& normalized, const Tensor& weight) {
  const auto [output, mean, rstd] = layer_norm(input, normalized, weight, /*bias=*/{});
  return std::tuple{output, rstd};
}

// Mirrors _fused_rms_norm_backward_cuda (layer_norm_kernel.cu).
auto fused_rms_norm_backward(const Tensor& grad, const Tensor& input, const Sizes& normalized, const Tensor& rstd,
                             const Tensor& weight, const OutputMask<2>& output_mask) {
  const bool wants_input = output_mask[0];
  const bool wants_weight = output_mask[1];
  require_layer(input, normalized, weight, /*bias=*/{});
  require(weight.defined() || !wants_weight, "can't compute the gradient of a weight that is None");
  require_cuda_layer_backward(grad, input, normalized, weight, {rstd});
  return std::tuple{wants_input ? row_major_like(input) : Tensor(), wants_weight ? row_major_like(weight) : Tensor()};
}

/// CUDA's kernels don't support mixed precision.
void require_unmixed_on_cuda(const Tensor& input, const Operands& others) {
  if (!on_cuda()) return;
  for (const Tensor* each : others) require_same_dtype(*each, input);
}

/// From 2.14 on, an empty batch returns before the kernel and its checks.
bool runs_group_kernel(const SymInt& batch) { return !torch_since(14) || batch != 0; }

void require_groups(const Tensor& input, const SymInt& batch, const SymInt& channels, const SymInt& area,
                    int64_t groups) {
  require(groups > 0 && channels % groups == 0, "{} channels don't split into {} groups", channels, groups);
  if (!runs_group_kernel(batch)) return;
  require(input.sym_numel().sym_eq(batch * channels * area), "{} doesn't have {} x {} x {} elements", input, batch,
          channels, area);
}

void require_per_channel(const Tensor& parameter, const SymInt& channels) {
  if (parameter.defined()) require_sizes(parameter, channels, "a parameter");
}

// Mirrors native_group_norm (group_norm.cpp).
ThreeTensors group_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const SymInt& batch,
                        const SymInt& channels, const SymInt& area, int64_t groups) {
  require_groups(input, batch, channels, area, groups);
  if (torch_since(14)) {
    require(channels > 0 && area > 0, "C and HxW must be positive, but are {} and {}", channels, area);
  } else {
    require(input.is_contiguous(format_on_cpu(input)), "the input must be contiguous, but is {}", input);
  }
  require_per_channel(weight, channels);
  require_per_channel(bias, channels);
  const bool has_batch = runs_group_kernel(batch);
  if (has_batch) {
    require_kernel(input.scalar_type());
    require_unmixed_on_cuda(input, {weight, bias});
  }
  // With an empty batch it checks the parameters only if the first one mixes precisions.
  const bool checks_parameters = has_batch || !weight.defined() || weight.scalar_type() != input.scalar_type();
  const ScalarType dtype = checks_parameters ? parameter_dtype(input, {weight, bias}) : input.scalar_type();
  return {like(input, format_on_cpu(input)), dense({batch, groups}, dtype), dense({batch, groups}, dtype)};
}

// Mirrors native_group_norm_backward (group_norm.cpp).
ThreeTensors group_norm_backward(const Tensor& grad, const Tensor& input, const Tensor& mean, const Tensor& rstd,
                                 const Tensor& weight, const SymInt& batch, const SymInt& channels, const SymInt& area,
                                 int64_t groups, const OutputMask<3>& output_mask) {
  const Wanted wanted(output_mask);
  require_same_dtype(grad, input);
  require(torch_since(14) || weight.defined() || !(wanted.weight || wanted.bias),
          "the gradients of the parameters need a weight");
  if (runs_group_kernel(batch)) {
    require_groups(input, batch, channels, area, groups);
    require_groups(grad, batch, channels, area, groups);
    require(!torch_since(14) || grad.dim() == input.dim() || format_on_cpu(input) == MemoryFormat::Contiguous,
            "the gradient {} can't take the memory format of {}", grad, input);
    require(channels.sym_ge(0), "C can't be negative, but is {}", channels);
    if (on_cuda()) require(channels.sym_gt(0), "CUDA launches a block for each channel, but C is 0");
    require(mean.sym_numel() == batch * groups && rstd.sym_numel() == batch * groups,
            "expected {} statistics, but got {} and {}", batch * groups, mean, rstd);
    require(!weight.defined() || weight.sym_numel() == channels, "expected {} weights, but got {}", channels, weight);
    require_kernel(input.scalar_type());
    require_unmixed_on_cuda(input, {mean, rstd, weight});
    // Without a weight, the parameters' gradients take the input's dtype.
    const bool takes_input_dtype = !weight.defined() && (wanted.weight || wanted.bias);
    parameter_dtype(input, {mean, rstd, takes_input_dtype ? input : weight});
  } else if (mean.scalar_type() != input.scalar_type()) {
    parameter_dtype(input, {mean, rstd});
  }
  const auto of_parameter = [&] { return dense({channels}, weight_dtype(input, weight)); };
  const MemoryFormat format = format_on_cpu(input);
  const auto of_input = [&] {
    return torch_since(14) && batch != 0 ? like(made_contiguous(input, format)) : like(input, format);
  };
  return {wanted.input ? of_input() : Tensor(), wanted.weight ? of_parameter() : Tensor(),
          wanted.bias ? of_parameter() : Tensor()};
}

void require_outer_dim(const Tensor& v, int64_t dim) {
  require(dim == 0 || dim == v.dim() - 1, "dim must be the first or the last of {}, but is {}", v, dim);
}

// Mirrors weight_norm_cpu (WeightNorm.cpp).
auto weight_norm(const Tensor& v, const Tensor& g, int64_t dim) {
  require_outer_dim(v, dim);
  require_same_dtype(v, g);
  const ScalarType norm_dtype = accumulated(g.scalar_type());
  return std::tuple{row_major_like(v), strided(g.sym_sizes(), g.sym_strides(), norm_dtype)};
}

// Mirrors weight_norm_backward_cpu (WeightNorm.cpp).
auto weight_norm_backward(const Tensor& grad, const Tensor& v, const Tensor& g, const Tensor& norms, int64_t dim) {
  require(v.is_contiguous() && g.is_contiguous() && norms.is_contiguous(),
          "the saved tensors must be contiguous, but are {}, {} and {}", v, g, norms);
  require_outer_dim(v, dim);
  require_same_dtype(grad, v);
  require_same_dtype(v, g);
  require_dtype(norms, accumulated(v.scalar_type()), "saved_norms");
  return std::tuple{row_major_like(v), row_major_like(g)};
}

// Mirrors the meta function of renorm, and renorm_out (Normalization.cpp).
Tensor renorm(const Out& out, const Tensor& self, const Scalar& p, int64_t dim, const Scalar& limit) {
  require(p.isComplex() ? false : greater_than(p, 0), "p must be real and positive, but is {}", p);
  require(limit.isComplex() ? false : at_least(limit, 0), "maxnorm must be real and not negative, but is {}", limit);
  require_rank(self, 2, INT64_MAX, "the input");
  wrap_dim(dim, self);
  require_dtype(self, kFloats | kComplexes, "the input");
  require_copyable_out(*out, self.sym_sizes());
  require_copyable_from(*out, self, self.sym_sizes());
  return row_major_like(self);
}

}  // namespace

FAKECHECK_RULES(normalization) {
  remembered(rule("native_batch_norm _native_batch_norm_legit", batch_norm));
  rule("_native_batch_norm_legit.no_stats", batch_norm_without_stats);
  rule("_batch_norm_with_update", batch_norm_with_reserve</*kTraining=*/true>);
  rule("_batch_norm_no_update", batch_norm_with_reserve</*kTraining=*/false>);
  remembered(rule("native_batch_norm_backward batch_norm_backward", batch_norm_backward));
  rule("batch_norm_update_stats", batch_norm_update_stats);
  remembered(rule("native_layer_norm", layer_norm));
  remembered(rule("native_layer_norm_backward", layer_norm_backward));
  rule("_fused_rms_norm", fused_rms_norm).on(at::kCUDA);
  rule("_fused_rms_norm_backward", fused_rms_norm_backward).on(at::kCUDA);
  remembered(rule("native_group_norm", group_norm));
  remembered(rule("native_group_norm_backward", group_norm_backward));
  rule("_weight_norm_interface", weight_norm);
  rule("_weight_norm_interface_backward", weight_norm_backward).check(dispatches_on(/*argument=*/1));
  rule("renorm", renorm);
}

}  // namespace fakecheck::fake
