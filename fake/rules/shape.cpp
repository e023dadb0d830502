// Kernels that join, move or mask whole runs of elements.
#include <ATen/TensorUtils.h>
#include <ATen/ops/cat.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/cuda/launch.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/fills.h"
#include "fake/rules/support/iterated.h"

namespace fakecheck::fake {
namespace {

/// `cat` skips a tensor of sizes [0], whatever the others' sizes.
bool is_legacy_empty(const Tensor& tensor) { return tensor.dim() == 1 && is_empty(tensor); }

Sizes joined_sizes(const Tensors& tensors, int64_t dim) {
  const auto first = std::ranges::find_if_not(tensors, is_legacy_empty);
  if (first == tensors.end()) return {0};
  dim = wrap_dim(dim, *first);
  Sizes sizes = sizes_of(*first);
  SymInt total = 0;
  for (const Tensor& tensor : tensors) {
    if (is_legacy_empty(tensor)) continue;
    require_rank(tensor, first->dim(), first->dim(), "each tensor");
    sizes[dim] = tensor.sym_size(dim);
    require_sizes(tensor, sizes, "a tensor");
    total = sum_of({total, sizes[dim]});
  }
  return with_size(sizes, dim, total);
}

// Mirrors the meta function of cat (TensorShape.cpp).
Tensor cat(const Out& out, const Tensors& tensors, int64_t dim) {
  require(!tensors.empty(), "expected at least one tensor");
  MemoryFormat format = tensors.front().suggest_memory_format();
  Operands operands;
  for (const Tensor& tensor : tensors) {
    require(tensor.defined() && tensor.dim() > 0, "a 0-dim or undefined tensor can't be concatenated");
    if (tensor.suggest_memory_format() != format) format = MemoryFormat::Contiguous;
    operands.add(tensor);
  }
  const Sizes sizes = joined_sizes(tensors, dim);
  return out.checked_for_overlap(dense(sizes, common_dtype(operands), format), Overlap::kAny, operands);
}

/// The sizes of a stack of `tensors` along the wrapped `dim`.
Sizes stacked_sizes(const Tensors& tensors, int64_t dim) {
  Sizes sizes = sizes_of(tensors.front());
  for (const Tensor& tensor : tensors) require_sizes(tensor, sizes, "each tensor");
  sizes.insert(sizes.begin() + dim, std::ssize(tensors));
  return sizes;
}

int64_t stacked_dim(const Tensors& tensors, int64_t dim) {
  require(!tensors.empty(), "expected at least one tensor");
  return wrap_dim(dim, tensors.front().dim() + 1);
}

Tensors unsqueezed(Tensors tensors, int64_t dim) {
  stacked_sizes(tensors, stacked_dim(tensors, dim));  // rejects tensors of different sizes
  for (Tensor& tensor : tensors) tensor = tensor.unsqueeze(dim);
  return tensors;
}

// Mirrors _stack (TensorShape.cpp).
Tensor stack_by_unsqueeze(const Out& out, const Tensors& tensors, int64_t dim) {
  return cat(out, unsqueezed(tensors, dim), dim);
}

// Mirrors stack (TensorShape.cpp).
// Unless the new dimension is the last, the kernel joins the tensors as they are, and views the result.
Tensor stack(const Out& out, const Tensors& tensors, int64_t dim) {
  dim = stacked_dim(tensors, dim);
  if (dim == tensors.front().dim()) return stack_by_unsqueeze(out, tensors, dim);
  const Sizes sizes = stacked_sizes(tensors, dim);
  return cat(out, tensors, dim).view_symint(sizes);
}

// Mirrors stack_out (TensorShape.cpp).
Tensor stack_out(const Tensors& tensors, int64_t dim, Tensor out) {
  dim = stacked_dim(tensors, dim);
  if (dim < tensors.front().dim()) {
    resize(out, stacked_sizes(tensors, dim));
    const Tensor& first = tensors.front();
    const Sizes joined = with_size(first.sym_sizes(), dim, first.sym_size(dim) * std::ssize(tensors));
    if (at::detail::computeStride(out.sym_sizes(), out.sym_strides(), at::SymDimVector(SizesRef(joined)))) {
      Tensor view = out.view_symint(joined);
      at::cat_out(view, tensors, dim);
      return out;
    }
  }
  return at::cat_out(out, unsqueezed(tensors, dim), dim);
}

/// Each tensor padded along `dim` to a multiple of `chunks`, with each of its chunks as a row.
Tensors chunks_as_rows(const Out& out, const Tensors& tensors, int64_t dim, int64_t chunks) {
  require(chunks >= 1, "num_chunks must be positive, but is {}", chunks);
  require(!tensors.empty(), "expected at least one tensor");
  const Tensor& first = tensors.front();
  const bool have_one_rank =
      std::ranges::all_of(tensors, [&](const Tensor& each) { return each.dim() == first.dim(); });
  require(dim >= 0 || have_one_rank, "dim can't be negative for tensors of different ranks, but is {}", dim);
  dim = wrap_dim(dim, first);
  Tensors rows;
  for (const Tensor& tensor : tensors) {
    require_rank(tensor, dim + 1, INT64_MAX, "each tensor");
    require(tensor.sym_numel().sym_gt(0), "expected tensors with elements, but got {}", tensor);
    require_same_dtype(first, tensor);
    const SymInt size = tensor.sym_size(dim);
    const SymInt row = product(concat((size - 1) / chunks + 1, tensor.sym_sizes().slice(dim + 1)));
    const Sizes sizes = concat(tensor.sym_sizes().slice(0, dim), {chunks, row});
    // Without padding the rows may be a view, which may look channels-last or overlap `out`.
    const bool may_be_view = (sizes.size() >= 4 || (out && tensor.is_alias_of(*out))) && size % chunks == 0;
    rows.push_back(may_be_view ? tensor.reshape_symint(sizes) : dense(sizes, tensor.scalar_type()));
  }
  return rows;
}

// Mirrors _chunk_cat and _chunk_cat_out (TensorShape.cpp).
Tensor chunk_cat(const Out& out, const Tensors& tensors, int64_t dim, int64_t chunks) {
  const Tensors rows = chunks_as_rows(out, tensors, dim, chunks);
  const auto is_contiguous = [](const Tensor& each) { return each.is_contiguous_or_false(); };
  if (on_cuda() && std::ranges::all_of(tensors, is_contiguous)) {
    const SizesRef sizes = rows.front().sym_sizes();
    require_fits_grid(product(sizes.slice(0, sizes.size() - 2)), "the product of the leading sizes");
    require_fits_grid(chunks, "num_chunks");
    if (!out) return dense(joined_sizes(rows, /*dim=*/-1), rows.front().scalar_type());
  }
  Tensor written = *out;
  return out ? at::cat_out(written, rows, /*dim=*/-1) : at::cat(rows, /*dim=*/-1);
}

// Mirrors block_diag (TensorShape.cpp).
// A vector counts as one row.
Tensor block_diag(const Tensors& blocks) {
  if (blocks.empty()) return dense({1, 0}, c10::get_default_dtype_as_scalartype());
  Sizes sizes{0, 0};
  Operands operands;
  for (const Tensor& block : blocks) {
    require_rank(block, 0, 2, "each block");
    const SymInt rows = block.dim() == 2 ? block.sym_size(0) : 1;
    const SymInt columns = size_at(block, -1);
    sizes = {sum_of({sizes[0], rows}), sum_of({sizes[1], columns})};
    operands.add(block);
  }
  return dense(sizes, common_dtype(operands));
}

// Mirrors diag_embed (TensorShape.cpp).
Tensor diag_embed(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  require_rank(self, 1, INT64_MAX, "self");
  const DimMask square = dim_mask({dim1, dim2}, self.dim() + 1);
  const SymInt distance = SymInt(offset).max(-SymInt(offset));
  const SymInt side = sum_of({self.sym_size(-1), distance});
  Sizes sizes;
  for (int64_t d = 0, next = 0; d <= self.dim(); ++d) sizes.push_back(square[d] ? side : self.sym_size(next++));
  return dense(sizes, self.scalar_type());
}

// Mirrors constant_pad_nd (PadNd.cpp).
// `padding` has a pair for each of the last dimensions, the last one's first. A negative number crops.
Tensor constant_pad(const Tensor& self, const Sizes& padding, const Scalar& value) {
  require(padding.size() % 2 == 0 && std::ssize(padding) <= 2 * self.dim(),
          "expected pairs of padding for at most the dimensions of {}, but got {}", self, padding);
  Sizes sizes = sizes_of(self);
  Sizes kept = sizes;
  bool only_crops = true;
  for (size_t i = 0; i < padding.size(); ++i) {
    const size_t d = sizes.size() - 1 - i / 2;
    sizes[d] = sum_of({sizes[d], padding[i]});
    kept[d] += padding[i].min(0);
    require(kept[d].sym_ge(0), "the padding {} crops more than there is of {}", padding, self);
    only_crops = only_crops && padding[i].sym_le(0).guard_or_false(__FILE__, __LINE__);
  }
  if (only_crops) return view_of(self, kept, self.sym_strides(), /*offset=*/0).clone();
  Tensor result = dense(sizes, self.scalar_type(), self.suggest_memory_format());
  require_fills(value, result);
  return result;
}

/// The CPU kernel moves runs of memory, whatever their dtype, if the innermost dimension is dense and stays as it is.
bool flips_runs(const Tensor& self, const Tensor& result, DimMask flipped) {
  for (const int64_t d : iteration_order(result.sym_sizes(), strides_of(result))) {
    if (self.sym_size(d) > 1) return !flipped[d] && self.sym_stride(d) == 1;
  }
  return true;
}

// Mirrors flip (TensorTransformations.cpp).
Tensor flip(const Tensor& self, const Ints& dims) {
  const DimMask flipped = dim_mask(dims, self.dim());
  Tensor result = like(self);
  // Only the dtypes that a kernel may lack are worth a guard on the strides.
  const bool may_lack_kernel = (kC32 | kFloat8s | kWideUnsigned | at::kFloat4_e2m1fn_x2).has(self.scalar_type());
  if (!may_lack_kernel || is_empty(self) || flips_runs(self, result, flipped)) return result;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (flipped[d] && self.sym_size(d) > 1 && self.sym_stride(d) != 0) require_kernel(self.scalar_type());
  }
  return result;
}

/// The CPU kernel joins two slices, so its strides are those of `cat`.
Tensor roll_along(const Tensor& self, const SymInt& shift, int64_t dim) {
  if (is_empty(self)) return like(self, on_cuda() ? MemoryFormat::Contiguous : MemoryFormat::Preserve);
  require_rank(self, 1, INT64_MAX, "self");
  const SymInt size = size_at(self, dim);
  const SymInt start = ((size - shift) % size + size) % size;
  if (!self.is_cpu()) return like(self, MemoryFormat::Contiguous);
  require_joinable(self.scalar_type());
  if (self.dim() != 4 && self.dim() != 5) return like(self, MemoryFormat::Contiguous);
  const auto joined = [&] {
    const MemoryFormat format = self.slice_symint(dim, start, size).suggest_memory_format();
    const bool agree = self.slice_symint(dim, 0, start).suggest_memory_format() == format;
    return Tensors{like(self, agree ? format : MemoryFormat::Contiguous)};
  };
  return without_needless_guards(joined).front();
}

// Mirrors roll (TensorTransformations.cpp) and roll_cuda (TensorTransformations.cu).
Tensor roll(const Tensor& self, const Sizes& shifts, const Ints& dims) {
  if (dims.empty() && shifts.size() == 1) {
    // The kernel rolls a flat view, and only clones one that is empty.
    if (!is_empty(self)) require_joinable(self.scalar_type());
    return self.dim() == 1 && is_empty(self) ? like(self) : like(self, MemoryFormat::Contiguous);
  }
  require(!shifts.empty() && shifts.size() == dims.size(),
          "expected non-empty shifts and dims of the same length, but got {} and {}", shifts, dims);
  Tensor result = self;
  for (size_t i = 0; i < dims.size(); ++i) result = roll_along(result, shifts[i], dims[i]);
  return result;
}

/// Whether the kernel can work on `self` in place. Otherwise it copies its result back.
bool has_dense_batch(const Tensor& self) {
  if (self.dim() <= 3) return true;
  SymInt expected = self.sym_size(-1) * self.sym_size(-2);
  for (int64_t d = self.dim() - 3; d >= 0; --d) {
    const bool is_trivial = d == 0 && (self.sym_stride(d) == 0 || self.sym_size(d) == 1);
    if (!is_trivial && self.sym_stride(d) != expected) return false;
    expected *= self.sym_size(d);
  }
  return true;
}

// Mirrors structured_tril_cpu and structured_triu_cpu (TriangularOps.cpp).
Tensor tril_triu(const Out& out, const Tensor& self) {
  require_rank(self, 2, INT64_MAX, "self");
  if (on_cpu() && out->is_same(self) && !is_empty(self) && !has_dense_batch(self)) require_no_internal_overlap(self);
  return like(self, MemoryFormat::Contiguous);
}

// Mirrors narrow_copy_dense_cpu (TensorShape.cpp).
Tensor narrow_copy(const Tensor& self, int64_t dim, const SymInt& start, const SymInt& length) {
  return like(self.narrow_symint(dim, start, length), MemoryFormat::Contiguous);
}

// Mirrors split_with_sizes_copy_out (TensorShape.cpp) and split_with_sizes_copy_out_cuda (TensorShape.cu).
// On CUDA one kernel copies all the pieces if the tensors are dense.
void split_out(const Tensor& self, const Sizes& sizes, int64_t dim, const Tensors& outs) {
  const Tensors pieces = self.split_with_sizes_symint(sizes, dim);
  require(outs.size() == pieces.size(), "expected {} out tensors, but got {}", pieces.size(), outs.size());
  const bool at_once = on_cuda() && is_dense(self) && std::ranges::all_of(outs, is_dense);
  for (size_t i = 0; i < outs.size(); ++i) {
    resize_by_op(outs[i], pieces[i].sym_sizes());
    require_same_dtype(self, outs[i]);
    if (!at_once) outs[i].copy_(pieces[i]);
  }
}

// Mirrors unfold_backward (UnfoldBackward.cpp).
Tensor unfold_backward(const Tensor& grad, const Sizes& sizes, int64_t dim, int64_t size, int64_t step) {
  Tensor result = dense(sizes, grad.scalar_type());
  const Tensor windows = result.unfold(dim, size, step);
  // Windows that don't overlap are only copied.
  if (step >= size) {
    windows.copy_(grad);
  } else {
    require_kernel(grad.scalar_type());
    require_sizes(grad, windows.sym_sizes(), "the gradient");
  }
  return result;
}

// Mirrors repeat (TensorShape.cpp).
Tensor repeat(const Tensor& self, Sizes sizes) {
  require(std::ssize(sizes) >= self.dim(), "expected a repeat for each dimension of {}, but got {}", self, sizes);
  for (int64_t d = 1; d <= self.dim(); ++d) sizes.end()[-d] = product({sizes.end()[-d], self.sym_size(-d)});
  return dense(sizes, self.scalar_type());
}

// Mirrors repeat_interleave_cpu (Repeat.cpp).
Tensor repeat_interleave(const Tensor& repeats, const std::optional<SymInt>& output_size) {
  require_rank(repeats, 1, 1, "repeats");
  require_kernel(repeats.scalar_type());
  if (is_empty(repeats)) return dense({0}, repeats.scalar_type());
  if (!output_size) return dense({data_dependent_size(0)}, repeats.scalar_type());
  // CUDA leaves this check to the device.
  require(on_cuda() || !has_one_address(repeats) || *output_size % repeats.sym_numel() == 0,
          "equal repeats {} can't add up to {}", repeats, *output_size);
  return dense({*output_size}, repeats.scalar_type());
}

// Mirrors the meta function of _convert_indices_from_coo_to_csr (SparseCsrTensorMath.cpp).
Tensor coo_to_csr(const Tensor& self, int64_t size, bool out_int32) {
  require_rank(self, 0, 1, "self");
  return dense({sum_of({size, 1})}, out_int32 ? at::kInt : at::kLong);
}

// Mirrors the meta function of _convert_indices_from_csr_to_coo (SparseCsrTensorMath.cpp).
Tensor csr_to_coo(const Out& out, const Tensor& rows, const Tensor& columns, bool out_int32) {
  require(rows.dim() == columns.dim() && rows.dim() > 0, "{} and {} must have the same rank, of at least 1", rows,
          columns);
  Tensor result = dense({columns.dim() + 1, columns.sym_numel()}, out_int32 ? at::kInt : at::kLong);
  require_contiguous_out(*out, result.sym_sizes());
  return result;
}

}  // namespace

FAKECHECK_RULES(shape) {
  rule("cat", cat).writes({Cast::kSafe, Resize::kAsResult});
  rule("stack", stack);
  rule("stack.out", stack_out);
  rule("block_diag", block_diag);
  rule("diag_embed", diag_embed);
  rule("constant_pad_nd", constant_pad);
  rule("_stack", stack_by_unsqueeze).writes({Cast::kSafe, Resize::kAsResult});
  rule("flip", flip);
  rule("roll", roll);
  rule("tril triu", tril_triu);
  rule("narrow_copy", narrow_copy);
  rule("split_with_sizes_copy.out", split_out);
  rule("unfold_backward", unfold_backward);
  rule("repeat_interleave.Tensor", repeat_interleave);
  checked("repeat_interleave.Tensor_out").check(require_value_and_index_outs);
  rule("repeat", repeat);
  rule("_convert_indices_from_coo_to_csr", coo_to_csr);
  rule("_convert_indices_from_csr_to_coo", csr_to_coo);
  rule("_chunk_cat _chunk_cat.out", chunk_cat);
}

}  // namespace fakecheck::fake
