// Reading and writing elements by one index tensor or one mask.
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

constexpr Dtypes kIndices = Dtypes(at::kInt) | at::kLong;

/// These kernels see a 0-dim tensor as one of sizes [1].
Sizes at_least_1d(const Tensor& tensor) { return tensor.dim() == 0 ? Sizes{1} : sizes_of(tensor); }

/// The sizes of `tensor`, with a slice along `dim` for each element of `index`.
Sizes indexed_sizes(const Tensor& tensor, int64_t dim, const Tensor& index) {
  return with_size(tensor.sym_sizes(), wrap_dim(dim, tensor), index.sym_numel());
}

/// No index is in range for an empty dimension, whatever the data. CUDA leaves that check to the device.
void require_indexable(const Tensor& self, int64_t dim) {
  require(on_cuda() || size_at(self, dim) != 0, "can't index the empty dimension {} of {}", dim, self);
}

/// `index` is no larger than `tensor` in any dimension but `except`.
void require_within(const Tensor& index, const Tensor& tensor, int64_t except) {
  const Sizes inner = at_least_1d(index);
  const Sizes outer = at_least_1d(tensor);
  require(inner.size() == outer.size(), "the index {} and {} must have the same rank", index, tensor);
  for (int64_t d = 0; d < std::ssize(inner); ++d) {
    if (d != except) require(inner[d].sym_le(outer[d]), "the index {} exceeds {} in dimension {}", index, tensor, d);
  }
}

void require_scatter_index(const Tensor& self, int64_t dim, const Tensor& index, bool runs_own_kernel = true) {
  dim = wrap_dim(dim, self);
  if (is_empty(index)) return;
  require_dtype(index, kIndices, "index");
  require_within(index, self, dim);
  require_indexable(self, dim);
  if (runs_own_kernel) require_kernel(self.scalar_type());
}

/// The kernels view `tensor` with these sizes and a stride of 0 in `dim`. An empty one may lack the storage for that.
void require_storage_for(const Tensor& tensor, int64_t dim, SizesRef sizes) {
  if (is_empty(tensor)) tensor.as_strided_symint(sizes, with_size(tensor.sym_strides(), wrap_dim(dim, tensor), 0));
}

void require_storage_for(const Tensor& tensor, int64_t dim, const Tensor& index) {
  if (!is_empty(index)) require_storage_for(tensor, dim, at_least_1d(index));
}

void require_storage_for_slices(const Out& out, const Tensor& result, int64_t dim, const Tensor& index) {
  if (!is_empty(result)) return;
  const Tensor& written = out ? *out : result;
  require_storage_for(written, dim, indexed_sizes(result, dim, index));
}

// Mirrors the meta function of gather (TensorAdvancedIndexing.cpp).
Tensor gather(const Out& out, const Tensor& self, int64_t dim, const Tensor& index) {
  require_scatter_index(self, dim, index);
  require_storage_for(self, dim, index);
  Tensor result = out.checked_for_overlap(dense(index.sym_sizes(), self.scalar_type()), Overlap::kAny, {self});
  return out.checked_for_overlap(result, Overlap::kPartial, {index});
}

/// `index_put_` can't index a 0-dim tensor.
void require_deterministic_index(const Tensor& self) {
  require(self.dim() > 0, "with deterministic algorithms, CUDA can't index the 0-dim tensor {}", self);
}

/// How the deterministic kernel of CUDA uses `index_put_`.
enum class Put : uint8_t { kNever, kReplaces, kAccumulates };

/// Integers add up to the same in any order.
Put put_for_sums(const Tensor& self) { return is_integral(self.scalar_type()) ? Put::kNever : Put::kAccumulates; }

Tensor scattered(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& source,
                 Put put) {
  const bool puts = put != Put::kNever && source.isTensor() && deterministic_on_cuda();
  require_scatter_index(self, dim, index, /*runs_own_kernel=*/!puts);
  require_separate(*out, {index});
  if (source.isTensor()) {
    require_same_dtype(self, source.toTensor());
    require_separate(*out, {source.toTensor()});
    if (!is_empty(index)) require_within(index, source.toTensor(), /*except=*/-1);
  } else if (!is_empty(index)) {
    require_fits(source.toScalar(), self.scalar_type());
  }
  Tensor result = out.checked_for_overlap(like(self, MemoryFormat::Contiguous), Overlap::kPartial, {self});
  if (!puts) {
    require_storage_for(out ? *out : result, dim, index);
  } else if (!is_empty(index)) {
    require_deterministic_index(self);
    const Tensor places = dense({index.sym_numel()}, at::kLong);
    dense({self.sym_numel()}, self.scalar_type())
        .index_put_({places}, like(places, self.scalar_type()), put == Put::kAccumulates);
  }
  return result;
}

// Mirrors the meta functions of scatter.src and scatter.value (TensorAdvancedIndexing.cpp).
Tensor scatter(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& source) {
  return scattered(out, self, dim, index, source, Put::kReplaces);
}

// Mirrors the meta function of scatter_add (TensorAdvancedIndexing.cpp).
Tensor scatter_add(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& source) {
  return scattered(out, self, dim, index, source, put_for_sums(self));
}

/// CUDA multiplies by atomic operations, which fewer dtypes have.
void require_product_kernel(const Tensor& self, const Tensor& index) {
  if (on_cuda() && !is_empty(index)) require_kernel(self.scalar_type(), "product");
}

// Mirrors the meta functions of scatter.reduce and scatter.value_reduce (TensorAdvancedIndexing.cpp).
Tensor scatter_legacy(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& source,
                      std::string_view reduce) {
  require(reduce == "add" || reduce == "multiply", "expected reduce to be add or multiply, but got {}", reduce);
  if (reduce == "multiply") require_product_kernel(self, index);
  const Put put = reduce == "add" ? put_for_sums(self) : Put::kNever;
  if (put == Put::kNever && source.isTensor() && !is_empty(index)) nondeterministic_on_cuda();
  return scattered(out, self, dim, index, source, put);
}

// Mirrors the meta function of scatter_reduce.two (TensorAdvancedIndexing.cpp).
Tensor scatter_reduce(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& source,
                      std::string_view reduce, bool include_self) {
  const bool is_min_or_max = reduce == "amax" || reduce == "amin" || reduce == "max" || reduce == "min";
  require(is_min_or_max || reduce == "sum" || reduce == "prod" || reduce == "mean",
          "expected reduce to be sum, prod, mean, amax or amin, but got {}", reduce);
  if (!include_self && !is_empty(index)) require_kernel(self.scalar_type(), "without-self");
  if (reduce == "mean") require_kernel(self.scalar_type(), "mean");
  if (reduce == "prod") require_product_kernel(self, index);
  if (reduce == "prod" && !is_empty(index)) nondeterministic_on_cuda();
  if (is_min_or_max && !is_empty(index)) require_kernel(self.scalar_type(), "min-max");
  return scattered(out, self, dim, index, source,
                   reduce == "sum" || reduce == "mean" ? put_for_sums(self) : Put::kNever);
}

void require_vector_index(const Tensor& index, Dtypes dtypes) {
  require_rank(index, 0, 1, "index");
  require_dtype(index, dtypes, "index");
}

/// The CPU kernels build an iterator on the first slices, which may overlap although the whole tensors pass the check.
void require_iterable_slices(const Out& out, const Tensor& read, int64_t dim) {
  if (!out || read.dim() <= 1 || !out->is_alias_of(read) || is_empty(*out) || is_empty(read)) return;
  const Tensor slice = read.select(dim, 0);
  require_iterable(out->select(dim, 0), {slice});
}

// Mirrors index_select_out_cpu_ (TensorAdvancedIndexing.cpp) and index_select_out_cuda (Indexing.cu).
Tensor index_select(const Out& out, const Tensor& self, int64_t dim, const Tensor& index) {
  dim = wrap_dim(dim, self);
  const Sizes sizes = indexed_sizes(self, dim, index);
  // CUDA checks no dtype if the result is empty.
  const bool is_unwritten = on_cuda() && TORCH_GUARD_OR_FALSE(product(sizes).sym_eq(0));
  require_vector_index(index, is_unwritten ? index.scalar_type() : kIndices);
  require(self.dim() > 0 || index.sym_numel() == 1, "expected one index for a 0-dim tensor, but got {}", index);
  require_separate(*out, {self, index});
  if (!on_cuda()) {
    if (self.dim() <= 1) require_kernel(self.scalar_type(), "vector");
    require(size_at(self, dim).sym_ne(0) | index.sym_numel().sym_eq(0), "can't index the empty dimension {} of {}", dim,
            self);
    const bool iterates = out && same_sizes(out->sym_sizes(), sizes) && (dim != 1 || !out->is_contiguous_or_false());
    if (iterates) require_iterable_slices(out, self, dim);
  }
  return dense(sizes, is_unwritten ? out.dtype_or(self.scalar_type()) : self.scalar_type());
}

/// `source` holds a slice of `self` for each index.
Tensor write_slices(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  require_same_dtype(self, source);
  require(dim == 0 || dim < source.dim(), "{} has no dimension {}", source, dim);
  require(index.sym_numel().sym_eq(size_at(source, dim)), "expected an index for each slice of {}, but got {}", source,
          index);
  Tensor result = out.checked_for_overlap(like(self, MemoryFormat::Contiguous), Overlap::kAny, {index, source});
  return out.checked_for_overlap(std::move(result), Overlap::kPartial, {self});
}

Tensor accumulate_slices(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  dim = wrap_dim(dim, self);
  require_vector_index(index, kIndices);
  Tensor result = write_slices(out, self, dim, index, source);
  require_sizes(source, indexed_sizes(self, dim, index), "source");
  return result;
}

bool is_one(const Scalar& alpha) { return !alpha.isBoolean() && is_known(equal_to(alpha, 1)); }

// Mirrors structured_index_add_cpu_out (TensorAdvancedIndexing.cpp).
Tensor index_add(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                 const Scalar& alpha) {
  Tensor result = accumulate_slices(out, self, dim, index, source);
  if (self.dim() > 1 && (is_empty(index) || is_empty(self))) return result;
  // Some calls go to `scatter_add_`, which has more dtypes.
  dim = wrap_dim(dim, self);
  const bool is_first_or_last = self.dim() > 1 && (dim == 0 || dim == self.dim() - 1);
  const bool scatters = is_first_or_last && index.scalar_type() == at::kLong && is_one(alpha);
  require_kernel(self.scalar_type(), scatters ? "scatter" : "main");
  if (!scatters || self.scalar_type() == at::kComplexHalf) require_iterable_slices(out, source, dim);
  require_fits(alpha, self.scalar_type());
  if (!is_empty(index)) require_indexable(self, dim);
  return result;
}

void require_slice_reduction(std::string_view reduce) {
  require(reduce == "prod" || reduce == "mean" || reduce == "amax" || reduce == "amin",
          "expected reduce to be prod, mean, amax or amin, but got {}", reduce);
}

// Mirrors structured_index_reduce_cpu_out (TensorAdvancedIndexing.cpp).
Tensor index_reduce(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                    std::string_view reduce, bool include_self) {
  require_slice_reduction(reduce);
  Tensor result = accumulate_slices(out, self, dim, index, source);
  if (!include_self || self.dim() <= 1) require_kernel(self.scalar_type());
  if (is_empty(index)) return result;
  require_indexable(self, dim);
  // Slices are combined by the elementwise kernels.
  require_iterable_slices(out, source, dim);
  if (reduce != "prod") {
    require_kernel(self.scalar_type(), reduce == "mean" ? "mean" : "slices");
  } else if (self.dim() > 1) {
    result.select(dim, 0).mul(source.select(dim, 0));  // rejects a dtype that `mul` lacks
  }
  return result;
}

bool has_empty_slices(const Tensor& self, int64_t dim) {
  return TORCH_GUARD_OR_FALSE(product(with_size(self.sym_sizes(), wrap_dim(dim, self), 1)).sym_eq(0));
}

/// Whether `index_add` hands an empty tensor to `scatter_add_`.
bool adds_by_scatter(const Tensor& self, int64_t dim, const Tensor& index) {
  return is_empty(self) && wrap_dim(dim, self) == 0 && !self.is_complex() && self.scalar_type() != at::kBool &&
         index.is_contiguous();
}

/// The deterministic kernels of index_add and index_copy. Returns `result`, which is new.
Tensor put_slices(const Tensor& result, int64_t dim, const Tensor& index, const Tensor& source, bool accumulate) {
  require_deterministic_index(result);
  c10::List<std::optional<Tensor>> indices;
  indices.resize(wrap_dim(dim, result));
  indices.push_back(index.to(at::kLong));
  return result.index_put_(indices, source, accumulate);
}

// Mirrors index_add_cuda_impl (Indexing.cu).
Tensor cuda_index_add(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                      const Scalar& alpha) {
  Tensor result = accumulate_slices(out, self, dim, index, source);
  if (deterministic_on_cuda()) return put_slices(result, dim, index, source.mul(alpha), /*accumulate=*/true);
  if (has_empty_slices(self, dim)) return result;
  require_kernel(self.scalar_type());
  require_fits(alpha, self.scalar_type());
  if (is_one(alpha) && adds_by_scatter(self, dim, index)) require_storage_for_slices(out, result, dim, index);
  return result;
}

// Mirrors index_reduce_func_cuda_impl (Indexing.cu).
Tensor cuda_index_reduce(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                         std::string_view reduce, bool include_self) {
  nondeterministic();
  require_slice_reduction(reduce);
  Tensor result = accumulate_slices(out, self, dim, index, source);
  if (!include_self || !has_empty_slices(self, dim)) require_kernel(self.scalar_type());
  if (!include_self || (reduce == "mean" && adds_by_scatter(self, dim, index)))
    require_storage_for_slices(out, result, dim, index);
  if (reduce == "mean" && has_empty_slices(self, dim)) require_kernel(self.scalar_type(), "mean");
  return result;
}

// Mirrors the meta function of index_copy (TensorAdvancedIndexing.cpp).
Tensor index_copy(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  dim = wrap_dim(dim, self);
  require_vector_index(index, at::kLong);
  require(self.dim() == source.dim() || self.dim() * source.dim() == 0, "{} and {} differ in rank", self, source);
  Tensor result = write_slices(out, self, dim, index, source);
  const Sizes slice = with_size(at_least_1d(self), dim, index.sym_numel());
  require(same_sizes(at_least_1d(source), slice), "source must have sizes {}, but is {}", slice, source);
  if (deterministic_on_cuda()) return put_slices(result, dim, index, source, /*accumulate=*/false);
  if (!is_empty(source)) require_indexable(self, dim);
  require_storage_for_slices(out, result, dim, index);
  return result;
}

// Mirrors index_fill_ (TensorAdvancedIndexing.cpp).
Tensor index_fill_(const Out& out, const Tensor& self, int64_t dim, const Tensor& index, const c10::IValue& value) {
  require_vector_index(index, at::kLong);
  require_no_overlap(self, index, Overlap::kAny);
  const Tensor& number = value.isTensor() ? value.toTensor() : wrapped(value.toScalar());
  require_rank(number, 0, 0, "value");
  require(self.is_complex() || !number.is_complex(), "can't fill {} with a complex number", self);
  if (!value.isTensor()) require_fits(value.toScalar(), self.scalar_type());
  if (product(indexed_sizes(self, dim, index)) != 0) require_indexable(self, dim);
  require_storage_for_slices(out, self, dim, index);
  // CUDA reads the value, and calls the Scalar overload.
  return on_cuda() && value.isTensor() ? self.index_fill_(dim, index, 0) : self;
}

// Mirrors take and take_out (TensorAdvancedIndexing.cpp).
Tensor take(const Out& out, const Tensor& self, const Tensor& index) {
  require_dtype(index, at::kLong, "index");
  require(!is_empty(self) || is_empty(index), "can't take from the empty tensor {}", self);
  if (!is_empty(index)) require_kernel(self.scalar_type());
  require_separate(*out, {self, index});
  return out ? elementwise({index}, self.scalar_type()) : dense(index.sym_sizes(), self.scalar_type());
}

// Mirrors put_ (TensorAdvancedIndexing.cpp).
Tensor put_(const Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  if (!accumulate || on_cuda()) nondeterministic();
  require_dtype(index, at::kLong, "index");
  require_same_dtype(self, source);
  require(index.sym_numel().sym_eq(source.sym_numel()), "expected an index for each element of {}, but got {}", source,
          index);
  require(!is_empty(self) || is_empty(index), "can't put elements into the empty tensor {}", self);
  require_separate(self, {index, source});
  if (!is_empty(index)) require_kernel(self.scalar_type());
  return self;
}

void require_mask_of(const Tensor& self, const Tensor& mask) {
  require_dtype(mask, kB8, "mask");
  require(expands_to(mask.sym_sizes(), self.sym_sizes()), "the mask {} doesn't broadcast to {}", mask, self);
}

// Mirrors masked_fill__cpu (TensorAdvancedIndexing.cpp) and masked_fill__cuda (Indexing.cu).
Tensor masked_fill_(const Tensor& self, const Tensor& mask, const c10::IValue& value) {
  require_mask_of(self, mask);
  require_no_overlap(self, mask, Overlap::kPartial);
  if (value.isTensor()) {
    require_rank(value.toTensor(), 0, 0, "value");
    if (on_cuda()) self.masked_fill_(mask, 0);
  } else {
    require_fits(value.toScalar(), self.scalar_type());
  }
  return self;
}

// Mirrors masked_scatter__cpu (TensorAdvancedIndexing.cpp).
Tensor masked_scatter_(const Tensor& self, const Tensor& mask, const Tensor& source) {
  require_mask_of(self, mask);
  require_same_dtype(self, source);
  require_no_internal_overlap(self);
  if (on_cuda() && !is_empty(self)) require_dtype(self, kNumbers | kB8, "self");
  return self;
}

// Mirrors masked_select_cpu (TensorAdvancedIndexing.cpp) and masked_select_cuda (IndexKernel.cpp).
Tensor masked_select(const Out& out, const Tensor& self, const Tensor& mask) {
  require_dtype(mask, kB8, "mask");
  require_separate(*out, {self, mask});
  if (out) require_same_dtype(self, *out);
  // The CPU kernel looks at the dtype only if the mask selects something. With one that it lacks, a valid call selects
  // nothing.
  const bool has_kernel = !self.is_cpu() || !kWideUnsigned.has(self.scalar_type());
  const Sizes sizes = broadcast_sizes(self.sym_sizes(), mask.sym_sizes());
  if (is_empty(self) || is_empty(mask) || !has_kernel) return dense({0}, self.scalar_type());
  const bool mask_is_broadcast = !same_sizes(sizes, mask.sym_sizes());
  const SymInt count = mask_is_broadcast ? data_dependent_size(0, product(sizes)) : nonzero_count(mask);
  return dense({count}, self.scalar_type());
}

// Mirrors masked_scatter_backward_symint (TensorAdvancedIndexing.cpp).
// What the mask selects is padded with zeros, so only a size of -1 depends on data.
Tensor masked_scatter_backward(const Tensor& grad, const Tensor& mask, const Sizes& sizes) {
  require_dtype(mask, kB8, "mask");
  const SymInt most_selected = product(broadcast_sizes(grad.sym_sizes(), mask.sym_sizes()));
  // The kernel joins the zeros on, which it certainly needs if no mask can select enough.
  if (under_autocast() && is_known(product(sizes).sym_gt(most_selected))) require_joinable(grad.scalar_type());
  if (std::ranges::count(sizes, -1) > 0) return grad.masked_select(mask).view_symint(sizes);
  return dense(sizes, grad.scalar_type());
}

// Mirrors nonzero_cpu (TensorAdvancedIndexing.cpp).
Tensor nonzero(const Out& out, const Tensor& self) {
  require_separate(*out, {self});
  if (out) require_dtype(*out, at::kLong, "out");
  const SymInt count = is_empty(self) ? 0 : nonzero_count(self);
  return strided({count, self.dim()}, /*strides=*/{1, count}, at::kLong);
}

// Mirrors nonzero_static_cpu (TensorAdvancedIndexing.cpp).
Tensor nonzero_static(const Out& out, const Tensor& self, const SymInt& size) {
  if (self.dim() > 0 && size != 0) require_kernel(self.scalar_type());
  return out.checked_for_overlap(dense({size, self.dim()}, at::kLong), Overlap::kAny, {self});
}

// Mirrors nonzero_static_out_cuda (Nonzero.cu), which has a bug: an `out=` tensor that it resizes stays transposed.
Tensor cuda_nonzero_static(const Out& out, const Tensor& self, const SymInt& size) {
  require_kernel(self.scalar_type());
  Tensor result = column_major({size, self.dim()}, at::kLong);
  const bool resizes = out && !std::ranges::equal(out->sym_sizes(), result.sym_sizes());
  return resizes ? dense({self.dim(), size}, at::kLong) : out.checked_for_overlap(result);
}

}  // namespace

FAKECHECK_RULES(indexing) {
  rule("gather", gather);
  rule("scatter.src scatter.value", scatter);
  rule("scatter_add", scatter_add);
  rule("scatter.reduce scatter.value_reduce", scatter_legacy);
  rule("scatter_reduce.two", scatter_reduce);
  rule("index_select", index_select);
  rule("index_add", index_add);
  rule("index_reduce", index_reduce);
  rule("index_add", cuda_index_add).on(at::kCUDA);
  rule("index_reduce", cuda_index_reduce).on(at::kCUDA);
  rule("index_copy", index_copy);
  rule("index_fill_.int_Scalar index_fill_.int_Tensor", index_fill_);
  rule("take", take).writes(kStructured);
  rule("put_", put_);
  rule("masked_fill_.Scalar masked_fill_.Tensor", masked_fill_);
  rule("masked_scatter_", masked_scatter_);
  rule("masked_select", masked_select);
  rule("nonzero", nonzero).writes(kStructured);
  rule("nonzero_static", nonzero_static);
  rule("nonzero_static", cuda_nonzero_static).on(at::kCUDA);
  rule("masked_scatter_backward", masked_scatter_backward);
}

}  // namespace fakecheck::fake
