// Shuffles and stacks, which only the CPU has kernels for. The composites of other devices are taken apart
// on SymInts, as the ops of symbolic_sizes.cpp are.
#include <ATen/ops/cat.h>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

bool may_shuffle(const Tensor& self, int64_t factor) {
  return !self.is_cpu() && self.dim() >= 3 && factor > 0 && factor <= INT32_MAX;
}

/// Cuts an image into five dimensions, puts those in `order`, and joins them to `joined`.
Tensor regrouped(const Tensor& self, SizesRef cut, const Ints& order, SizesRef joined) {
  const SizesRef batch = leading(self, 3);
  return self.reshape_symint(concat(batch, cut))
      .movedim(order, {-5, -4, -3, -2, -1})
      .clone(MemoryFormat::Contiguous)
      .view_symint(concat(batch, joined));
}

// Mirrors math_pixel_shuffle (PixelShuffle.cpp).
Answer pixel_shuffle(const Tensor& self, int64_t factor) {
  if (!may_shuffle(self, factor) || !expects((self.sym_size(-3) % (factor * factor)).sym_eq(0))) return std::nullopt;
  const SymInt channels = self.sym_size(-3) / (factor * factor);
  const SymInt height = self.sym_size(-2);
  const SymInt width = self.sym_size(-1);
  return regrouped(self, {channels, factor, factor, height, width}, {-5, -2, -4, -1, -3},
                   {channels, height * factor, width * factor});
}

// Mirrors math_pixel_unshuffle (PixelShuffle.cpp).
Answer pixel_unshuffle(const Tensor& self, int64_t factor) {
  const auto divides = [&](int64_t dim) { return expects((self.sym_size(dim) % factor).sym_eq(0)); };
  if (!may_shuffle(self, factor) || !divides(-2) || !divides(-1)) return std::nullopt;
  const SymInt channels = self.sym_size(-3);
  const SymInt height = self.sym_size(-2) / factor;
  const SymInt width = self.sym_size(-1) / factor;
  return regrouped(self, {channels, height, factor, width, factor}, {-5, -3, -1, -4, -2},
                   {channels * factor * factor, height, width});
}

// Mirrors math_channel_shuffle (ChanelShuffle.cpp).
Answer channel_shuffle(const Tensor& self, const SymInt& groups) {
  if (self.is_cpu() || self.dim() < 3 || groups <= 0 ||
      TORCH_GUARD_OR_FALSE(product(self.sym_sizes().slice(0, 2)).sym_eq(0)) ||
      !expects((self.sym_size(1) % groups).sym_eq(0)))
    return std::nullopt;
  const bool moves_nothing = groups == 1 || self.sym_size(1) == groups;
  if (moves_nothing && !is_empty(self) && self.is_contiguous_or_false()) return self.view_symint(self.sym_sizes());
  const Sizes cut{self.sym_size(0), groups, self.sym_size(1) / groups, product(trailing(self, self.dim() - 2))};
  return self.view_symint(cut).transpose(1, 2).contiguous().reshape_symint(self.sym_sizes());
}

// Mirrors _stack (TensorShape.cpp).
Answer stack(Tensors tensors, int64_t dim) {
  const auto is_like_first = [&](const Tensor& each) { return has_sizes(each, tensors.front().sym_sizes()); };
  if (tensors.empty() || tensors.front().is_cpu() || !std::ranges::all_of(tensors, is_like_first)) return std::nullopt;
  for (Tensor& each : tensors) each = each.unsqueeze(dim);
  return at::cat(tensors, dim);
}

}  // namespace

FAKECHECK_RULES(symbolic_shuffles) {
  with_symbols({"_stack"}, by_function<stack>);
  with_symbols({"pixel_shuffle"}, by_function<pixel_shuffle>);
  with_symbols({"pixel_unshuffle"}, by_function<pixel_unshuffle>);
  with_symbols({"native_channel_shuffle"}, by_function<channel_shuffle>);
}

}  // namespace fakecheck::fake
