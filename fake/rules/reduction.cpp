// Kernels that reduce dimensions, and scans along one.
#include "fake/rules/reduction.h"

#include <ATen/ops/real.h>
#include <ATen/ops/sum.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/memo.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"

namespace fakecheck::fake {
namespace {

using OptionalDim = std::optional<int64_t>;
using OptionalDtype = std::optional<ScalarType>;
constexpr std::nullopt_t kAllDims = std::nullopt;

Tensor reduced(const Tensor& self, const OptionalDims& dims, bool keepdim, ScalarType dtype) {
  return dense(reduced_sizes(self.sym_sizes(), reduced_dims(self, dims), keepdim), dtype);
}

OptionalDims as_list(OptionalDim dim) { return dim ? OptionalDims(Ints{*dim}) : std::nullopt; }

/// Integers accumulate in i64, unless the call or its `out=` tensor names a dtype.
ScalarType accumulation_dtype(const Out& out, const Tensor& self, OptionalDtype dtype) {
  const ScalarType inferred = is_integral(self.scalar_type()) ? at::kLong : self.scalar_type();
  return dtype.value_or(out.dtype_or(inferred));
}

/// Rejects an empty reduced dimension, for a reduction without an identity.
void require_elements(const Tensor& self, const OptionalDims& dims) {
  if (!is_empty(self)) return;
  require(dims && !dims->empty(), "expected a reduction dim for the empty tensor {}", self);
  for (const int64_t dim : *dims) require(size_at(self, dim) != 0, "dimension {} of {} is empty", dim, self);
}

/// Whether the reduced dimensions can't be merged into one. The CPU's `sum` then accumulates 8- and 16-bit floats in
/// f32, and so takes any of them.
bool reduces_in_two_loops(const Tensor& self, DimMask mask) {
  std::optional<SymInt> next_stride;
  for (const int64_t d : iteration_order(self.sym_sizes(), strides_of(self))) {
    if (!mask[d] || self.sym_size(d) == 1) continue;
    if (next_stride && *next_stride != self.sym_stride(d)) return true;
    next_stride = self.sym_size(d) * self.sym_stride(d);
  }
  return false;
}

Tensor accumulation(const Out& out, const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype,
                    std::string_view kernel = "main") {
  Tensor result = reduced(self, dims, keepdim, accumulation_dtype(out, self, dtype));
  if (!is_empty(self)) require_kernel(result.scalar_type(), kernel);
  return result;
}

/// `reduced`, and those dimensions of the input along which the result `written` has a stride of 0.
DimMask with_expanded_dims(DimMask reduced, int64_t rank, const Tensor& written, bool keepdim) {
  DimMask mask = reduced;
  for (int64_t d = 0, position = 0; d < rank; ++d) {
    if (!reduced[d] && written.sym_stride(position) == 0) mask.set(d);
    if (keepdim || !reduced[d]) ++position;
  }
  return mask;
}

/// Whether the CPU sums in f32 and then copies to `result`. It takes the expanded dimensions of that for reduced ones.
bool sums_in_f32(const Tensor& self, DimMask dims, bool keepdim, const Tensor& result, ScalarType dtype) {
  const Tensor converted = self.scalar_type() == dtype ? self : like(self, dtype);
  return reduces_in_two_loops(converted, with_expanded_dims(dims, self.dim(), result, keepdim));
}

// Mirrors the meta function of sum.dim_IntList, and sum_out (ReduceOps.cpp).
Tensor sum(const Out& out, const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype given) {
  const ScalarType dtype = accumulation_dtype(out, self, given);
  Tensor result = reduced(self, dims, keepdim, dtype);
  if (is_empty(self)) return result;
  const bool is_f8 = on_cpu() && kFloat8s.has(dtype);
  const bool is_narrow = is_f8 || (on_cpu() && (kF16 | kBF16).has(dtype));
  const bool keeps_out = is_narrow && out && same_sizes(out->sym_sizes(), result.sym_sizes());
  const Tensor& written = keeps_out ? *out : result;
  const bool widens = (is_f8 || keeps_out) && sums_in_f32(self, reduced_dims(self, dims), keepdim, written, dtype);
  require_kernel(dtype, widens && is_f8 ? "widened" : "main");
  if (widens && keeps_out) require_no_internal_overlap(*out);
  return result;
}

// Mirrors sum (ReduceOps.cpp).
Tensor sum_all(const Out& out, const Tensor& self, OptionalDtype dtype) {
  return fake::sum(out, self, kAllDims, /*keepdim=*/false, dtype);
}

// Mirrors the meta function of prod.dim_int (ReduceOps.cpp).
Tensor prod(const Out& out, const Tensor& self, int64_t dim, bool keepdim, OptionalDtype dtype) {
  return accumulation(out, self, Ints{dim}, keepdim, dtype);
}

// Mirrors prod (ReduceOps.cpp).
Tensor prod_all(const Out& out, const Tensor& self, OptionalDtype dtype) {
  return accumulation(out, self, kAllDims, /*keepdim=*/false, dtype);
}

// Mirrors nansum (ReduceOps.cpp).
Tensor nansum(const Out& out, const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype) {
  require_kernel(self.scalar_type(), "self");
  if (dtype && is_integral(*dtype)) require_kernel(self.scalar_type(), "to-integer");
  const bool is_plain_sum = is_integral(self.scalar_type()) || (dtype && is_integral(*dtype));
  // Complex numbers are summed in the complex counterpart of the result's dtype, which must have one.
  if (on_cuda() && self.is_complex() && !is_plain_sum) c10::toComplexType(accumulation_dtype(out, self, dtype));
  return accumulation(out, self, dims, keepdim, dtype, is_plain_sum ? "plain-sum" : "main");
}

// Mirrors the meta function of mean.dim (ReduceOps.cpp).
Tensor mean(const Out& out, const Tensor& self, const OptionalDims& dims, bool keepdim, OptionalDtype dtype) {
  const ScalarType input = dtype.value_or(self.scalar_type());
  require(!is_integral(input), "expected a floating-point or complex dtype, but got {}", input);
  Tensor result = reduced(self, dims, keepdim, accumulation_dtype(out, self, dtype));
  require_kernel(result.scalar_type());
  return on_cuda() ? result : out.checked_for_overlap(result);
}

// Mirrors var and std (ReduceOps.cpp).
Tensor variance(const Out& out, const Tensor& self, const OptionalDims& dims, const std::optional<Scalar>& correction,
                bool keepdim) {
  require_dtype(self, kFloats | kFloat8s | kComplexes | kC32, "self");
  if (correction) require_fits(*correction, at::kDouble);
  const ScalarType real = c10::toRealValueType(self.scalar_type());
  Tensor result = reduced(self, dims, keepdim, out.dtype_or(real));
  require(c10::canCast(real, result.scalar_type()), "a result of dtype {} can't be cast to {}", real,
          result.scalar_type());
  // The parts of complex numbers are reduced separately, and their variances added.
  if (self.is_complex() && out) require_no_internal_overlap(*out);
  if (is_empty(self)) return result;
  const ScalarType dtype = self.is_complex() ? c10::toRealValueType(result.scalar_type()) : result.scalar_type();
  // On the CPU a single result has a kernel of its own, which goes by the input's dtype.
  const bool single = on_cpu() && result.sym_numel() == 1 && !(kF16 | kBF16).has(dtype);
  require_kernel(single ? real : dtype, single ? "single" : "main");
  return result;
}

// Mirrors var_mean and std_mean (ReduceOps.cpp).
auto variance_and_mean(const Out& out, const Tensor& self, const OptionalDims& dims,
                       const std::optional<Scalar>& correction, bool keepdim) {
  return std::tuple{variance(out, self, dims, correction, keepdim), reduced(self, dims, keepdim, self.scalar_type())};
}

// Mirrors the meta functions of all.dims and any.dims (ReduceOps.cpp).
// Here an empty list of dimensions reduces none.
Tensor all_any_dims(const Out& out, const Tensor& self, const OptionalDims& dims, bool keepdim) {
  const ScalarType dtype = out.dtype_or(self.scalar_type() == at::kByte ? at::kByte : at::kBool);
  require(dtype == at::kBool || dtype == at::kByte, "the result must be b8 or u8, but is {}", dtype);
  // A single element is only converted.
  if (on_cuda() && TORCH_GUARD_OR_TRUE(self.sym_numel().sym_gt(1))) require_kernel(self.scalar_type());
  Tensor result = dims && dims->empty() ? dense(self.sym_sizes(), dtype) : reduced(self, dims, keepdim, dtype);
  const bool copies_self = out && out->is_alias_of(self) && self.scalar_type() == at::kBool && self.sym_numel() == 1;
  if (copies_self) require_copyable_from(*out, self.view_symint(result.sym_sizes()), result.sym_sizes());
  return result;
}

// Mirrors the meta functions of all.dim and any.dim (ReduceOps.cpp).
Tensor all_any_dim(const Out& out, const Tensor& self, int64_t dim, bool keepdim) {
  return all_any_dims(out, self, Ints{dim}, keepdim);
}

// Mirrors the meta functions of all and any (ReduceOps.cpp).
Tensor all_any(const Out& out, const Tensor& self) { return all_any_dims(out, self, kAllDims, /*keepdim=*/false); }

// Mirrors the meta functions of amax and amin (ReduceOps.cpp).
Tensor amax(const Tensor& self, const OptionalDims& dims, bool keepdim) {
  require_elements(self, dims);
  if (!is_empty(self)) require_kernel(self.scalar_type());
  return reduced(self, dims, keepdim, self.scalar_type());
}

// Mirrors max and min (ReduceAllOps.cpp).
Tensor max_all(const Tensor& self) { return amax(self, kAllDims, /*keepdim=*/false); }

enum class Extreme : uint8_t { kMin, kMax };

/// What the CPU finds in an empty tensor of integers.
Scalar identity_of(Extreme extreme, ScalarType dtype) {
  const bool is_signed = c10::isSignedType(dtype);
  const uint64_t greatest = UINT64_MAX >> (64 - 8 * c10::elementSize(dtype) + (is_signed ? 1 : 0));
  if (extreme == Extreme::kMin) return greatest;
  return is_signed ? -static_cast<int64_t>(greatest) - 1 : 0;
}

// Mirrors max_unary_out and min_unary_out (ReduceAllOps.cpp).
// Unlike the functional overloads, they take an empty tensor on the CPU.
template <Extreme kExtreme>
Tensor extreme_out(const Out& out, const Tensor& self) {
  if (on_cuda()) require_elements(self, kAllDims);
  require_kernel(self.scalar_type());
  Tensor written = out.deliver(dense({}, self.scalar_type()), {.cast = on_cuda() ? Cast::kExact : Cast::kSafe});
  if (kInts.has(self.scalar_type()) && is_integral(written.scalar_type()) && is_empty(self))
    require_fits(identity_of(kExtreme, self.scalar_type()), written.scalar_type());
  return written;
}

/// CUDA writes both results of a reduction at the same offset, so their strides must match.
void require_outs_strided_alike(const Out& out, const Tensor& result) {
  if (!on_cuda() || !out) return;
  const auto strides = [&](size_t index) {
    const bool is_resized = !same_sizes(out[index].sym_sizes(), result.sym_sizes());
    return strides_of(is_resized ? result : out[index]);
  };
  require(same_sizes(strides(0), strides(1)), "expected out tensors with the same strides, but got {} and {}",
          strides(0), strides(1));
}

// Mirrors the meta function of aminmax (ReduceOps.cpp).
auto aminmax(const Out& out, const Tensor& self, OptionalDim dim, bool keepdim) {
  require_elements(self, as_list(dim));
  if (!dim || self.dim() > 0 || self.is_complex()) require_kernel(self.scalar_type());
  const auto extreme = [&](size_t index) {
    return dim ? reduced_by_iterator(out, self, *dim, keepdim, self.scalar_type(), index)
               : reduced(self, kAllDims, keepdim && !on_cuda(), self.scalar_type());
  };
  const Tensor least = extreme(0);
  require_outs_strided_alike(out, least);
  return std::tuple{least, extreme(1)};
}

// Mirrors _aminmax_all (ReduceAllOps.cpp).
auto aminmax_all(const Out& out, const Tensor& self) {
  return aminmax(out, self, /*dim=*/std::nullopt, /*keepdim=*/false);
}

// Mirrors the meta functions of max.dim and min.dim (TensorCompare.cpp).
auto max_along(const Out& out, const Tensor& self, int64_t dim, bool keepdim) {
  require(!self.is_complex(), "complex numbers have no order, but got {}", self);
  require_elements(self, Ints{dim});
  if (!is_empty(self) && self.dim() > 0) require_kernel(self.scalar_type());
  auto results = values_and_indices(out, self, dim, keepdim);
  if (!is_empty(self)) require_outs_strided_alike(out, std::get<0>(results));
  return results;
}

// Mirrors the meta functions of argmax and argmin (ReduceOps.cpp).
Tensor argmax(const Tensor& self, OptionalDim dim, bool keepdim) {
  require_dtype(self, ~(kComplexes | kC32 | kB8), "self");
  require_elements(self, as_list(dim));
  // Along a size of 1 the answer is 0, without a kernel.
  if (!is_empty(self) && !(dim && self.dim() > 0 && size_at(self, *dim) == 1)) require_kernel(self.scalar_type());
  return reduced(self, as_list(dim), keepdim, at::kLong);
}

// Mirrors count_nonzero_cpu and count_nonzero_cuda (TensorAdvancedIndexing.cpp).
Tensor count_nonzero(const Tensor& self, const Ints& dims) {
  if (dims.empty()) require_kernel(self.scalar_type(), "no-dimensions");
  return reduced(self, dims, /*keepdim=*/false, at::kLong);
}

// Mirrors the meta function of hash_tensor (ReduceOps.cpp).
Tensor hash_tensor(const Tensor& self, const Ints& dims, bool keepdim, int64_t mode) {
  require(mode == 0, "the only mode is 0, but got {}", mode);
  require_elements(self, dims);
  if (!is_empty(self)) require_kernel(self.scalar_type());
  return reduced(self, dims, keepdim, at::kUInt64);
}

// Mirrors trace_cpu (ReduceOps.cpp).
Tensor trace(const Out& out, const Tensor& self) {
  require_rank(self, 2, 2, "self");
  Tensor result = dense({}, dtype_for_sums(accumulation_dtype(out, self, /*dtype=*/std::nullopt)));
  if (on_cuda() && !is_empty(self)) require_kernel(result.scalar_type());
  return result;
}

// Mirrors the meta functions of cumsum and cumprod (ReduceOps.cpp).
Tensor cumsum(const Out& out, const Tensor& self, int64_t dim, OptionalDtype dtype) {
  wrap_dim(dim, self);
  Tensor result = dense(self.sym_sizes(), accumulation_dtype(out, self, dtype));
  if (self.dim() == 0 || is_empty(self)) return result;
  require_kernel(result.scalar_type());
  const bool iterates_over_self = self.dtype() == result.dtype() && !on_cuda();
  return out.checked_for_overlap(result, Overlap::kPartial, iterates_over_self ? Operands{self} : Operands());
}

// Mirrors _logcumsumexp_cpu (ReduceOps.cpp).
Tensor logcumsumexp(const Out& out, const Tensor& self, int64_t dim) {
  wrap_dim(dim, self);
  Tensor result = dense(self.sym_sizes(), out.dtype_or(self.scalar_type()));
  return out.checked_for_overlap(std::move(result), Overlap::kPartial, {self});
}

// Mirrors _logcumsumexp_out_cuda (ScanKernels.cpp).
Tensor cuda_logcumsumexp(const Out& out, const Tensor& self, int64_t dim) {
  wrap_dim(dim, self);
  if (self.dim() == 0 || is_empty(self)) return dense(self.sym_sizes(), out.dtype_or(self.scalar_type()));
  require_kernel(self.scalar_type());
  return out.checked_for_overlap(dense(self.sym_sizes(), self.scalar_type()));
}

// Mirrors cummax_helper_cpu (ReduceOps.cpp) and cummax_helper_cuda (ScanKernels.cpp).
// CUDA scans into contiguous tensors, and copies those.
void cummax_helper(const Tensor& self, const Tensor& values, const Tensor& indices, int64_t dim) {
  wrap_dim(dim, self);
  require_same_dtype(self, values);
  require_dtype(indices, at::kLong, "indices");
  if (!on_cuda()) return;
  require_no_internal_overlap(values);
  require_no_internal_overlap(indices);
}

// Mirrors cummax_out and cummin_out (ReduceOps.cpp).
auto cummax(const Out& out, const Tensor& self, int64_t dim) {
  if (torch_since(14) || !is_empty(self)) wrap_dim(dim, self);
  if (self.dim() > 0 && !is_empty(self)) require_kernel(self.scalar_type());
  const Tensor values = out.deliver(dense(self.sym_sizes(), self.scalar_type()), Writes{});
  const Tensor indices = out.deliver(dense(self.sym_sizes(), at::kLong), Writes{}, /*index=*/1);
  if (!is_empty(self)) cummax_helper(self, values, indices, dim);
  return std::tuple{values, indices};
}

// Mirrors logsumexp_out (ReduceOps.cpp).
// The kernel is made of other ops, and subtracts the maximum before it sums.
Tensor logsumexp(const Out& out, const Tensor& given, const Ints& dims, bool keepdim) {
  const Tensor self = given.to(floating(given.scalar_type()));
  Tensor result = out ? *out : dense({0}, self.scalar_type());
  require(!is_integral(result.scalar_type()), "expected a floating-point or complex result, but got dtype {}",
          result.scalar_type());
  if (is_empty(self)) return at::sum_out(result, self.exp(), dims, keepdim).log_();
  const Tensor greatest = at::real(self).amax(dims, /*keepdim=*/true);
  at::sum_out(result, self.sub(greatest).exp_(), dims, keepdim);
  return result.log_().add_(keepdim ? greatest : greatest.squeeze(dims));
}

// Mirrors foreach_tensor_max_slow (ForeachOpsKernels.cpp).
Tensors max_of_each(Tensors tensors) {
  require(!tensors.empty(), "expected at least one tensor");
  for (Tensor& tensor : tensors) tensor = tensor.max();
  return tensors;
}

}  // namespace

FAKECHECK_RULES(reduction) {
  remembered(rule("sum.dim_IntList", sum));
  rule("sum", sum_all);
  rule("prod", prod_all);
  rule("prod.dim_int", prod);
  rule("nansum", nansum);
  remembered(rule("mean.dim", mean));
  rule("var.correction std.correction", variance);
  rule("var_mean.correction std_mean.correction", variance_and_mean);
  rule("all any", all_any);
  rule("all.dim any.dim", all_any_dim);
  rule("all.dims any.dims", all_any_dims);
  rule("amax amin", amax);
  rule("max min", max_all);
  rule("max.unary_out", extreme_out<Extreme::kMax>);
  rule("min.unary_out", extreme_out<Extreme::kMin>);
  rule("max.dim min.dim", max_along);
  rule("aminmax _aminmax.dim", aminmax);
  rule("_aminmax", aminmax_all);
  rule("argmax argmin", argmax);
  rule("count_nonzero.dim_IntList", count_nonzero);
  rule("hash_tensor", hash_tensor);
  rule("trace", trace);

  rule("cumsum cumprod", cumsum);
  rule("cummax cummax.out cummin cummin.out", cummax);
  rule("logsumexp logsumexp.out", logsumexp);
  rule("_foreach_max", max_of_each);
  rule("_logcumsumexp", logcumsumexp);
  rule("_logcumsumexp", cuda_logcumsumexp).on(at::kCUDA);
  rule("_cummax_helper _cummin_helper", cummax_helper);
}

}  // namespace fakecheck::fake
