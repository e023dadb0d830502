// The kernels of linear algebra, which leave their matrices in column-major order for LAPACK.
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/lapack.h"

namespace fakecheck::fake {
namespace {

using namespace lapack;

using TwoTensors = std::tuple<Tensor, Tensor>;
using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

/// The sizes of `x` in `a @ x = b`, or in `x @ a = b` unless `left`.
Sizes solution_sizes(const Tensor& a, const Tensor& b, bool left = true) {
  require_square(a);
  require_matrices(b);
  require_same_dtype(a, b);
  require(a.sym_size(-1) == b.sym_size(left ? -2 : -1), "incompatible shapes of A {} and B {}", a, b);
  return concat(broadcast_sizes(batch_of(a), batch_of(b)), trailing(b, 2));
}

// Mirrors the meta function of linalg_cholesky_ex (BatchLinearAlgebra.cpp).
TwoTensors cholesky(const Tensor& a) {
  require_square(a);
  require_inexact(a);
  require_kernel_unless_empty(a);
  return {column_major_like(a), infos(a)};
}

// Mirrors cholesky (BatchLinearAlgebra.cpp), which is a kernel of its own before 2.14.
Tensor old_cholesky(const Out& out, const Tensor& a) {
  if (is_empty(a)) return row_major_like(a);
  require_square(a);
  require_kernel(a.scalar_type());
  return out ? row_major_like(a) : column_major_like(a);
}

// Mirrors cholesky_inverse (BatchLinearAlgebra.cpp).
Tensor cholesky_inverse(const Out& out, const Tensor& a) {
  require_square(a);
  require_kernel(a.scalar_type());
  return computed_from(*out, a);
}

// Mirrors _cholesky_solve_helper_cpu (BatchLinearAlgebra.cpp).
Tensor cholesky_solve_helper(const Tensor& b, const Tensor& a) {
  require_matrices(a);
  require_matrices(b);
  require_same_dtype(a, b);
  require_kernel(b.scalar_type());
  if (on_cuda()) broadcast_sizes(batch_of(a), batch_of(b));  // rejects batches that differ
  return column_major_like(b);
}

// Mirrors cholesky_solve and cholesky_solve_out (BatchLinearAlgebra.cpp).
Tensor cholesky_solve(const Out& out, const Tensor& b, const Tensor& a) {
  const Tensor result = column_major(solution_sizes(a, b), dtype_for_lapack(b.scalar_type()));
  require_kernel(result.scalar_type());
  return out.deliver(result, {Cast::kSafe}).copy_(result);
}

// Mirrors the meta function of linalg_inv_ex (BatchLinearAlgebra.cpp).
TwoTensors inverse(const Tensor& a) {
  require_square(a);
  require_lapack(a);
  return {column_major_like(a), infos(a)};
}

// Mirrors the meta function of linalg_lu_factor_ex (BatchLinearAlgebra.cpp).
ThreeTensors lu_factor(const Tensor& a, bool pivot) {
  require_matrices(a);
  require_kernel_unless_empty(a);
  require(pivot || !on_cpu() || is_empty(a), "LU without pivoting is not implemented on the CPU");
  return {column_major_like(a), per_diagonal_element(a, at::kInt), infos(a)};
}

/// P, L and U, from the packed factors `a`.
ThreeTensors unpacked(const Out& out, const Tensor& a, bool unpack_data, bool unpack_pivots) {
  require_matrices(a);
  const auto part = [&](bool wanted, const SymInt& rows, const SymInt& columns) {
    return wanted ? dense(concat(batch_of(a), {rows, columns}), a.scalar_type()) : unused_result(a);
  };
  const SymInt rows = a.sym_size(-2);
  if (unpack_pivots && rows != 0 && product(batch_of(a)) != 0) require_kernel(a.scalar_type(), "pivots");
  const Tensor permutation = part(unpack_pivots, rows, rows);
  require_copyable_out(*out, permutation.sym_sizes());
  const Tensor lower = part(unpack_data, rows, shorter_side(a));
  const Tensor upper = part(unpack_data, shorter_side(a), a.sym_size(-1));
  return {permutation, lower, upper};
}

// Mirrors structured_linalg_lu_out (BatchLinearAlgebra.cpp).
ThreeTensors lu(const Out& out, const Tensor& a, bool pivot) {
  lu_factor(a, pivot);
  // The kernel factors into the larger of L and U.
  const Tensor& larger = a.sym_size(-2) > a.sym_size(-1) ? out[1] : out[2];
  require_copyable_out(larger, a.sym_sizes());
  return unpacked(out, a, /*unpack_data=*/true, /*unpack_pivots=*/pivot);
}

// Mirrors the meta function of lu_unpack (BatchLinearAlgebra.cpp).
ThreeTensors lu_unpack(const Out& out, const Tensor& a, const Tensor& pivots, bool unpack_data, bool unpack_pivots) {
  require_matrices(a);
  if (unpack_pivots) {
    require_dtype(pivots, at::kInt, "the pivots");
    require_sizes(pivots, concat(batch_of(a), shorter_side(a)), "the pivots");
  }
  if (unpack_data && !is_empty(a)) require_kernel(a.scalar_type());
  return unpacked(out, a, unpack_data, unpack_pivots);
}

/// A solve from the right is one from the left of the adjoints, so its result is row-major and lazily conjugated.
/// Vectors of more than one element are solved in a temporary matrix, so their `out=` tensor may overlap `b`.
Tensor solution(const Out& out, SizesRef sizes, const Tensor& b, bool left, bool vectors = false) {
  Tensor result = left ? column_major(sizes, b.scalar_type()) : dense(sizes, b.scalar_type());
  const bool keeps_sizes = out && same_sizes(out->sym_sizes(), sizes);
  const bool is_copied = keeps_sizes && !same_sizes(out->sym_strides(), result.sym_strides());
  if (is_copied || is_empty(result)) return result;
  if (!vectors || (out && sizes.back() == 1)) require_copyable_from(*out, b, sizes);
  const Tensor& written = out ? *out : result;
  if (!left && result.is_complex() && written.is_complex()) written._set_conj(true);
  return result;
}

// Mirrors the meta function of linalg_lu_solve (BatchLinearAlgebra.cpp).
Tensor lu_solve(const Out& out, const Tensor& a, const Tensor& pivots, const Tensor& b, bool left) {
  require_inexact(a);
  require_dtype(pivots, at::kInt, "the pivots");
  const Sizes sizes = solution_sizes(a, b, left);
  require_sizes(pivots, leading(a, 1), "the pivots");
  if (product(sizes) != 0) require_kernel(a.scalar_type());
  return solution(out, sizes, b, left);
}

// Mirrors the meta function of _linalg_solve_ex (BatchLinearAlgebra.cpp).
auto solve(const Out& out, const Tensor& a, const Tensor& b, bool left) {
  require_inexact(a);
  require_matrices(a);
  const bool vectors = holds_vectors(a, b);
  require(left || !vectors, "expected matrices for B with left=False, but got the vectors {}", b);
  const Tensor b_matrices = vectors ? dense(concat(b.sym_sizes(), {1}), b.scalar_type()) : b;
  Sizes sizes = solution_sizes(a, b_matrices, left);
  if (vectors) sizes.pop_back();
  const ThreeTensors factors = lu_factor(a, /*pivot=*/true);
  if (out) {
    // These checks come before the solution is conjugated.
    require_same_dtype(out[0], a);
    require_same_dtype(out[1], a);
    for (const size_t i : {2, 3}) require_dtype(out[i], at::kInt, "the pivots and info");
  }
  return std::tuple_cat(std::tuple{solution(out, sizes, b, left, vectors)}, factors);
}

// Mirrors linalg_solve_triangular (BatchLinearAlgebra.cpp). `b` is copied into the result, so it may have any dtype.
Tensor solve_triangular(const Out& out, const Tensor& a, const Tensor& b, bool /*upper*/, bool left) {
  const Sizes sizes = solution_sizes(a, like(b, a.scalar_type()), left);
  require_kernel(a.scalar_type());
  if (out) {
    // CUDA conjugates `b` in its own dtype as it copies it to `out`.
    if (on_cuda() && out->is_conj() && !is_empty(b)) require_dtype(b, ~kWideUnsigned, "B");
    if (same_sizes(out->sym_sizes(), sizes) && !out->is_contiguous() && !is_column_major(*out)) {
      require_same_dtype(a, b);  // it solves in a copy of `b`, and copies that to `out`
      return dense(sizes, out->scalar_type());
    }
    require_no_overlap(*out, b.expand_symint(sizes), Overlap::kPartial);
  }
  // LAPACK can conjugate `a` only while transposing it, so for a conjugated column-major `a` the kernel solves the
  // transposed system, whose result is row-major.
  const SizesRef batch = SizesRef(sizes).slice(0, sizes.size() - 2);
  const bool transposes = a.is_conj() && is_column_major(a.expand_symint(concat(batch, trailing(a, 2))));
  return transposes ? dense(sizes, a.scalar_type()) : column_major(sizes, a.scalar_type());
}

// Mirrors structured_triangular_solve_out (BatchLinearAlgebra.cpp).
TwoTensors triangular_solve(const Out& out, const Tensor& b, const Tensor& a) {
  const Sizes sizes = solution_sizes(a, b);
  require_kernel(a.scalar_type());
  const Tensor result = column_major(sizes, b.scalar_type());
  const Tensor coefficients = matrices(result, a.sym_size(-1), a.sym_size(-1));
  if (!out) return {result, coefficients};

  const Tensor& solved = write_to(out[0], result, Resize::kAsResult);
  const Tensor& cloned = write_to(out[1], coefficients, Resize::kAsResult);
  if (!is_column_major(solved) || !is_column_major(cloned)) return {result, coefficients};
  require_no_overlap(solved, b.expand_symint(sizes), Overlap::kPartial);
  require_no_overlap(cloned, a.expand_symint(cloned.sym_sizes()), Overlap::kPartial);
  return {written_directly(out[0], result), written_directly(out[1], coefficients)};
}

// Mirrors the meta function of _linalg_det (LinearAlgebra.cpp).
ThreeTensors determinant(const Tensor& a) {
  require_square(a);
  require_inexact(a);
  require_kernel_unless_empty(a);
  require_kernel(a.scalar_type(), "copy");
  require_dtype(a, ~kFloat8s, "the input");  // the sign is i64, which doesn't promote with float8
  return {dense(batch_of(a), a.scalar_type()), column_major_like(a), per_diagonal_element(a, at::kInt)};
}

// Mirrors the meta function of _linalg_slogdet (LinearAlgebra.cpp).
auto log_determinant(const Tensor& a) {
  require_lapack(a);
  const auto [sign, factors, pivots] = determinant(a);
  return std::tuple{sign, like(sign, real_dtype(a)), factors, pivots};
}

// Mirrors the meta function of linalg_ldl_factor_ex (BatchLinearAlgebra.cpp).
ThreeTensors ldl_factor(const Tensor& a) {
  require_square(a);
  require_inexact(a);
  return lu_factor(a, /*pivot=*/true);
}

// Mirrors the meta function of linalg_ldl_solve (BatchLinearAlgebra.cpp).
Tensor ldl_solve(const Out& out, const Tensor& a, const Tensor& pivots, const Tensor& b, bool hermitian) {
  require_inexact(a);
  Tensor result = solution(out, solution_sizes(a, b), b, /*left=*/true);
  require_sizes(pivots, leading(a, 1), "the pivots");
  require_dtype(pivots, kInts, "the pivots");
  if (is_empty(a)) return result;
  require_kernel(a.scalar_type());
  if (on_cuda()) {
    require(!hermitian || !a.is_complex(), "CUDA can't solve with the Hermitian factors {}", a);
  } else {
    // A matrix of one element counts as column-major whatever its strides, and LAPACK gets them as they are.
    const bool passes_zero_stride = a.sym_size(-1) == 1 && a.sym_stride(-1) == 0 && a.is_contiguous();
    require(!passes_zero_stride, "LAPACK rejects the strides of {}", a);
  }
  return result;
}

// Mirrors the meta function of linalg_qr (BatchLinearAlgebra.cpp).
TwoTensors qr(const Tensor& a, std::string_view mode) {
  require_matrices(a);
  require_inexact(a);
  require(mode == "reduced" || mode == "complete" || mode == "r",
          "expected mode to be reduced, complete or r, but got '{}'", mode);
  require_kernel(a.scalar_type());
  const SymInt inner = mode == "complete" ? a.sym_size(-2) : shorter_side(a);
  const Tensor q = mode == "r" ? unused_result(a) : matrices(a, a.sym_size(-2), inner);
  const Tensor r = matrices(a, inner, a.sym_size(-1));
  return {q, r};
}

// Mirrors geqrf (BatchLinearAlgebra.cpp).
TwoTensors geqrf(const Out& out, const Tensor& a) {
  require_matrices(a);
  require_kernel(a.scalar_type());
  const Tensor tau = per_diagonal_element(a, a.scalar_type());
  return {writes_directly(out[1], tau) ? computed_from(*out, a) : row_major_like(a), tau};
}

void require_reflectors(const Tensor& a, const Tensor& tau) {
  require_matrices(a);
  require_rank(tau, a.dim() - 1, a.dim() - 1, "tau");
  require_sizes(tau, concat(batch_of(a), tau.sym_size(-1)), "tau");
  require_same_dtype(a, tau);
}

// Mirrors linalg_householder_product (BatchLinearAlgebra.cpp).
Tensor householder_product(const Out& out, const Tensor& a, const Tensor& tau) {
  require_reflectors(a, tau);
  require(a.sym_size(-2) >= a.sym_size(-1) && a.sym_size(-1) >= tau.sym_size(-1),
          "expected rows >= columns >= reflectors, but got input {} and tau {}", a, tau);
  require_kernel(a.scalar_type());
  return computed_from(*out, a);
}

// Mirrors ormqr (BatchLinearAlgebra.cpp).
Tensor ormqr(const Out& out, const Tensor& a, const Tensor& tau, const Tensor& other, bool left) {
  require_reflectors(a, tau);
  require_rank(other, a.dim(), a.dim(), "other");
  require(same_sizes(batch_of(a), batch_of(other)) && other.sym_size(left ? -2 : -1) == a.sym_size(-2),
          "incompatible shapes of input {} and other {}", a, other);
  require(tau.sym_size(-1) == shorter_side(a), "tau must have {} reflectors, but is {}", shorter_side(a), tau);
  require_same_dtype(a, other);
  require_kernel(a.scalar_type());
  return computed_from(*out, other);
}

// Mirrors the meta function of _linalg_eigh (BatchLinearAlgebra.cpp).
TwoTensors eigh(const Tensor& a, std::string_view triangle, bool compute_vectors) {
  require_square(a);
  require(triangle == "L" || triangle == "U" || triangle == "l" || triangle == "u",
          "expected UPLO to be L or U, but got '{}'", triangle);
  require_kernel_unless_empty(a);
  return {per_diagonal_element(a, real_dtype(a)), compute_vectors ? column_major_like(a) : unused_result(a)};
}

// Mirrors linalg_eig (BatchLinearAlgebra.cpp).
TwoTensors eig(const Out& out, const Tensor& a) {
  require_square(a);
  require_kernel(a.scalar_type());
  const ScalarType dtype = c10::toComplexType(a.scalar_type());
  if (call_device().is_cuda()) return {per_diagonal_element(a, dtype), dense(a.sym_sizes(), dtype)};
  for (size_t i = 0; out[i].defined(); ++i) {
    require(out[i].is_complex(), "expected complex out tensors, but got {}", out[i]);
  }
  const Tensor values = written_or_copied(out[0], per_diagonal_element(a, dtype));
  const Tensor vectors = written_or_copied(out[1], column_major(a.sym_sizes(), dtype));
  return {values, vectors};
}

// Mirrors _linalg_eigvals (BatchLinearAlgebra.cpp).
Tensor eigvals(const Out& out, const Tensor& a) { return std::get<0>(eig(out, a)); }

// Mirrors linalg_eigvals_out (BatchLinearAlgebra.cpp).
Tensor eigvals_out(const Out& out, const Tensor& a) {
  const Tensor values = eigvals(out, a);
  require(out->is_complex(), "expected a complex out tensor, but got {}", *out);
  require_copyable_out(*out, values.sym_sizes());
  return write_to(*out, like(values, out->scalar_type()));
}

/// cuSOLVER computes V, so `Vh` is row-major and lazily conjugated. An `out=` tensor of other strides gets a copy.
Tensor adjoint_from_cusolver(const Tensor& vh_out, const Tensor& a, SizesRef sizes) {
  Tensor result = dense(sizes, a.scalar_type());
  const bool is_copied = vh_out.defined() && same_sizes(vh_out.sym_sizes(), sizes) && !vh_out.is_contiguous();
  const Tensor& written = vh_out.defined() ? vh_out : result;
  if (a.is_complex() && written.is_complex() && !is_empty(a) && !is_copied) written._set_conj(!written.is_conj());
  return result;
}

// Mirrors the meta function of _linalg_svd (BatchLinearAlgebra.cpp).
ThreeTensors svd(const Out& out, const Tensor& a, bool full_matrices, bool compute_uv,
                 std::optional<std::string_view> driver) {
  require_matrices(a);
  require_inexact(a);
  require(!driver || !on_cpu(), "only CUDA takes a driver");
  require_kernel_unless_empty(a);
  const Tensor values = per_diagonal_element(a, real_dtype(a));
  if (!compute_uv) return {unused_result(a), values, unused_result(a)};
  if (on_cuda() && out) {
    // These checks come before `Vh` is changed.
    require_same_dtype(out[0], a);
    require_same_dtype(out[1], values);
    require_same_dtype(out[2], a);
  }
  const SymInt rows = a.sym_size(-2);
  const SymInt columns = a.sym_size(-1);
  const Tensor vh = matrices(a, full_matrices ? columns : shorter_side(a), columns);
  const Tensor u = matrices(a, rows, full_matrices ? rows : shorter_side(a));
  return {u, values, on_cuda() ? adjoint_from_cusolver(out[2], a, vh.sym_sizes()) : vh};
}

// Mirrors the meta function of linalg_polar (BatchLinearAlgebra.cpp).
TwoTensors polar(const Tensor& a) {
  require_matrices(a);
  require_dtype(a, kFloats | kComplexes | kC32, "the input");
  if (!is_empty(a)) require_kernel(dtype_for_lapack(a.scalar_type()));
  require(a.sym_size(-2) >= a.sym_size(-1), "expected at least as many rows as columns, but got {}", a);
  return {row_major_like(a), dense(concat(batch_of(a), {a.sym_size(-1), a.sym_size(-1)}), a.scalar_type())};
}

// Mirrors linalg_matrix_exp (LinearAlgebra.cpp).
Tensor matrix_exp(const Tensor& a) {
  require_square(a);
  require_inexact(a);
  if (a.sym_size(-1) == 0) return like(a);
  if (a.sym_size(-1) == 1) return a.exp();
  a.view_symint({-1, a.sym_size(-1), a.sym_size(-1)});  // the kernel rejects a batch that it can't view as one
  require_kernel(a.scalar_type(), is_empty(a) ? "copy" : "main");
  return row_major_like(a);
}

// Mirrors linalg_matrix_sqrth (LinearAlgebra.cpp).
Tensor matrix_sqrth(const Tensor& a) {
  require_square(a);
  require_lapack(a);
  if (a.sym_size(-1) == 0) return like(a);
  return row_major_like(a).mul(0.5);  // the kernel averages the root and its adjoint
}

// Mirrors the meta function of linalg_cross (Cross.cpp).
Tensor cross(const Out& out, const Tensor& self, const Tensor& other, int64_t dim) {
  require_rank(other, self.dim(), self.dim(), "other");
  require(size_at(self, dim) == 3 && size_at(other, dim) == 3, "dimension {} of {} and {} must have size 3", dim, self,
          other);
  require_same_dtype(self, other);
  const Sizes sizes = broadcast_sizes(self.sym_sizes(), other.sym_sizes());
  require_copyable_out(*out, sizes);
  if (out) {
    for (const Tensor& each : {self, other}) require_no_overlap(*out, each, Overlap::kAny);
  }
  return dense(sizes, self.scalar_type());
}

// Mirrors _linalg_check_errors (BatchLinearAlgebra.cpp).
// Whether a factorization failed depends on data, so a fake one succeeds.
void check_errors(const Tensor& info) {
  require_dtype(info, at::kInt, "info");
  require(info.is_contiguous(), "info must be contiguous, but is {}", info);
}

}  // namespace

FAKECHECK_RULES(linalg) {
  // LAPACK works on a column-major copy of an `out=` tensor that has other strides.
  const auto by_lapack = [](std::string_view names, auto function, Cast cast = Cast::kExact) {
    rule(names, copying(function)).writes({cast, Resize::kAsResult});
  };
  by_lapack("linalg_cholesky_ex", cholesky);
  if (!torch_since(14)) by_lapack("cholesky", old_cholesky, Cast::kSafe);
  by_lapack("cholesky_inverse", cholesky_inverse, Cast::kSafe);
  rule("_cholesky_solve_helper", cholesky_solve_helper);
  rule("cholesky_solve cholesky_solve.out", cholesky_solve);
  by_lapack("linalg_inv_ex", inverse);
  by_lapack("linalg_lu_factor_ex", lu_factor);
  rule("linalg_lu", lu).writes(kStructured);
  rule("lu_unpack", lu_unpack).writes(kStructured);
  by_lapack("linalg_lu_solve", lu_solve);
  by_lapack("_linalg_solve_ex", solve);
  by_lapack("linalg_solve_triangular", solve_triangular);
  by_lapack("triangular_solve", triangular_solve);
  by_lapack("_linalg_det", determinant);
  by_lapack("_linalg_slogdet", log_determinant);
  by_lapack("linalg_ldl_factor_ex", ldl_factor);
  by_lapack("linalg_ldl_solve", ldl_solve);
  by_lapack("linalg_qr", qr);
  by_lapack("geqrf", geqrf, Cast::kSafe);
  by_lapack("linalg_householder_product", householder_product, Cast::kSafe);
  by_lapack("ormqr", ormqr);
  by_lapack("_linalg_eigh", eigh);
  by_lapack("linalg_eig", eig, Cast::kSafe);
  rule("_linalg_eigvals", eigvals);
  rule("linalg_eigvals.out", eigvals_out);
  by_lapack("_linalg_svd", svd);
  by_lapack("linalg_polar", polar);
  rule("linalg_matrix_exp", matrix_exp);
  rule("linalg_matrix_sqrth", matrix_sqrth);
  rule("linalg_cross", cross);
  rule("_linalg_check_errors", check_errors);
}

}  // namespace fakecheck::fake
