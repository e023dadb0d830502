// Kernels that reduce dimensions, and scans along one.
#include "fake/rules/destinations.h"

namespace fakecheck::fake {
namespace {

using OptionalDims = std::optional<Ints>;
using OptionalDim = std::optional<int64_t>;
using OptionalDtype = std::optional<ScalarType>;

constexpr Dtypes kOrdered = kReals | kB8;
constexpr Dtypes kSummable = kNumbers | kB8;

/// No dimensions stand for all of them.
Tensor reduced(const Tensor& self, const OptionalDims& dims, bool keepdim, ScalarType dtype) {
  const DimMask mask = dims && !dims->empty() ? dim_mask(*dims, self.dim()) : DimMask().set();
  return dense(reduced_sizes(self.sym_sizes(), mask, keepdim), dtype);
}

OptionalDims as_list(OptionalDim dim) { return dim ? OptionalDims(Ints{*dim}) : std::nullopt; }

/// Integers accumulate in i64, unless the call or its `out=` tensor names a dtype.
ScalarType accumulated(const Tensor& self, OptionalDtype dtype) {
  const bool integral = c10::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  return dtype.value_or(destination_dtype(integral ? at::kLong : self.scalar_type()));
}

/// For a reduction without an identity.
void require_elements(const Tensor& self, const OptionalDims& dims) {
  if (!is_empty(self)) return;
  require(dims && !dims->empty(), "can't reduce all of the empty tensor {}", self);
  for (const int64_t dim : *dims) require(size_at(self, dim) != 0, "dimension {} of {} is empty", dim, self);
}

Tensor sum(const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype) {
  Tensor result = reduced(self, dims, keepdim, accumulated(self, dtype));
  if (!is_empty(self)) require_kernel(result.scalar_type(), kSummable);
  return result;
}

Tensor sum_all(const Tensor& self, OptionalDtype dtype) { return sum(self, std::nullopt, false, dtype); }

Tensor prod(const Tensor& self, int64_t dim, bool keepdim, OptionalDtype dtype) {
  return sum(self, Ints{dim}, keepdim, dtype);
}

Tensor nansum(const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype) {
  require(!self.is_complex() || !self.is_cpu(), "not implemented for {} on the CPU", self.scalar_type());
  Tensor result = sum(self, dims, keepdim, dtype);
  const bool has_nans = !c10::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  if (has_nans && !is_empty(self)) require_kernel(result.scalar_type(), kReals | kB8);
  return result;
}

Tensor mean(const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype) {
  const ScalarType input = dtype.value_or(self.scalar_type());
  require(!c10::isIntegralType(input, /*includeBool=*/true), "can't take a mean in dtype {}", input);
  Tensor result = reduced(self, dims, keepdim, accumulated(self, dtype));
  require_kernel(result.scalar_type(), kFloats | kComplexes);
  return checked_for_overlap(result);
}

Tensor variance(const Tensor& self, const OptionalDims& dims, const std::optional<Scalar>& correction, bool keepdim) {
  require_dtype(self, kFloats | kFloat8s | kComplexes | kC32, "self");
  if (correction) require_fits(*correction, at::kDouble);
  Tensor result = reduced(self, dims, keepdim, destination_dtype(c10::toRealValueType(self.scalar_type())));
  require(c10::canCast(c10::toRealValueType(self.scalar_type()), result.scalar_type()), "can't write to {}", result);
  if (is_empty(self) || self.is_complex()) return result;
  // A single result has a kernel of its own, which goes by the input's dtype.
  const bool single = result.sym_numel() == 1 && !(kF16 | kBF16).has(result.scalar_type());
  require_kernel((single ? self : result).scalar_type(), single ? kFullFloats : kFloats);
  return result;
}

auto variance_and_mean(const Tensor& self, const OptionalDims& dims, const std::optional<Scalar>& correction,
                       bool keepdim) {
  return std::tuple{variance(self, dims, correction, keepdim), reduced(self, dims, keepdim, self.scalar_type())};
}

/// `all` and `any`. Here an empty list of dimensions reduces none.
Tensor truth_over(const Tensor& self, const OptionalDims& dims, bool keepdim) {
  const ScalarType dtype = destination_dtype(self.scalar_type() == at::kByte ? at::kByte : at::kBool);
  require(dtype == at::kBool || dtype == at::kByte, "the result must be b8 or u8, but is {}", dtype);
  return dims && dims->empty() ? dense(self.sym_sizes(), dtype) : reduced(self, dims, keepdim, dtype);
}

Tensor truth_along(const Tensor& self, int64_t dim, bool keepdim) { return truth_over(self, Ints{dim}, keepdim); }
Tensor truth(const Tensor& self) { return truth_over(self, std::nullopt, false); }

Tensor amax(const Tensor& self, const OptionalDims& dims, bool keepdim) {
  require_elements(self, dims);
  if (!is_empty(self)) require_kernel(self.scalar_type(), kOrdered);
  return reduced(self, dims, keepdim, self.scalar_type());
}

Tensor max_all(const Tensor& self) { return amax(self, std::nullopt, false); }

/// Unlike the functional overload, it takes an empty tensor.
Tensor max_all_out(const Tensor& self) {
  require_kernel(self.scalar_type(), kOrdered);
  return delivered(dense({}, self.scalar_type()), {Cast::kSafe});
}

auto aminmax(const Tensor& self, OptionalDim dim, bool keepdim) {
  require_kernel(self.scalar_type(), kOrdered);
  return std::tuple{amax(self, as_list(dim), keepdim), amax(self, as_list(dim), keepdim)};
}

auto aminmax_all(const Tensor& self) { return aminmax(self, std::nullopt, false); }

auto max_along(const Tensor& self, int64_t dim, bool keepdim) {
  require(!self.is_complex(), "complex numbers have no order, but got {}", self);
  require_elements(self, Ints{dim});
  if (!is_empty(self) && self.dim() > 0) require_kernel(self.scalar_type(), kOrdered);
  return values_and_indices(self, reduced_sizes(self.sym_sizes(), dim_mask(dim, self.dim()), keepdim));
}

Tensor argmax(const Tensor& self, OptionalDim dim, bool keepdim) {
  require_dtype(self, ~(kComplexes | kC32 | kB8), "self");
  require_elements(self, as_list(dim));
  // Along a size of 1 the answer is 0, without a kernel.
  if (!is_empty(self) && !(dim && size_at(self, *dim) == 1)) require_kernel(self.scalar_type(), kReals);
  return reduced(self, as_list(dim), keepdim, at::kLong);
}

Tensor count_nonzero(const Tensor& self, const Ints& dims) {
  if (dims.empty()) require_kernel(self.scalar_type(), kSummable | kC32);
  return reduced(self, dims, false, at::kLong);
}

Tensor hash_tensor(const Tensor& self, const Ints& dims, bool keepdim, int64_t mode) {
  require(mode == 0, "the only mode is 0, but got {}", mode);
  require_elements(self, dims);
  if (!is_empty(self)) require_kernel(self.scalar_type(), kOrdered);
  return reduced(self, dims, keepdim, at::kUInt64);
}

Tensor trace(const Tensor& self) {
  require_rank(self, 2, 2, "self");
  return dense({}, accumulated(self, std::nullopt));
}

Tensor cumsum(const Tensor& self, int64_t dim, OptionalDtype dtype) {
  wrap_dim(dim, self);
  Tensor result = dense(self.sym_sizes(), accumulated(self, dtype));
  if (self.dim() == 0 || is_empty(self)) return result;
  require_kernel(result.scalar_type(), kNumbers);
  return checked_for_overlap(result, Overlap::kPartial, self.dtype() == result.dtype() ? Operands{self} : Operands());
}

Tensor logcumsumexp(const Tensor& self, int64_t dim) {
  wrap_dim(dim, self);
  return checked_for_overlap(like(self, MemoryFormat::Contiguous), Overlap::kPartial, {self});
}

}  // namespace

FAKECHECK_RULES(reduction) {
  rule("sum.dim_IntList", sum);
  rule("sum prod", sum_all);
  rule("prod.dim_int", prod);
  rule("nansum", nansum);
  rule("mean.dim", mean);
  rule("var.correction std.correction", variance);
  rule("var_mean.correction std_mean.correction", variance_and_mean);
  rule("all any", truth);
  rule("all.dim any.dim", truth_along);
  rule("all.dims any.dims", truth_over);
  rule("amax amin", amax);
  rule("max min", max_all);
  rule("max.unary_out min.unary_out", max_all_out);
  rule("max.dim min.dim", max_along);
  rule("aminmax _aminmax.dim", aminmax);
  rule("_aminmax", aminmax_all);
  rule("argmax argmin", argmax);
  rule("count_nonzero.dim_IntList", count_nonzero);
  rule("hash_tensor", hash_tensor);
  rule("trace", trace).dtypes(kNumbers);

  rule("cumsum cumprod", cumsum);
  rule("_logcumsumexp", logcumsumexp).dtypes(kFloats | kComplexes);
  rule("_cummax_helper _cummin_helper", [] {}).dtypes(kOrdered);
}

}  // namespace fakecheck::fake
