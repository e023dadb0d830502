// An exported program at other sizes.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "samples/exported.h"
#include "samples/size_formula.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// It becomes dense, with its dimensions in the same order.
void give_sizes(TensorSpec& tensor, const Shape& sizes) {
  if (sizes == tensor.sizes) return;
  Shape order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (tensor.strides != row_major_strides(tensor.sizes))
    std::ranges::stable_sort(order, {}, [&](int64_t d) { return tensor.strides[d]; });
  int64_t step = 1;
  for (const int64_t d : order) {
    tensor.strides[d] = step;
    if (__builtin_mul_overflow(step, std::max<int64_t>(sizes[d], 1), &step) || step > INT64_MAX / 16)
      throw BadInput("an input would have too many elements");
  }
  tensor.sizes = sizes;
  tensor.offset = 0;
  tensor.data.clear();
  tensor.storage_size.reset();
}

}  // namespace

void resize(Exported& source, size_t input, int64_t dim, int64_t size) {
  std::vector<TensorSpec>& tensors = source.program.tensors;
  if (tensors[input].sizes[dim] == size) return;
  if (!tensors[input].parts.empty()) throw BadInput("a sparse input can't be given another size");
  source.resized = true;
  const auto& texts = source.input_symbols;
  if (input >= texts.size() || texts[input][dim].empty()) {
    Shape sizes = tensors[input].sizes;
    sizes[dim] = size;
    return give_sizes(tensors[input], sizes);
  }
  const auto symbol_at = [&](size_t i, size_t d) {
    return SizeFormula::parse(texts[i][d]).value_or(SizeFormula()).symbol;
  };
  if (symbol_at(input, dim).empty())
    throw BadInput(fmt::format("the archive derives dimension {} of `{}` from another. Give that one the size", dim,
                               source.program.names[input]));
  std::map<std::string, int64_t> symbols{{symbol_at(input, dim), size}};
  for (size_t i = 0; i < texts.size(); ++i) {
    for (size_t d = 0; d < texts[i].size(); ++d) symbols.emplace(symbol_at(i, d), tensors[i].sizes[d]);
  }
  for (size_t i = 0; i < texts.size(); ++i) {
    Shape sizes = tensors[i].sizes;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (const auto formula = SizeFormula::parse(texts[i][d])) sizes[d] = formula->value(symbols).value_or(sizes[d]);
      if (sizes[d] < 0) throw BadInput(fmt::format("`{}` would have a negative size", source.program.names[i]));
    }
    give_sizes(tensors[i], sizes);
  }
}

}  // namespace fakecheck
