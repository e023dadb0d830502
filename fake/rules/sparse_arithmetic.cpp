// Sparse kernels that loop over data, although metadata decides their result. LibTorch's own kernels answer the rest.
#include <ATen/ops/addmm.h>
#include <ATen/ops/addmv.h>
#include <ATen/ops/bmm.h>
#include <c10/core/GradMode.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/out/out.h"
#include "fake/dispatch/plan.h"
#include "fake/rules/sparse.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/overloads.h"
#include "fake/rules/support/target.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

Tensor as_dense(const Tensor& tensor) {
  return is_sparse(tensor) ? dense(tensor.sym_sizes(), tensor.scalar_type()) : tensor;
}

/// `result`, or the tensor that the call writes it to.
Tensor written(const Out& out, const Tensor& result) {
  if (!out) return result;
  require(out->layout() == result.layout(), "can't write a result of layout {} to {}", result.layout(), *out);
  if (is_sparse(*out)) return out->copy_(result);
  resize(*out, result.sym_sizes());
  return *out;
}

/// A dense f32 stand-in for a factor, on which the dense op checks the sizes.
Tensor as_dense_f32(const Tensor& tensor) { return like(as_dense(tensor), at::kFloat); }

/// As `written`, for a contiguous result that is `product` in `dtype`.
Tensor written_contiguous(const Out& out, const Tensor& product, ScalarType dtype) {
  return written(out, like(product.to(dtype), MemoryFormat::Contiguous));
}

/// A matrix that stores nothing leaves only `self` to scale, and a compressed one not even that if `beta` is 0.
void require_product_kernel(const Tensor& matrix, const Scalar& beta) {
  if (stored_count(matrix) != 0) {
    require_kernel(matrix.scalar_type(), matrix.is_sparse() ? "coo-product" : "compressed-product");
  } else if (matrix.is_sparse() || !beta.equal(0)) {
    require_kernel(matrix.scalar_type(), "empty-product");
  }
}

// Mirrors addmm_out_sparse_dense_cpu (SparseTensorMath.cpp) and addmm_out_sparse_compressed_cpu.
Answer addmm(const Out& out, const Tensor& self, const Tensor& left, const Tensor& right, const Scalar& beta) {
  if (is_sparse(self) || is_sparse(left) == is_sparse(right)) return std::nullopt;
  const Tensor& matrix = is_sparse(left) ? left : right;
  if (matrix.is_sparse() || stored_count(matrix) != 0) {
    require_product_kernel(matrix, beta);
  } else if (!beta.equal(0)) {
    like(self).mul_(beta);  // rejects a `beta` that can't scale this dtype
  }
  const Tensor product = at::addmm(self.to(at::kFloat), as_dense_f32(left), as_dense_f32(right));
  return written_contiguous(out, product, self.scalar_type());
}

// Mirrors addmv_out_sparse_compressed (SparseBlas.cpp).
Tensor addmv(const Out& out, const Tensor& self, const Tensor& matrix, const Tensor& vector, const Scalar& beta) {
  require_product_kernel(matrix, beta);
  const Tensor product = at::addmv(self.to(at::kFloat), as_dense_f32(matrix), vector.to(at::kFloat));
  return written_contiguous(out, product, self.scalar_type());
}

// Mirrors bmm_out_sparse_cpu (SparseTensorMath.cpp).
Tensor bmm(const Out& out, const Tensor& left, const Tensor& right) {
  require(is_sparse(left) && !is_sparse(right), "expected a sparse tensor and then a dense one");
  if (stored_count(left) != 0) require_kernel(left.scalar_type(), "sparse-product");
  const Tensor product = at::bmm(as_dense_f32(left), right.to(at::kFloat));
  return written_contiguous(out, product, right.scalar_type());
}

// Mirrors add_out_sparse_cpu (SparseTensorMath.cpp) and add_out_sparse_compressed_cpu (SparseCsrTensorMath.cpp).
Answer add(const Out& out, const Tensor& self, const Tensor& other) {
  if (is_sparse(self)) {
    const bool merges = self.is_sparse() && other.is_sparse() && stored_count(self) != 0 && stored_count(other) != 0;
    if (merges && parts_of(self).back().is_contiguous() && parts_of(other).back().is_contiguous())
      require_kernel(c10::promoteTypes(self.scalar_type(), other.scalar_type()), "sparse-promoted");
    return std::nullopt;
  }
  require_sizes(other, self.sym_sizes(), "other");
  const ScalarType dtype = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  require_addable(other, dtype);
  if (!other.is_sparse() && out)
    require(out->is_contiguous(), "the tensor written to must be contiguous, but is {}", *out);
  return written(out, dense(self.sym_sizes(), dtype));
}

// Mirrors mul_out_sparse_cpu (SparseTensorMath.cpp).
// Unless both are coalesced, the kernel keeps every element of one operand, and looks it up in the other.
Answer mul(const Out& out, const Tensor& self, const Tensor& other) {
  // LibTorch's kernel for the CPU rejects other devices. CUDA's makes the same results.
  if (on_cuda()) {
    const Tensor product = self.cpu().mul(other.cpu()).to(call_device());
    const Tensor values = like(parts_of(product).back());
    values.mul(values);  // rejects a dtype that CUDA can't multiply
    return written(out, product);
  }
  const bool are_alike = self.is_sparse() && other.is_sparse() && same_sizes(self.sym_sizes(), other.sym_sizes()) &&
                         self.sparse_dim() == other.sparse_dim();
  if (!are_alike || stored_count(self) == 0 || stored_count(other) == 0) return std::nullopt;
  const ScalarType dtype = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  if (is_coalesced(self) && is_coalesced(other)) {
    // A hybrid tensor's dtype matters once two elements meet, as they must if there are more elements than positions.
    const SizesRef sparse_sizes = self.sym_sizes().slice(0, self.sparse_dim());
    const bool may_miss = self.dense_dim() > 0 && stored_count(self) + stored_count(other) <= product(sparse_sizes);
    if (!may_miss) require_kernel(dtype, "sparse-matching");
    require(!out || out->is_sparse(), "can't write a sparse result to {}", *out);
    if (!(kSparseKernels - kB8).has(dtype) && self.is_cpu())
      return written(out, without_elements(sizes_of(self), self).to(dtype));
    return std::nullopt;
  }
  const bool keeps_other = is_coalesced(self) || (!is_coalesced(other) && stored_count(self) >= stored_count(other));
  require_kernel(dtype, "sparse");
  return written(out, with_structure_of(keeps_other ? other : self, dtype));
}

// Mirrors softmax_sparse_cpu and log_softmax_sparse_cpu (sparse/SoftMax.cpp).
Answer softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  if (half_to_float) return std::nullopt;
  wrap_dim(dim, self);
  require_kernel(self.scalar_type(), "sparse");
  return with_structure_of(self.coalesce(), self.scalar_type());
}

// Mirrors softmax_backward_sparse_cpu and log_softmax_backward_sparse_cpu (sparse/SoftMax.cpp).
Answer softmax_backward(const Tensor& grad, const Tensor& output, int64_t dim) {
  return is_coalesced(grad) ? softmax(output, dim, /*half_to_float=*/false) : std::nullopt;
}

/// A compressed tensor that stores as many elements as `model`, with i64 indices.
Tensor with_long_indices(const Tensor& model, ScalarType dtype) {
  Tensors parts = parts_of(model);
  for (Tensor& part : parts) part = dense(part.sym_sizes(), &part == &parts.back() ? dtype : at::kLong);
  return sparse_from(model.layout(), model.sizes(), parts, /*coalesced=*/false);
}

// Mirrors sparse_sampled_addmm_out_sparse_csr_cpu (SparseBlas.cpp).
Tensor sampled_addmm(const Out& out, const Tensor& self, const Tensor& left, const Tensor& right) {
  require(self.layout() == at::kSparseCsr && !is_sparse(left) && !is_sparse(right),
          "expected a CSR tensor and two dense ones");
  require_same_dtype(self, left);
  require_sizes(self, left.matmul(right).sym_sizes(), "self");
  require_kernel(self.scalar_type(), "sparse");
  // The result starts out empty, with i64 indices.
  return written(out, with_long_indices(self, self.scalar_type()));
}

// Mirrors sparse_mask_sparse_compressed (SparseCsrTensorMath.cpp).
// The kernel makes a dense mask and compresses `self` by it, which stores the mask's elements again.
Answer compressed_mask(const Tensor& self, const Tensor& mask) {
  if (is_sparse(self) || is_empty(mask) || stored_count(mask) == 0) return std::nullopt;
  require_sizes(self, mask.sym_sizes(), "self");
  require_kernel(self.scalar_type(), "compressed");
  return with_long_indices(mask, self.scalar_type());
}

// Mirrors _sparse_mm_reduce_impl_sparse_csr_cpu (SparseCsrTensorMath.cpp).
auto mm_reduce(const Tensor& self, const Tensor& other, std::string_view reduce) {
  const bool are_matrices = self.layout() == at::kSparseCsr && self.dim() == 2 && other.dim() == 2;
  require(are_matrices && self.sym_size(1) == other.sym_size(0), "can't multiply {} by {}", self, other);
  const bool is_min_or_max = reduce == "amax" || reduce == "amin" || reduce == "max" || reduce == "min";
  require(is_min_or_max || reduce == "sum" || reduce == "mean",
          "expected reduce to be sum, mean, amax or amin, but got {}", reduce);
  const bool has_elements = stored_count(self) != 0;
  if (has_elements) require_kernel(self.scalar_type(), "sparse");
  const Sizes sizes{self.sym_size(0), other.sym_size(1)};
  const bool saves_arg_out =
      is_min_or_max && has_elements && c10::GradMode::is_enabled() && (self.requires_grad() || other.requires_grad());
  return std::tuple{dense(sizes, other.scalar_type()),
                    dense(saves_arg_out ? sizes : Sizes{0}, parts_of(self)[1].scalar_type())};
}

// Mirrors sparse_sparse_matmul_cpu (SparseMatMul.cpp), where an operand stores nothing.
Answer sparse_matmul(const Tensor& self, const Tensor& other) {
  if (self.dim() != 2 || other.dim() != 2 || (stored_count(self) != 0 && stored_count(other) != 0)) return std::nullopt;
  require_kernel(self.scalar_type(), "sparse");
  return without_elements({self.sym_size(0), other.sym_size(1)}, self);
}

// Mirrors _sspaddmm_out_cpu (SparseTensorMath.cpp).
// Each row of `left` that stores something adds a full row to the elements of `self`.
Tensor sspaddmm(const Out& out, const Tensor& self, const Tensor& left, const Tensor& right) {
  require(self.is_sparse() && left.is_sparse() && left.sparse_dim() == 2 && !is_sparse(right),
          "expected two COO matrices and a dense one");
  const Sizes sizes = sizes_of(as_dense_f32(left).mm(right.to(at::kFloat)));
  if (!self.is_same(*out)) require_sizes(self, sizes, "self");
  require_kernel(left.scalar_type(), "sparse");
  if (stored_count(left) > 1 && !is_empty(right)) refuse_dynamic_shape();
  const SymInt count = stored_count(self) + stored_count(left) * sizes[1];
  const Tensors parts{dense({2, count}, at::kLong), dense({count}, left.scalar_type())};
  return written(out, sparse_from(at::kSparse, {left.size(0), right.size(1)}, parts, /*coalesced=*/count < 2));
}

// Mirrors sparse_mask_projection (SparseTensor.cpp).
Answer mask_projection(const Tensor& self, const Tensor& mask) {
  const bool intersects = self.is_sparse() && mask.is_sparse() && !self.is_same(mask) && stored_count(self) != 0 &&
                          stored_count(mask) != 0 && same_sizes(self.sym_sizes(), mask.sym_sizes());
  if (!intersects) return std::nullopt;
  require_kernel(self.scalar_type(), "sparse");
  return with_structure_of(self, self.scalar_type());
}

// Mirrors _sparse_mm_reduce_impl_backward_sparse_csr_cpu (SparseCsrTensorMath.cpp).
auto mm_reduce_backward(const Tensor& self, const Tensor& grad, const Tensor& other, std::string_view reduce,
                        const Tensor& /*arg_out*/, const OutputMask<2>& wanted) {
  const auto [product, arg_out] = mm_reduce(with_structure_of(self, at::kFloat), other, reduce);
  require_sizes(grad, product.sym_sizes(), "grad_out");
  if (wanted[0] || wanted[1]) require_kernel(other.scalar_type(), "sparse");
  return std::tuple{wanted[0] ? with_structure_of(self, self.scalar_type()) : Tensor(),
                    wanted[1] ? dense(other.sym_sizes(), other.scalar_type()) : Tensor()};
}

// Mirrors _sparse_sum_backward_cpu (SparseTensorMath.cpp).
// Each element of `self` looks its gradient up in `grad`.
Answer sum_backward(const Tensor& grad, const Tensor& self) {
  if (!grad.is_sparse() || !self.is_sparse() || stored_count(grad) == 0) return std::nullopt;
  if (!is_coalesced(grad) && stored_count(grad) > 1) require_kernel(grad.scalar_type(), "sparse-coalesce");
  return with_structure_of(self.coalesce(), grad.scalar_type());
}

// Mirrors triangular_solve_out_sparse_csr_cpu (SparseBlas.cpp).
auto triangular_solve(const Out& out, const Tensor& right, const Tensor& matrix) {
  require(is_sparse(matrix) && !is_sparse(right), "expected a dense tensor and then a compressed matrix");
  require_rank(right, 2, 2, "b");
  require_sizes(matrix, {right.sym_size(0), right.sym_size(0)}, "A");
  require_same_dtype(right, matrix);
  // The kernel resizes nothing. With nothing to solve, it fills the destination with NaN.
  if (is_empty(*out) || stored_count(matrix) == 0) {
    require_fits(NAN, matrix.scalar_type());
  } else {
    require_sizes(*out, right.sym_sizes(), "X");
    require_kernel(matrix.scalar_type());
  }
  return std::tuple{out[0], out[1]};
}

// Mirrors norm_sparse (SparseTensorMath.cpp) and linalg_vector_norm_sparse (ReduceOps.cpp).
// They coalesce their input, and their dense result doesn't depend on how many elements that leaves.
void norm_of_uncoalesced(Arguments args, Results& results) {
  const Tensor& self = args[0].toTensor();
  if (!self.is_sparse() || is_coalesced(self) || stored_count(self) <= 1) return;
  require_kernel(self.scalar_type(), "sparse");
  torch::jit::Stack stack = args.vec();
  stack[0] = with_structure_of(self, self.scalar_type())._coalesced_(true);
  overload_named(this_thread().call->plan.name).callBoxed(stack);
  results.append(stack.begin(), stack.end());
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
  rule("_sparse_mm_reduce_impl_backward", mm_reduce_backward).on(Flavour::kCompressed);
  rule("sparse_mask", compressed_mask).on(Flavour::kCompressed);
  rule("_sparse_mask_projection", mask_projection).on(Flavour::kSparse);
  rule("_sparse_sum_backward", sum_backward).on(Flavour::kSparse);
  rule("triangular_solve.X", triangular_solve).on(Flavour::kCompressed);
  rule("native_norm native_norm.ScalarOpt_dim_dtype linalg_vector_norm", Kernel(norm_of_uncoalesced))
      .on(Flavour::kSparse);
  rule("_sparse_sparse_matmul", sparse_matmul).on(Flavour::kSparse);
  checked("hspmm hspmm.out").on(Flavour::kSparse).check([](const Tensor& self) {
    if (stored_count(self) != 0) require_kernel(self.scalar_type(), "sparse-stored");
  });
  rule("sspaddmm.out", sspaddmm).on(Flavour::kSparse);
  rule("sspaddmm.out", [] { fail("expected only sparse tensors"); });
}

}  // namespace fakecheck::fake
