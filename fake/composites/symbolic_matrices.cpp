// Composite ops on matrices, taken apart on SymInts as those of symbolic_sizes.cpp are.
#include <ATen/TensorOperators.h>
#include <ATen/ops/_sparse_addmm.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/scalar_tensor.h>

#include "fake/composites/with_symbols.h"
#include "fake/dispatch/out/out.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

bool is_square(const Tensor& self) { return self.dim() >= 2 && expects(self.sym_size(-1).sym_eq(self.sym_size(-2))); }

// Mirrors cov (Correlation.cpp). With weights, it reads their values.
Answer cov(const Tensor& self, int64_t correction, const Tensor& frequencies, const Tensor& weights) {
  if (self.dim() > 2 || self.scalar_type() == at::kBool || frequencies.defined() || weights.defined())
    return std::nullopt;
  const Tensor rows = self.dim() < 2 ? self.view({1, -1}) : self;
  const Tensor count = at::scalar_tensor(Scalar(rows.sym_size(1)), rows.options().dtype(at::kLong));
  const Tensor centered = rows - (rows.sum(1) / count).unsqueeze(1);
  return centered.mm(centered.t().conj()).true_divide((count - correction).clamp_min(0)).squeeze();
}

// Mirrors vander (TensorFactories.cpp).
Answer vander(const Tensor& x, std::optional<int64_t> given, bool increasing) {
  if (x.dim() != 1 || given.value_or(0) < 0) return std::nullopt;
  const SymInt columns = given ? SymInt(*given) : x.sym_size(0);
  const Tensor result = x.new_empty_symint({x.sym_size(0), columns}, c10::promoteTypes(x.scalar_type(), at::kLong));
  result.slice(1, 0, 1).fill_(1);
  if (given.value_or(2) > 1) {
    const Tensor powers = result.slice(1, 1).copy_(x.unsqueeze(1));
    powers.copy_(powers.cumprod(1));
  }
  return increasing ? result : result.flip(1);
}

// Mirrors fill_diagonal_ (Fill.cpp).
Answer fill_diagonal(const Tensor& self, const Scalar& value, bool wrap) {
  if (self.dim() < 2 || (self.dim() > 2 && !has_sizes(self, Sizes(self.dim(), self.sym_size(0))))) return std::nullopt;
  const SymInt height = self.sym_size(0);
  const SymInt width = self.sym_size(1);
  const SymInt step = sum_of(self.sym_strides());
  self.as_strided_symint(height.min(width), step, self.sym_storage_offset()).fill_(value);
  if (wrap && self.dim() == 2 && height > width + 1) {
    const SymInt rest = (self.sym_numel() + width) / (width + 1) - width;
    self.as_strided_symint(rest, step, self.sym_storage_offset() + self.sym_stride(0) * (width + 1)).fill_(value);
  }
  return self;
}

// Mirrors linalg_matrix_power_impl (LinearAlgebra.cpp), whose other powers keep their symbols.
Answer zeroth_power(const Tensor& self, int64_t power) {
  if (power != 0 || !is_square(self)) return std::nullopt;
  return self.clone(MemoryFormat::Contiguous).copy_(at::eye_symint(self.sym_size(-1), self.options()));
}

// Mirrors matrix_exp_backward (LinearAlgebra.cpp), which takes a corner of the exponential of a block matrix.
Answer matrix_exp_backward(const Tensor& self, const Tensor& grad) {
  if (!is_square(self)) return std::nullopt;
  const SymInt n = self.sym_size(-1);
  const auto block = [&](const Tensor& whole, int64_t row, int64_t column) {
    return whole.narrow_symint(-2, n * row, n).narrow_symint(-1, n * column, n);
  };
  const Tensor blocks = grad.new_zeros_symint(concat(leading(self, 2), {2 * n, 2 * n}));
  block(blocks, 0, 0).copy_(self.mH());
  block(blocks, 1, 1).copy_(self.mH());
  block(blocks, 0, 1).copy_(grad);
  return block(blocks.matrix_exp(), 0, 1);
}

/// The condition number of an empty matrix is 0. LibTorch's kernel checks the norm on a single one.
void cond_of_empty(const Op& op, Arguments args, Results& results) {
  const Tensor& self = args[0].toTensor();
  if (!self.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) return;
  if (self.dim() < 2 || self.sym_numel() != 0 || (args[1].isString() && !is_square(self))) return;
  Stack single{self.new_empty({0, 0}), args[1]};
  op.callBoxed(single);
  results.emplace_back(single.front().toTensor().new_zeros_symint(leading(self, 2)));
}

/// The sizes of the square matrices that stand in for the singular vectors along `dim`.
Sizes unused_vectors(const Tensor& self, int64_t dim) {
  return concat(leading(self, 2), {self.sym_size(dim), self.sym_size(dim)});
}

// Mirrors svd (BatchLinearAlgebra.cpp).
Answers<3> singular_values(const Tensor& self, bool /*some*/, bool computes_vectors) {
  if (computes_vectors || self.dim() < 2) return std::nullopt;
  const Tensor values = at::linalg_svdvals(self);
  return std::tuple{self.new_zeros_symint(unused_vectors(self, -2)), values,
                    self.new_zeros_symint(unused_vectors(self, -1)).mH()};
}

// Mirrors svd_out (BatchLinearAlgebra.cpp).
Answers<3> singular_values_out(const Tensor& self, bool /*some*/, bool computes_vectors, const Tensor& u, Tensor values,
                               const Tensor& v) {
  if (computes_vectors || self.dim() < 2 || u.dtype() != self.dtype() || v.dtype() != self.dtype()) return std::nullopt;
  at::linalg_svdvals_out(values, self);
  resize_by_op(u, unused_vectors(self, -2));
  resize_by_op(v, unused_vectors(self, -1));
  return std::tuple{u.zero_(), values, v.zero_()};
}

// Mirrors _sparse_mm (SparseTensorMath.cpp), for two strided matrices.
Answer strided_sparse_mm(const Tensor& first, const Tensor& second) {
  if (first.dim() != 2 || second.dim() != 2) return std::nullopt;
  const Tensor zeros = first.new_zeros_symint({first.sym_size(0), second.sym_size(1)});
  return at::_sparse_addmm(zeros.t(), second.t(), first.t(), /*beta=*/0, /*alpha=*/1).t();
}

/// The CPU takes one scale for each factor. Its Meta kernel then checks all else on matrices of one element.
void scaled_mm(const Op& op, Arguments args, Results& results) {
  constexpr size_t kBias = 8;
  const Tensor& first = args[0].toTensor();
  const Tensor& second = args[1].toTensor();
  const Tensor& bias = detail::unbox(args[kBias], detail::As<Tensor>{});
  Stack single = args.vec();
  single[0] = first.new_empty({1, 1});
  single[1] = second.new_empty({1, 1});
  if (bias.defined()) single[kBias] = bias.new_empty(Ints(bias.dim(), 1));
  bool has_one_scale = true;
  each_tensor_in(single,
                 [&](const Tensor& each) { has_one_scale = has_one_scale && each.sym_numel().maybe_as_int() == 1; });
  if (!first.is_cpu() || first.dim() != 2 || second.dim() != 2 || !has_one_scale || has_symbolic_sizes(single) ||
      !expects(first.sym_size(1).sym_eq(second.sym_size(0))) ||
      (bias.defined() && !expects(bias.sym_numel().sym_eq(second.sym_size(1)))))
    return;
  op.callBoxed(single);
  results.emplace_back(single.front().toTensor().new_empty_symint({first.sym_size(0), second.sym_size(1)}));
}

}  // namespace

FAKECHECK_RULES(symbolic_matrices) {
  with_symbols({"cov"}, by_function<cov>);
  with_symbols({"vander"}, by_function<vander>);
  with_symbols({"fill_diagonal_"}, by_function<fill_diagonal>);
  with_symbols({"linalg_matrix_power", "matrix_power"}, by_function<zeroth_power>);
  with_symbols({"matrix_exp_backward"}, by_function<matrix_exp_backward>);
  with_symbols({"linalg_cond", "linalg_cond.p_str"}, cond_of_empty);
  with_symbols({"svd"}, by_function<singular_values>);
  with_symbols({"svd.U"}, by_function<singular_values_out>);
  if (torch_since(14)) metadata_with_symbols({"_scaled_mm_v2"}, scaled_mm);
  with_symbols({"_sparse_mm"}, by_function<strided_sparse_mm>);
}

}  // namespace fakecheck::fake
