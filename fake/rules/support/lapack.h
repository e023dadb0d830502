// What the rules of linear algebra share: batches of matrices, and how LAPACK writes an `out=` tensor.
#pragma once

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake::lapack {

inline void require_matrices(const Tensor& a) { require_rank(a, 2, INT64_MAX, "a batch of matrices"); }

inline void require_square(const Tensor& a) {
  require_matrices(a);
  require(a.sym_size(-1).sym_eq(a.sym_size(-2)), "expected square matrices, but got {}", a);
}

/// The kernels reject other dtypes before they run, and so even for an empty tensor.
inline void require_lapack(const Tensor& a) { require_dtype(a, kLapack, "the input"); }
inline void require_inexact(const Tensor& a) {
  require(a.is_floating_point() || a.is_complex(), "expected floating-point or complex numbers, but got {}", a);
}
inline void require_kernel_unless_empty(const Tensor& a) {
  if (!is_empty(a)) require_kernel(a.scalar_type());
}

inline SizesRef batch_of(const Tensor& a) { return leading(a, 2); }
inline SymInt shorter_side(const Tensor& a) { return a.sym_size(-2).min(a.sym_size(-1)); }
inline ScalarType real_dtype(const Tensor& a) { return c10::toRealValueType(a.scalar_type()); }

inline Tensor column_major_like(const Tensor& a) { return column_major(a.sym_sizes(), a.scalar_type()); }
inline Tensor matrices(const Tensor& a, const SymInt& rows, const SymInt& columns) {
  return column_major(concat(batch_of(a), {rows, columns}), a.scalar_type());
}
/// A vector for each matrix, as long as its diagonal.
inline Tensor per_diagonal_element(const Tensor& a, ScalarType dtype) {
  return dense(concat(batch_of(a), shorter_side(a)), dtype);
}
inline Tensor infos(const Tensor& a) { return dense(batch_of(a), at::kInt); }
inline Tensor unused_result(const Tensor& a) { return dense({0}, a.scalar_type()); }

/// Whether the matrices of `a` are column-major, and contiguous with each other.
inline bool is_column_major(const Tensor& a) { return a.transpose(-2, -1).is_contiguous(); }

// In the next helpers `written` is an `out=` tensor, and undefined in a functional call.

/// Whether LAPACK can write `result` straight to `written`.
inline bool writes_directly(const Tensor& written, const Tensor& result) {
  if (!written.defined()) return true;
  if (written.scalar_type() != result.scalar_type()) return false;
  if (is_empty(written)) return true;
  if (!same_sizes(written.sym_sizes(), result.sym_sizes())) return false;
  return result.is_contiguous() ? written.is_contiguous() : is_column_major(written);
}

/// An empty `out=` tensor that is written directly takes the strides of `result`, even if its sizes were right.
inline Tensor written_directly(const Tensor& written, const Tensor& result) {
  return written.defined() && is_empty(written) ? restriding(written, result) : result;
}

/// The older kernels copy to a tensor that they can't write directly. If they must resize it, it becomes contiguous.
inline Tensor written_or_copied(const Tensor& written, const Tensor& result) {
  return writes_directly(written, result) ? written_directly(written, result) : row_major_like(result);
}

/// The result of such a kernel that works in place on a copy of `source`.
inline Tensor computed_from(const Tensor& written, const Tensor& source) {
  const Tensor result = column_major_like(source);
  if (writes_directly(written, result)) require_copyable_from(written, source, source.sym_sizes());
  return written_or_copied(written, result);
}

/// Whether `b` is a batch of vectors rather than of matrices.
inline bool holds_vectors(const Tensor& a, const Tensor& b) {
  return b.dim() == 1 || (b.dim() == a.dim() - 1 && std::ranges::equal(b.sym_sizes(), leading(a, 1)));
}

}  // namespace fakecheck::fake::lapack
