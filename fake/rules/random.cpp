// Random fills, distributions and dropout.
#include "fake/rules/random.h"

#include <ATen/ops/randint_like.h>

#include <bit>
#include <cmath>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/fills.h"
#include "fake/rules/support/iterated.h"

namespace fakecheck::fake {
namespace {

using c10::IValue;

/// The checks of a kernel that fills `self`. Most return at once for an empty tensor.
Tensor filled(const Tensor& self) {
  if (is_empty(self)) return self;
  require_kernel(self.scalar_type());
  require_no_internal_overlap(self);
  return self;
}

void require_positive(double number, std::string_view name) {
  require(number > 0, "{} must be positive, but is {}", name, number);
}

void require_deviation(double deviation) {
  require(deviation >= 0, "the standard deviation can't be negative, but is {}", deviation);
}

void require_probability(double p) { require(p >= 0 && p <= 1, "p must be from 0 to 1, but is {}", p); }

// Mirrors uniform_ (Distributions.cpp).
Tensor uniform_(const Tensor& self, double from, double to) {
  if (self.is_complex() && is_empty(self)) return self;
  const ScalarType real = c10::toRealValueType(self.scalar_type());
  require_kernel(real);
  require(from <= to && std::isfinite(to - from), "expected a finite range with from <= to, but got {} to {}", from,
          to);
  for (const double number : {from, to, to - from}) require_fits(number, real);
  return filled(self);
}

// Mirrors normal_ (Distributions.cpp).
Tensor normal_(const Tensor& self, double /*mean*/, double deviation) {
  require_deviation(deviation);
  if (!is_empty(self)) require_kernel(c10::toRealValueType(self.scalar_type()));
  return filled(self);
}

// Mirrors log_normal_ (Distributions.cpp).
Tensor log_normal_(const Tensor& self, double /*mean*/, double deviation) {
  require_positive(deviation, "std");
  return filled(self);
}

// Mirrors cauchy_ (Distributions.cpp).
Tensor cauchy_(const Tensor& self, double /*median*/, double sigma) {
  require_positive(sigma, "sigma");
  require_dtype(self, kFloats | kFloat8s, "self");
  return filled(self);
}

// Mirrors exponential_ (Distributions.cpp).
Tensor exponential_(const Tensor& self, double lambda) {
  require_positive(lambda, "lambda");
  return filled(self);
}

// Mirrors geometric_ (Distributions.cpp).
Tensor geometric_(const Tensor& self, double p) {
  require(p > 0 && p < 1, "p must lie between 0 and 1, but is {}", p);
  return filled(self);
}

// Mirrors random_ (Distributions.cpp).
Tensor random_(const Tensor& self) { return filled(self); }

void require_in_bounds(const SymInt& number, ScalarType dtype) {
  const bool is_unsigned = (kB8 | at::kByte | kWideUnsigned).has(dtype);
  if (is_unsigned) require(number.sym_ge(0), "{} is out of bounds for {}", number, dtype);
  if (dtype == at::kBool) require(number.sym_le(1), "{} is out of bounds for {}", number, dtype);
  require_fits(number, dtype);
}

/// The kernel moves a bound inwards, to the next number that `dtype` holds, if its neighbour would round past it.
/// Without `to`, the range ends where `dtype` starts to skip integers.
void require_float_in_range(int64_t from, std::optional<int64_t> to, ScalarType dtype) {
  using Exact = long double;
  const int digits = dtype == at::kDouble ? 53 : dtype == at::kFloat ? 24 : dtype == at::kHalf ? 11 : 8;
  const auto gap_at = [&](Exact number) {
    return number == 0 ? 1 : std::ldexp(Exact{1}, std::max(std::ilogb(number) - digits + 1, 0));
  };
  const auto rounded = [&](Exact number) { return std::nearbyint(number / gap_at(number)) * gap_at(number); };
  const Exact second = static_cast<Exact>(from) + 1;
  const Exact first = rounded(second) < second - 1 ? rounded(second) + gap_at(second) : second - 1;
  const Exact last = (to ? static_cast<Exact>(*to) : std::ldexp(Exact{1}, digits)) - 1;
  const Exact end = rounded(last) >= last + 1 ? rounded(last) - gap_at(last) : last + 1;
  require(first < end, "{} holds no number of the range that starts at {}", dtype, from);
}

// Mirrors random_ with `from` and `to` (Distributions.cpp).
Tensor random_from(const Tensor& self, int64_t from, std::optional<int64_t> to) {
  require_no_internal_overlap(self);
  require_kernel(self.scalar_type(), "range");
  const ScalarType dtype = self.scalar_type();
  if (to) {
    require_random_bounds(from, *to, dtype);
  } else {
    require_in_bounds(from, dtype);
    // The kernel holds the upper bound in an i64, where the largest u64 is -1.
    require(dtype != at::kUInt64, "{} needs an upper bound", dtype);
  }
  if (kFloats.has(dtype) && (to || from != INT64_MIN)) require_float_in_range(from, to, dtype);
  return self;
}

// Mirrors random_ with `to` (Distributions.cpp).
Tensor random_to(const Tensor& self, int64_t to) { return random_from(self, /*from=*/0, to); }

/// CUDA converts the probabilities to f32 or f64, and uses no iterator.
void require_probabilities(const Tensor& self, const Tensor& p) {
  if (on_cuda()) return require_dtype(p, kFloats | kFloat8s, "p");
  require_kernel(p.scalar_type(), "p");
  require_no_overlap(self, p.expand_as(self), Overlap::kPartial);
}

// Mirrors bernoulli_ (Distributions.cpp).
Tensor bernoulli_(const Tensor& self, const IValue& p) {
  if (!p.isTensor()) require_probability(p.toDouble());
  if (p.isTensor() && !is_empty(self)) {
    require(expands_to(p.toTensor().sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", p.toTensor(), self);
    require_probabilities(self, p.toTensor());
  }
  return filled(self);
}

// Mirrors bernoulli_out (Distributions.cpp).
Tensor bernoulli_out(const Tensor& self, const IValue& /*generator*/, const Tensor& out) {
  resize(out, self.sym_sizes());
  return bernoulli_(out, self);
}

// Mirrors normal and normal_out (Distributions.cpp).
// The kernel fills its result with noise, and then scales and shifts that in place.
Tensor normal(const Out& out, const IValue& mean, const IValue& deviation) {
  const Tensor& first = (mean.isTensor() ? mean : deviation).toTensor();
  Sizes sizes = sizes_of(first);
  if (deviation.isTensor()) {
    const Tensor& spread = deviation.toTensor();
    require_dtype(spread, is_empty(spread) ? ~(kComplexes | kC32) : kReals | kB8, "std");
    sizes = broadcast_sizes(sizes, spread.sym_sizes());
  } else if (out) {
    sizes = broadcast_sizes(sizes, out->sym_sizes());
  }
  const Tensor result = out.deliver(dense(sizes, first.scalar_type()), {Cast::kAny});
  normal_(result, /*mean=*/0, deviation.isTensor() ? 1 : deviation.toDouble());
  if (deviation.isTensor()) result.mul_(deviation.toTensor());
  if (!mean.isTensor()) require_fills(mean.toScalar(), dense({}, result.scalar_type()));
  return result.add_(mean.isTensor() ? first : dense({}, result.scalar_type()));
}

// Mirrors _s_poisson_cpu and _s_gamma_cpu (Distributions.cpp).
Tensor contiguous_like(const Tensor& self) { return like(self, MemoryFormat::Contiguous); }

// Mirrors _s_dirichlet_cpu and _s_dirichlet_cuda (Distributions.cpp). CUDA divides by a sum that must have the same
// dtype.
Tensor dirichlet(const Tensor& self) {
  require_dtype(self, dtype_for_sums(self.scalar_type()), "under autocast, the concentration");
  return contiguous_like(self);
}

/// A result of `self`'s sizes, which an iterator may then broadcast with `operands`.
Tensor sampled_with(const Out& out, const Tensor& self, const Operands& operands) {
  const Tensor result = iterate(operands, Promotion::kNone);
  return like_unless_broadcast(out, self, result, MemoryFormat::Contiguous);
}

// Mirrors _s_binomial_cpu and _standard_gamma_grad_cpu (Distributions.cpp).
Tensor with_two_parameters(const Out& out, const Tensor& self, const Tensor& other) {
  return sampled_with(out, self, {self, other});
}

// Mirrors _dirichlet_grad_cpu (Distributions.cpp).
Tensor dirichlet_grad(const Out& out, const Tensor& x, const Tensor& alpha, const Tensor& total) {
  return sampled_with(out, x, {x, alpha, total});
}

// Mirrors multinomial (Distributions.cpp).
Tensor multinomial(const Out& out, const Tensor& self, const SymInt& samples, bool replacement) {
  require_rank(self, 1, 2, "self");
  require(self.is_floating_point(), "expected floating-point probabilities, but got {}", self);
  if (!is_empty(self)) require_kernel(self.scalar_type());
  const SymInt categories = self.sym_size(-1);
  require(samples > 0, "expected a positive number of samples, but got {}", samples);
  require(categories > 0 || (self.dim() == 2 && self.sym_size(0) == 0), "expected at least one category, but got {}",
          self);
  require(replacement || samples <= categories, "can't draw {} samples from {} without replacement", samples, self);
  require(categories <= int64_t{1} << 24, "expected at most 2^24 categories, but got {}", categories);
  Tensor result = dense(with_size(self.sym_sizes(), self.dim() - 1, samples), at::kLong);
  // CUDA samples a vector as a matrix of one row, and resizes its result there and back.
  if (on_cuda() && replacement && samples > 1 && self.dim() == 1 && out)
    restride(*out, result.sym_sizes(), result.sym_strides());
  // Without replacement it is `topk` of random keys, which checks for overlap on the CPU.
  return replacement || samples == 1 || on_cuda() ? result : out.checked_for_overlap(result);
}

// Mirrors randperm_out_cpu (TensorFactories.cpp) and randperm_out_cuda (Randperm.cu).
Tensor randperm_out(const SymInt& n, const IValue& /*generator*/, const Tensor& out) {
  require_kernel(out.scalar_type());
  require(out.scalar_type() != at::kHalf || n <= 2049, "f16 can't hold all numbers below {}", n);
  if (n > 0) require_fits(n - 1, out.scalar_type());
  resize(out, {n});
  if (on_cuda() && n > 0) {
    require_kernel(out.scalar_type(), "shuffle");
    require_no_internal_overlap(out);
  }
  return out;
}

// Mirrors native_dropout_cpu (Dropout.cpp).
auto native_dropout(const Tensor& input, double p, std::optional<bool> train) {
  if (is_empty(input)) return std::tuple{input, like(input)};
  if (!train.value_or(true)) return std::tuple{like(input), like(input, at::kBool)};
  require_probability(p);
  Tensor mask = like(input, at::kBool);
  return std::tuple{input.mul(mask).mul_(1.0), mask};
}

// Mirrors native_dropout_backward (Dropout.cpp).
Tensor native_dropout_backward(const Tensor& grad, const Tensor& mask, double scale) {
  return grad.mul(mask).mul(scale);
}

// Mirrors fused_dropout_cuda (Dropout.cu).
// CUDA does dropout in one kernel. Its mask is b8 for native_dropout, and u8 for _fused_dropout.
template <ScalarType kMask>
auto fused_dropout(const Tensor& input) {
  return std::tuple{like(input), like(input, kMask)};
}

// Mirrors native_dropout_cuda (Dropout.cu).
auto cuda_dropout(const Tensor& input, double p, std::optional<bool> train) {
  if (train.value_or(true) && p != 1 && !is_empty(input)) require_kernel(input.scalar_type());
  return fused_dropout<at::kBool>(input);
}

// Mirrors native_dropout_backward_cuda and masked_scale_cuda (Dropout.cu).
template <ScalarType kMask>
Tensor masked_scale(const Out& out, const Tensor& grad, const Tensor& mask) {
  require_dtype(mask, kMask, "the mask");
  const Tensor result = elementwise({grad, mask}, grad.scalar_type());
  return like_unless_broadcast(out, grad, result, grad.suggest_memory_format());
}

void require_key(const Tensor& key) {
  require_dtype(key, at::kUInt64, "key");
  require(key.dim() > 0 && key.sym_size(-1) == 2, "the last size of the key {} must be 2", key);
}

// Mirrors _philox_key_split_cpu (PhiloxStatelessRNG.cpp).
Tensor split_key(const Tensor& key, int64_t count) {
  require_key(key);
  require(count > 0, "the number of splits must be positive, but is {}", count);
  return dense(concat({count}, key.sym_sizes()), at::kUInt64);
}

// Mirrors _philox_key_fold_in_cpu (PhiloxStatelessRNG.cpp) and _philox_key_fold_in_cuda (PhiloxKeySplit.cu).
Tensor fold_into_key(const Tensor& key, const IValue& data) {
  require_key(key);
  if (data.isTensor()) {
    require_dtype(data.toTensor(), at::kUInt64, "data");
    require(data.toTensor().sym_numel() == 1, "data must have one element, but is {}", data.toTensor());
  }
  return on_cuda() ? like(key) : contiguous_like(key);
}

// Mirrors _philox_uniform_cpu_ and _philox_normal_cpu_ (PhiloxStatelessRNG.cpp).
template <bool kIntegers>
Tensor fill_by_key(const Tensor& self, const Tensor& key) {
  require_key(key);
  require_dtype(self, kIntegers ? kInts | kWideUnsigned : kFloats, "self");
  const SizesRef batch = key.sym_sizes().slice(0, key.dim() - 1);
  require(batch.empty() || (std::ssize(batch) == self.dim() && expands_to(batch, self.sym_sizes())),
          "the keys {} don't broadcast to {}", key, self);
  return filled(self);
}

// Mirrors _philox_uniform_ with tensors for its bounds (PhiloxStatelessRNG.cpp).
Tensor fill_between_tensors(const Tensor& self, const Tensor& key, const Tensor& low, const Tensor& high) {
  for (const Tensor& bound : {low, high}) {
    require(bound.is_floating_point(), "a bound must be a floating-point tensor, but is {}", bound);
    require(expands_to(bound.sym_sizes(), self.sym_sizes()), "the bound {} doesn't broadcast to {}", bound, self);
    require_no_overlap(self, bound, Overlap::kAny);
  }
  return fill_by_key</*kIntegers=*/false>(self, key);
}

// Mirrors _philox_randint_ (PhiloxStatelessRNG.cpp). It draws 64 bits for a dtype of that width, and otherwise 32.
Tensor fill_with_integers(const Tensor& self, const Tensor& key, std::optional<int64_t> low,
                          std::optional<int64_t> high) {
  constexpr uint64_t kLargestUnevenRange = uint64_t{1} << 28U;
  fill_by_key</*kIntegers=*/true>(self, key);
  const int64_t bits = 8 * self.element_size();
  if (bits == 64) {
    const int64_t first = low.value_or(self.scalar_type() == at::kLong ? INT64_MIN : 0);
    require(first != high, "the range from {} to {} is empty", first, first);
    return self;
  }
  const int64_t lowest = c10::isSignedType(self.scalar_type()) ? -(int64_t{1} << (bits - 1)) : 0;
  const int64_t first = low.value_or(lowest);
  const int64_t end = high.value_or(lowest + (int64_t{1} << bits));
  const uint32_t range = static_cast<uint32_t>(end) - static_cast<uint32_t>(first);
  require(range != 0 || !high, "the range from {} to {} is empty", first, end);
  require(range <= kLargestUnevenRange || std::has_single_bit(range),
          "the range from {} to {} is too large to be drawn evenly", first, end);
  return self;
}

// Mirrors randint_like with a tensor for `high` (TensorFactories.cpp).
// The kernel reads the bound out of `high`. Its value doesn't affect the metadata, so 1 stands in.
Tensor randint_like_below(const Tensor& self, const Tensor& high, std::optional<ScalarType> dtype,
                          std::optional<at::Layout> layout, std::optional<c10::Device> device,
                          std::optional<bool> pin_memory, std::optional<MemoryFormat> format) {
  require(high.dim() == 0 && high.is_cpu(), "expected high to be a 0-dim CPU tensor, but got {}", high);
  return at::randint_like(self, /*high=*/1, dtype, layout, device, pin_memory, format);
}

Tensor randint_like_below_with_generator(const Tensor& self, const Tensor& high, const IValue& /*generator*/,
                                         std::optional<ScalarType> dtype, std::optional<at::Layout> layout,
                                         std::optional<c10::Device> device, std::optional<bool> pin_memory,
                                         std::optional<MemoryFormat> format) {
  return randint_like_below(self, high, dtype, layout, device, pin_memory, format);
}

}  // namespace

void require_random_bounds(const SymInt& low, const SymInt& high, ScalarType dtype) {
  require(low.sym_lt(high), "the range from {} to {} is empty", low, high);
  require_in_bounds(low, dtype);
  require_in_bounds(high - 1, dtype);
}

FAKECHECK_RULES(random) {
  rule("uniform_", uniform_);
  rule("normal_", normal_);
  rule("log_normal_", log_normal_);
  rule("cauchy_", cauchy_);
  rule("exponential_", exponential_);
  rule("geometric_", geometric_);
  rule("random_", random_);
  rule("random_.from", random_from);
  rule("random_.to", random_to);
  rule("randint_like.Tensor", randint_like_below);
  rule("randint_like.Tensor_generator", randint_like_below_with_generator);
  rule("bernoulli_.float bernoulli_.Tensor", bernoulli_).mixed_devices();
  rule("bernoulli.out", bernoulli_out);
  rule(
      "normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor normal.Tensor_float_out normal.float_Tensor_out "
      "normal.Tensor_Tensor_out",
      normal);
  rule("poisson _standard_gamma", contiguous_like);
  rule("_sample_dirichlet", dirichlet);
  rule("binomial _standard_gamma_grad", with_two_parameters);
  rule("_dirichlet_grad", dirichlet_grad);
  rule("multinomial", multinomial);
  rule("randperm.generator_out", randperm_out);
  rule("native_dropout", native_dropout);
  rule("native_dropout_backward", native_dropout_backward);
  rule("native_dropout", cuda_dropout).on(at::kCUDA);
  rule("_fused_dropout", fused_dropout<at::kByte>).on(at::kCUDA);
  rule("native_dropout_backward", masked_scale<at::kBool>).on(at::kCUDA);
  rule("_masked_scale", masked_scale<at::kByte>).on(at::kCUDA);
  // The CPU has these kernels from 2.14 on.
  const auto by_key = [](std::string_view names, auto function) {
    Rule& added = rule(names, function);
    if (!torch_since(14)) added.on(at::kCUDA);
  };
  by_key("_philox_key_split", split_key);
  by_key("_philox_key_fold_in _philox_key_fold_in.Tensor", fold_into_key);
  by_key("_philox_uniform_ _philox_normal_", fill_by_key</*kIntegers=*/false>);
  if (torch_since(16)) {
    rule("_philox_uniform_.Tensor", fill_between_tensors);
    rule("_philox_randint_", fill_with_integers);
  }
}

}  // namespace fakecheck::fake
