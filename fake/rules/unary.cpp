// Elementwise kernels of one tensor.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/iterated.h"

namespace fakecheck::fake {
namespace {

// Mirrors conj_physical_out (UnaryOps.cpp).
Tensor conj_physical(const Tensor& self) { return iterate({self}); }

// Mirrors conj_physical_ (UnaryOps.cpp).
Tensor conj_physical_(const Out& out, const Tensor& self) {
  return self.is_complex() ? out.deliver(conj_physical(self), kIteratedExact) : self;
}

/// The complex kernels write a complex temporary, and copy its real part, even to another device.
Tensor real_part_of_result(const Out& out, const Tensor& self) {
  if (out) resize(*out, self.sym_sizes());
  return like(self, c10::toRealValueType(self.scalar_type()));
}

bool yields_real_part(const Out& out, const Tensor& self) { return self.is_complex() && !(out && out->is_complex()); }

// Mirrors abs and abs_out (UnaryOps.cpp).
Tensor abs(const Out& out, const Tensor& self) {
  if (yields_real_part(out, self)) return real_part_of_result(out, self);
  require_same_device(self, *out);
  if (out) require_same_dtype(self, *out);
  return iterate({self});
}

// Mirrors angle and angle_out (UnaryOps.cpp).
Tensor angle(const Out& out, const Tensor& self) {
  Tensor result = iterate({self}, Promotion::kFloat);
  if (yields_real_part(out, self)) return like(real_part_of_result(out, self), MemoryFormat::Contiguous);
  require_same_device(self, *out);
  return result;
}

// Mirrors logical_not (UnaryOps.cpp).
Tensor predicate(const Tensor& self) { return elementwise({self}, at::kBool); }

// Mirrors the meta functions of isneginf and isposinf (TensorCompare.cpp), and of signbit (UnaryOps.cpp).
// For integers they give their answer without a kernel.
Tensor sign_predicate(const Tensor& self) {
  require_kernel(self.scalar_type());
  return predicate(self);
}

// Mirrors isnan (TensorCompare.cpp).
Tensor isnan(const Tensor& self) { return elementwise({self, self}, at::kBool); }

// Mirrors frexp and frexp_out (UnaryOps.cpp).
auto frexp(const Out& out, const Tensor& self) {
  if (!out) return std::tuple{like(self), like(self, at::kInt)};
  // An `out=` tensor that keeps its sizes comes first among the operands that decide the other's strides.
  Operands operands;
  for (const size_t index : {0, 1}) {
    if (same_sizes(out[index].sym_sizes(), self.sym_sizes())) operands.add(out[index]);
  }
  operands.add(self);
  return std::tuple{elementwise(operands, self.scalar_type()), elementwise(operands, at::kInt)};
}

// Mirrors nan_to_num and nan_to_num_out (UnaryOps.cpp).
Tensor nan_to_num(const Out& out, const Tensor& self) {
  require_kernel(self.scalar_type());
  if (!out) return like(self);
  if (!is_integral(self.scalar_type())) return out.deliver(elementwise({self}, self.scalar_type()), kIteratedExact);
  // Integers are only copied.
  return out.deliver(like(self, MemoryFormat::Contiguous), Writes{}).copy_(self);
}

// Mirrors mvlgamma_out (UnaryOps.cpp).
Tensor mvlgamma_out(const Out& out, const Tensor& self, int64_t p) {
  const Tensor result = self.mvlgamma(p);
  return out.deliver(result, {Cast::kSafe}).copy_(result);
}

void require_eps(const Tensor& self, std::optional<double> eps) {
  if (eps) require_fits_arithmetic(*eps, floating(self.scalar_type()));
}

void require_order(int64_t n) { require(n >= 0, "the order can't be negative, but is {}", n); }

}  // namespace

FAKECHECK_RULES(unary) {
  // The one-line rules mirror each op's meta function or native function (UnaryOps.cpp). These promote integers.
  unary_float("acos acosh asin asinh atan atanh cos cosh sin sinc sinh tan tanh");
  unary_float("exp exp2 expm1 log log10 log1p log2 reciprocal rsqrt sigmoid sqrt");
  unary_float("digamma erf erfc erfinv i0 lgamma special_entr special_i0e special_i1 special_i1e");
  unary_float(
      "special_airy_ai special_bessel_j0 special_bessel_j1 special_bessel_y0 special_bessel_y1 special_erfcx "
      "special_log_ndtr special_modified_bessel_i0 special_modified_bessel_i1 special_modified_bessel_k0 "
      "special_modified_bessel_k1 special_ndtri special_scaled_modified_bessel_k0 special_scaled_modified_bessel_k1 "
      "special_spherical_bessel_j0");
  unary_float("logit").check(require_eps);
  iterated("polygamma", {.operands = {1}, .promotion = Promotion::kFloat}).check(require_order);

  // These keep the dtype.
  unary("ceil floor round trunc");
  unary("frac round.decimals");
  unary("neg");
  unary("sign");
  unary("sgn");
  rule("conj_physical", conj_physical).writes(kIteratedExact);
  unary("bitwise_not");

  rule("abs", abs).writes(kIterated).mixed_devices();
  rule("angle", angle).writes(kIterated).mixed_devices();
  rule("isnan", isnan);
  rule("isneginf isposinf signbit", sign_predicate).writes(kIteratedExact);
  rule("logical_not", predicate).writes(kIteratedAny);
  rule("frexp.Tensor", frexp).writes(kIteratedExact);
  rule("nan_to_num nan_to_num.out", nan_to_num);
  rule("mvlgamma.out", mvlgamma_out);
  rule("conj_physical_", conj_physical_);
}

}  // namespace fakecheck::fake
