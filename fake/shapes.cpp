#include "fake/shapes.h"

#include "fake/checks.h"
#include "fake/symbolic/node.h"

namespace fakecheck::fake {
namespace {

SymInt times(const SymInt& a, const SymInt& b) {
  if (a.is_heap_allocated() || b.is_heap_allocated()) return a * b;
  int64_t result = 0;
  require(!__builtin_mul_overflow(a.as_int_unchecked(), b.as_int_unchecked(), &result) && SymInt::check_range(result),
          "a size overflows 64 bits: {} times {}", a, b);
  return result;
}

SymInt plus(const SymInt& a, const SymInt& b) {
  if (a.is_heap_allocated() || b.is_heap_allocated()) return a + b;
  int64_t result = 0;
  require(!__builtin_add_overflow(a.as_int_unchecked(), b.as_int_unchecked(), &result) && SymInt::check_range(result),
          "a size overflows 64 bits: {} plus {}", a, b);
  return result;
}

bool surely(const c10::SymBool& condition) {
  return condition.is_heap_allocated() ? condition.guard_or_false(__FILE__, __LINE__) : condition.as_bool_unchecked();
}

/// Where it rests on data, whether it holds for large sizes.
bool usually(const c10::SymBool& condition) {
  if (!condition.is_heap_allocated()) return condition.as_bool_unchecked();
  symbolic::Env* env = symbolic::env_of(condition);
  return env != nullptr ? env->guard_for_large_sizes(expr_of(*env, Scalar(condition))) : surely(condition);
}

/// Positive if dimension `a` belongs outside `b`, negative if inside, and 0 if no operand tells.
int compare_dims(SizesRef sizes, c10::ArrayRef<Sizes> operands, int64_t a, int64_t b) {
  for (const Sizes& strides : operands) {
    if (usually(strides[a].sym_eq(0)) || usually(strides[b].sym_eq(0))) continue;
    if (usually(strides[a].sym_lt(strides[b]))) return -1;
    if (usually(strides[a].sym_gt(strides[b])) || usually(sizes[a].sym_gt(sizes[b]))) return 1;
  }
  return 0;
}

Ints row_major_order(size_t rank) {
  Ints order(rank);
  for (size_t i = 0; i < rank; ++i) order[i] = static_cast<int64_t>(rank - 1 - i);
  return order;
}

}  // namespace

int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t span = std::max<int64_t>(rank, 1);
  require(-span <= dim && dim < span, "dimension {} is out of range for a tensor of {} dimensions", dim, rank);
  return dim < 0 ? dim + span : dim;
}

DimMask dim_mask(c10::IntArrayRef dims, int64_t rank) {
  DimMask mask;
  require(std::cmp_less_equal(rank, mask.size()), "takes at most {} dimensions, but got {}", mask.size(), rank);
  for (const int64_t given : dims) {
    const int64_t dim = wrap_dim(given, rank);
    require(!mask[dim], "dimension {} appears more than once in {}", dim, dims);
    mask.set(dim);
  }
  return mask;
}

SymInt size_at(const Tensor& tensor, int64_t dim) {
  dim = wrap_dim(dim, tensor);
  return tensor.dim() == 0 ? 1 : tensor.sym_sizes()[dim];
}

SymInt product(SizesRef sizes) {
  SymInt result = 1;
  for (const SymInt& size : sizes) result = times(result, size);
  return result;
}

SymInt sum_of(SizesRef terms) {
  SymInt result = 0;
  for (const SymInt& term : terms) result = plus(result, term);
  return result;
}

bool is_empty(const Tensor& tensor) { return surely(tensor.sym_numel().sym_eq(0)); }

bool is_dense(const Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return impl.has_symbolic_sizes_strides() ? surely(impl.sym_is_non_overlapping_and_dense())
                                           : impl.is_non_overlapping_and_dense();
}

bool same_sizes(SizesRef a, SizesRef b) {
  return std::ranges::equal(a, b, [](const SymInt& x, const SymInt& y) {
    if (!x.is_heap_allocated() && !y.is_heap_allocated()) return x.as_int_unchecked() == y.as_int_unchecked();
    return x.is_same(y) || surely(x.sym_eq(y));
  });
}

Sizes concat(SizesRef front, SizesRef back) {
  Sizes all(front);
  all.append(back.begin(), back.end());
  return all;
}

Sizes with_size(SizesRef sizes, int64_t dim, SymInt size) {
  Sizes changed(sizes);
  if (!changed.empty()) changed[dim] = std::move(size);
  return changed;
}

Sizes reduced_sizes(SizesRef sizes, DimMask dims, bool keepdim) {
  Sizes reduced;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (d >= dims.size() || !dims[d]) {
      reduced.push_back(sizes[d]);
    } else if (keepdim) {
      reduced.emplace_back(1);
    }
  }
  return reduced;
}

Sizes broadcast_sizes(SizesRef a, SizesRef b) {
  const SizesRef shorter = a.size() < b.size() ? a : b;
  Sizes sizes(a.size() < b.size() ? b : a);
  const size_t lead = sizes.size() - shorter.size();
  for (size_t d = 0; d < shorter.size(); ++d) {
    SymInt& size = sizes[lead + d];
    if (size.is_same(shorter[d]) || surely(shorter[d].sym_eq(1))) continue;
    if (surely(size.sym_eq(1))) {
      size = shorter[d];
    } else {
      require(size.sym_eq(shorter[d]), "sizes {} and {} don't broadcast at dimension {}", a, b, lead + d);
    }
  }
  return sizes;
}

bool expands_to(SizesRef from, SizesRef to) {
  if (from.size() > to.size()) return false;
  return std::ranges::equal(from, to.slice(to.size() - from.size()), [](const SymInt& have, const SymInt& want) {
    return have.is_same(want) || surely(have.sym_eq(1)) || have.sym_eq(want).expect_true(__FILE__, __LINE__);
  });
}

Sizes strides_in_order(SizesRef sizes, c10::IntArrayRef order) {
  Sizes strides(sizes.size());
  SymInt step = 1;
  for (size_t i = 0; i < order.size(); ++i) {
    strides[order[i]] = step;
    if (i + 1 < order.size()) step = times(step, sizes[order[i]].max(1));
  }
  return strides;
}

Sizes dense_strides(SizesRef sizes, MemoryFormat format) {
  if (format == MemoryFormat::Contiguous) return strides_in_order(sizes, row_major_order(sizes.size()));
  require(format != MemoryFormat::Preserve, "memory format {} needs a tensor to take it from", format);
  const size_t rank = format == MemoryFormat::ChannelsLast ? 4 : 5;
  require(sizes.size() == rank, "memory format {} needs {} dimensions, but the sizes are {}", format, rank, sizes);
  // Unlike row-major strides, these count a size of 0 as 0.
  Sizes strides(rank);
  strides[1] = 1;
  SymInt step = sizes[1];
  for (size_t d = rank - 1; d >= 2; --d) {
    strides[d] = step;
    step = times(step, sizes[d]);
  }
  strides[0] = step;
  return strides;
}

Sizes column_major_strides(SizesRef sizes) {
  Ints order = row_major_order(sizes.size());
  if (order.size() >= 2) std::swap(order[0], order[1]);
  return strides_in_order(sizes, order);
}

Sizes preserved_strides(const Tensor& tensor) {
  Sizes strides = strides_of(tensor);
  if (is_dense(tensor)) return strides;
  return strides_in_order(tensor.sym_sizes(), iteration_order(tensor.sym_sizes(), strides));
}

Ints iteration_order(SizesRef sizes, c10::ArrayRef<Sizes> strides) {
  // An insertion sort that steps over ties: the comparison is no strict order, so another sort would differ.
  Ints order = row_major_order(sizes.size());
  for (size_t next = 1; next < order.size(); ++next) {
    size_t place = next;
    for (size_t other = next; other-- > 0;) {
      const int comparison = compare_dims(sizes, strides, order[other], order[place]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(place, other)]);
    }
  }
  return order;
}

}  // namespace fakecheck::fake
