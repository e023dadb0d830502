// Composite ops that cut a tensor into pieces, taken apart on SymInts as those of symbolic_sizes.cpp are.
#include <ATen/ops/unflatten_dense_tensors.h>

#include "fake/composites/with_symbols.h"
#include "fake/dispatch/out/out.h"

namespace fakecheck::fake {
namespace {

using Pieces = std::optional<Tensors>;

Pieces unsafe_chunk(const Tensor& self, int64_t chunks, int64_t dim) {
  if (self.dim() > 0 && chunks == 1) return self.unsafe_split_with_sizes_symint(size_at(self, dim), dim);
  if (self.dim() == 0 || chunks <= 0 || size_at(self, dim) == 0) return std::nullopt;
  return self.unsafe_split_symint((self.sym_size(dim) + chunks - 1) / chunks, dim);
}

/// The first pieces have one slice more than the others. LibTorch's kernel branches on how many they are.
Pieces split_evenly(const Tensor& self, const SymInt& given, int64_t dim) {
  if (self.dim() == 0 || given <= 0) return std::nullopt;
  // The number of results can be no symbol.
  const SymInt sections = given.guard_int(__FILE__, __LINE__);
  const SymInt size = size_at(self, dim);
  const auto start = [&](int64_t piece) { return size / sections * piece + (size % sections).min(piece); };
  Tensors pieces;
  for (int64_t i = 0; i < sections; ++i) pieces.push_back(self.slice_symint(dim, start(i), start(i + 1)));
  return pieces;
}

/// The message of this check in LibTorch reads plain sizes. Once it is assumed, the kernel does the rest.
/// `hsplit` splits a vector along its only dimension.
template <int64_t kDim>
Answer require_even_split(const Tensor& self, int64_t sections) {
  const int64_t dim = kDim == 1 && self.dim() == 1 ? 0 : kDim;
  if (dim < self.dim() && sections > 0) {
    require((self.sym_size(dim) % sections).sym_eq(0), "dimension {} of {} doesn't split into {} equal pieces", dim,
            self, sections);
  }
  return std::nullopt;
}

/// An unbacked size gives as many chunks as were asked for if it is known to be a multiple of that.
Pieces even_chunks(const Tensor& self, int64_t chunks, int64_t dim) {
  constexpr int64_t kMostChunks = 1 << 16;
  if (self.dim() == 0 || chunks <= 0 || chunks > kMostChunks || hint_of(size_at(self, dim))) return std::nullopt;
  const SymInt size = self.sym_size(dim);
  if (!TORCH_GUARD_OR_FALSE((size % chunks).sym_eq(0))) return std::nullopt;
  Sizes lengths(chunks, size / chunks);
  lengths.back() = size - size / chunks * (chunks - 1);
  return self.split_with_sizes_symint(lengths, dim);
}

// Mirrors unflatten_dense_tensors (TensorShape.cpp).
Tensors unflatten(const Tensor& flat, Tensors models) {
  SymInt start = 0;
  // Whether an empty piece keeps its rank depends on the version.
  const auto keeps_rank = [&] {
    return at::unflatten_dense_tensors(flat.new_empty({0}), {flat.new_empty({0, 0})}).front().dim() == 2;
  };
  for (Tensor& each : models) {
    const SymInt length = each.sym_numel();
    each = !is_empty(each) ? flat.narrow_symint(0, start, length).view_symint(each.sym_sizes())
                           : flat.new_empty_symint(keeps_rank() ? sizes_of(each) : Sizes{0});
    start += length;
  }
  return models;
}

/// Answers an overload that has no results, with an empty tuple. None leaves the call to LibTorch's kernel.
c10::IValue copied_pieces(const Tensor& self, const Tensors& outs, bool resizes,
                          c10::function_ref<Tensor(int64_t)> piece) {
  const auto suits = [&](const Tensor& out) { return out.dtype() == self.dtype() && out.device() == self.device(); };
  if (!std::ranges::all_of(outs, suits)) return {};
  for (int64_t i = 0; i < std::ssize(outs); ++i) {
    const Tensor source = piece(i);
    if (resizes) resize_by_op(outs[i], source.sym_sizes());
    outs[i].copy_(source);
  }
  return c10::ivalue::Tuple::create(std::vector<c10::IValue>());
}

// The number of `out=` tensors says how many pieces there must be.

c10::IValue unbind_out(const Tensor& self, int64_t dim, const Tensors& outs) {
  if (self.dim() == 0 || !expects(size_at(self, dim).sym_eq(std::ssize(outs)))) return {};
  return copied_pieces(self, outs, /*resizes=*/true, [&](int64_t i) { return self.select(dim, i); });
}

template <bool kResizes>
c10::IValue split_out(const Tensor& self, const SymInt& length, int64_t dim, const Tensors& outs) {
  if (self.dim() == 0 || outs.empty() || length <= 0) return {};
  if (hint_of(size_at(self, dim)) && !length.is_symbolic()) return {};
  const SymInt size = self.sym_size(dim);
  const int64_t last = std::ssize(outs) - 1;
  require(size.sym_le(product({length, last + 1})) & size.sym_gt(last == 0 ? -1 : length * last),
          "{} doesn't split into {} pieces of {}", self, outs.size(), length);
  const auto piece = [&](int64_t i) {
    return self.narrow_symint(dim, length * i, i < last ? length : size - length * i);
  };
  return copied_pieces(self, outs, kResizes, piece);
}

}  // namespace

FAKECHECK_RULES(symbolic_pieces) {
  with_symbols({"tensor_split.sections"}, by_function<split_evenly>);
  with_symbols({"vsplit.int"}, by_function<require_even_split</*kDim=*/0>>);
  with_symbols({"hsplit.int"}, by_function<require_even_split</*kDim=*/1>>);
  with_symbols({"dsplit.int"}, by_function<require_even_split</*kDim=*/2>>);
  with_symbols({"unsafe_chunk"}, by_function<unsafe_chunk>);
  with_symbols({"chunk"}, by_function<even_chunks>);
  with_symbols({"unflatten_dense_tensors"}, by_function<unflatten>);
  with_symbols({"unbind_copy.int_out"}, by_function<unbind_out>);
  with_symbols({"split_copy.Tensor_out"}, by_function<split_out</*kResizes=*/false>>);
  with_symbols({"unsafe_split.Tensor_out"}, by_function<split_out</*kResizes=*/true>>);
}

}  // namespace fakecheck::fake
