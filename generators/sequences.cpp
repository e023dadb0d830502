#include "generators/sequences.h"

#include <algorithm>

#include "generators/arguments.h"

namespace fakecheck::gen {
namespace {

struct Result {
  ResultRef ref;
  Shape sizes;
};

/// One of the strided tensors that the last call returned, whose outputs start at `first`.
std::optional<Result> some_result(Draw& draw, const Sample& sample, const Observation& answer, size_t first) {
  if (first >= answer.outputs.size()) return std::nullopt;
  const auto output =
      static_cast<size_t>(draw.between(0, std::ssize(answer.outputs) - static_cast<int64_t>(first) - 1));
  const auto* tensor = std::get_if<TensorInfo>(&answer.outputs[first + output]);
  if (tensor == nullptr || tensor->layout != Layout::strided || tensor->quantized) return std::nullopt;
  Result result{{sample.before.size() + sample.after.size(), output}};
  for (const Extent& size : tensor->sizes) {
    if (!std::holds_alternative<int64_t>(size) || std::get<int64_t>(size) < 0) return std::nullopt;
    result.sizes.push_back(std::get<int64_t>(size));
  }
  return result;
}

OpCall some_call_on(Draw& draw, const Result& result) {
  const Value self = result.ref;
  const int64_t dim = draw.dim(std::ssize(result.sizes));
  const Value flat = Values{int64_t{-1}};
  return draw.pick<OpCall>({
      {"aten::alias", {self}},
      {"aten::view", {self, flat}},
      {"aten::reshape", {self, flat}},
      {"aten::transpose.int", {self, int64_t{0}, dim}},
      {"aten::unsqueeze", {self, dim}},
      {"aten::select.int", {self, dim, int64_t{-1}}},
      {"aten::slice.Tensor", {self, dim, int64_t{1}}},
      {"aten::contiguous", {self}},
      {"aten::zero_", {self}},
      {"aten::fill_.Scalar", {self, int64_t{1}}},
      {"aten::unsqueeze_", {self, dim}},
      {"aten::transpose_", {self, int64_t{0}, dim}},
      {"aten::resize_", {self, Values{numel_of(result.sizes) + 1}}},
      {"aten::resize_", {self, Values{int64_t{1}}}},
  });
}

/// It writes what the tensor holds already, so the call stays valid.
void write_through_view(Draw& draw, Sample& sample) {
  const TensorRef input{static_cast<size_t>(draw.between(0, std::ssize(sample.tensors) - 1))};
  if (!sample.tensors[input.index].data.empty() || !sample.tensors[input.index].is_ordinary()) return;
  sample.before = {{"aten::alias", {input}}, {"aten::fill_.Scalar", {ResultRef{0, 0}, int64_t{1}}}};
}

}  // namespace

void in_a_program(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  sample.watch_versions = true;
  if (!sample.tensors.empty() && draw.one_in(4)) write_through_view(draw, sample);
  Observation answer = require_valid(draw.context().oracle, sample);
  std::optional<Result> result = some_result(draw, sample, answer, sample.before.size());
  for (int64_t tries = draw.between(0, 4); tries > 0 && result; --tries) {
    sample.after.push_back(some_call_on(draw, *result));
    Observation longer = draw.context().oracle(sample);
    if (!longer.succeeded()) {
      sample.after.pop_back();
      continue;
    }
    result = some_result(draw, sample, longer, answer.outputs.size());
    answer = std::move(longer);
  }
}

void widening_unit_dimensions(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  const std::optional<Result> result = some_result(draw, sample, require_valid(draw.context().oracle, sample), 0);
  const bool is_image = result && (result->sizes.size() == 4 || result->sizes.size() == 5);
  for (int64_t d = 0; is_image && d < std::ssize(result->sizes); ++d) {
    if (result->sizes[d] == 1) sample.after.push_back({"aten::cat", {Values{result->ref, result->ref}, d}});
  }
  if (sample.after.empty()) throw Draw::Rejected("no result is an image with a size of 1");
  require_valid(draw.context().oracle, sample);
}

}  // namespace fakecheck::gen
