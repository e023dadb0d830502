// Composite layers and losses, taken apart on SymInts as the ops of symbolic_sizes.cpp are.
#include <ATen/TensorOperators.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/_embedding_bag.h>
#include <ATen/ops/_embedding_bag_forward_only.h>
#include <ATen/ops/_log_softmax.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/_trilinear.h>
#include <ATen/ops/cudnn_batch_norm_backward.h>
#include <ATen/ops/max_pool1d_with_indices.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/native_batch_norm_backward.h>
#include <ATen/ops/nll_loss_nd.h>
#include <c10/core/GradMode.h>

#include "fake/composites/with_symbols.h"
#include "fake/dispatch/out/out.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

/// Sizes of 1, but for that of `tensor` in `dim`.
Sizes only_along(const Tensor& tensor, int64_t dim) {
  return with_size(Sizes(tensor.dim(), 1), dim, tensor.sym_size(dim));
}

/// `values` with a row for each index of `dim`, which is its first or last dimension, and the dimension of those rows.
std::pair<Tensor, int64_t> by_slices(const Tensor& values, int64_t dim, const SymInt& count) {
  if (dim == 0) return {values.view_symint({count, -1}), 1};
  return {values.view_symint({-1, count}), 0};
}

// Mirrors norm_except_dim (WeightNorm.cpp), which moves any other dimension to the front and calls itself.
Answer norm_except_dim(const Tensor& v, int64_t power, int64_t dim) {
  if (v.dim() == 0 || (dim != 0 && dim != v.dim() - 1)) return std::nullopt;
  const auto [slices, across] = by_slices(v.contiguous(), dim, v.sym_size(dim));
  return slices.norm(power, across).view_symint(only_along(v, dim));
}

// Mirrors _weight_norm_differentiable_backward (WeightNorm.cpp).
Answers<2> weight_norm_backward(const Tensor& grad, const Tensor& v, const Tensor& g, const Tensor& saved_norms,
                                int64_t dim) {
  const bool are_contiguous =
      grad.is_contiguous() && v.is_contiguous() && g.is_contiguous() && saved_norms.is_contiguous();
  if (!are_contiguous || v.dim() == 0 || (dim != 0 && dim != v.dim() - 1)) return std::nullopt;
  const Tensor norms = saved_norms.to(g.scalar_type());
  const auto [slices, across] = by_slices(grad * v, dim, v.sym_size(dim));
  const Tensor sums = slices.sum(across).view_symint(only_along(v, dim));
  return std::tuple{g / norms * (grad - v * (sums / (norms * norms))), sums / norms};
}

// Mirrors _batch_norm_impl_index_backward (Normalization.cpp).
Answers<3> batch_norm_backward(int64_t kernel, const Tensor& input, const Tensor& grad, const Tensor& weight,
                               const Tensor& running_mean, const Tensor& running_var, const Tensor& mean,
                               const Tensor& variance, bool train, double eps, const OutputMask<3>& mask,
                               const Tensor& reserve) {
  constexpr int64_t kNative = 0;
  constexpr int64_t kCudnn = 1;
  if (input.dim() < 2) return std::nullopt;
  if (is_empty(input)) {
    Ints dims{0};
    for (int64_t d = 2; d < input.dim(); ++d) dims.push_back(d);
    const Wanted wanted(mask);
    return std::tuple{wanted.input && weight.defined() ? grad * weight[0] : Tensor(),
                      wanted.weight ? (grad * input).sum(dims) : Tensor(), wanted.bias ? grad.sum(dims) : Tensor()};
  }
  if (kernel == kNative || !train)
    return at::native_batch_norm_backward(grad, input, weight, running_mean, running_var, mean, variance, train, eps,
                                          mask);
  if (kernel != kCudnn || !weight.defined()) return std::nullopt;
  return at::cudnn_batch_norm_backward(input, grad, weight, running_mean, running_var, mean, variance, eps, reserve);
}

// Mirrors cross_entropy_loss_prob_target (LossNLL.cpp).
Tensor loss_of_probabilities(const Tensor& logs, int64_t dim, Tensor target, const Tensor& weights, int64_t reduction,
                             double smoothing) {
  const SymInt classes = logs.sym_size(dim);
  if (smoothing > 0) target = target * (1 - smoothing) + Scalar(c10::SymFloat(smoothing) / c10::SymFloat(classes));
  const Tensor terms = weights.defined() ? logs * target * weights : logs * target;
  if (reduction == at::Reduction::None) return -terms.sum(dim);
  if (reduction == at::Reduction::Sum) return -terms.sum();
  return -terms.sum() / Scalar(product(with_size(logs.sym_sizes(), dim, 1)));
}

// Mirrors cross_entropy_loss_label_smoothing (LossNLL.cpp).
Tensor smoothed_loss(const Tensor& logs, int64_t dim, const Tensor& target, const Tensor& weights, int64_t reduction,
                     const SymInt& ignored, double smoothing) {
  const Tensor weight = weights.flatten();
  const Tensor plain = at::nll_loss_nd_symint(logs, target, weight, reduction, ignored);
  const Tensor is_ignored = target == Scalar(ignored);
  Tensor smooth = (-(logs * weights).sum(dim)).masked_fill_(is_ignored, 0.0);
  if (reduction != at::Reduction::None) smooth = smooth.sum();
  if (reduction == at::Reduction::Mean) {
    const Tensor chosen = weight.gather(0, target.masked_fill(is_ignored, 0).flatten());
    smooth = smooth / chosen.masked_fill(is_ignored.flatten(), 0).sum();
  }
  return (1 - smoothing) * plain + smooth * Scalar(c10::SymFloat(smoothing) / c10::SymFloat(logs.sym_size(dim)));
}

/// LibTorch's kernel keeps the symbols of a call with class indices, unless it both weights and smooths them.
Answer cross_entropy(const Tensor& self, const Tensor& target, const Tensor& weight, int64_t reduction,
                     const SymInt& ignored, double smoothing) {
  const bool has_probabilities = self.dim() == target.dim() && target.is_floating_point();
  if (!has_probabilities && (!weight.defined() || smoothing <= 0)) return std::nullopt;
  const int64_t dim = self.dim() == 1 ? 0 : 1;
  if (self.dim() == 0 || self.sym_size(dim).maybe_as_int() == 0 || smoothing > 1 || reduction < 0 ||
      reduction >= at::Reduction::END || (weight.defined() && !has_sizes(weight, self.sym_size(dim))))
    return std::nullopt;
  if (has_probabilities && (ignored >= 0 || !has_sizes(target, self.sym_sizes()))) return std::nullopt;
  const Tensor logs = self.log_softmax(dim, self.scalar_type());
  const Tensor weights = weight.defined() ? weight.view_symint(only_along(logs, dim)) : weight;
  if (has_probabilities) return loss_of_probabilities(logs, dim, target, weights, reduction, smoothing);
  return smoothed_loss(logs, dim, target, weights, reduction, ignored, smoothing);
}

// Mirrors soft_margin_loss_backward_out (Loss.cpp), but for the factor of the mean.
Tensor soft_margin_backward(const Tensor& grad, const Tensor& self, const Tensor& target, int64_t /*reduction*/,
                            Tensor out) {
  const Tensor odds = (-target * self).exp();
  return at::mul_out(out, target, odds).mul_(-1.0).div_(odds.add_(1)).mul_(grad);
}

// Mirrors softmax_out and log_softmax_out (SoftMax.cpp), which write to a copy of an `out` that isn't contiguous.
template <auto kWrite>
Answer softmax_out(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype, const Tensor& out) {
  if (out.is_contiguous()) return std::nullopt;
  const bool widens = self.is_cuda() && self.scalar_type() == at::kHalf && dtype == at::kFloat;
  Tensor result = out.new_empty({0});
  kWrite(result, dtype && !widens ? self.to(*dtype) : self, dim, widens);
  resize_by_op(out, result.sym_sizes());
  return out.copy_(result);
}

// Mirrors embedding_bag (EmbeddingBag.cpp). Which row is the padding makes no difference to the metadata.
Answers<4> embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scales, int64_t mode,
                         bool sparse, const Tensor& sample_weights, bool includes_end, std::optional<int64_t> padding) {
  if (weight.dim() == 0 || !padding) return std::nullopt;
  require(weight.sym_size(0).sym_gt(*padding < 0 ? -(*padding + 1) : *padding), "{} has no row {}", weight, *padding);
  const bool needs_gradient = weight.requires_grad() || (sample_weights.defined() && sample_weights.requires_grad());
  const auto kernel = needs_gradient ? at::_embedding_bag : at::_embedding_bag_forward_only;
  return kernel(weight, indices.contiguous(), offsets.contiguous(), scales, mode, sparse, sample_weights, includes_end,
                /*padding_idx=*/0);
}

// Mirrors max_pool1d (MaxPooling.cpp), where it doesn't pool in the composite itself.
Answer max_pool1d(const Tensor& self, const Ints& kernel, const Ints& stride, const Ints& padding, const Ints& dilation,
                  bool ceil_mode) {
  if (self.is_cpu() && !(self.requires_grad() && c10::GradMode::is_enabled())) return std::nullopt;
  return std::get<0>(at::max_pool1d_with_indices(self, kernel, stride, padding, dilation, ceil_mode));
}

// Mirrors fake_quantize_per_channel_affine_cachemask_backward (FakeQuantPerChannelAffine.cpp).
Tensor masked_gradient(const Tensor& grad, const Tensor& mask) {
  require_dtype(mask, at::kBool, "the mask");
  require(mask.sym_numel().sym_eq(grad.sym_numel()), "{} doesn't have an element for each of {}", mask, grad);
  return is_empty(grad) ? grad : grad * mask;
}

// Mirrors _trilinear (Linear.cpp), for operands that don't broadcast. Each lacks the dimensions in its list.
Answer trilinear(const Tensor& first, const Tensor& second, const Tensor& third, const Ints& first_lacks,
                 const Ints& second_lacks, const Ints& third_lacks, const Ints& summed, int64_t unroll_dim) {
  const int64_t rank = first.dim() + std::ssize(first_lacks);
  if (unroll_dim < 0 || unroll_dim >= rank) return std::nullopt;
  std::vector<std::optional<SymInt>> sizes(rank);
  for (const auto& [operand, lacks] :
       {std::tie(first, first_lacks), std::tie(second, second_lacks), std::tie(third, third_lacks)}) {
    if (operand.dim() + std::ssize(lacks) != rank) return std::nullopt;
    const DimMask lacking = dim_mask(lacks, rank);
    for (int64_t d = 0, own = 0; d < rank; ++d) {
      if (lacking[d]) continue;
      const SymInt size = operand.sym_size(own++);
      if (!expects(size.sym_eq(sizes[d].value_or(size)))) return std::nullopt;
      sizes[d] = size;
    }
  }
  Sizes all;
  for (const std::optional<SymInt>& size : sizes) {
    if (!size) return std::nullopt;
    all.push_back(*size);
  }
  // Which kernels it needs depends only on which sizes are 0 or 1, so small operands show whether it has them.
  if (!multiplies({first, second, third}) || kFloat8s.has(first.scalar_type())) {
    const auto small = [](const Tensor& operand) {
      Ints kept;
      for (const SymInt& size : operand.sym_sizes())
        kept.push_back(std::min<int64_t>(size.maybe_as_int().value_or(2), 2));
      return operand.new_empty(kept);
    };
    at::_trilinear(small(first), small(second), small(third), first_lacks, second_lacks, third_lacks, summed,
                   unroll_dim);
  }
  return first.new_empty_symint(reduced_sizes(all, dim_mask(summed, rank), /*keepdim=*/false));
}

}  // namespace

FAKECHECK_RULES(symbolic_layers) {
  with_symbols({"norm_except_dim"}, by_function<norm_except_dim>);
  with_symbols({"_weight_norm_differentiable_backward"}, by_function<weight_norm_backward>);
  with_symbols({"_batch_norm_impl_index_backward"}, by_function<batch_norm_backward>);
  with_symbols({"cross_entropy_loss"}, by_function<cross_entropy>);
  with_symbols({"max_pool1d"}, by_function<max_pool1d>);
  with_symbols({"softmax.int_out"}, by_function<softmax_out<at::_softmax_out>>);
  with_symbols({"log_softmax.int_out"}, by_function<softmax_out<at::_log_softmax_out>>);
  with_symbols({"fake_quantize_per_channel_affine_cachemask_backward"}, by_function<masked_gradient>);
  metadata_with_symbols({"soft_margin_loss_backward.grad_input"}, by_function<soft_margin_backward>);
  metadata_with_symbols({"embedding_bag.padding_idx"}, by_function<embedding_bag>);
  metadata_with_symbols({"_trilinear"}, by_function<trilinear>);
}

}  // namespace fakecheck::fake
