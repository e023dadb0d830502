// Sorting, selecting by rank, searching and finding distinct elements.
#include <cmath>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"
#include "fake/rules/support/iterated.h"
#include "fake/rules/support/numbers.h"

namespace fakecheck::fake {
namespace {

/// The values and indices of a kernel that picks one element along `dim`.
auto one_element_along(const Out& out, const Tensor& self, int64_t dim, bool keepdim) {
  require(size_at(self, dim) != 0, "dimension {} of {} is empty", dim, self);
  return values_and_indices(out, self, dim, keepdim);
}

bool exceeds_one(const SymInt& count) { return TORCH_GUARD_OR_TRUE(count.sym_gt(1)); }

/// Whether the kernel of `sort` looks at the elements.
bool has_to_sort(const Tensor& self, int64_t dim) {
  if (self.dim() == 0) return false;
  return on_cuda() ? !is_empty(self) && exceeds_one(self.sym_size(dim)) : self.sym_stride(dim) != 0;
}

/// The CPU sorts a long vector of integers upwards by their digits, and that kernel lacks u16, u32 and u64.
void require_radix_sortable(ScalarType dtype, const SymInt& length) {
  constexpr int64_t kShortest = 32'768;
  if (on_cpu() && kWideUnsigned.has(dtype))
    require(length.sym_lt(kShortest), "not implemented for {} with {} elements or more", dtype, kShortest);
}

// Mirrors structured_sort_stable_out (Sorting.cpp).
auto sort(const Out& out, const Tensor& self, const c10::IValue& /*stable*/, int64_t dim, bool descending) {
  wrap_dim(dim, self);
  require(!self.is_complex(), "complex numbers have no order, but got {}", self);
  if (has_to_sort(self, dim)) require_kernel(self.scalar_type());
  if (self.dim() == 1 && !descending && has_to_sort(self, dim))
    require_radix_sortable(self.scalar_type(), self.sym_size(0));
  // The kernel copies the input to `out`, which does nothing if they are the same elements.
  const bool in_place = out && out->is_set_to(self) && self.dim() > 0 && self.sym_stride(dim) == 0;
  const Tensor values = like(self);
  if (!in_place) out.checked_for_overlap(values, Overlap::kPartial, {self});
  const Tensor indices = like(self, at::kLong);
  out.checked_for_overlap(indices, Overlap::kInternal, /*inputs=*/{}, /*index=*/1);
  return std::tuple{values, indices};
}

// Mirrors the meta function of topk (Sorting.cpp).
auto topk(const Out& out, const Tensor& self, const SymInt& k, int64_t dim) {
  const SymInt size = size_at(self, dim);
  require(k.sym_ge(0) & k.sym_le(size), "k is {}, but dimension {} has size {}", k, dim, size);
  require_dtype(self, ~(kComplexes | kC32 | kB8), "self");
  const bool runs_kernel = on_cuda() ? TORCH_GUARD_OR_TRUE(k.sym_ne(0)) : self.dim() > 0;
  if (runs_kernel) require_kernel(self.scalar_type());
  const Sizes sizes = with_size(self.sym_sizes(), wrap_dim(dim, self), k);
  const Tensor values = dense(sizes, self.scalar_type());
  const Tensor indices = dense(sizes, at::kLong);
  if (!on_cuda()) {
    out.checked_for_overlap(values, Overlap::kPartial, {self});
    out.checked_for_overlap(indices, Overlap::kPartial, {self}, /*index=*/1);
  }
  return std::tuple{values, indices};
}

// Mirrors kthvalue (Sorting.cpp).
auto kthvalue(const Out& out, const Tensor& self, const SymInt& k, int64_t dim, bool keepdim) {
  const SymInt size = size_at(self, dim);
  require(k >= 1 && k <= size, "k is {}, but dimension {} has size {}", k, dim, size);
  if (self.dim() > 0) require_kernel(self.scalar_type());
  if (out) require_no_overlap(*out, on_cuda() ? self.contiguous() : self, Overlap::kAny);
  return one_element_along(out, like(self), dim, keepdim);
}

// Mirrors median and nanmedian with a dim (Sorting.cpp).
// The kernel reads a contiguous copy if the dimension is not dense.
auto median_along(const Out& out, const Tensor& self, int64_t dim, bool keepdim) {
  wrap_dim(dim, self);
  const bool copies = self.dim() > 0 && self.sym_stride(dim) > 1 && !self.movedim(dim, -1).is_contiguous();
  return one_element_along(out, copies ? like(self) : self, dim, keepdim);
}

// Mirrors median_cpu and median_cuda, and those of nanmedian (Sorting.cpp).
// CUDA sorts the elements.
Tensor median_all(const Tensor& self) {
  if (on_cuda() && exceeds_one(self.sym_numel())) require_kernel(self.scalar_type(), "sort");
  return dense({}, self.scalar_type());
}

// Mirrors mode_out (TensorCompare.cpp).
auto mode(const Out& out, const Tensor& self, int64_t dim, bool keepdim) {
  // CUDA copies a dimension of size 1.
  const bool copies = on_cuda() && !exceeds_one(size_at(self, dim));
  if (self.dim() > 0 && !is_empty(self) && !copies) require_kernel(self.scalar_type());
  const auto [values, indices] = one_element_along(out, self, dim, keepdim);
  if (copies && self.dim() > 0 && out) {
    const Tensor source = keepdim ? self : self.squeeze(dim);
    out.checked_for_overlap(values, Overlap::kPartial, {source});
  }
  return std::tuple{out.deliver(values, Writes{}), out.deliver(indices, Writes{}, /*index=*/1)};
}

Tensor insertion_indices(const Out& out, const Tensor& sorted, const Tensor& values, bool out_int32) {
  require(sorted.dim() > 0, "expected a sorted sequence with at least one dimension");
  const SizesRef batch = sorted.sym_sizes().slice(0, sorted.dim() - 1);
  if (sorted.dim() > 1) {
    const bool same_batch =
        values.dim() == sorted.dim() && same_sizes(batch, values.sym_sizes().slice(0, batch.size()));
    require(same_batch, "all sizes but the last must agree in {} and {}", sorted, values);
  }
  if (!is_empty(values)) require_kernel(common_dtype({sorted, values}));
  return out.checked_for_overlap(dense(values.sym_sizes(), out_int32 ? at::kInt : at::kLong));
}

// Mirrors searchsorted_cpu (Bucketization.cpp).
Tensor searchsorted(const Out& out, const Tensor& sorted, const c10::IValue& values, bool out_int32, bool right,
                    std::optional<std::string_view> side, const Tensor& sorter) {
  if (side) require(side == "right" || (side == "left" && !right), "side can't be {} when right is {}", *side, right);
  if (sorter.defined()) {
    require_sizes(sorter, sorted.sym_sizes(), "sorter");
    require_dtype(sorter, at::kLong, "sorter");
  }
  return insertion_indices(out, sorted, operand(values), out_int32);
}

// Mirrors bucketize_cpu (Bucketization.cpp).
Tensor bucketize(const Out& out, const c10::IValue& values, const Tensor& boundaries, bool out_int32) {
  require_rank(boundaries, 1, 1, "boundaries");
  return insertion_indices(out, boundaries, operand(values), out_int32);
}

/// Whether `isin` sorts a set of `size` elements, to look for `count` others.
bool sorts_set(const SymInt& size, const SymInt& count) {
  constexpr double kExponent = 0.145;
  const c10::SymFloat base = count;
  const c10::SymFloat power =
      base.is_symbolic() ? c10::SymFloat(base.toSymNodeImpl()->pow(base.toSymNodeImpl()->wrap_float(kExponent)))
                         : std::pow(base.as_float_unchecked(), kExponent);
  return power * 10.0 < c10::SymFloat(size + 1);
}

/// A small set is searched through a flat view, which its strides may not allow. A large one is sorted with `elements`.
void require_searchable(const Tensor& elements, const Tensor& set, bool assume_unique) {
  const bool is_ordinary = kReals.has(elements.scalar_type()) && kReals.has(set.scalar_type());
  if (is_ordinary && set.is_contiguous_or_false() && !under_autocast()) return;
  if (sorts_set(set.sym_numel(), elements.sym_numel())) {
    for (const Tensor& each : {elements, set}) require_joinable(each.scalar_type());
    if (on_cuda() && !assume_unique) require_kernel(elements.scalar_type(), "unique");
    const ScalarType joined = c10::promoteTypes(elements.scalar_type(), set.scalar_type());
    require(!c10::isComplexType(joined), "complex numbers have no order, but got {}", set);
    require_kernel(joined, "sort");
    require_radix_sortable(joined, set.sym_numel() + (assume_unique ? elements.sym_numel() : 1));
    return;
  }
  if (on_cuda()) {
    // It compares each pair, so that even a number counts as a tensor with dimensions.
    require_kernel(c10::promoteTypes(elements.scalar_type(), set.scalar_type()));
    set.view(-1);
    return;
  }
  const ScalarType dtype = common_dtype({elements, set});
  require_kernel(dtype);
  (set.scalar_type() == dtype ? set : like(set, dtype)).view(-1);
}

// Mirrors structured_isin_Tensor_Tensor_out and its Scalar counterparts (TensorCompare.cpp).
Tensor isin(const Out& out, const c10::IValue& elements, const c10::IValue& tests, bool assume_unique) {
  constexpr Dtypes kUnsortable = kComplexes | kB8;
  require_dtype(operand(elements), ~kUnsortable, "elements");
  require_dtype(operand(tests), ~kUnsortable, "test_elements");
  if (tests.isTensor() && !is_empty(operand(elements)))
    require_either_way([&] { require_searchable(operand(elements), tests.toTensor(), assume_unique); });
  // Against one number it calls `eq`, which rejects dtypes that don't promote.
  if (!tests.isTensor()) common_dtype({operand(elements), operand(tests)});
  Tensor result = dense(operand(elements).sym_sizes(), at::kBool);
  return is_empty(result) ? result : out.checked_for_overlap(result);
}

/// How many of `count` elements or slices of `self` are distinct. That usually depends on data. With `aliased` they all
/// lie at one address, so only NaN could tell them apart.
SymInt count_distinct(const Tensor& self, const SymInt& count, bool aliased) {
  if (count.sym_le(1).guard_or_false(__FILE__, __LINE__) || (aliased && !self.is_floating_point())) return count.min(1);
  const int64_t fewest = count.sym_ge(1).guard_or_false(__FILE__, __LINE__) ? 1 : 0;
  return data_dependent_size(fewest, count);
}

/// What a kernel returns for a result that nobody asked for.
Tensor unused_result() { return dense({0}, at::kLong); }

auto unique_flat(const Tensor& self, bool inverse, bool counts) {
  require_kernel(self.scalar_type());
  inverse = inverse || (on_cuda() && is_empty(self));
  const SymInt count = count_distinct(self, self.sym_numel(), /*aliased=*/has_one_address(self));
  const Tensor values = dense({count}, self.scalar_type());
  const Tensor inverse_indices = inverse ? dense(self.sym_sizes(), at::kLong) : unused_result();
  const Tensor occurrences = counts ? dense({count}, at::kLong) : unused_result();
  return std::tuple{values, inverse_indices, occurrences};
}

// Mirrors _unique2_cpu (Unique.cpp).
auto unique2(const Tensor& self, bool /*sorted*/, bool inverse, bool counts) {
  return unique_flat(self, inverse, counts);
}

// Mirrors _unique_cpu (Unique.cpp).
auto unique(const Tensor& self, bool /*sorted*/, bool inverse) {
  auto [values, indices, counts] = unique_flat(self, inverse, /*counts=*/false);
  return std::tuple{values, indices};
}

// Mirrors unique_dim_consecutive_cpu (Unique.cpp) and its CUDA counterpart.
// The CPU kernel returns the inverse and the counts whether asked or not.
auto unique_along(const Tensor& self, int64_t dim, bool inverse, bool counts) {
  require_kernel(self.scalar_type());
  require_rank(self, 1, INT64_MAX, "self");
  const SymInt size = size_at(self, dim);
  for (const SymInt& other : with_size(self.sym_sizes(), wrap_dim(dim, self), 1))
    require(other.sym_ne(0), "only dimension {} of {} may be empty", dim, self);
  if (!is_empty(self)) require_joinable(self.scalar_type());
  const SymInt count = count_distinct(self, size, /*aliased=*/self.sym_stride(dim) == 0);
  if (is_empty(self)) return std::tuple{like(self, MemoryFormat::Contiguous), unused_result(), unused_result()};
  // It works with `dim` in front, and moves it back.
  const int64_t wrapped_dim = wrap_dim(dim, self);
  Sizes sizes = with_size(self.sym_sizes(), wrapped_dim, count);
  std::rotate(sizes.begin(), sizes.begin() + wrapped_dim, sizes.begin() + wrapped_dim + 1);
  const Tensor values = dense(sizes, self.scalar_type()).movedim(0, dim);
  const Tensor inverse_indices = inverse || !on_cuda() ? dense({size}, at::kLong) : unused_result();
  const Tensor occurrences = counts || !on_cuda() ? dense({count}, at::kLong) : unused_result();
  return std::tuple{values, inverse_indices, occurrences};
}

// Mirrors unique_dim_cpu (Unique.cpp).
auto unique_dim(const Tensor& self, int64_t dim, bool /*sorted*/, bool inverse, bool counts) {
  return unique_along(self, dim, inverse, counts);
}

bool is_flat(const Tensor& self, std::optional<int64_t> dim) { return !dim || (*dim == 0 && self.dim() == 1); }

// Mirrors unique_consecutive_cpu (Unique.cpp).
auto unique_consecutive(const Tensor& self, bool inverse, bool counts, std::optional<int64_t> dim) {
  return is_flat(self, dim) ? unique_flat(self, inverse, counts) : unique_along(self, dim.value_or(0), inverse, counts);
}

/// The inverse is copied to its `out=` tensor. Its sizes are known, so overlap there is an error whatever the data.
void require_inverse_out(const Out& out, SizesRef sizes) {
  if (same_sizes(out[1].sym_sizes(), sizes)) require_no_internal_overlap(out[1]);
}

void check_flat_inverse(const Out& out, const Tensor& self, bool /*sorted*/, bool inverse) {
  if (inverse) require_inverse_out(out, self.sym_sizes());
}

void check_inverse_along(const Out& out, const Tensor& self, int64_t dim) {
  require_inverse_out(out, {size_at(self, dim)});
}

void check_consecutive_inverse(const Out& out, const Tensor& self, bool inverse, bool /*counts*/,
                               std::optional<int64_t> dim) {
  if (is_flat(self, dim)) {
    check_flat_inverse(out, self, /*sorted=*/false, inverse);
  } else {
    check_inverse_along(out, self, dim.value_or(0));
  }
}

}  // namespace

FAKECHECK_RULES(sorting) {
  rule("sort.stable", sort).writes(kStructured);
  rule("topk", topk);
  rule("kthvalue", kthvalue);
  rule("median nanmedian", median_all);
  rule("median.dim nanmedian.dim", median_along).check(nondeterministic_on_cuda);
  rule("mode mode.values", mode);
  rule("searchsorted.Tensor searchsorted.Scalar", searchsorted);
  rule("bucketize.Tensor bucketize.Scalar", bucketize);
  rule("isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor", isin);
  rule("_unique", unique);
  rule("_unique2", unique2);
  rule("unique_dim", unique_dim);
  rule("unique_dim_consecutive", unique_along);
  rule("unique_consecutive", unique_consecutive);
  checked("_unique.out _unique2.out").check(require_value_and_index_outs).check(check_flat_inverse);
  checked("unique_dim.out unique_dim_consecutive.out").check(require_value_and_index_outs).check(check_inverse_along);
  checked("unique_consecutive.out").check(require_value_and_index_outs).check(check_consecutive_inverse);
}

}  // namespace fakecheck::fake
