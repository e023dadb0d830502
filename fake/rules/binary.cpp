// Elementwise kernels of two or more operands.
#include <ATen/ops/mul.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/scalar_tensor.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/iterated.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

using c10::IValue;
using OptionalScalar = std::optional<Scalar>;

bool alpha_suits(const Scalar& alpha, ScalarType dtype) {
  if (alpha.isBoolean()) return dtype == at::kBool;
  if (alpha.isComplex()) return c10::isComplexType(dtype);
  return alpha.isIntegral(/*includeBool=*/true) || !is_integral(dtype);
}

void require_alpha(const Out& out, const Scalar& alpha, ScalarType computed) {
  const ScalarType dtype = output_dtype(out, computed);
  require(alpha_suits(alpha, dtype), "alpha can't be {} for a result of dtype {}", alpha, dtype);
  require_fits_arithmetic(alpha, computed);
}

/// LibTorch's Scalar overloads call the Tensor ones, which have kernels of their own for a ZeroTensor.
bool meets_zero_tensor(const IValue& self, const IValue& other) {
  return !other.isTensor() && self.isTensor() && self.toTensor()._is_zerotensor();
}

Tensor wrapped_tensor(const IValue& number) {
  Tensor tensor = at::scalar_tensor(number.toScalar(), at::TensorOptions(at::kCPU).dtype(number.toScalar().type()));
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

// Mirrors the meta function of add.Tensor (BinaryOps.cpp).
Tensor add(const Out& out, const IValue& self, const IValue& other, const Scalar& alpha) {
  if (meets_zero_tensor(self, other)) return self.toTensor().add(wrapped_tensor(other), alpha);
  Tensor result = iterate({operand(self), operand(other)});
  require_alpha(out, alpha, result.scalar_type());
  return result;
}

// Mirrors the meta function of sub.Tensor (BinaryOps.cpp).
Tensor sub(const Out& out, const IValue& self, const IValue& other, const Scalar& alpha) {
  require(operand(self).scalar_type() != at::kBool && operand(other).scalar_type() != at::kBool,
          "can't subtract with booleans; use logical_xor or logical_not");
  return add(out, self, other, alpha);
}

// Mirrors rsub (BinaryOps.cpp).
Tensor rsub(const Out& out, const IValue& self, const IValue& other, const Scalar& alpha) {
  return sub(out, other, self, alpha);
}

// Mirrors the meta function of mul.Tensor (BinaryOps.cpp).
// The kernel has a fast path for a scalar factor, which lacks the float8 dtypes.
Tensor mul(const IValue& self, const IValue& other) {
  if (meets_zero_tensor(self, other)) return self.toTensor().mul(wrapped_tensor(other));
  Tensor result = iterate({self.toTensor(), operand(other)});
  if (kFloat8s.has(result.scalar_type()) && has_one_address(operand(other)))
    require_kernel(result.scalar_type(), "by-number");
  return result;
}

/// Of a signed integer dtype, f32 or f64.
Scalar greatest_of(ScalarType dtype) {
  if (is_integral(dtype)) return static_cast<int64_t>(uint64_t{INT64_MAX} >> (64 - 8 * c10::elementSize(dtype)));
  return dtype == at::kDouble ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

// Mirrors add_relu and add_relu_out (BinaryOps.cpp).
Tensor add_relu(const Out& out, const Tensor& self, const IValue& other, const Scalar& alpha) {
  require_kernel(self.scalar_type(), "self");
  Tensor result = iterate({self, operand(other)});
  require_fits(alpha, result.scalar_type());
  // The kernel clamps to the range of the dtype of `self`, which is wider than the result's only if it is 0-dim.
  require_fits(greatest_of(self.scalar_type()), result.scalar_type());
  const bool fits = out && same_sizes(out->sym_sizes(), result.sym_sizes());
  Tensor written = out.deliver(result, kIterated);
  if (written.scalar_type() == result.scalar_type()) return written;
  // An `out=` tensor of another dtype gets a copy of the iterator's temporary, and the kernel returns the temporary.
  return fits ? like(result, MemoryFormat::Contiguous) : result;
}

// Mirrors ldexp and ldexp_out (BinaryOps.cpp).
// Integer exponents have their own kernel. With any others it multiplies by a power of 2.
Tensor ldexp(const Out& out, const Tensor& self, const Tensor& other) {
  const ScalarType dtype = out.dtype_or(floating(self.scalar_type()));
  require(!is_integral(dtype), "expected a floating-point or complex result, but got dtype {}", dtype);
  if (is_integral(other.scalar_type()) && self.is_floating_point() && dtype == self.scalar_type()) {
    if (on_cuda()) require_same_device(self, other);
    require_kernel(dtype, "whole-exponent");
    require_kernel(other.scalar_type(), "exponent");
    const Tensor result = elementwise({self, other}, dtype);
    return out.deliver(like_unless_broadcast(out, self, result, MemoryFormat::Preserve), kIteratedExact);
  }
  const bool has_scalar_base = floating(self.scalar_type()) != self.scalar_type() || self.scalar_type() == at::kFloat;
  const Tensor power = has_scalar_base ? at::pow(2.0, other) : dense({}, self.scalar_type()).pow(other);
  Tensor written = *out;
  return out ? at::mul_out(written, self, power) : self.mul(power);
}

// Mirrors floor_divide, and the meta functions of fmod.Tensor and remainder.Tensor (BinaryOps.cpp).
// The CPU's integer kernels reject a zero divisor, which the rule can see only if it is a scalar.
Tensor divide_rounding(const IValue& self, const IValue& other) {
  Tensor result = iterate({operand(self), operand(other)}, "rounding");
  if (!is_integral(result.scalar_type()) || is_empty(result) || !result.is_cpu()) return result;
  const bool is_number = !other.isTensor() || (other.toTensor().unsafeGetTensorImpl()->is_wrapped_number());
  if (is_number) {
    const Scalar divisor = other.isTensor() ? other.toTensor().item() : other.toScalar();
    require(~equal_to(divisor, 0), "integer division by zero");
  }
  return result;
}

// Mirrors the meta function of div.Tensor_mode (BinaryOps.cpp).
Tensor div_mode(const IValue& self, const IValue& other, std::optional<std::string_view> mode) {
  if (!mode) return iterate({operand(self), operand(other)}, Promotion::kFloat);
  require(mode == "trunc" || mode == "floor", "expected rounding_mode to be None, trunc or floor, but got {}", *mode);
  return divide_rounding(self, other);
}

// Mirrors the meta function of pow.Tensor_Scalar (Pow.cpp).
Tensor pow_scalar_exponent(const Tensor& self, const Scalar& exponent) {
  if (is_integral(self.scalar_type()) && exponent.isIntegral(/*includeBool=*/false))
    require(exponent.toSymInt().sym_ge(0), "integers can't be raised to the negative power {}", exponent);
  const ScalarType dtype = common_dtype({self, wrapped(exponent)});
  // The powers 0 and 1 are a fill and a copy.
  if (!is_known(equal_to(exponent, 0) | equal_to(exponent, 1))) require_kernel(dtype);
  if (on_cuda() && dtype == at::kComplexHalf) {
    if (is_known(equal_to(exponent, -1))) dense({}, dtype).reciprocal();  // rejects the dtype
    require_fits(exponent, at::kComplexFloat);
  } else if (on_cuda() || (kF16 | kBF16 | kInts).has(dtype)) {
    require_fits(exponent, dtype);
  }
  return elementwise({self}, dtype, dtype);
}

// Mirrors the meta function of pow.Scalar (Pow.cpp).
// The result is contiguous. For a base of 1 it is only filled.
Tensor pow_scalar_base(const Out& out, const Scalar& base, const Tensor& exponent) {
  const ScalarType dtype = common_dtype({wrapped(base), exponent});
  if (!base.isBoolean() && is_known(equal_to(base, 1))) return dense(exponent.sym_sizes(), out.dtype_or(dtype));
  require_kernel(dtype);
  return out.checked_for_overlap(dense(exponent.sym_sizes(), dtype), Overlap::kPartial, {exponent});
}

// Mirrors the meta function of clamp (TensorCompare.cpp).
Tensor clamp(const Tensor& self, const OptionalScalar& min, const OptionalScalar& max) {
  require(min || max, "expected min or max, but both are None");
  Operands operands{self};
  for (const OptionalScalar& bound : {min, max}) {
    if (bound) operands.add(wrapped(*bound));
  }
  const ScalarType dtype = self.is_floating_point() ? self.scalar_type() : common_dtype(operands);
  require_kernel(dtype);
  require_clamp_bounds(min, max, dtype);
  return elementwise({self}, dtype, dtype);
}

// Mirror the meta functions of clamp_min and clamp_max (TensorCompare.cpp).
Tensor clamp_min(const Tensor& self, const Scalar& min) { return clamp(self, min, std::nullopt); }
Tensor clamp_max(const Tensor& self, const Scalar& max) { return clamp(self, std::nullopt, max); }

// Mirrors the meta function of clamp.Tensor (TensorCompare.cpp).
Tensor clamp_tensors(const Tensor& self, const Tensor& min, const Tensor& max) {
  require(min.defined() || max.defined(), "expected min or max, but both are None");
  return iterate({self, min, max}, min.defined() && max.defined() ? "main" : "one-bound");
}

// Mirrors where (TensorCompare.cpp).
Tensor where(const Tensor& condition, const Tensor& self, const Tensor& other) {
  require_dtype(condition, kB8 | at::kByte, "condition");
  const ScalarType dtype = common_dtype({self, other});
  require_kernel(dtype);
  const auto as = [](const Tensor& t, ScalarType wanted) { return t.scalar_type() == wanted ? t : like(t, wanted); };
  const std::array converted{as(condition, at::kBool), as(self, dtype), as(other, dtype)};
  return elementwise({converted[0], converted[1], converted[2]}, dtype);
}

// Mirrors the meta function of lerp.Scalar (Lerp.cpp).
Tensor lerp_scalar(const Tensor& self, const Tensor& end, const Scalar& weight) {
  require_same_dtype(self, end);
  require_factor_fits(weight, self.scalar_type());
  return iterate({self, end});
}

// Mirrors the meta function of lerp.Tensor (Lerp.cpp).
Tensor lerp_tensor(const Out& out, const Tensor& self, const Tensor& end, const Tensor& weight) {
  require_same_dtype(self, end);
  if (weight.dim() > 0) {
    require_same_dtype(self, weight);
    if (out) require_same_dtype(self, *out);
  }
  return iterate({self, end, weight});
}

// Mirrors the meta function of addcmul (PointwiseOps.cpp).
Tensor addcmul(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
  Tensor result = iterate({self, a, b});
  const ScalarType dtype = result.scalar_type();
  require_factor_fits(value, on_cuda() && is_integral(dtype) ? at::kLong : dtype);
  return result;
}

// Mirrors the meta function of addcdiv (PointwiseOps.cpp).
Tensor addcdiv(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
  require(!is_integral(a.scalar_type()) || !is_integral(b.scalar_type()), "can't divide the integers {} and {}", a, b);
  Tensor result = addcmul(self, a, b, value);
  require_kernel(result.scalar_type(), "divide");
  return result;
}

// Mirrors complex and polar (TensorFactories.cpp).
Tensor complex_from_parts(const Tensor& first, const Tensor& second) {
  require_dtype(first, kFullFloats | kF16, "a part");
  require_same_dtype(first, second);
  return elementwise({first, second}, c10::toComplexType(first.scalar_type()));
}

void require_real(const Tensor& self, const Tensor& other) {
  require(!self.is_complex() && !other.is_complex(), "complex numbers have no order, but got {} and {}", self, other);
}

/// CUDA compiles the complex kernels at run time, and those don't take a 0-dim CPU tensor.
void require_complex_on_device(const Tensor& self, const Tensor& other) {
  if (on_cuda() && (self.is_complex() || other.is_complex())) require_same_device(self, other);
}

Rule& comparison(std::string_view names) { return iterated(names, {.operands = {0, 1}, .yields_bool = true}); }

}  // namespace

FAKECHECK_RULES(binary) {
  // The one-line rules mirror each op's meta function or native function, most of them in BinaryOps.cpp.
  rule("add.Tensor add.Scalar", add).writes(kIterated);
  rule("sub.Tensor sub.Scalar", sub).writes(kIterated);
  rule("rsub.Tensor rsub.Scalar", rsub);
  rule("_add_relu.Tensor _add_relu.Scalar _add_relu.out _add_relu_.Tensor _add_relu_.Scalar", add_relu);
  rule("ldexp.Tensor ldexp.out ldexp_", ldexp);
  rule("mul.Tensor mul.Scalar", mul).writes(kIterated);
  binary_float("div.Tensor div.Scalar");
  rule("div.Tensor_mode div.Scalar_mode", div_mode).writes(kIterated);
  rule(
      "floor_divide floor_divide.Scalar fmod.Tensor fmod.Scalar remainder.Tensor remainder.Scalar "
      "remainder.Scalar_Tensor",
      divide_rounding)
      .writes(kIterated);
  binary("pow.Tensor_Tensor");
  rule("pow.Tensor_Scalar", pow_scalar_exponent).writes(kIterated);
  rule("pow.Scalar", pow_scalar_base).writes({Cast::kSafe});

  binary_by_output("bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor");
  binary_by_output("bitwise_left_shift.Tensor bitwise_right_shift.Tensor");
  binary("gcd lcm");
  binary_by_output("__lshift__.Tensor __lshift__.Scalar __rshift__.Tensor __rshift__.Scalar");
  binary("maximum minimum fmax fmin").check(require_real);
  binary("clamp_min.Tensor clamp_max.Tensor");
  binary("hypot igamma igammac nextafter");
  binary_by_output("logaddexp logaddexp2");
  iterated("heaviside", {.operands = {0, 1}, .promotion = Promotion::kNone});
  binary_float("atan2 copysign.Tensor xlogy.Tensor special_xlog1py");
  binary_float(
      "special_chebyshev_polynomial_t special_chebyshev_polynomial_u special_chebyshev_polynomial_v "
      "special_chebyshev_polynomial_w special_shifted_chebyshev_polynomial_t special_shifted_chebyshev_polynomial_u "
      "special_shifted_chebyshev_polynomial_v special_shifted_chebyshev_polynomial_w special_hermite_polynomial_h "
      "special_hermite_polynomial_he special_laguerre_polynomial_l special_legendre_polynomial_p special_zeta");
  rule("complex polar", complex_from_parts).writes(kIteratedExact);

  // These mirror the comparisons' meta functions, and logical_and, logical_or and logical_xor (BinaryOps.cpp).
  comparison("eq.Tensor eq.Scalar ne.Tensor ne.Scalar");
  comparison("lt.Tensor lt.Scalar le.Tensor le.Scalar gt.Tensor gt.Scalar ge.Tensor ge.Scalar");
  comparison("logical_and logical_or logical_xor").check(require_complex_on_device);

  rule("clamp", clamp).writes(kIteratedExact);
  rule("clamp_min", clamp_min).writes(kIteratedExact);
  rule("clamp_max", clamp_max).writes(kIteratedExact);
  rule("clamp.Tensor", clamp_tensors).writes(kIterated);
  rule("where.self", where).writes(kIteratedExact);
  rule("lerp.Scalar", lerp_scalar).writes(kIterated);
  rule("lerp.Tensor", lerp_tensor).writes(kIterated);
  rule("addcmul", addcmul).writes(kIterated);
  rule("addcdiv", addcdiv).writes(kIterated);
}

}  // namespace fakecheck::fake
