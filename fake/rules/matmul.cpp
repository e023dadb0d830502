// Products of matrices and vectors.
#include <ATen/Context.h>
#include <ATen/ops/_efficientzerotensor.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/fills.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

/// The sizes of `a @ b`, where both have `rank` dimensions.
Sizes product_sizes(const Tensor& a, const Tensor& b, int64_t rank) {
  require_rank(a, rank, rank, "the first factor");
  require_rank(b, rank, rank, "the second factor");
  constexpr std::string_view kFormat = "{} and {} can't be multiplied";
  require(a.sym_sizes()[rank - 1].sym_eq(b.sym_sizes()[rank - 2]), kFormat, a, b);
  if (rank == 3) require(a.sym_sizes()[0].sym_eq(b.sym_sizes()[0]), kFormat, a, b);
  return with_size(a.sym_sizes(), rank - 1, b.sym_sizes()[rank - 1]);
}

void require_addend(const Tensor& self, SizesRef sizes) {
  require(expands_to(self.sym_sizes(), sizes), "{} doesn't broadcast to the product's sizes {}", self, sizes);
}

void require_factors_fit(const Scalar& beta, const Scalar& alpha, ScalarType dtype) {
  for (const Scalar& factor : {beta, alpha})
    require_fits(factor, kFloat8s.has(dtype) ? at::kFloat : accumulated(dtype));
}

/// The kernels first copy the addend to the result, unless `beta` discards it.
void require_addend_copyable(const Out& out, const Tensor& self, const Scalar& beta, SizesRef sizes) {
  if (out && !out->is_same(self) && !is_zero(beta)) require_copyable_from(*out, self.expand_symint(sizes), sizes);
}

/// If the inner dimension is empty, the kernels only scale the addend.
void scale_addend(const Out& out, const Tensor& result, const Scalar& beta) {
  if (is_zero(beta)) return;
  require_copyable_out(*out, result.sym_sizes());
  result.mul_(beta);
}

/// CUDA first converts `beta` to the addend's dtype.
void scale_addmm_addend(const Out& out, const Tensor& result, const Scalar& beta) {
  if (!on_cuda()) return scale_addend(out, result, beta);
  if (is_zero(beta)) return;
  require_fits_scalar_tensor(beta, result.scalar_type());
  require_copyable_out(*out, result.sym_sizes());
  result.mul_(dense({}, result.scalar_type()));
}

/// Whether there is an `out=` tensor that has these sizes already, and so keeps its strides.
bool keeps_strides(const Out& out, SizesRef sizes) { return out && same_sizes(out->sym_sizes(), sizes); }

/// Whether BLAS can take the matrices of `batch` where they are, by rows or by columns.
bool suits_blas(const Tensor& batch) {
  const auto runs_along = [&](int64_t inner, int64_t outer) {
    return batch.sym_stride(inner) == 1 &&
           (batch.sym_size(outer) == 1 || batch.sym_stride(outer) >= batch.sym_size(inner));
  };
  return runs_along(/*inner=*/1, /*outer=*/2) || runs_along(/*inner=*/2, /*outer=*/1);
}

/// cuBLAS needs a vector's stride to be positive. Half precision goes through gemm, which ignores the stride of a
/// single element.
void require_cublas_vector(const Tensor& vector) {
  const bool uses_stride = vector.sym_size(0) > 1 || !(kF16 | kBF16).has(vector.scalar_type());
  require(!uses_stride || vector.sym_stride(0) > 0, "cuBLAS can't write to {}, whose stride is 0", vector);
}

// Mirrors the meta function of mm, and addmm_impl_cpu_ (LinearAlgebra.cpp).
Tensor mm(const Out& out, const Tensor& self, const Tensor& other) {
  const Sizes sizes = product_sizes(self, other, /*rank=*/2);
  require_same_dtype(self, other);
  if (!is_empty(self) && !is_empty(other)) {
    require_kernel(self.scalar_type(), "gemm");
    require_copyable_out(*out, sizes);
  } else if (out && out->is_conj()) {
    require_copyable_out(*out, sizes);  // its zeros are written to a copy
  }
  return dense(sizes, self.scalar_type());
}

// Mirrors the meta function of addmm, and addmm_impl_cpu_ (LinearAlgebra.cpp).
Tensor addmm(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
             const Scalar& alpha) {
  require_same_dtype(self, b);
  Tensor result = mm(out, a, b);
  require_addend(self, result.sym_sizes());
  if (is_empty(result)) return result;
  require_addend_copyable(out, self, beta, result.sym_sizes());
  if (is_empty(a)) {
    scale_addmm_addend(out, result, beta);
  } else {
    require_factors_fit(beta, alpha, a.scalar_type());
  }
  return result;
}

// Mirrors addmm_activation_out_cpu (LinearAlgebra.cpp).
Tensor addmm_activation(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                        const Scalar& alpha, bool use_gelu) {
  Tensor result = addmm(out, self, a, b, beta, alpha);
  if (on_cuda() && (is_empty(a) || is_empty(b))) return result;
  require_kernel(result.scalar_type(), use_gelu ? "gelu" : "relu");
  require_copyable_out(*out, result.sym_sizes());
  return result;
}

/// Whether the CPU multiplies batches of float8 one matrix at a time. Only that way has a kernel for them.
bool loops_over_mm(const Out& out, const Tensor& self, const Tensor& other, SizesRef sizes) {
  constexpr int64_t kFewestProducts = 400;
  if (!on_cpu() || !kFloat8s.has(self.scalar_type())) return false;
  const bool writes_contiguous = !keeps_strides(out, sizes) || out->is_contiguous();
  const bool is_batched = at::hasMKL() && suits_blas(self) && suits_blas(other) && writes_contiguous;
  return !is_batched && product({sizes[1], sizes[2], self.sym_size(2)}) >= kFewestProducts;
}

// Mirrors the meta function of bmm, and bmm_out_or_baddbmm_ (LinearAlgebra.cpp).
Tensor bmm(const Out& out, const Tensor& self, const Tensor& other) {
  const Sizes sizes = product_sizes(self, other, /*rank=*/3);
  // A lazily conjugated result is conjugated in place afterwards.
  if (out && out->is_conj()) require_copyable_out(*out, sizes);
  if (!is_empty(self) && !is_empty(other)) {
    require_same_dtype(self, other);
    if (loops_over_mm(out, self, other, sizes)) {
      self.select(0, 0).mm(other.select(0, 0));
    } else {
      require_kernel(self.scalar_type());
    }
    if (on_cuda() && keeps_strides(out, sizes) && !suits_blas(*out)) require_no_internal_overlap(*out);
  }
  return dense(sizes, other.scalar_type());
}

// Mirrors the meta function of baddbmm, and bmm_out_or_baddbmm_ (LinearAlgebra.cpp).
Tensor baddbmm(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
               const Scalar& alpha) {
  require_same_dtype(self, a);
  Tensor result = bmm(out, a, b);
  require_addend(self, result.sym_sizes());
  require_addend_copyable(out, self, beta, result.sym_sizes());

  if (is_empty(result)) return result;
  if (is_empty(a)) {
    scale_addend(out, result, beta);
  } else {
    require_factors_fit(beta, alpha, a.scalar_type());
  }
  return result;
}

// Mirrors addbmm_out and addbmm_impl_ (LinearAlgebra.cpp).
Tensor addbmm(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
              const Scalar& alpha) {
  const Sizes batched = product_sizes(a, b, /*rank=*/3);
  const SymInt& batches = batched[0];
  const SizesRef sizes = SizesRef(batched).slice(1);
  require_addend(self, sizes);
  Tensor result = dense(sizes, out.dtype_or(self.scalar_type()));
  require_addend_copyable(out, self, beta, sizes);
  if (out->is_same(self) && !is_zero(beta) && !same_sizes(self.sym_sizes(), sizes)) {
    // The kernel resizes `self`, and then copies an expanded view of it there.
    const Tensor addend = self.expand_symint(sizes);
    require_no_overlap(write_to(self, result), addend, Overlap::kPartial);
  }
  if (batches == 0) {
    scale_addend(out, result, beta);
    return result;
  }
  const Tensor left = dense(trailing(a, 2), a.scalar_type());
  // The later products are added with a beta of 1.
  if (is_empty(left) && !is_empty(result) && batches > 1) scale_addmm_addend(out, result, /*beta=*/1);
  const Tensor right = dense(trailing(b, 2), b.scalar_type());
  return addmm(out, result, left, right, beta, alpha);
}

// Mirrors addbmm_ (LinearAlgebra.cpp).
// Unlike other in-place ops it resizes `self`, if that broadcasts to the product.
Tensor addbmm_(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
               const Scalar& alpha) {
  return write_to(self, addbmm(out, self, a, b, beta, alpha));
}

/// For an empty matrix, addmv scales the addend without broadcasting it, so the result has the addend's sizes.
Tensor addmv_of_empty(const Out& out, const Tensor& self, const Scalar& beta, SizesRef sizes) {
  require_fits_scalar_tensor(beta, self.scalar_type());
  require_copyable_out(*out, sizes);
  if (keeps_strides(out, sizes)) require_no_overlap(*out, self, Overlap::kPartial);
  const Tensor scaled = self.mul(dense({}, self.scalar_type()));
  const bool resizes_twice = !same_sizes(scaled.sym_sizes(), sizes);
  if (out->is_same(self)) return dense(sizes, self.scalar_type());
  Tensor result = row_major_like(scaled);
  if (resizes_twice) restriding(*out, result);
  return result;
}

// Mirrors the meta function of addmv, and addmv_out_cpu (Blas.cpp).
Tensor addmv(const Out& out, const Tensor& self, const Tensor& matrix, const Tensor& vector, const Scalar& beta,
             const Scalar& alpha) {
  require_rank(self, 0, 1, "the addend");
  require_rank(matrix, 2, 2, "the matrix");
  require_sizes(vector, trailing(matrix, 1), "the vector");
  const SizesRef sizes = leading(matrix, 1);
  require_addend(self, sizes);
  if (torch_since(12)) require_same_dtype(self, matrix);
  if (torch_since(12) || !is_empty(matrix)) require_same_dtype(matrix, vector);
  if (!is_empty(matrix)) {
    require_kernel(matrix.scalar_type());
    require_fits(beta, matrix.scalar_type());
    require_fits(alpha, matrix.scalar_type());
    require_addend_copyable(out, self, beta, sizes);
    if (on_cuda() && keeps_strides(out, sizes)) require_cublas_vector(*out);
  } else if (!is_zero(beta)) {
    const Tensor scaled = addmv_of_empty(out, self, beta, sizes);
    require(c10::canCast(self.scalar_type(), vector.scalar_type()), "{} can't be cast to the dtype of {}", self,
            vector);
    return like(scaled, vector.scalar_type());
  }
  return dense(sizes, vector.scalar_type());
}

// Mirrors mv (Blas.cpp).
Tensor mv(const Out& out, const Tensor& matrix, const Tensor& vector) {
  require_rank(matrix, 2, 2, "the matrix");
  const Tensor addend = dense({}, vector.scalar_type());
  return addmv(out, addend, matrix, vector, /*beta=*/0, /*alpha=*/1);
}

// Mirrors mv_out (Blas.cpp).
Tensor mv_out(const Out& out, const Tensor& matrix, const Tensor& vector) {
  return out.deliver(mv(out, matrix, vector), Writes{});
}

// Mirrors dot and vdot (Blas.cpp).
// For a lazily conjugated operand each calls the other, and may conjugate the result lazily.
template <bool kConjugatesFirst>
Tensor dot(const Tensor& self, const Tensor& other) {
  require_rank(self, 1, 1, "the first vector");
  require_sizes(other, self.sym_sizes(), "the second vector");
  require_same_dtype(self, other);
  if (self._is_zerotensor() || other._is_zerotensor()) return at::_efficientzerotensor({}, self.options());
  require_kernel(self.scalar_type());
  Tensor result = dense({}, self.scalar_type());
  result._set_conj(other.is_conj() && self.is_conj() != kConjugatesFirst);
  return result;
}

// Mirrors dot_out and vdot_out (LinearAlgebra.cpp).
template <bool kConjugatesFirst>
Tensor dot_out(const Out& out, const Tensor& self, const Tensor& other) {
  if (on_cuda() && under_autocast()) self.dot(other);  // rejects a dtype that autocast can't promote
  return out.deliver(dot<kConjugatesFirst>(self, other), Writes{});
}

void require_addr_factor(const Scalar& factor, ScalarType dtype) {
  require(!factor.isBoolean() || dtype == at::kBool, "a boolean factor needs a boolean result, not {}", dtype);
  require(factor.isIntegral(/*includeBool=*/true) || c10::isFloatingType(dtype) || c10::isComplexType(dtype),
          "the factor {} must be an integer for a result of dtype {}", factor, dtype);
}

// Mirrors addr and build_addr_iter (LinearAlgebra.cpp).
Tensor addr(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
            const Scalar& alpha) {
  require_rank(a, 1, 1, "vec1");
  require_rank(b, 1, 1, "vec2");
  const Sizes sizes{a.sym_size(0), b.sym_size(0)};
  require_addend(self, sizes);
  if (out->is_same(self)) require_sizes(self, sizes, "the tensor written to");
  const Tensor addend = self.expand_symint(sizes);
  const Tensor column = a.reshape_symint({sizes[0], 1});
  const Operands operands{addend, column, b};
  const ScalarType dtype = common_dtype(operands);
  const ScalarType kernel_dtype = output_dtype(out, dtype);
  require_kernel(kernel_dtype);
  if (out) require_iterable(*out, operands);
  for (const Scalar& factor : {beta, alpha}) {
    require_addr_factor(factor, kernel_dtype);
    require_fits(factor, kernel_dtype);
  }
  return elementwise(operands, dtype, dtype);
}

// Mirrors _int_mm_out_cpu (LinearAlgebra.cpp).
Tensor int_mm(const Out& out, const Tensor& self, const Tensor& other) {
  const Sizes sizes = product_sizes(self, other, /*rank=*/2);
  require_dtype(self, Dtypes(at::kChar) | at::kByte, "the first factor");
  require_dtype(other, at::kChar, "the second factor");
  if (out) require(out->is_contiguous(), "out must be contiguous, but is {}", *out);
  return dense(sizes, at::kInt);
}

// Mirrors _compute_linear_combination (FunctionOfAMatrixUtils.cpp).
Tensor linear_combination(const Tensor& input, const Tensor& coefficients) {
  require(input.dim() > 0 && !is_empty(input), "expected a non-empty input with at least one dimension, but got {}",
          input);
  require_rank(coefficients, 2, INT64_MAX, "coefficients");
  require_kernel(input.scalar_type());
  return dense(with_size(input.sym_sizes(), 0, coefficients.sym_size(0)), input.scalar_type());
}

}  // namespace

FAKECHECK_RULES(matmul) {
  remembered(rule("mm", mm));
  remembered(rule("addmm", addmm));
  rule("_addmm_activation", addmm_activation);
  remembered(rule("bmm", bmm));
  rule("baddbmm", baddbmm);
  rule("addbmm", addbmm);
  rule("addbmm_", addbmm_);
  rule("addmv", addmv);
  rule("mv", mv);
  rule("dot", dot</*kConjugatesFirst=*/false>);
  rule("vdot", dot</*kConjugatesFirst=*/true>);
  rule("mv.out", mv_out);
  rule("dot.out", dot_out</*kConjugatesFirst=*/false>);
  rule("vdot.out", dot_out</*kConjugatesFirst=*/true>);
  rule("addr", addr).writes({Cast::kSafe, Resize::kAsResult});
  rule("_int_mm", int_mm).writes({.resize = Resize::kNever});
  rule("_compute_linear_combination", linear_combination).writes({.resize = Resize::kNever});
}

}  // namespace fakecheck::fake
