// A repro runs its call twice, on two values of a variable `device`. Only what is on the run's device may follow it.
#pragma once

#include <algorithm>

#include "results/verdict.h"
#include "samples/schema.h"

namespace fakecheck {

/// A call that doesn't must be told the device.
inline bool takes_tensor(const OpCall& call, const Schema& schema) {
  bool found = false;
  each_argument(schema, call, [&](const Parameter& parameter, const Value& value) {
    found = found || (parameter.type == Parameter::Type::kTensor && !value.is<None>());
  });
  return found;
}

/// The failure with an empty name wherever its sample names `device`.
inline Failure relative_to_device(Failure failure, const std::string& device) {
  const auto blank = [&](Value& value) {
    if (const auto* named = value.as<DeviceName>(); named != nullptr && named->name == device) value = DeviceName{};
  };
  std::ranges::for_each(failure.sample.args, blank);
  for (auto& [name, value] : failure.sample.kwargs) blank(value);
  for (TensorSpec& tensor : failure.sample.tensors) {
    if (tensor.device == device) tensor.device.clear();
  }
  return failure;
}

}  // namespace fakecheck
