// Products whose factors or result have different dtypes: integers, packed weights, and sums in f32.
#include <ATen/ops/bmm.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/cuda/alignment.h"

namespace fakecheck::fake {
namespace {

/// The sizes of `a @ b`, where both have `rank` dimensions.
Sizes product_sizes(const Tensor& a, const Tensor& b, int64_t rank) {
  require_rank(a, rank, rank, "the first factor");
  require_rank(b, rank, rank, "the second factor");
  require_sizes(b, concat(leading(a, 2), {a.sym_size(-1), b.sym_size(-1)}), "the second factor");
  return with_size(a.sym_sizes(), rank - 1, b.sym_size(-1));
}

/// The sizes of `a @ b`. Rejects a `dtype` that the product can't have.
Sizes checked_product_sizes(const Tensor& a, const Tensor& b, ScalarType dtype, int64_t rank) {
  require_same_dtype(a, b);
  require(dtype == a.scalar_type() || dtype == accumulated(a.scalar_type()), "a product of {} can't have dtype {}", a,
          dtype);
  return product_sizes(a, b, rank);
}

// Mirrors _mm_dtype_cuda and _bmm_dtype_cuda (Blas.cpp), which can return the f32 sums of f16 or bf16 products.
template <int64_t kRank>
Tensor product_with_dtype(const Out& out, const Tensor& a, const Tensor& b, ScalarType dtype) {
  const Sizes sizes = checked_product_sizes(a, b, dtype, kRank);
  if (!is_empty(a) && !is_empty(b)) require_kernel(a.scalar_type());
  if (kRank == 2 && !is_empty(a)) require_copyable_out(*out, sizes);
  return dense(sizes, dtype);
}

// Mirrors _addmm_dtype_cuda and _baddbmm_dtype_cuda (Blas.cpp).
template <int64_t kRank>
Tensor added_product_with_dtype(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, ScalarType dtype,
                                const Scalar& beta) {
  Tensor result = product_with_dtype<kRank>(out, a, b, dtype);
  require_dtype(self, Dtypes(dtype) | a.scalar_type(), "the addend");
  require(expands_to(self.sym_sizes(), result.sym_sizes()), "{} doesn't broadcast to the product {}", self, result);
  if (is_empty(result) || is_zero(beta)) return result;
  require_copyable_from(*out, self.expand_symint(result.sym_sizes()), result.sym_sizes());
  if (!is_empty(a)) return result;
  // If the inner dimension is empty, the kernel only scales the addend.
  return kRank == 3 ? result.mul_(beta) : result.mul_(dense({}, dtype));
}

// Mirrors _baddbmm_out_dtype_cuda (Blas.cpp).
// It copies the addend to `out`, and then uses that tensor's dtype.
Tensor baddbmm_dtype_out(const Out& out, const Tensor& self, const Tensor& a, const Tensor& b, ScalarType dtype,
                         const Scalar& beta) {
  const Sizes sizes = checked_product_sizes(a, b, dtype, /*rank=*/3);
  require_sizes(*out, sizes, "out");
  out->copy_(self);
  if (!is_empty(a) && !is_empty(b)) product_with_dtype<3>(out, a, b, out->scalar_type());
  if (is_empty(a) && !is_empty(*out)) out->mul_(beta);
  return *out;
}

// Mirrors _bmm_out_dtype_cuda (Blas.cpp).
// It doesn't check `out`, so only an empty one, to which it writes nothing, may have other sizes.
Tensor bmm_dtype_out(const Out& out, const Tensor& a, const Tensor& b, ScalarType dtype) {
  checked_product_sizes(a, b, dtype, /*rank=*/3);
  Tensor written = *out;
  if (is_empty(written)) return written;
  write_to(written, product_with_dtype<3>(out, a, b, dtype), Resize::kNever);
  const bool lacks_leading_dimension =
      written.sym_stride(1) == 1 && written.sym_size(2) == 1 && written.sym_stride(2) == 0;
  require(!lacks_leading_dimension || a.scalar_type() != at::kBFloat16 || is_empty(a),
          "cuBLAS can't write to {}, whose last stride is 0", written);
  // The strides of `out` must meet the same conditions as for a plain bmm.
  return at::bmm_out(written, like(a, dtype), like(b, dtype));
}

// Mirrors _int_mm_out_cuda (Blas.cpp).
Tensor int_mm(const Out& out, const Tensor& self, const Tensor& other) {
  constexpr int64_t kTooFewRows = 16;
  const Sizes sizes = product_sizes(self, other, /*rank=*/2);
  require(sizes[0].sym_gt(kTooFewRows), "the first factor must have more than {} rows, but is {}", kTooFewRows, self);
  require_at_least(other.sym_sizes(), 1, "each size of the second factor");
  for (const SymInt& size : other.sym_sizes()) require_multiple(size, 8, "each size of the second factor");
  for (const Tensor& each : {self, other}) require_dtype(each, at::kChar, "a factor");
  if (out) require_row_major(*out, "out");
  return dense(sizes, at::kInt);
}

// A tile of packed weights has 8 rows of 16 numbers, which a warp of 32 threads holds.
constexpr int64_t kTileRows = 8;
constexpr int64_t kTileColumns = 16;
constexpr int64_t kWarp = 32;

void require_inner_tiles(const SymInt& tiles) {
  require(tiles == 2 || tiles == 4 || tiles == 8, "innerKTiles must be 2, 4 or 8, but is {}", tiles);
}

// Mirrors _convert_weight_to_int4pack_cuda (int4mm.cu).
Tensor pack_int4(const Tensor& weight, int64_t tiles) {
  require_rank(weight, 2, 2, "the weight");
  require_dtype(weight, at::kByte, "the weight");
  require_row_major(weight, "the weight");
  require_inner_tiles(tiles);
  const SymInt columns = weight.sym_size(1) * 2;
  require_multiple(columns, tiles * kTileColumns, "the number of 4-bit columns");
  const SymInt row_tiles = ceil_div(weight.sym_size(0), kTileRows);
  const SymInt column_groups = columns / (tiles * kTileColumns);
  return dense({row_tiles, column_groups, kWarp, tiles / 2}, at::kInt);
}

// Mirrors _weight_int4pack_mm_cuda (int4mm.cu).
Tensor int4_mm(const Tensor& self, const Tensor& packed, int64_t group, const Tensor& scales_and_zeros) {
  require_rank(self, 2, 2, "the input");
  require_dtype(self, kBF16, "the input");
  require_row_major(self, "the input");
  require_rank(packed, 4, 4, "the packed weight");
  require_dtype(packed, at::kInt, "the packed weight");
  require_row_major(packed, "the packed weight");
  const SymInt tiles = packed.sym_size(3) * 2;
  require_inner_tiles(tiles);
  const SymInt columns = packed.sym_size(1) * tiles * kTileColumns;
  require(self.sym_size(1).sym_eq(columns) & packed.sym_size(2).sym_eq(kWarp), "{} doesn't fit the packed weight {}",
          self, packed);
  require(group == 32 || group == 64 || group == 128 || group == 256,
          "qGroupSize must be 32, 64, 128 or 256, but is {}", group);
  require_multiple(columns, group, "the number of columns");
  const SymInt rows = packed.sym_size(0) * kTileRows;
  require_rank(scales_and_zeros, 3, 3, "qScaleAndZeros");
  require_sizes(scales_and_zeros, {scales_and_zeros.sym_size(0), rows, 2}, "qScaleAndZeros");
  require(!is_empty(self) && !is_empty(packed), "neither {} nor {} may be empty", self, packed);
  return dense({self.sym_size(0), rows}, at::kBFloat16);
}

// Mirrors _weight_int8pack_mm_cuda (int8mm.cu), which converts whatever it gets.
Tensor int8_mm(const Tensor& self, const Tensor& weight, const Tensor& scales) {
  require_rank(self, 2, 2, "the input");
  require_rank(weight, 2, 2, "the weight");
  require(self.sym_size(1).sym_eq(weight.sym_size(1)), "{} and {} differ in columns", self, weight);
  require_sizes(scales, {weight.sym_size(0)}, "scales");
  require_dtype(weight, at::kChar, "the weight");
  return dense({self.sym_size(0), weight.sym_size(0)}, self.scalar_type());
}

}  // namespace

FAKECHECK_RULES(cuda_mixed_matmul) {
  rule("mm.dtype", product_with_dtype<2>).writes({.resize = Resize::kNever}).on(at::kCUDA);
  rule("bmm.dtype", product_with_dtype<3>).on(at::kCUDA);
  rule("bmm.dtype_out", bmm_dtype_out).on(at::kCUDA);
  rule("addmm.dtype", added_product_with_dtype<2>).on(at::kCUDA);
  rule("baddbmm.dtype", added_product_with_dtype<3>).on(at::kCUDA);
  rule("baddbmm.dtype_out", baddbmm_dtype_out).on(at::kCUDA);
  rule("_int_mm", int_mm).writes({.resize = Resize::kNever}).on(at::kCUDA);
  rule("_convert_weight_to_int4pack", pack_int4).on(at::kCUDA);
  rule("_weight_int4pack_mm", int4_mm).on(at::kCUDA);
  rule("_weight_int8pack_mm", int8_mm).on(at::kCUDA);
}

}  // namespace fakecheck::fake
