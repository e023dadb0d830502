// To and from sparse layouts.
#include "fake/rules/sparse.h"

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/out/out.h"
#include "fake/rules/support/target.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using OptionalInt = std::optional<int64_t>;

Ints static_sizes(SizesRef sizes) {
  Ints known;
  for (const SymInt& size : sizes) known.push_back(size.guard_int(__FILE__, __LINE__));
  return known;
}

bool is_blocked(at::Layout layout) { return layout == at::kSparseBsr || layout == at::kSparseBsc; }

/// A coalesced COO tensor like `model`, with `count` elements.
Tensor with_count(const Tensor& model, int64_t sparse_dim, const SymInt& count) {
  const Tensor indices = dense({sparse_dim, count}, at::kLong);
  const Tensor values = dense(concat(count, model.sym_sizes().slice(sparse_dim)), model.scalar_type());
  return sparse_with_symbols(at::kSparse, model.sym_sizes(), {indices, values}, /*coalesced=*/true);
}

Tensor compressed_from_dense(const Tensor& self, at::Layout layout, const Ints& block, int64_t sparse_end) {
  const SizesRef batch = self.sym_sizes().slice(0, sparse_end - 2);
  require(product(batch) != 0, "the batch of {} can't be empty", self);
  Sizes grid(self.sym_sizes().slice(batch.size(), 2));
  for (size_t d = 0; d < block.size(); ++d) grid[d] /= block[d];
  const SymInt count = is_empty(self) ? 0 : data_dependent_size(0, product(grid));
  const bool compresses_rows = layout == at::kSparseCsr || layout == at::kSparseBsr;
  const SymInt lines = grid[compresses_rows ? 0 : 1];
  const Sizes index_sizes = concat(batch, count);
  const Sizes element_sizes = concat(c10::fromIntArrayRefSlow(block), self.sym_sizes().slice(sparse_end));

  const Tensor compressed_indices = dense(concat(batch, lines + 1), at::kLong);
  const Tensor plain_indices = dense(index_sizes, at::kLong);
  const Tensor values = dense(concat(index_sizes, element_sizes), self.scalar_type());
  return sparse_with_symbols(layout, self.sym_sizes(), {compressed_indices, plain_indices, values},
                             /*coalesced=*/false);
}

// Mirrors dense_to_sparse (TensorConversions.cpp).
// Zeros are not stored, so the count depends on data.
Tensor from_dense(const Tensor& self, at::Layout layout, const std::optional<Ints>& block, OptionalInt dense_dim) {
  require(layout != at::kStrided, "the layout must be a sparse one");
  require(block.has_value() == is_blocked(layout), "layout {} {} a block size", layout, block ? "takes no" : "needs");
  const int64_t sparse_end = self.dim() - dense_dim.value_or(0);
  const int64_t fewest_sparse_dims = layout == at::kSparse ? std::min<int64_t>(self.dim(), 1) : 2;
  require(sparse_end <= self.dim() && sparse_end >= fewest_sparse_dims,
          "{} can't have {} dense dimensions in layout {}", self, dense_dim.value_or(0), layout);
  require(!block || block->size() == 2, "expected a blocksize of two numbers");
  for (int64_t d = 0; block && d < 2; ++d) {
    require((*block)[d] > 0 && self.sym_size(sparse_end - 2 + d) % (*block)[d] == 0,
            "blocksize {} doesn't divide the sparse sizes of {}", *block, self);
  }
  if (layout != at::kSparse) return compressed_from_dense(self, layout, block.value_or(Ints()), sparse_end);
  require_kernel(self.scalar_type(), "sparse-add");
  const SymInt most = product(self.sym_sizes().slice(0, sparse_end));
  return with_count(self, sparse_end, is_empty(self) ? 0 : data_dependent_size(0, most));
}

// Mirrors dense_to_sparse_csr and dense_to_sparse_csc (TensorConversions.cpp).
template <at::Layout kLayout>
Tensor dense_to_compressed(const Tensor& self, OptionalInt dense_dim) {
  return from_dense(self, kLayout, /*block=*/std::nullopt, dense_dim);
}

// Mirrors dense_to_sparse_bsr and dense_to_sparse_bsc (TensorConversions.cpp).
template <at::Layout kLayout>
Tensor dense_to_blocked(const Tensor& self, const Ints& block, OptionalInt dense_dim) {
  return from_dense(self, kLayout, block, dense_dim);
}

// Mirrors sparse_to_dense and sparse_compressed_to_dense (TensorConversions.cpp).
Tensor to_dense(const Tensor& self, std::optional<ScalarType> dtype) {
  require(!dtype, "the dtype argument is not supported for a sparse tensor");
  if (self.is_sparse()) {
    require_addable(self, self.scalar_type());
  } else if (self.dense_dim() == 0 && !is_blocked(self.layout())) {
    require_kernel(self.scalar_type(), "sparse");
  } else if (stored_count(self) != 0) {
    require_kernel(self.scalar_type(), "sparse-stored");
  }
  return dense(self.sym_sizes(), self.scalar_type());
}

// Mirrors coo_to_sparse_csc, coo_to_sparse_bsr and coo_to_sparse_bsc (TensorConversions.cpp).
// Only a change of block size, or the sum of repeated elements, can change the count.
template <at::Layout kLayout>
Answer compress(const Tensor& self, const c10::IValue& block_or_dense_dim) {
  if (self.dim() != 2 || self.sparse_dim() != 2 || self.layout() == kLayout) return std::nullopt;
  const SymInt count = stored_count(self);
  const bool count_holds = is_blocked(kLayout) ? count == 0 && self.is_sparse() : is_coalesced(self);
  if (!count_holds) return std::nullopt;
  if (is_blocked(kLayout) || count > 1) require_kernel(self.scalar_type(), "sparse");
  const Sizes block = is_blocked(kLayout) ? detail::unbox(block_or_dense_dim, detail::As<Sizes>{}) : Sizes();
  const int64_t dim = kLayout == at::kSparseBsr ? 0 : 1;
  const SymInt lines = self.sym_size(dim) / (block.empty() ? 1 : block[dim]);
  const Tensor compressed_indices = dense({lines + 1}, at::kLong);
  const Tensor plain_indices = dense({count}, at::kLong);
  const Tensor values = dense(concat(count, block), self.scalar_type());
  return sparse_from(kLayout, self.sizes(), {compressed_indices, plain_indices, values},
                     /*coalesced=*/false);
}

// Mirrors narrow_copy_sparse (TensorShape.cpp), which selects values once it has read the indices.
void check_narrow_copy(const Tensor& self) {
  if (!torch_since(14) && self.dense_dim() == 0) require_kernel(self.scalar_type(), "sparse-values");
}

/// Whether a COO tensor stores so many elements that each slice along the sparse dimension `dim` has one.
bool fills_every_slice(const Tensor& self, int64_t dim) {
  const SizesRef sizes = self.sym_sizes().slice(0, self.sparse_dim());
  const SymInt in_other_slices = product(with_size(sizes, dim, sizes[dim] - 1));
  return in_other_slices == 0 || (is_coalesced(self) && stored_count(self) > in_other_slices);
}

// Mirrors index_select_sparse_cpu (TensorShape.cpp).
Answer index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  if (!self.is_sparse()) return std::nullopt;
  dim = wrap_dim(dim, self);
  if (stored_count(self) != 0) {
    // The CPU gathers the values that it selects. With a dtype that `gather` lacks, a valid call selects none.
    const Dtypes ungathered = kFloat8s | kC32 | (torch_since(14) ? Dtypes() : kWideUnsigned);
    if (!self.is_cpu() || !ungathered.has(self.scalar_type()) || dim >= self.sparse_dim() || is_empty(self)) {
      if (self.dense_dim() == 0) require_kernel(self.scalar_type(), "sparse-values");
      return std::nullopt;
    }
    require(is_empty(index) || !fills_every_slice(self, dim), "not implemented for {} on the CPU", self.scalar_type());
  }
  require(index.dim() == 1 && index.scalar_type() == at::kLong, "the index must be a vector of i64, but is {}", index);
  return without_elements(with_size(self.sym_sizes(), dim, index.sym_size(0)), self);
}

// Mirrors _coalesce_sparse_cpu (SparseTensor.cpp).
Answer coalesce(const Tensor& self) {
  if (is_coalesced(self) || stored_count(self) <= 1) return std::nullopt;
  require_kernel(self.scalar_type(), "sparse");
  if (self.scalar_type() == at::kComplexHalf && self.is_cpu()) {
    // The CPU can't add c32 elements, so a valid call has no repeated ones.
    const SymInt most = product(self.sym_sizes().slice(0, self.sparse_dim()));
    require(stored_count(self) <= most, "can't add up the repeated elements of {}", self);
    return with_structure_of(self, self.scalar_type())._coalesced_(true);
  }
  // A sparse kernel that calls coalesce can't take a symbolic count. Such a call goes to LibTorch's kernel, which
  // refuses in a way that lets the caller's checks run.
  const bool takes_symbols = mode_of(self)->env != nullptr && this_thread().call->outer == nullptr;
  if (!takes_symbols) return std::nullopt;
  return with_count(self, self.sparse_dim(), data_dependent_size(1, stored_count(self)));
}

// Mirrors spdiags (SparseFactories.cpp).
void from_diagonals(const Tensor& diagonals, const Tensor& offsets, const Ints& sizes) {
  require_rank(diagonals, 1, 2, "diagonals");
  require_dtype(offsets, at::kLong, "offsets");
  const SymInt count = diagonals.dim() == 2 ? diagonals.sym_size(0) : 1;
  require(offsets.dim() <= 1 && offsets.sym_numel() == count, "expected an offset for each diagonal of {}, but got {}",
          diagonals, offsets);
  require(sizes.size() == 2, "the result must be a matrix, but the sizes are {}", sizes);
  require_kernel(diagonals.scalar_type(), "sparse");
  refuse_dynamic_shape();
}

/// The functional overload refuses before its result is held against `out`.
void require_out_like(const Out& out, const Tensor& self) {
  require(out->layout() != at::kStrided, "a sparse result can't be copied to the strided {}", *out);
  require_same_device(self, *out);
  require_same_dtype(self, *out);
}

/// The kernel reads the indices before it looks at their devices.
void require_parts_on_one_device(const Tensor& compressed, const Tensor& plain, const Tensor& values) {
  require_same_device(compressed, values);
  require_same_device(plain, values);
}

// Mirrors _validate_compressed_sparse_indices_cpu (ValidateCompressedIndicesKernel.cpp).
// Its other checks depend on data.
void validate_compressed(bool /*by_rows*/, const Tensor& compressed, const Tensor& plain, int64_t lines,
                         int64_t /*width*/, int64_t count) {
  require_same_dtype(compressed, plain);
  require(size_at(compressed, -1) - 1 == lines, "expected {} + 1 compressed indices, but got {}", lines, compressed);
  require(size_at(plain, -1) == count, "expected {} plain indices, but got {}", count, plain);
}

}  // namespace

void require_addable(const Tensor& sparse, ScalarType dtype) {
  if (stored_count(sparse) == 0) return;
  // BLAS adds the slices of a hybrid tensor, and elements that may repeat.
  const bool by_blas =
      sparse.is_sparse() && (sparse.dense_dim() > 0 || (!is_coalesced(sparse) && stored_count(sparse) > 1));
  require_kernel(dtype, by_blas ? "sparse-blas" : "sparse");
}

Tensor without_elements(const Sizes& sizes, const Tensor& model) {
  const int64_t sparse_dim = model.sparse_dim();
  const Tensors parts{dense({sparse_dim, 0}, at::kLong),
                      dense(concat({0}, SizesRef(sizes).slice(sparse_dim)), model.scalar_type())};
  return sparse_from(at::kSparse, static_sizes(sizes), parts, /*coalesced=*/true);
}

FAKECHECK_RULES(sparse) {
  rule("_to_sparse",
       [](const Tensor& self, std::optional<at::Layout> layout, const std::optional<Ints>& block,
          OptionalInt dense_dim) { return from_dense(self, layout.value_or(at::kSparse), block, dense_dim); });
  rule("_to_sparse.sparse_dim", [](const Tensor& self, int64_t sparse_dim) {
    return from_dense(self, at::kSparse, /*block=*/std::nullopt, self.dim() - sparse_dim);
  });
  rule("_to_sparse_csr", dense_to_compressed<at::kSparseCsr>);
  rule("_to_sparse_csc", dense_to_compressed<at::kSparseCsc>);
  rule("_to_sparse_bsr", dense_to_blocked<at::kSparseBsr>);
  rule("_to_sparse_bsc", dense_to_blocked<at::kSparseBsc>);
  rule("_validate_compressed_sparse_indices", validate_compressed);
  rule("_coalesce", coalesce).on(Flavour::kSparse);
  checked("sparse_compressed_tensor.comp_plain_value").check(require_parts_on_one_device).on(Flavour::kCompressed);
  rule("_spdiags", from_diagonals);
  rule("_to_sparse_csc", compress<at::kSparseCsc>).on(Flavour::kSparse);
  rule("_to_sparse_bsr", compress<at::kSparseBsr>).on(Flavour::kSparse);
  rule("_to_sparse_bsc", compress<at::kSparseBsc>).on(Flavour::kSparse);
  rule("index_select", index_select).on(Flavour::kSparse);
  checked("narrow_copy").check(check_narrow_copy).on(Flavour::kSparse);
  for (const Flavour flavour : {Flavour::kSparse, Flavour::kCompressed}) rule("_to_dense", to_dense).on(flavour);
  for (const Flavour flavour : {Flavour::kStrided, Flavour::kSparse, Flavour::kCompressed}) {
    checked(
        "_to_sparse.out _to_sparse.sparse_dim_out _to_sparse_csr.out _to_sparse_csc.out _to_sparse_bsr.out "
        "_to_sparse_bsc.out _spdiags.out")
        .check(require_out_like)
        .on(flavour);
  }
}

}  // namespace fakecheck::fake
