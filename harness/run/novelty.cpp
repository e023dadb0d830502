#include "harness/run/novelty.h"

#include <fmt/format.h>

#include <algorithm>

#include "generators/layouts.h"

namespace fakecheck {
namespace {

std::string form_of(const TensorInfo& tensor) {
  TensorSpec spec{.layout = tensor.layout};
  const auto number = [](const Extent& extent) {
    const auto* held = std::get_if<int64_t>(&extent);
    return held != nullptr ? std::max<int64_t>(*held, 0) : 1;
  };
  std::ranges::transform(tensor.sizes, std::back_inserter(spec.sizes), number);
  std::ranges::transform(tensor.strides, std::back_inserter(spec.strides), number);
  return fmt::format(" {} {} {} {} {} {}", name_of(tensor.dtype), gen::layout_names(spec).front(),
                     tensor.storage.value_or(-1), tensor.is.has_value(), tensor.conj, tensor.neg);
}

}  // namespace

std::string gist(const Observation& observation) {
  constexpr size_t kLength = 24;
  std::string letters;
  std::ranges::copy_if(observation.text, std::back_inserter(letters),
                       [](unsigned char c) { return std::isalpha(c) != 0; });
  return letters.substr(0, kLength);
}

bool Novelty::add(const Sample& sample, const Observation& real) {
  if (!real.succeeded()) return seen_.insert(gist(real)).second;
  std::string form(sample.tensors.empty() ? "" : gen::layout_names(sample.tensors.front()).front());
  for (const Output& output : real.outputs) {
    if (const auto* tensor = std::get_if<TensorInfo>(&output)) form += form_of(*tensor);
  }
  return seen_.insert(form + std::to_string(real.changed.size())).second;
}

}  // namespace fakecheck
