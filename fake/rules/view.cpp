// Views: other sizes, strides or lazy bits over the same memory.
#include "fake/rules/view.h"

#include <ATen/TensorUtils.h>

#include "fake/libtorch/compat.h"
#include "fake/rule.h"
#include "fake/rules/support/target.h"

namespace fakecheck::fake {

void require_in_storage(const c10::Storage& storage, ScalarType dtype, const Geometry& geometry) {
  const auto& [sizes, strides, offset] = geometry;
  require(sizes.size() == strides.size(), "sizes {} and strides {} differ in length", sizes, strides);
  require(offset.sym_ge(0), "the storage offset can't be negative, but is {}", offset);
  for (const SymInt& stride : strides) require(stride.sym_ge(0), "strides {} can't be negative", strides);
  // Like the kernel, this accepts a negative size next to a size of 0.
  if (product(sizes).sym_eq(0).guard_or_false(__FILE__, __LINE__)) return;
  for (const SymInt& size : sizes) require(size.sym_ge(0), "sizes {} can't be negative", sizes);
  const SymInt needed = bytes_needed(geometry, dtype);
  const SymInt held = storage.sym_nbytes();
  require(needed.sym_le(held), "sizes {}, strides {} and offset {} need {} bytes, but the storage has {}", sizes,
          strides, offset, needed, held);
}

namespace {

using OptionalSize = std::optional<SymInt>;

/// The geometry of a view in the making.
struct View {
  explicit View(const Tensor& base)
      : sizes(sizes_of(base)), strides(strides_of(base)), offset(base.sym_storage_offset()) {}

  void erase(int64_t dim) {
    sizes.erase(sizes.begin() + dim);
    strides.erase(strides.begin() + dim);
  }
  void insert(int64_t dim, SymInt size, SymInt stride) {
    sizes.insert(sizes.begin() + dim, std::move(size));
    strides.insert(strides.begin() + dim, std::move(stride));
  }
  void append(SymInt size, SymInt stride) { insert(std::ssize(sizes), std::move(size), std::move(stride)); }
  Tensor of(const Tensor& base) const { return view_of(base, sizes, strides, offset); }

  Sizes sizes;
  Sizes strides;
  SymInt offset;
};

bool is_one(const SymInt& size) { return size.sym_eq(1).guard_or_false(__FILE__, __LINE__); }

// Mirrors alias (TensorShape.cpp).
Tensor alias(const Tensor& self) {
  return view_of(self, self.sym_sizes(), self.sym_strides(), self.sym_storage_offset());
}

// Mirrors detach (TensorShape.cpp).
Tensor detach(const Tensor& self) {
  const c10::TensorImpl& impl = *self.unsafeGetTensorImpl();
  return Tensor(impl.shallow_copy_and_detach(/*version_counter=*/0, /*allow_tensor_metadata_change=*/false));
}

// Mirrors _conj (UnaryOps.cpp).
Tensor conj_view(const Tensor& self) {
  Tensor view = alias(self);
  view._set_conj(!self.is_conj());
  return view;
}

// Mirrors _neg_view (UnaryOps.cpp).
Tensor neg_view(const Tensor& self) {
  Tensor view = alias(self);
  view._set_neg(!self.is_neg());
  return view;
}

// Mirrors as_strided_tensorimpl (TensorShape.cpp).
Tensor as_strided(const Tensor& self, const Sizes& sizes, const Sizes& strides, const OptionalSize& given_offset) {
  const SymInt offset = given_offset.value_or(self.sym_storage_offset());
  require_in_storage(self.storage(), self.scalar_type(), {sizes, strides, offset});
  return view_of(self, sizes, strides, offset);
}

// Mirrors _reshape_alias (TensorShape.cpp).
Tensor reshape_alias(const Tensor& self, const Sizes& sizes, const Sizes& strides) {
  require(sizes.size() == strides.size(), "sizes {} and strides {} differ in length", sizes, strides);
  return view_of(self, sizes, strides, self.sym_storage_offset());
}

/// `shape`, with a size of -1 worked out from the number of elements of `self`.
at::SymDimVector inferred_sizes(const Tensor& self, SizesRef shape) {
  at::SymDimVector sizes(shape);
  const auto inferred = std::ranges::find_if(sizes, [](const SymInt& size) { return size.maybe_as_int() == -1; });
  if (inferred != sizes.end()) *inferred = 1;
  for (const SymInt& size : sizes) require(size.sym_ge(0), "sizes {} are invalid", shape);
  if (inferred != sizes.end()) {
    const SymInt rest = product(sizes);
    require(rest.sym_gt(0), "the size of -1 in {} could be anything", shape);
    *inferred = self.sym_numel() / rest;
  }
  require(product(sizes).sym_eq(self.sym_numel()), "shape {} is invalid for the number of elements of {}", shape, self);
  return sizes;
}

/// The strides of a view that only adds or drops dimensions of size 1. LibTorch finds none if another size may be 1.
std::optional<at::SymDimVector> strides_around_ones(const Tensor& self, SizesRef sizes) {
  at::SymDimVector strides(sizes.size(), 1);
  int64_t own = self.dim();
  const auto skip_ones = [&] {
    while (own > 0 && is_one(self.sym_size(own - 1))) --own;
  };
  for (size_t d = sizes.size(); d-- > 0;) {
    if (is_one(sizes[d])) {
      if (d + 1 < sizes.size()) strides[d] = sizes[d + 1] * strides[d + 1];
      continue;
    }
    skip_ones();
    if (own == 0 || !same_sizes(self.sym_size(own - 1), sizes[d])) return std::nullopt;
    strides[d] = self.sym_stride(--own);
  }
  skip_ones();
  return own == 0 ? std::optional(strides) : std::nullopt;
}

// Mirrors view and _unsafe_view (TensorShape.cpp).
Tensor view(const Tensor& self, const Sizes& shape) {
  const auto sizes = inferred_sizes(self, shape);
  auto strides = at::detail::computeStride(self.sym_sizes(), self.sym_strides(), sizes);
  if (!strides) strides = strides_around_ones(self, sizes);
  if (!strides) fail("{} can't be viewed with sizes {}; reshape would copy it", self, shape);
  return view_of(self, sizes, *strides, self.sym_storage_offset());
}

// Mirrors view_dtype (TensorConversions.cpp).
Tensor view_dtype(const Tensor& self, ScalarType dtype) {
  require(!self.is_conj() && !self.is_neg(), "can't view {} as another dtype, as its conj or neg bit is set", self);
  const auto from = static_cast<int64_t>(self.element_size());
  const auto to = static_cast<int64_t>(c10::elementSize(dtype));
  View view(self);
  if (from != to) {
    require(self.dim() > 0 && view.strides.back() == 1, "to be viewed as {}, {} needs a last stride of 1", dtype, self);
    const auto rescale = [&](SymInt& count) {
      require((count * from % to).sym_eq(0), "{} is not aligned to elements of dtype {}", self, dtype);
      count = count * from / to;
    };
    rescale(view.sizes.back());
    rescale(view.offset);
    std::for_each(view.strides.begin(), view.strides.end() - 1, rescale);
  }
  return view_of(self, view.sizes, view.strides, view.offset, dtype);
}

// Mirrors view_as_real (UnaryOps.cpp).
Tensor view_as_real(const Tensor& self) {
  require_dtype(self, kComplexes | kC32, "self");
  require(!self.is_conj(), "{} is a lazy conjugate; resolve it first", self);
  View view(self);
  for (SymInt& stride : view.strides) stride *= 2;
  view.append(/*size=*/2, /*stride=*/1);
  return view_of(self, view.sizes, view.strides, view.offset * 2, c10::toRealValueType(self.scalar_type()));
}

// Mirrors view_as_complex (UnaryOps.cpp).
Tensor view_as_complex(const Tensor& self) {
  require_dtype(self, complex_bf16() ? kFloats : kFloats - kBF16, "self");
  require(self.dim() > 0 && self.sym_size(-1) == 2 && self.sym_stride(-1) == 1,
          "the last dimension of {} must have size 2 and stride 1", self);
  View view(self);
  view.erase(self.dim() - 1);
  for (size_t d = 0; d < view.sizes.size(); ++d) {
    const bool is_free = torch_since(12) && is_one(view.sizes[d]);
    require(is_free || view.strides[d] % 2 == 0, "all strides of {} but the last must be even", self);
    view.strides[d] /= 2;
  }
  require(view.offset % 2 == 0, "the offset of {} must be even", self);
  return view_of(self, view.sizes, view.strides, view.offset / 2, c10::toComplexType(self.scalar_type()));
}

// Mirrors transpose (TensorShape.cpp).
Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  dim0 = wrap_dim(dim0, self);
  dim1 = wrap_dim(dim1, self);
  if (dim0 == dim1) return alias(self);
  View view(self);
  std::swap(view.sizes[dim0], view.sizes[dim1]);
  std::swap(view.strides[dim0], view.strides[dim1]);
  return view.of(self);
}

// Mirrors t (TensorShape.cpp).
Tensor t(const Tensor& self) {
  require_rank(self, 0, 2, "self");
  return transpose(self, 0, -1);
}

// Mirrors permute (TensorShape.cpp).
Tensor permute(const Tensor& self, const Ints& dims) {
  require(std::ssize(dims) == self.dim(), "expected a permutation of the dimensions of {}, but got {}", self, dims);
  dim_mask(dims, self.dim());  // rejects a dimension that is repeated or out of range
  View view(self);
  for (size_t d = 0; d < dims.size(); ++d) {
    view.sizes[d] = self.sym_size(dims[d]);
    view.strides[d] = self.sym_stride(dims[d]);
  }
  return view.of(self);
}

// Mirrors expand (TensorShape.cpp).
Tensor expand(const Tensor& self, Sizes sizes) {
  const int64_t rank = std::ssize(sizes);
  const int64_t new_dims = rank - self.dim();
  require(new_dims >= 0, "expected a size for each dimension of {}, but got {}", self, sizes);
  Sizes strides(rank, 0);
  for (int64_t d = rank - 1; d >= 0; --d) {
    const SymInt size = d >= new_dims ? self.sym_size(d - new_dims) : 1;
    if (self.dim() > 0 && sizes[d].maybe_as_int() == -1) {
      require(d >= new_dims, "a size of -1 isn't allowed in a new leading dimension, but got {}", sizes);
      sizes[d] = size;
    }
    if (!same_sizes(size, sizes[d])) {
      require(size.sym_eq(1) | size.sym_eq(sizes[d]), "can't expand {} to {}", self, sizes);
      if (is_one(size)) continue;
    }
    if (self.dim() > 0) strides[d] = d >= new_dims ? self.sym_stride(d - new_dims) : sizes[d + 1] * strides[d + 1];
  }
  // Like the kernel, this accepts a negative size next to a size of 0.
  const bool empty = product(sizes).sym_eq(0).guard_or_false(__FILE__, __LINE__);
  if (!empty) {
    for (const SymInt& size : sizes) require(size.sym_ge(0), "sizes {} can't be negative", sizes);
  }
  for (const SymInt& stride : strides) require(stride.sym_ge(0), "sizes {} can't be negative", sizes);
  return view_of(self, sizes, strides, self.sym_storage_offset());
}

/// A bound of a slice, as Python reads it.
SymInt clamped(const SymInt& index, const SymInt& size) { return index < 0 ? (index + size).max(0) : index.min(size); }

/// The length of a slice with a step of 1, written with `size` only once, so that slices of slices stay small.
OptionalSize short_length(const SymInt& size, const SymInt& from, const OptionalSize& to) {
  const auto may_overflow = [](const SymInt& bound) { return std::abs(bound.maybe_as_int().value_or(0)) > INT32_MAX; };
  if (may_overflow(from) || (to && may_overflow(*to))) return std::nullopt;
  if (from >= 0) {
    const SymInt end = !to ? size : *to < 0 ? size + *to : to->min(size);
    return (end - from).max(0);
  }
  if (!to) return size.min(-from);
  return *to < 0 ? OptionalSize((size + *to).min(*to - from).max(0)) : std::nullopt;
}

// Mirrors slice (TensorShape.cpp).
Tensor slice(const Tensor& self, int64_t dim, const OptionalSize& from, const OptionalSize& to, const SymInt& step) {
  require(self.dim() > 0, "can't slice a 0-dim tensor");
  require(step.sym_gt(0), "the step must be positive, but is {}", step);
  dim = wrap_dim(dim, self);
  View view(self);
  const SymInt size = view.sizes[dim];
  const SymInt start = from ? clamped(*from, size) : 0;
  const bool to_the_end = !to || to->maybe_as_int() == INT64_MAX;
  const OptionalSize short_form =
      size.is_heap_allocated() ? short_length(size, from.value_or(0), to_the_end ? std::nullopt : to) : std::nullopt;
  const SymInt length = short_form ? *short_form : (to_the_end ? size : clamped(*to, size).max(start)) - start;
  view.sizes[dim] = step == 1 || length.maybe_as_int() == 0 ? length : (length - 1) / step + 1;
  view.offset += start * view.strides[dim];
  view.strides[dim] = product({view.strides[dim], step});
  return view.of(self);
}

// Mirrors select_symint (TensorShape.cpp).
Tensor select(const Tensor& self, int64_t dim, const SymInt& index) {
  require(self.dim() > 0, "can't select from a 0-dim tensor");
  dim = wrap_dim(dim, self);
  View view(self);
  const SymInt size = view.sizes[dim];
  require(index.sym_ge(-size) & index.sym_lt(size), "index {} is out of range for dimension {} of {}", index, dim,
          self);
  view.offset += (index < 0 ? index + size : index) * view.strides[dim];
  view.erase(dim);
  return view.of(self);
}

Tensor squeezed(const Tensor& self, DimMask dims) {
  View view(self);
  for (int64_t d = self.dim() - 1; d >= 0; --d) {
    if (dims[d % std::ssize(dims)] && is_one(view.sizes[d])) view.erase(d);
  }
  return view.of(self);
}

// Mirrors the three overloads of squeeze (TensorShape.cpp).
Tensor squeeze(const Tensor& self) { return squeezed(self, DimMask().set()); }
Tensor squeeze_dim(const Tensor& self, int64_t dim) { return squeezed(self, dim_mask(dim, self.dim())); }
Tensor squeeze_dims(const Tensor& self, const Ints& dims) { return squeezed(self, dim_mask(dims, self.dim())); }

// Mirrors unsqueeze (TensorShape.cpp).
Tensor unsqueeze(const Tensor& self, int64_t dim) {
  dim = wrap_dim(dim, self.dim() + 1);
  View view(self);
  SymInt stride = dim == self.dim() ? 1 : view.sizes[dim] * view.strides[dim];
  view.insert(dim, /*size=*/1, std::move(stride));
  return view.of(self);
}

// Mirrors unfold (TensorShape.cpp).
Tensor unfold(const Tensor& self, int64_t dim, int64_t size, int64_t step) {
  const SymInt length = size_at(self, dim);
  require(size >= 0 && length >= size, "windows of size {} don't fit dimension {} of {}", size, dim, self);
  require(step > 0, "the step must be positive, but is {}", step);
  dim = wrap_dim(dim, self);
  View view(self);
  view.append(size, self.dim() == 0 ? 1 : view.strides[dim]);
  if (self.dim() > 0) {
    view.sizes[dim] = (length - size) / step + 1;
    view.strides[dim] *= step;
  }
  return view.of(self);
}

// Mirrors diagonal (TensorShape.cpp).
Tensor diagonal(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  dim1 = wrap_dim(dim1, self);
  dim2 = wrap_dim(dim2, self);
  require(dim1 != dim2, "expected two different dimensions, but got {} twice", dim1);
  View view(self);
  const SymInt first_row = std::max<int64_t>(-offset, 0);
  const SymInt first_column = std::max<int64_t>(offset, 0);
  const SymInt length = (view.sizes[dim1] - first_row).min(view.sizes[dim2] - first_column).max(0);
  // An empty diagonal keeps the offset.
  const SymInt moves = length.min(1);
  view.offset += moves * first_row * view.strides[dim1] + moves * first_column * view.strides[dim2];
  view.append(length, view.strides[dim1] + view.strides[dim2]);
  view.erase(std::max(dim1, dim2));
  view.erase(std::min(dim1, dim2));
  return view.of(self);
}

// Mirrors split_with_sizes and unsafe_split_with_sizes (TensorShape.cpp).
Tensors split_with_sizes(const Tensor& self, const Sizes& lengths, int64_t dim) {
  require_rank(self, 1, INT64_MAX, "self");
  dim = wrap_dim(dim, self);
  View view(self);
  Tensors pieces;
  SymInt total = 0;
  for (const SymInt& length : lengths) {
    require(length.sym_ge(0), "sizes {} can't be negative", lengths);
    view.sizes[dim] = length;
    pieces.push_back(view.of(self));
    view.offset += length * view.strides[dim];
    total += length;
  }
  require(total.sym_eq(self.sym_size(dim)), "sizes {} don't add up to dimension {} of {}", lengths, dim, self);
  return pieces;
}

// Mirrors split and unsafe_split (TensorShape.cpp).
Tensors split(const Tensor& self, const SymInt& length, int64_t dim) {
  const SymInt size = size_at(self, dim);
  require(length > 0 || (length == 0 && size == 0), "can't split a size of {} into pieces of {}", size, length);
  const int64_t count = size == 0 ? 1 : ((size - 1) / length + 1).guard_int(__FILE__, __LINE__);
  Sizes lengths(count, length);
  lengths.back() = size - length * (count - 1);
  return split_with_sizes(self, lengths, dim);
}

// Mirrors unbind (TensorShape.cpp).
Tensors unbind(const Tensor& self, int64_t dim) {
  Tensors slices(size_at(self, dim).guard_int(__FILE__, __LINE__));
  for (int64_t i = 0; i < std::ssize(slices); ++i) slices[i] = select(self, dim, i);
  return slices;
}

}  // namespace

FAKECHECK_RULES(view) {
  rule("alias", alias);
  rule("_conj", conj_view);
  rule("_neg_view", neg_view);
  rule("as_strided", as_strided);
  rule("_reshape_alias", reshape_alias);
  rule("view _unsafe_view", view);
  rule("view.dtype", view_dtype);
  rule("view_as_real", view_as_real);
  rule("view_as_complex", view_as_complex);
  rule("transpose.int", transpose);
  rule("t", t);
  rule("permute", permute);
  rule("expand", expand);
  rule("slice.Tensor", slice);
  rule("select.int", select);
  rule("squeeze", squeeze);
  rule("squeeze.dim", squeeze_dim);
  rule("squeeze.dims", squeeze_dims);
  rule("unsqueeze", unsqueeze);
  rule("unfold", unfold);
  rule("diagonal", diagonal);
  rule("split_with_sizes unsafe_split_with_sizes", split_with_sizes);
  rule("split.Tensor unsafe_split.Tensor", split);
  rule("unbind.int", unbind);
  rule("detach", detach);
}

}  // namespace fakecheck::fake
