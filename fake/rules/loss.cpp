// Losses and distances.
#include <ATen/core/Reduction.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/iterated.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

bool reduces(int64_t reduction) { return reduction != at::Reduction::None; }

/// Some kernels treat an unknown reduction as "none".
bool sums_or_averages(int64_t reduction) { return reduction == at::Reduction::Mean || reduction == at::Reduction::Sum; }

/// The sizes of a loss with one element for each target, unless it is reduced.
SizesRef loss_sizes(const Tensor& target, int64_t reduction) {
  return reduces(reduction) ? SizesRef() : target.sym_sizes();
}

/// The dtype of `self`. If `read` is empty, the kernel writes nothing, and accepts an `out=` tensor of any dtype.
ScalarType dtype_unless_empty(const Out& out, const Tensor& self, const Tensor& read) {
  return is_empty(read) ? out.dtype_or(self.scalar_type()) : self.scalar_type();
}

/// One loss for each element, in the operands' promoted dtype, or their sum or mean.
Tensor pointwise_loss(const Out& out, const Tensor& self, const Tensor& target, int64_t reduction) {
  const ScalarType dtype = common_dtype({self, target});
  require_kernel(reduces(reduction) ? dtype : output_dtype(out, dtype));
  const Tensor each = elementwise({self, target}, dtype, dtype);
  return reduces(reduction) ? dense({}, dtype) : each;
}

void require_known_reduction(int64_t reduction) {
  require(reduction >= 0 && reduction < at::Reduction::END, "reduction must be 0, 1 or 2, but is {}", reduction);
}

// Mirrors the meta function of mse_loss (Loss.cpp).
Tensor mse_loss(const Out& out, const Tensor& self, const Tensor& target, int64_t reduction) {
  require_known_reduction(reduction);
  return pointwise_loss(out, self, target, reduction);
}

// Mirrors the meta function of smooth_l1_loss (Loss.cpp).
Tensor smooth_l1_loss(const Out& out, const Tensor& self, const Tensor& target, int64_t reduction, double beta) {
  require(beta >= 0, "beta can't be negative, but is {}", beta);
  return mse_loss(out, self, target, reduction);
}

// Mirrors huber_loss and huber_loss_out (Loss.cpp).
Tensor huber_loss(const Out& out, const Tensor& self, const Tensor& target, int64_t reduction, double delta) {
  require(delta > 0, "delta must be positive, but is {}", delta);
  const ScalarType dtype = common_dtype({self, target});
  const ScalarType written = out.dtype_or(self.scalar_type());
  require_kernel(on_cuda() ? written : dtype);
  require(c10::canCast(dtype, written), "a loss of dtype {} can't be written to {}", dtype, written);
  const Tensor each = elementwise({self, target}, written, dtype);
  const bool is_reduced = out ? reduces(reduction) : sums_or_averages(reduction);
  if (is_reduced) return dense({}, written);
  const bool is_like_self = !out && same_sizes(each.sym_sizes(), self.sym_sizes());
  return is_like_self ? like(self) : each;
}

/// The gradient from a TensorIterator that promotes its operands, and writes to a tensor of dtype `written`.
Tensor promoted_gradient(const Tensor& grad, const Tensor& self, const Tensor& target, int64_t reduction,
                         ScalarType written) {
  const ScalarType dtype = common_dtype({self, target, grad});
  require_kernel(on_cuda() ? written : dtype);
  require(c10::canCast(dtype, written), "a gradient of dtype {} can't be written to {}", dtype, written);
  if (reduction == at::Reduction::Mean && is_empty(self)) require_fits(HUGE_VAL, dtype);  // 1 / numel is infinite
  return elementwise({self, target, grad}, written, dtype);
}

// Mirrors mse_loss_backward and mse_loss_backward_out (Loss.cpp).
Tensor mse_loss_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                         int64_t reduction) {
  if (!torch_since(12)) {
    for (const Tensor& other : {target, grad, out ? *out : self}) require_same_dtype(self, other);
  }
  const Tensor result = promoted_gradient(grad, self, target, reduction, out.dtype_or(self.scalar_type()));
  const bool is_like_self = !out && same_sizes(result.sym_sizes(), self.sym_sizes());
  return is_like_self ? row_major_like(self) : result;
}

// Mirrors smooth_l1_loss_backward_out (Loss.cpp).
Tensor smooth_l1_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target, int64_t reduction,
                               double /*beta*/, const Tensor& out) {
  require_iterable(out, {grad, self, target});
  const Tensor result = promoted_gradient(grad, self, target, reduction, out.scalar_type());
  return write_to(out, result, Resize::kAsResult);
}

// Mirrors huber_loss_backward_out (Loss.cpp).
Tensor huber_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target, int64_t reduction,
                           double delta, const Tensor& out) {
  if (torch_since(16)) return smooth_l1_loss_backward(grad, self, target, reduction, delta, out);
  require_kernel(self.scalar_type());
  require_iterable(out, {grad, self, target});
  require_same_dtype(self, target);
  require_same_dtype(self, grad);
  return write_to(out, elementwise({self, target, grad}, self.scalar_type()), Resize::kAsResult);
}

/// The kernels iterate over their operands with the dimensions of size 1 removed.
Sizes squeezed_sizes(const Tensor& tensor) {
  Sizes sizes = sizes_of(tensor);
  sizes.erase(std::remove(sizes.begin(), sizes.end(), SymInt(1)), sizes.end());
  return sizes;
}

/// The iterator resizes only its own squeezed view of the result, so an `out=` tensor keeps whatever sizes it has.
Tensor unreduced_entropy(const Out& out, const Tensor& self, const Operands& others, const Tensor& weight) {
  Tensor result = out ? *out : like(self);
  if (out) {
    for (const Tensor* each : others) require_no_overlap(result.squeeze(), each->squeeze(), Overlap::kPartial);
    const Tensor squeezed = self.squeeze();
    require_iterable(result.squeeze(), {squeezed});
  }
  require_same_dtype(self, result);
  Sizes sizes = squeezed_sizes(self);
  for (const Tensor* other : others) {
    require_same_dtype(self, *other);
    sizes = broadcast_sizes(sizes, squeezed_sizes(*other));
  }
  if (weight.defined()) result.mul_(weight);
  return result;
}

// Mirrors binary_cross_entropy_out_cpu (Loss.cpp).
Tensor binary_cross_entropy(const Out& out, const Tensor& self, const Tensor& target, const Tensor& weight,
                            int64_t reduction) {
  if (on_cuda()) require_known_reduction(reduction);
  const Tensor each = unreduced_entropy(out, self, {target}, weight);
  return sums_or_averages(reduction) ? dense({}, self.scalar_type()) : each;
}

// Mirrors binary_cross_entropy_backward_out_cpu (Loss.cpp).
Tensor binary_cross_entropy_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                                     const Tensor& weight) {
  return unreduced_entropy(out, self, {grad, target}, weight);
}

// Mirrors binary_cross_entropy_backward_out_cuda (Loss.cu), which squeezes nothing.
Tensor cuda_entropy_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                             const Tensor& weight) {
  const Tensor expanded = grad.expand_symint(self.sym_sizes());
  const Operands operands{expanded, self, target};
  const Tensor broadcast = iterate(operands, Promotion::kNone);
  Tensor result = like_unless_broadcast(out, self, broadcast, MemoryFormat::Preserve);
  if (out) require_iterable(*out, operands);
  if (weight.defined()) result.mul_(weight);
  return result;
}

void require_class_weights(const Tensor& self, const Tensor& weight, const SymInt& classes) {
  if (!weight.defined()) return;
  require(weight.sym_numel() == classes, "expected a weight for each of {} classes, but got {}", classes, weight);
  require_same_dtype(self, weight);
}

void require_nll(const Tensor& self, const Tensor& target, const Tensor& weight) {
  require_rank(self, 1, 2, "the input");
  require_rank(target, 0, 1, "the target");
  require_dtype(target, Dtypes(at::kLong) | at::kByte, "the target");
  if (self.dim() == 2) require_sizes(target, leading(self, 1), "the target");
  require_class_weights(self, weight, self.sym_size(-1));
}

// Mirrors the meta function of nll_loss_forward (LossNLL.cpp).
auto nll_loss(const Tensor& self, const Tensor& target, const Tensor& weight, int64_t reduction) {
  require_nll(self, target, weight);
  require(self.dim() == 2 || target.sym_numel() == 1, "expected one target for a 1-d input, but got {}", target);
  if (weight.defined()) require_rank(weight, 1, 1, "the weight");
  const ScalarType dtype = self.scalar_type();
  if (on_cuda() && is_empty(target) && reduction == at::Reduction::Mean) require_fits(NAN, dtype);
  if (on_cuda() && !is_empty(target)) require_dtype(self, kFloats, "the input");
  const SizesRef sizes = reduces(reduction) ? SizesRef() : leading(self, 1);
  return std::tuple{dense(sizes, dtype), dense({}, dtype)};
}

void require_one_element(const Tensor& tensor, std::string_view name) {
  require(tensor.sym_numel() == 1, "{} must have one element, but is {}", name, tensor);
}

// Mirrors the meta function of nll_loss_backward (LossNLL.cpp).
Tensor nll_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target, const Tensor& weight,
                         int64_t reduction, const SymInt& /*ignore_index*/, const Tensor& total_weight) {
  require_nll(self, target, weight);
  if (target.dim() == 1) require_sizes(target, self.sym_size(0), "the target");
  require_one_element(total_weight, "total_weight");
  require_same_dtype(grad, self);
  if (self.dim() == 2 && !reduces(reduction)) {
    require_sizes(grad, leading(self, 1), "grad_output");
  } else {
    require_rank(grad, 0, 1, "grad_output");
    require_one_element(grad, "grad_output");
    require_same_dtype(total_weight, self);
  }
  const bool returns_early = on_cuda() && self.dim() == 2 && !reduces(reduction) && is_empty(target);
  if (!returns_early) require_kernel(self.scalar_type());
  return row_major_like(self);
}

void require_pixel_targets(const Tensor& self, const Tensor& target) {
  require_rank(self, 4, 4, "the input");
  require_sizes(target, concat(leading(self, 3), trailing(self, 2)), "the target");
}

// Mirrors nll_loss2d_forward_out_cpu (LossNLL2d.cpp).
auto nll_loss2d(const Out& out, const Tensor& self, const Tensor& target, const Tensor& weight, int64_t reduction) {
  require_pixel_targets(self, target);
  // The kernel accepts u8 targets, but then reads them as i64.
  const bool reads_targets = !is_empty(target) || !reduces(reduction);
  if (torch_since(12) || reads_targets)
    require_dtype(target, reads_targets ? Dtypes(at::kLong) : Dtypes(at::kLong) | at::kByte, "the target");
  require_class_weights(self, weight, self.sym_size(1));
  // With no targets to reduce, the kernel only fills the loss, whatever its dtype.
  const bool only_fills = is_empty(target) && reduces(reduction);
  const ScalarType dtype = only_fills ? out.dtype_or(self.scalar_type()) : self.scalar_type();
  if (is_empty(target) && reduction == at::Reduction::Mean) require_fits(NAN, dtype);
  return std::tuple{dense(loss_sizes(target, reduction), dtype), dense({}, self.scalar_type())};
}

/// The kernels give the gradient the input's strides, and then require it to be contiguous.
void require_contiguous_gradient(const Out& out, const Tensor& self) {
  require(out || like(self).is_contiguous(), "the gradient of {} would not be contiguous", self);
  require_contiguous_out(*out, self.sym_sizes());
}

// Mirrors nll_loss2d_backward_out_cpu_template (LossNLL2d.cpp).
Tensor nll_loss2d_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                           const Tensor& weight, int64_t reduction, const SymInt& /*ignore_index*/,
                           const Tensor& total_weight) {
  nll_loss2d(out, self, target, weight, reduction);
  require_dtype(target, at::kLong, "the target");
  require_one_element(total_weight, "total_weight");
  require_same_dtype(grad, self);
  if (reduces(reduction)) {
    require_rank(grad, 0, 1, "grad_output");
    require_one_element(grad, "grad_output");
    require_same_dtype(total_weight, self);
  } else {
    require_sizes(grad, target.sym_sizes(), "grad_output");
  }
  require_contiguous_gradient(out, self);
  return like(self);
}

/// Without targets, CUDA's kernels return before they look at any dtype.
void require_cuda_nll2d(const Tensor& self, const Tensor& target, const Tensor& weight) {
  require_pixel_targets(self, target);
  require_class_weights(is_empty(target) ? weight : self, weight, self.sym_size(1));
  if (is_empty(target)) return;
  require_kernel(self.scalar_type());
  require_dtype(target, at::kLong, "the target");
}

// Mirrors nll_loss2d_forward_out_cuda_template (NLLLoss2d.cu).
auto cuda_nll_loss2d(const Out& out, const Tensor& self, const Tensor& target, const Tensor& weight,
                     int64_t reduction) {
  if (reduces(reduction)) nondeterministic();
  require_cuda_nll2d(self, target, weight);
  const ScalarType dtype = dtype_unless_empty(out, self, /*read=*/target);
  if (is_empty(target) && reduction == at::Reduction::Mean) require_fits(NAN, dtype);
  const bool sums_weights = reduces(reduction) && !is_empty(target);
  const ScalarType total_weight_dtype = sums_weights ? dtype : out.dtype_or(self.scalar_type(), /*index=*/1);
  return std::tuple{dense(loss_sizes(target, reduction), dtype), dense({}, total_weight_dtype)};
}

// Mirrors nll_loss2d_backward_out_cuda_template (NLLLoss2d.cu).
Tensor cuda_nll_loss2d_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                                const Tensor& weight, int64_t reduction, const SymInt& /*ignore_index*/,
                                const Tensor& total_weight) {
  require_cuda_nll2d(self, target, weight);
  require_one_element(total_weight, "total_weight");
  if (!reduces(reduction)) require_sizes(grad, target.sym_sizes(), "grad_output");
  if (!is_empty(target)) require_same_dtype(grad, self);
  if (!is_empty(target) && reduces(reduction)) require_same_dtype(total_weight, self);
  require_contiguous_gradient(out, self);
  return like(self, dtype_unless_empty(out, self, /*read=*/target));
}

void require_scores(const Tensor& self, const Tensor& target) {
  require_rank(self, 0, 2, "the input");
  require(size_at(self, -1) != 0, "expected at least one class, but got the input {}", self);
  if (!is_empty(self)) require_dtype(target, at::kLong, "the target");
}

void require_margin_operands(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
                             const Tensor& weight) {
  require(at_least(p, 1) & greater_than(3, p), "p must be 1 or 2, but is {}", p);
  require_scores(self, target);
  if (!is_empty(self)) require_fits(margin, self.scalar_type());
  const SymInt samples = self.dim() == 2 ? self.sym_size(0) : 1;
  require(target.dim() <= 1 && target.sym_numel() == samples, "expected {} targets, but got {}", samples, target);
  if (weight.defined()) {
    require_rank(weight, 0, 1, "the weight");
    require_class_weights(is_empty(self) ? weight : self, weight, size_at(self, -1));
  }
}

/// CUDA computes in a new tensor if `out` is not contiguous, and copies that.
ScalarType margin_dtype(const Out& out, const Tensor& self, SizesRef sizes) {
  const bool copies =
      on_cuda() && out && !is_empty(self) && same_sizes(out->sym_sizes(), sizes) && !out->is_contiguous();
  if (!copies) return dtype_unless_empty(out, self, /*read=*/self);
  require_no_internal_overlap(*out);
  return out->scalar_type();
}

// Mirrors multi_margin_loss_out_cpu_template (LossMultiMargin.cpp).
Tensor multi_margin_loss(const Out& out, const Tensor& self, const Tensor& target, const Scalar& p,
                         const Scalar& margin, const Tensor& weight, int64_t reduction) {
  require_margin_operands(self, target, p, margin, weight);
  const SizesRef sizes = loss_sizes(target, reduction);
  // CUDA sums the losses of a batch straight into `out`.
  if (on_cuda() && out && self.dim() == 2 && reduction != at::Reduction::None && !is_empty(self))
    return dense({1}, self.scalar_type()).sum(out->scalar_type());
  return dense(sizes, margin_dtype(out, self, sizes));
}

// Mirrors multi_margin_loss_backward_out_cpu_template (LossMultiMargin.cpp).
Tensor multi_margin_loss_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                                  const Scalar& p, const Scalar& margin, const Tensor& weight) {
  require_margin_operands(self, target, p, margin, weight);
  if (!is_empty(self)) require_same_dtype(grad, self);
  if (!on_cuda()) require_contiguous_out(*out, self.sym_sizes());
  return dense(self.sym_sizes(), margin_dtype(out, self, self.sym_sizes()));
}

// Mirrors multilabel_margin_loss_forward_out_cpu_template (LossMultiLabelMargin.cpp).
auto multilabel_margin_loss(const Out& out, const Tensor& self, const Tensor& target, int64_t reduction) {
  require_scores(self, target);
  if (self.dim() == 2) {
    require_sizes(target, self.sym_sizes(), "the target");
  } else {
    require(target.dim() <= 1 && target.sym_numel() == self.sym_numel(), "the target {} doesn't fit the input {}",
            target, self);
  }
  const ScalarType dtype = self.scalar_type();
  if (on_cuda() && is_empty(self)) {
    // The kernel returns before it resizes its results.
    if (out) return std::tuple{out[0], out[1]};
    return std::tuple{dense({0}, dtype), dense({0}, dtype)};
  }
  if (!on_cuda()) require_contiguous_out(out[1], target.sym_sizes());

  const bool is_scalar = reduces(reduction) || self.dim() < 2;
  const SizesRef sizes = is_scalar ? SizesRef() : leading(self, 1);
  // CUDA sums the losses of a batch into the output, whatever its dtype.
  const bool is_summed = on_cuda() && reduces(reduction) && self.dim() == 2;
  const ScalarType loss_dtype = is_empty(self) || is_summed ? out.dtype_or(dtype) : dtype;
  const ScalarType is_target_dtype = is_empty(self) ? out.dtype_or(dtype, /*index=*/1) : dtype;
  // CUDA resizes a contiguous copy of `is_target`, which leaves one with other strides as it is.
  const bool is_copied = on_cuda() && out && !out[1].is_contiguous_or_false();
  return std::tuple{dense(sizes, loss_dtype), dense((is_copied ? out[1] : target).sym_sizes(), is_target_dtype)};
}

// Mirrors multilabel_margin_loss_backward_out_cpu_template (LossMultiLabelMargin.cpp).
Tensor multilabel_margin_loss_backward(const Out& out, const Tensor& grad, const Tensor& self, const Tensor& target,
                                       int64_t reduction, const Tensor& is_target) {
  multilabel_margin_loss(out, self, target, reduction);
  if (on_cuda() && is_empty(self)) return out ? *out : row_major_like(self);
  require_sizes(is_target, target.sym_sizes(), "is_target");
  if (!is_empty(self)) {
    require_same_dtype(grad, self);
    require_same_dtype(is_target, self);
    const SymInt samples = self.dim() == 2 ? self.sym_size(0) : 1;
    if (!on_cuda() && !reduces(reduction) && grad.dim() > 0) require_sizes(grad, samples, "grad_output");
    if (!on_cuda()) require_contiguous_out(*out, self.sym_sizes());
  }
  return dense(self.sym_sizes(), dtype_unless_empty(out, self, /*read=*/self));
}

void require_ctc(const Tensor& log_probs, const Tensor& targets, int64_t blank) {
  require_rank(log_probs, 3, 3, "log_probs");
  require(!is_empty(log_probs), "log_probs can't be empty, but is {}", log_probs);
  require_rank(targets, 1, 2, "targets");
  require_dtype(targets, Dtypes(at::kInt) | at::kLong, "targets");
  require(blank >= 0 && blank < log_probs.sym_size(2), "blank is {}, but log_probs is {}", blank, log_probs);
}

auto ctc_results(const Tensor& log_probs, const SymInt& longest) {
  const SymInt batch = log_probs.sym_size(1);
  const ScalarType dtype = log_probs.scalar_type();
  const Sizes log_alpha_sizes{batch, log_probs.sym_size(0), 2 * longest + 1};
  return std::tuple{dense({batch}, dtype), dense(log_alpha_sizes, dtype)};
}

// Mirrors ctc_loss_cpu and ctc_loss_allocate_outputs (LossCTC.cpp).
auto ctc_loss(const Tensor& log_probs, const Tensor& targets, const Sizes& input_lengths, const Sizes& target_lengths,
              int64_t blank) {
  require_ctc(log_probs, targets, blank);
  const SymInt batch = log_probs.sym_size(1);
  require(batch == std::ssize(input_lengths) && batch == std::ssize(target_lengths),
          "expected {} lengths, but got {} and {}", batch, input_lengths, target_lengths);
  require_at_least(input_lengths, 0, "input_lengths");
  require_at_least(target_lengths, 0, "target_lengths");
  require(std::ranges::max(input_lengths, std::less{}) <= log_probs.sym_size(0), "input_lengths {} exceed {}",
          input_lengths, log_probs);
  const SymInt longest = std::ranges::max(target_lengths, std::less{});
  const SymInt total = std::accumulate(target_lengths.begin(), target_lengths.end(), SymInt(0));
  const bool is_concatenated = targets.dim() == 1;
  const bool fits =
      is_concatenated ? targets.sym_size(0) == total : targets.sym_size(0) == batch && targets.sym_size(1) >= longest;
  require(fits, "target_lengths {} don't fit the targets {}", target_lengths, targets);
  return ctc_results(log_probs, longest);
}

void require_lengths(const Tensor& log_probs, const Tensor& lengths) {
  require_dtype(lengths, kInts, "lengths");
  require(lengths.sym_numel() == log_probs.sym_size(1), "{} doesn't have a length for each of {}", lengths, log_probs);
}

// Mirrors ctc_loss_tensor (LossCTC.cpp).
// The width of `log_alpha` follows from the longest target, which depends on data unless the sizes leave no choice.
auto ctc_loss_of_tensors(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                         const Tensor& target_lengths, int64_t blank) {
  require_ctc(log_probs, targets, blank);
  require_lengths(log_probs, input_lengths);
  require_lengths(log_probs, target_lengths);
  const SymInt batch = log_probs.sym_size(1);
  require(targets.dim() == 1 || targets.sym_size(0) == batch, "{} doesn't have a row for each of {}", targets,
          log_probs);
  const SymInt most = targets.sym_size(-1);
  const bool is_known = most == 0 || (targets.dim() == 1 && (batch == 1 || most == 1));
  return ctc_results(log_probs, is_known ? most : data_dependent_size(0, most));
}

// Mirrors ctc_loss_backward_cpu and ctc_loss_backward_tensor (LossCTC.cpp).
Tensor ctc_loss_backward(const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
                         const c10::IValue& input_lengths, const c10::IValue& target_lengths, const Tensor& loss,
                         const Tensor& log_alpha) {
  require_rank(log_probs, 3, 3, "log_probs");
  for (const Tensor& each : {grad, loss, log_alpha}) require_same_dtype(each, log_probs);
  require_dtype(targets, Dtypes(at::kInt) | at::kLong, "targets");
  for (const c10::IValue& lengths : {input_lengths, target_lengths}) {
    if (lengths.isTensor()) require_dtype(lengths.toTensor(), kInts, "lengths");
  }
  return row_major_like(log_probs);
}

// Mirrors _cdist_forward and cdist_impl (Distance.cpp).
Tensor cdist(const Tensor& a, const Tensor& b, double p, std::optional<int64_t> given_mode) {
  for (const Tensor& each : {a, b}) {
    require_rank(each, 2, INT64_MAX, "an input");
    require(each.is_floating_point(), "the inputs must be floating-point, but one is {}", each);
  }
  require(a.sym_size(-1) == b.sym_size(-1), "{} and {} differ in columns", a, b);
  require(p >= 0, "p can't be negative, but is {}", p);
  const int64_t mode = given_mode.value_or(0);
  require(mode >= 0 && mode <= 2, "compute_mode must be 0, 1 or 2, but is {}", mode);
  const Sizes batch = broadcast_sizes(leading(a, 2), leading(b, 2));
  const SymInt rows_a = a.sym_size(-2);
  const SymInt rows_b = b.sym_size(-2);
  Tensor result = dense(concat(batch, {rows_a, rows_b}), a.scalar_type());
  if (is_empty(result) || is_empty(a)) return result;

  constexpr int64_t kMatmulIfLarge = 0;
  constexpr int64_t kAlwaysMatmul = 1;
  constexpr int64_t kFewRows = 25;
  const auto is_large = [&] { return rows_a.max(rows_b) > kFewRows; };
  const bool multiplies = p == 2 && (mode == kAlwaysMatmul || (mode == kMatmulIfLarge && is_large()));
  require_kernel(a.scalar_type(), multiplies ? "matmul" : "main");
  if (multiplies && under_autocast()) {
    // Autocast reaches the product inside the kernel.
    const Tensor product = dense({1, 1}, a.scalar_type()).mm(dense({1, 1}, b.scalar_type()));
    return like(result, product.scalar_type());
  }
  require_same_dtype(a, b);
  return result;
}

// Mirrors _cdist_backward (Distance.cpp).
Tensor cdist_backward(const Tensor& grad, const Tensor& a, const Tensor& b, double p, const Tensor& distances) {
  require_rank(a, 2, INT64_MAX, "x1");
  require_rank(b, 2, INT64_MAX, "x2");
  const Sizes sizes = concat(broadcast_sizes(leading(a, 2), leading(b, 2)), trailing(a, 2));
  if (is_empty(a) || is_empty(b)) return like(a);
  if (!on_cuda() || p != 0) require_kernel(a.scalar_type());
  if (p != 0) {
    for (const Tensor& each : {grad, b, distances}) require_same_dtype(a, each);
  }
  return dense(sizes, a.scalar_type());
}

// Mirrors _pdist_forward (Distance.cpp).
Tensor pdist(const Tensor& self) {
  require_rank(self, 1, INT64_MAX, "the input");
  require(self.is_contiguous(), "the input must be contiguous, but is {}", self);
  const SymInt rows = self.sym_size(0);
  if (rows > 1 && self.sym_size(1) != 0) require_kernel(self.scalar_type());
  const SymInt pairs = product({rows, rows - 1}) / 2;
  return dense({pairs}, self.scalar_type());
}

// Mirrors _pdist_backward (Distance.cpp).
Tensor pdist_backward(const Tensor& grad, const Tensor& self, double p, const Tensor& distances) {
  require(self.is_contiguous() && distances.is_contiguous(), "{} and {} must be contiguous", self, distances);
  if (on_cuda() && (p == 0 || is_empty(grad) || is_empty(self))) return row_major_like(self);
  require_rank(self, 2, INT64_MAX, "the input");
  require_kernel(self.scalar_type());
  if (p != 0) {
    require_same_dtype(grad, self);
    require_same_dtype(distances, self);
  }
  return on_cuda() ? dense(self.sym_sizes().slice(0, 2), self.scalar_type()) : row_major_like(self);
}

}  // namespace

FAKECHECK_RULES(loss) {
  rule("mse_loss", mse_loss).writes(kIterated);
  rule("smooth_l1_loss", smooth_l1_loss).writes(kIterated);
  rule("huber_loss", huber_loss).writes(kIterated);
  rule("mse_loss_backward", mse_loss_backward).writes(kIterated);
  rule("smooth_l1_loss_backward.grad_input", smooth_l1_loss_backward);
  rule("huber_loss_backward.out", huber_loss_backward);
  rule("binary_cross_entropy", binary_cross_entropy);
  rule("binary_cross_entropy_backward", binary_cross_entropy_backward).check(dispatches_on(/*argument=*/1));
  rule("binary_cross_entropy_backward", cuda_entropy_backward).writes(kStructured).on(at::kCUDA);
  rule("nll_loss_forward", nll_loss);
  rule("nll_loss_backward", nll_loss_backward);
  rule("nll_loss2d_forward", nll_loss2d);
  rule("nll_loss2d_backward", nll_loss2d_backward).check(dispatches_on(/*argument=*/1));
  rule("nll_loss2d_forward", cuda_nll_loss2d).on(at::kCUDA);
  rule("nll_loss2d_backward", cuda_nll_loss2d_backward).on(at::kCUDA);
  rule("multi_margin_loss", multi_margin_loss);
  rule("multi_margin_loss_backward", multi_margin_loss_backward).check(dispatches_on(/*argument=*/1));
  rule("multilabel_margin_loss_forward", multilabel_margin_loss);
  rule("multilabel_margin_loss_backward", multilabel_margin_loss_backward).check(dispatches_on(/*argument=*/1));
  rule("_ctc_loss", ctc_loss).mixed_devices();
  rule("_ctc_loss.Tensor", ctc_loss_of_tensors).mixed_devices();
  checked("_ctc_loss.Tensor_out").mixed_devices().check([](const Out& out, const Tensor& log_probs) {
    for (const size_t i : {0, 1}) require_same_dtype(out[i], log_probs);
  });
  rule("_ctc_loss_backward _ctc_loss_backward.Tensor", ctc_loss_backward)
      .check(dispatches_on(/*argument=*/1))
      .mixed_devices()
      .check(nondeterministic_on_cuda);
  rule("_cdist_forward", cdist);
  rule("_cdist_backward", cdist_backward);
  rule("_pdist_forward", pdist);
  rule("_pdist_backward", pdist_backward);
}

}  // namespace fakecheck::fake
