#include "generators/devices.h"

#include <algorithm>

#include "generators/arguments.h"
#include "support/hash.h"

namespace fakecheck::gen {
namespace {

/// Points a `device` argument at `device`. Returns false if the sample has none.
bool redirect(Sample& sample, const std::string& device) {
  bool found = false;
  const auto point = [&](Value& value) {
    if (!value.is<DeviceName>()) return;
    value = DeviceName{device};
    found = true;
  };
  std::ranges::for_each(sample.args, point);
  for (auto& [name, value] : sample.kwargs) point(value);
  return found;
}

}  // namespace

std::optional<Sample> with_mixed_devices(const Sample& sample, const std::string& device, uint64_t seed) {
  uint64_t state = stable_hash(sample.id) ^ mixed(seed);
  const auto below = [&](size_t count) { return (state = mixed(state + 1)) % count; };
  if (shares_memory(sample)) return std::nullopt;

  Sample mixed = sample;
  mixed.origin = "mixed-devices";
  if (below(2) == 0 && redirect(mixed, device)) {
    if (!mixed.tensors.empty() && below(2) == 0) mixed.tensors.front().device = "cpu";
    return mixed;
  }
  if (sample.tensors.size() < 2) return std::nullopt;
  std::vector<size_t> usual;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const TensorSpec& tensor = sample.tensors[i];
    if (tensor.sizes.empty() || (i > 0 && is_integer(tensor.dtype) && !tensor.data.empty())) usual.push_back(i);
  }
  if (!usual.empty() && below(3) == 0) {
    mixed.tensors[usual[below(usual.size())]].device = "cpu";
  } else if (below(6) == 0) {
    mixed.tensors[below(mixed.tensors.size())].device = "cpu";
  } else {
    return std::nullopt;
  }
  return mixed;
}

}  // namespace fakecheck::gen
