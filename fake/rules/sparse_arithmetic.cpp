// Sparse kernels that loop over data, although metadata decides their result. LibTorch's own kernels answer the rest.
#include <ATen/ops/addmm.h>
#include <ATen/ops/addmv.h>
#include <ATen/ops/bmm.h>
#include <c10/core/GradMode.h>

#include "fake/rules/sparse.h"

namespace fakecheck::fake {
namespace {

Tensor as_dense(const Tensor& tensor) {
  return is_sparse(tensor) ? dense(tensor.sym_sizes(), tensor.scalar_type()) : tensor;
}

/// `result`, or the tensor that the call writes it to.
Tensor written(const Tensor& result) {
  const Tensor& target = destination();
  if (!target.defined()) return result;
  require(target.layout() == result.layout(), "can't write a result of layout {} to {}", result.layout(), target);
  if (is_sparse(target)) return target.copy_(result);
  resize(target, result.sym_sizes());
  return target;
}

Tensor row_major(const Tensor& result) { return written(like(result, MemoryFormat::Contiguous)); }

void require_product_kernel(const Tensor& matrix, Dtypes compressed) {
  require_kernel(matrix.scalar_type(), stored_count(matrix) == 0 ? ~kFloat8s
                                       : matrix.is_sparse()      ? kNumbers
                                                                 : compressed);
}

Answer addmm(const Tensor& self, const Tensor& left, const Tensor& right) {
  if (is_sparse(self) || is_sparse(left) == is_sparse(right)) return std::nullopt;
  require_product_kernel(is_sparse(left) ? left : right, kLapack);
  return row_major(at::addmm(self.to(at::kFloat), like(as_dense(left), at::kFloat), like(as_dense(right), at::kFloat))
                       .to(self.scalar_type()));
}

Tensor addmv(const Tensor& self, const Tensor& matrix, const Tensor& vector) {
  require_product_kernel(matrix, kLapack);
  return row_major(
      at::addmv(self.to(at::kFloat), like(as_dense(matrix), at::kFloat), vector.to(at::kFloat)).to(self.scalar_type()));
}

Tensor bmm(const Tensor& left, const Tensor& right) {
  require(is_sparse(left) && !is_sparse(right), "takes a sparse tensor and then a dense one");
  if (stored_count(left) != 0) require_kernel(left.scalar_type(), kInts | kLapack);
  return row_major(at::bmm(like(as_dense(left), at::kFloat), right.to(at::kFloat)).to(right.scalar_type()));
}

Answer add(const Tensor& self, const Tensor& other) {
  if (is_sparse(self)) return std::nullopt;
  require_sizes(other, self.sym_sizes(), "other");
  const ScalarType dtype = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  if (stored_count(other) != 0) require_kernel(dtype, kNumbers | kB8 | kC32);
  return written(dense(self.sym_sizes(), dtype));
}

/// Unless both are coalesced, the kernel keeps every element of one operand, and looks it up in the other.
Answer mul(const Tensor& self, const Tensor& other) {
  const bool plain = self.is_sparse() && other.is_sparse() && same_sizes(self.sym_sizes(), other.sym_sizes()) &&
                     self.sparse_dim() == other.sparse_dim();
  if (!plain || (is_coalesced(self) && is_coalesced(other)) || stored_count(self) == 0 || stored_count(other) == 0)
    return std::nullopt;
  const bool keeps_other = is_coalesced(self) || (!is_coalesced(other) && stored_count(self) >= stored_count(other));
  const ScalarType dtype = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  require_kernel(dtype, kNumbers | kB8 | kC32);
  return written(with_structure_of(keeps_other ? other : self, dtype));
}

Answer softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  if (!is_coalesced(self) || half_to_float || stored_count(self) == 0) return std::nullopt;
  wrap_dim(dim, self);
  require_kernel(self.scalar_type(), kFullFloats);
  return with_structure_of(self, self.scalar_type());
}

Answer softmax_backward(const Tensor& grad, const Tensor& output, int64_t dim) {
  return is_coalesced(grad) ? softmax(output, dim, /*half_to_float=*/false) : std::nullopt;
}

Tensor sampled_addmm(const Tensor& self, const Tensor& left, const Tensor& right) {
  require(self.layout() == at::kSparseCsr && !is_sparse(left) && !is_sparse(right),
          "takes a CSR tensor and two dense ones");
  require_same_dtype(self, left);
  require_sizes(self, left.matmul(right).sym_sizes(), "self");
  if (stored_count(self) != 0) require_kernel(self.scalar_type(), kLapack);
  return written(with_structure_of(self, self.scalar_type()));
}

auto mm_reduce(const Tensor& self, const Tensor& other, std::string_view reduce) {
  require(
      self.layout() == at::kSparseCsr && self.dim() == 2 && other.dim() == 2 && self.sym_size(1) == other.sym_size(0),
      "can't multiply {} by {}", self, other);
  const bool picks = reduce == "amax" || reduce == "amin" || reduce == "max" || reduce == "min";
  require(picks || reduce == "sum" || reduce == "mean", "{} is no reduction", reduce);
  const bool has_elements = stored_count(self) != 0;
  if (has_elements) require_kernel(self.scalar_type(), kFloats);
  const Sizes sizes{self.sym_size(0), other.sym_size(1)};
  const bool saves_picks =
      picks && has_elements && c10::GradMode::is_enabled() && (self.requires_grad() || other.requires_grad());
  return std::tuple{dense(sizes, other.scalar_type()),
                    dense(saves_picks ? sizes : Sizes{0}, parts_of(self)[1].scalar_type())};
}

Answer sparse_matmul(const Tensor& self, const Tensor& other) {
  if (self.dim() != 2 || other.dim() != 2 || (stored_count(self) != 0 && stored_count(other) != 0)) return std::nullopt;
  require_kernel(self.scalar_type(), kLapack);
  return without_elements({self.sym_size(0), other.sym_size(1)}, self);
}

}  // namespace

FAKECHECK_RULES(sparse_arithmetic) {
  for (const Flavour flavour : {Flavour::kSparse, Flavour::kCompressed}) {
    rule("addmm addmm.out addmm_", addmm).on(flavour);
    rule("add.Tensor add.out add_.Tensor", add).on(flavour);
  }
  rule("addmv.out", addmv).on(Flavour::kCompressed);
  rule("bmm bmm.out", bmm).on(Flavour::kSparse);
  rule("mul.Tensor mul.out mul_.Tensor", mul).on(Flavour::kSparse);
  rule("_sparse_softmax _sparse_log_softmax", softmax).on(Flavour::kSparse);
  rule("_sparse_softmax_backward_data _sparse_log_softmax_backward_data", softmax_backward).on(Flavour::kSparse);
  rule("sparse_sampled_addmm sparse_sampled_addmm.out", sampled_addmm).on(Flavour::kCompressed);
  rule("_sparse_mm_reduce_impl", mm_reduce).on(Flavour::kCompressed);
  rule("_sparse_sparse_matmul", sparse_matmul).on(Flavour::kSparse);
  checked("hspmm hspmm.out").on(Flavour::kSparse).check([](const Tensor& self) {
    if (stored_count(self) != 0) require_kernel(self.scalar_type(), kNumbers);
  });
  rule("sspaddmm.out", [] { fail("takes only sparse tensors"); });
}

}  // namespace fakecheck::fake
