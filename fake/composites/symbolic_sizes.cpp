// Composite ops whose kernels ask for plain sizes, and so would specialise them. LibTorch takes them apart at the
// autograd keys, so calls with symbols are taken apart there into the same ops, on SymInts. These give the right values
// and gradients too, so a trace may record them.
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/_unsafe_view.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/gather.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>

#include <numeric>

#include "fake/composites/with_symbols.h"
#include "fake/dispatch/out/out.h"
#include "fake/libtorch/compat.h"
#include "fake/rules/support/overloads.h"

namespace fakecheck::fake {
namespace {

Answer isclose(const Tensor& self, const Tensor& other, double rtol, double atol, bool equal_nan) {
  const bool may_be_nan = self.is_floating_point() || self.is_complex();
  if (!equal_nan || !may_be_nan) return std::nullopt;
  return self.isclose(other, rtol, atol).bitwise_or_(self.isnan().bitwise_and(other.isnan()));
}

Tensor kron_out(const Tensor& self, const Tensor& other, const Tensor& out) {
  Sizes outer;
  Sizes inner;
  Sizes sizes;
  for (int64_t d = -std::max(self.dim(), other.dim()); d < 0; ++d) {
    const auto size_of = [d](const Tensor& tensor) { return -d <= tensor.dim() ? tensor.sym_size(d) : 1; };
    outer.append({size_of(self), 1});
    inner.append({1, size_of(other)});
    sizes.push_back(size_of(self) * size_of(other));
  }
  const Tensor first = at::_unsafe_view_symint(self, outer);
  const Tensor second = at::_unsafe_view_symint(other, inner);
  if (!out.defined()) return at::_unsafe_view_symint(first.mul(second), sizes);
  resize_by_op(out, sizes);
  Tensor products = at::_unsafe_view_symint(out, broadcast_sizes(outer, inner));
  at::mul_out(products, first, second);
  return out;
}

Tensor kron(const Tensor& self, const Tensor& other) { return kron_out(self, other, {}); }

Tensor outer_out(const Tensor& self, const Tensor& other, Tensor out) {
  require_rank(self, 1, 1, "self");
  require_rank(other, 1, 1, "vec2");
  return at::mul_out(out, self.reshape_symint({self.sym_size(0), 1}), other);
}

/// The cheapest order rests on the sizes, so the matrices are multiplied from the left. If one has no columns, the
/// order goes outwards from there: no product then runs a kernel, and so any dtype will do.
Answer multi_dot(const Tensors& tensors) {
  if (tensors.size() < 2) return std::nullopt;
  const Tensor& first = tensors.front();
  const Tensor& last = tensors.back();
  Tensors matrices = tensors;
  if (first.dim() == 1) matrices.front() = first.unsqueeze(0);
  if (last.dim() == 1) matrices.back() = last.unsqueeze(1);
  for (const Tensor& each : matrices) require_rank(each, 2, 2, "each matrix");
  const auto empty =
      std::ranges::find_if(matrices, [](const Tensor& each) { return each.sym_size(1).maybe_as_int() == 0; });
  const auto start = empty != matrices.end() ? empty : matrices.begin();
  Tensor result = *start;
  for (auto each = start; each != matrices.begin();) result = (--each)->mm(result);
  const bool from_left = start + 1 == matrices.end() || empty == matrices.end();
  const auto times = std::mem_fn(&Tensor::mm);
  result = from_left ? std::accumulate(start + 1, matrices.end(), result, times)
                     : result.mm(std::accumulate(start + 2, matrices.end(), start[1], times));
  if (last.dim() == 1) result = result.squeeze(1);
  return first.dim() == 1 ? result.squeeze(0) : result;
}

Answer chain_matmul(const Tensors& matrices) {
  for (const Tensor& each : matrices) require_rank(each, 2, 2, "each matrix");
  return matrices.size() == 1 ? matrices.front().clone() : multi_dot(matrices);
}

Answer matrix_norm(const Tensor& self, const Scalar& order, const Ints& dims, bool keepdim,
                   std::optional<ScalarType> dtype) {
  const double p = order.toDouble();
  if (self.dim() < 2 || dims.size() != 2) return std::nullopt;
  int64_t first = wrap_dim(dims[0], self);
  int64_t second = wrap_dim(dims[1], self);
  dim_mask({first, second}, self.dim());
  // LibTorch's kernel has a case of its own for the max of an empty dimension.
  const bool takes_svd = std::abs(p) == 2;
  if (std::isinf(p)) std::swap(first, second);
  if (self.sym_size(second) == 0 || (takes_svd && self.sym_size(first) == 0)) return std::nullopt;
  const auto extreme = [&](const Tensor& of, int64_t dim) {
    return p > 0 ? of.amax(dim, keepdim) : of.amin(dim, keepdim);
  };
  if (takes_svd) {
    const ScalarType wide = dtype.value_or(self.scalar_type());
    const bool widens = c10::isComplexType(wide) == self.is_complex() && kLapack.has(self.scalar_type()) &&
                        c10::promoteTypes(self.scalar_type(), wide) == wide;
    if (!widens) return std::nullopt;
    const Tensor norms = extreme(at::linalg_svdvals(self.to(wide).movedim({first, second}, {-2, -1})), -1);
    return keepdim ? norms.unsqueeze(-1).movedim({-2, -1}, {first, second}) : norms;
  }
  if (std::abs(p) != 1 && !std::isinf(p)) return std::nullopt;
  return extreme(at::linalg_vector_norm(self, 1, first, keepdim, dtype),
                 !keepdim && first < second ? second - 1 : second);
}

Answer take_along_dim(const Tensor& self, const Tensor& indices, std::optional<int64_t> given, Tensor out) {
  if (!given || self.dim() != indices.dim() || self.dim() == 0 || indices.scalar_type() != at::kLong)
    return std::nullopt;
  const int64_t dim = wrap_dim(*given, self);
  if (self.sym_size(dim).maybe_as_int() == 0) return std::nullopt;
  const Sizes sizes = broadcast_sizes(with_size(self.sym_sizes(), dim, indices.sym_size(dim)), indices.sym_sizes());
  const Tensor source = self.expand_symint(with_size(sizes, dim, self.sym_size(dim)));
  const Tensor places = indices.expand_symint(sizes).remainder(Scalar(self.sym_size(dim)));
  return out.defined() ? at::gather_out(out, source, dim, places) : source.gather(dim, places);
}

Answer taken_along_dim(const Tensor& self, const Tensor& indices, std::optional<int64_t> dim) {
  return take_along_dim(self, indices, dim, {});
}

/// For sequences that differ in nothing but their lengths.
Answer pad_sequence(Tensors sequences, bool batch_first, double value, std::string_view side) {
  const Tensor first = sequences.front();
  const auto is_like_first = [&](const Tensor& each) {
    return each.dim() > 0 && each.dim() == first.dim() && each.dtype() == first.dtype() &&
           each.device() == first.device() && same_sizes(each.sym_sizes().slice(1), first.sym_sizes().slice(1));
  };
  if ((side != "left" && side != "right") || !std::ranges::all_of(sequences, is_like_first)) return std::nullopt;
  require_fits(value, first.scalar_type());
  SymInt longest = 0;
  for (const Tensor& each : sequences) longest = longest.max(each.sym_size(0));
  for (Tensor& each : sequences) {
    Sizes padding(2 * each.dim(), 0);
    padding.end()[side == "left" ? -2 : -1] = longest - each.sym_size(0);
    each = at::constant_pad_nd_symint(each, padding, value);
  }
  return at::stack(sequences, batch_first ? 0 : 1).contiguous();
}

/// The message of this check in LibTorch reads plain sizes. Once it is assumed, the kernel does the rest.
Answer require_summable(const Tensor& self, const Sizes& sizes) {
  require(expands_to(sizes, self.sym_sizes()), "{} can't be summed to sizes {}", self, sizes);
  return std::nullopt;
}

Answer dim_arange(const Tensor& like, int64_t dim) {
  if (like.dim() == 0) return std::nullopt;
  return at::arange(Scalar(size_at(like, dim)), like.options().dtype(at::kLong));
}

/// LibTorch's kernel reads all of the sizes to get at one stride.
std::optional<int64_t> plain_stride(const Tensor& self, int64_t dim) {
  if (self.dim() == 0) return std::nullopt;
  return self.sym_stride(dim).guard_int(__FILE__, __LINE__);
}

// Mirrors _remove_batch_dim (LegacyBatching.cpp), for a tensor that has none.
Tensor with_batch_dim(const Tensor& self, int64_t /*level*/, const SymInt& batch, int64_t dim) {
  Sizes sizes = sizes_of(self);
  sizes.insert(sizes.begin() + wrap_dim(dim, self.dim() + 1), batch);
  return self.expand_symint(sizes);
}

/// LibTorch's kernel can't tell whether a tensor of unbacked sizes is dense.
std::optional<int64_t> internal_overlap(const Tensor& self) {
  return is_dense(self) ? std::optional(static_cast<int64_t>(at::MemOverlap::No)) : std::nullopt;
}

/// For unbacked sizes LibTorch's kernel may find no strides for the view, and then returns one after all.
Answer view_copy(const Tensor& self, const Sizes& sizes) {
  if (!self.is_contiguous_or_false()) return std::nullopt;
  return self.view_symint(sizes).clone(MemoryFormat::Contiguous);
}

/// Rounded down, as the kernels have it.
SymInt scaled(const SymInt& size, double factor) {
  if (const auto plain = size.maybe_as_int()) return static_cast<int64_t>(static_cast<double>(*plain) * factor);
  if (factor == std::floor(factor) && std::abs(factor) < INT32_MAX) return size * static_cast<int64_t>(factor);
  return SymInt((c10::SymFloat(size) * factor).toSymNodeImpl()->floor());
}

/// The `vec` overloads take either the output's size or factors, and pass the size and a factor for each dimension on.
void upsample(const Op& op, Arguments args, Results& results) {
  const Tensor& input = args[0].toTensor();
  const auto extent = detail::unbox(args[1], detail::As<std::optional<Sizes>>{});
  const auto factors = detail::unbox(args.back(), detail::As<std::optional<std::vector<double>>>{});
  const Op plain = overload_named(op.schema().name());
  const size_t spatial = plain.schema().arguments().size() - (args.size() - 1);
  if (extent.has_value() == factors.has_value() || std::cmp_not_equal(input.dim(), spatial + 2) ||
      (factors && factors->size() != spatial))
    return;
  std::vector<SymInt> sizes = extent ? SizesRef(*extent).vec() : std::vector<SymInt>();
  for (size_t d = 0; factors && d < spatial; ++d) sizes.push_back(scaled(input.sym_sizes()[d + 2], (*factors)[d]));
  Stack stack = args.slice(0, args.size() - 1).vec();
  stack[1] = c10::SymIntArrayRef(sizes);
  for (size_t d = 0; d < spatial; ++d) stack.push_back(factors ? c10::IValue((*factors)[d]) : c10::IValue());
  plain.callBoxed(stack);
  results.push_back(stack.front());
}

/// For an `out=` overload that copies the functional one's result, which has the name without `out`.
template <Cast kCast>
void copied_to_out(const Op& op, Arguments args, Results& results) {
  const Tensor& out = args.back().toTensor();
  std::string name = c10::toString(op.operator_name());
  const size_t word = name.rfind("out");
  name.erase(word + std::string_view("out").size() == name.size() ? word - 1 : word, std::string_view(".out").size());
  Stack stack = args.slice(0, args.size() - 1).vec();
  overload_named(name).callBoxed(stack);
  const Tensor& result = stack.front().toTensor();

  // The kernels differ in which overlap and which dtypes they reject.
  if (at::has_internal_overlap(out) == at::MemOverlap::Yes && same_sizes(out.sym_sizes(), result.sym_sizes())) return;
  const bool casts =
      kCast == Cast::kAny || (kCast == Cast::kSafe && c10::canCast(result.scalar_type(), out.scalar_type()));
  if (out.device() != result.device() || (out.dtype() != result.dtype() && !casts)) return;
  resize_by_op(out, result.sym_sizes());
  results.emplace_back(out.copy_(result));
}

/// Whether `matmul` takes the matrices of `batch` as the rows of one.
bool folds(const Tensor& batch) {
  if (is_empty(batch)) return true;
  const SymInt rows = product(batch.sym_sizes().slice(0, batch.dim() - 1));
  return batch.reshape_symint({rows, batch.sym_size(-1)}).is_alias_of(batch);
}

/// If `out` can't be viewed as the folded product, the kernel copies that back without unfolding it, which mostly
/// fails.
void require_foldable_out(const Tensor& self, const Tensor& other, const Tensor& out) {
  if ((other.dim() > 2 && self.dim() > 1) || out.is_contiguous_or_false()) return;
  const SizesRef sizes = out.sym_sizes();
  const Tensor folded = other.dim() == 2 ? out.reshape_symint({product(sizes.slice(0, sizes.size() - 1)), sizes.back()})
                                         : out.reshape_symint({product(sizes)});
  if (!folded.is_alias_of(out) && folds(self.dim() > 2 ? self : other.mT())) out.copy_(folded);
}

/// Products of at most matrices go straight to another `out=` overload.
void matmul_out(const Op& op, Arguments args, Results& results) {
  const Tensor& self = args[0].toTensor();
  const Tensor& other = args[1].toTensor();
  if (self.dim() <= 2 && other.dim() <= 2) return;
  copied_to_out<Cast::kExact>(op, args, results);
  if (!results.empty()) require_foldable_out(self, other, args.back().toTensor());
}

/// The kernels of CUDA have a rule.
void scaled_mm_out(const Op& op, Arguments args, Results& results) {
  if (args[0].toTensor().is_cpu()) copied_to_out<Cast::kExact>(op, args, results);
}

/// The first two powers are copied to `out`, and others are computed there.
void matrix_power_out(const Op& op, Arguments args, Results& results) {
  const int64_t power = args[1].toInt();
  (power == 0 || power == 1 ? copied_to_out<Cast::kAny> : copied_to_out<Cast::kExact>)(op, args, results);
}

/// A product with a number is `mul`.
void inner_out(const Op& op, Arguments args, Results& results) {
  if (args[0].toTensor().dim() > 0 && args[1].toTensor().dim() > 0) copied_to_out<Cast::kExact>(op, args, results);
}

}  // namespace

FAKECHECK_RULES(symbolic_sizes) {
  with_symbols({"isclose"}, by_function<isclose>);
  with_symbols({"kron"}, by_function<kron>);
  with_symbols({"kron.out"}, by_function<kron_out>);
  with_symbols({"outer.out"}, by_function<outer_out>);
  with_symbols({"linalg_multi_dot"}, by_function<multi_dot>);
  with_symbols({"chain_matmul"}, by_function<chain_matmul>);
  with_symbols({"linalg_matrix_norm"}, by_function<matrix_norm>);
  with_symbols({"take_along_dim"}, by_function<taken_along_dim>);
  with_symbols({"take_along_dim.out"}, by_function<take_along_dim>);

  with_symbols({"_dim_arange"}, by_function<dim_arange>);
  with_symbols({"stride.int"}, by_function<plain_stride>);
  with_symbols({"_remove_batch_dim"}, by_function<with_batch_dim>);
  with_symbols({"_debug_has_internal_overlap"}, by_function<internal_overlap>);
  with_symbols({"view_copy"}, by_function<view_copy>);
  with_symbols({"sum_to_size"}, by_function<require_summable>);
  with_symbols({"pad_sequence"}, by_function<pad_sequence>);
  with_symbols(
      {"upsample_nearest1d.vec", "upsample_nearest2d.vec", "upsample_nearest3d.vec", "_upsample_nearest_exact1d.vec",
       "_upsample_nearest_exact2d.vec", "_upsample_nearest_exact3d.vec", "upsample_linear1d.vec",
       "upsample_bilinear2d.vec", "upsample_trilinear3d.vec", "upsample_bicubic2d.vec", "_upsample_bilinear2d_aa.vec",
       "_upsample_bicubic2d_aa.vec", "_upsample_lanczos2d_aa.vec"},
      upsample);
  with_symbols({"matmul.out"}, matmul_out);
  if (torch_since(14)) with_symbols({"_scaled_mm_v2.out"}, scaled_mm_out);
  with_symbols({"linalg_matrix_power.out", "matrix_power.out"}, matrix_power_out);
  with_symbols({"inner.out"}, inner_out);
  with_symbols(
      {"tensordot.out", "linalg_multi_dot.out", "chain_matmul.out", "linalg_norm.out", "linalg_norm.ord_str_out",
       "linalg_matrix_norm.out", "linalg_matrix_norm.str_ord_out", "nuclear_norm.out", "nuclear_norm.dim_out"},
      copied_to_out<Cast::kExact>);
  with_symbols({"special_ndtr.out", "linalg_cond.out", "linalg_cond.p_str_out", "linalg_pinv.out",
                "linalg_pinv.atol_rtol_float_out", "linalg_tensorinv.out", "linalg_tensorsolve.out",
                "linalg_pinv.atol_rtol_tensor_out", "linalg_pinv.out_rcond_tensor", "linalg_matrix_rank.out",
                "linalg_matrix_rank.out_tol_tensor", "linalg_matrix_rank.atol_rtol_float_out",
                "linalg_matrix_rank.atol_rtol_tensor_out"},
               copied_to_out<Cast::kSafe>);
}

}  // namespace fakecheck::fake
