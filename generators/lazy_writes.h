// LibTorch's fallback for the conj and neg bits takes a result from the stack even where the op has none. That corrupts
// the heap on real and fake tensors alike, so such calls are not sampled.
#pragma once

#include <algorithm>

#include "samples/sample.h"
#include "samples/schema.h"

namespace fakecheck::gen {

constexpr std::string_view kFreesTwice = "LibTorch frees a written conj or neg tensor twice, as the op returns nothing";

inline bool writes_without_results(const Schema& schema) {
  return schema.returns.empty() &&
         std::ranges::any_of(schema.parameters, [](const Parameter& each) { return each.written && !each.list; });
}

inline bool frees_twice(const Schema& schema, const Sample& sample) {
  if (!writes_without_results(schema)) return false;
  bool found = false;
  each_argument(schema, sample, [&](const Parameter& parameter, const Value& value) {
    const auto* ref = parameter.written ? value.as<TensorRef>() : nullptr;
    found = found || (ref != nullptr && (sample.tensors[ref->index].conj || sample.tensors[ref->index].neg));
  });
  return found;
}

}  // namespace fakecheck::gen
