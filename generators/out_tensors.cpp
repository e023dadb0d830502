#include "generators/out_tensors.h"

#include <algorithm>

#include "generators/assemble.h"
#include "generators/layouts.h"

namespace fakecheck::gen {
namespace {

/// Without the real results: empty, and of the dtype that the name suggests.
Tensor guessed(const Draw& draw, const Parameter& parameter) {
  const bool holds_indices = parameter.name.find("indices") != std::string::npos;
  return {{0}, holds_indices ? Dtype::i64 : draw.dtype()};
}

TensorRef add_one(Draw& draw, Sample& sample, Tensor tensor, bool exact, bool& resizes) {
  using enum Dtype;
  // A larger result is left for the kernel to make room for.
  constexpr int64_t kMostElements = 1 << 16;
  const Shape result_sizes = tensor.sizes;
  if (!exact && (draw.one_in(3) || tensor.numel() > kMostElements))
    tensor.sizes = draw.one_in(3) ? draw.shape({.max_rank = 3}) : Shape{0};
  if (!exact && draw.wrong(8)) tensor.dtype = draw.pick({f64, f32, i64, c64, b8, f16, i32, c128});
  sample.tensors.push_back(lay_out(draw, tensor, draw_arrangement(draw), /*written=*/true));
  // A kernel that resizes memory that it also reads may read what it has freed, so memory is shared only while
  // every `out=` tensor fits.
  resizes = resizes || tensor.sizes != result_sizes;
  if (!exact && !resizes && tensor.numel() > 0 && draw.wrong(12)) share_memory(draw, sample);
  return {sample.tensors.size() - 1};
}

}  // namespace

void add_out_tensors(Draw& draw, Sample& sample, const std::vector<Tensor>& results, bool exact) {
  const std::vector<Parameter>& parameters = draw.schema().parameters;
  const int64_t lists = std::ranges::count_if(parameters, [](const Parameter& each) { return each.out && each.list; });
  const int64_t singles = std::ranges::count_if(parameters, &Parameter::out) - lists;
  size_t next = 0;
  bool resizes = false;
  const auto add_next = [&](const Parameter& parameter) {
    const size_t index = next++;
    return add_one(draw, sample, index < results.size() ? results[index] : guessed(draw, parameter), exact, resizes);
  };
  for (const Parameter& parameter : parameters) {
    if (!parameter.out) continue;
    if (!parameter.list) {
      sample.kwargs.emplace_back(parameter.name, add_next(parameter));
      continue;
    }
    Values items;
    const int64_t count = results.empty() ? 1 : (std::ssize(results) - singles) / lists;
    for (int64_t i = 0; i < count; ++i) items.emplace_back(add_next(parameter));
    sample.kwargs.emplace_back(parameter.name, std::move(items));
  }
}

}  // namespace fakecheck::gen
