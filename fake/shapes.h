// Arithmetic on sizes, strides and dimensions.
#pragma once

#include <ATen/core/Tensor.h>

#include <bitset>

namespace fakecheck::fake {

using at::MemoryFormat;
using at::Scalar;
using at::ScalarType;
using at::Tensor;
using c10::SymInt;

/// Sizes, strides, or a `SymInt[]` argument.
using Sizes = c10::SmallVector<SymInt, 6>;
using SizesRef = c10::SymIntArrayRef;
/// An `int[]` argument.
using Ints = c10::SmallVector<int64_t, 6>;
/// A `Tensor[]` or `Tensor?[]` argument or result.
using Tensors = std::vector<Tensor>;
using DimMask = std::bitset<64>;

inline Sizes sizes_of(const Tensor& tensor) { return Sizes(tensor.sym_sizes()); }
inline Sizes strides_of(const Tensor& tensor) { return Sizes(tensor.sym_strides()); }

/// `dim` counted from the front. Rejects one out of range. A 0-dim tensor takes 0 and -1.
int64_t wrap_dim(int64_t dim, int64_t rank);
inline int64_t wrap_dim(int64_t dim, const Tensor& tensor) { return wrap_dim(dim, tensor.dim()); }

/// The wrapped `dims` as a set. Rejects a repeated one.
DimMask dim_mask(c10::IntArrayRef dims, int64_t rank);

/// The size of `dim`, which may count from the back; 1 for a 0-dim tensor.
SymInt size_at(const Tensor& tensor, int64_t dim);

/// Rejects a product that overflows.
SymInt product(SizesRef sizes);
/// Rejects a sum that overflows.
SymInt sum_of(SizesRef terms);
bool is_empty(const Tensor& tensor);
/// Whether the elements fill a stretch of memory, in any order. False where only the data can tell.
bool is_dense(const Tensor& tensor);
bool same_sizes(SizesRef a, SizesRef b);

Sizes concat(SizesRef front, SizesRef back);
/// `sizes` with the wrapped `dim` replaced. The sizes of a 0-dim tensor stay as they are.
Sizes with_size(SizesRef sizes, int64_t dim, SymInt size);
/// `sizes` with `dims` removed, or set to 1 with `keepdim`.
Sizes reduced_sizes(SizesRef sizes, DimMask dims, bool keepdim);

/// Rejects sizes that don't broadcast.
Sizes broadcast_sizes(SizesRef a, SizesRef b);
/// Whether `expand` could take `from` to `to`.
bool expands_to(SizesRef from, SizesRef to);

/// Dense strides. `order` lists the dimensions from the innermost to the outermost.
Sizes strides_in_order(SizesRef sizes, c10::IntArrayRef order);
Sizes dense_strides(SizesRef sizes, MemoryFormat format = MemoryFormat::Contiguous);
/// Dense strides with each matrix in column-major order, as LAPACK leaves them.
Sizes column_major_strides(SizesRef sizes);
/// The strides of `tensor.clone()`: its own if it is dense, and otherwise dense ones in the same order.
Sizes preserved_strides(const Tensor& tensor);

/// Dimensions from the innermost to the outermost, as TensorIterator sorts them for operands of these `strides`.
/// Earlier operands decide first, and a stride of 0 has no say.
Ints iteration_order(SizesRef sizes, c10::ArrayRef<Sizes> strides);

}  // namespace fakecheck::fake
