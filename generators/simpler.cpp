#include "generators/simpler.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fakecheck::gen {
namespace {

/// `tensor` at sizes that are no larger, with the values that it has there.
TensorSpec laid_out(const TensorSpec& tensor, Shape sizes, Shape strides, int64_t offset) {
  TensorSpec result = tensor;
  result.sizes = std::move(sizes);
  result.strides = std::move(strides);
  result.offset = offset;
  result.storage_size.reset();
  if (tensor.data.empty()) return result;
  result.data.assign(result.extent(), int64_t{1});
  each_element(result, [&](const Shape& index, int64_t place) {
    const int64_t old_place = std::inner_product(index.begin(), index.end(), tensor.strides.begin(), tensor.offset);
    if (old_place < std::ssize(tensor.data)) result.data[place] = tensor.data[old_place];
  });
  return result;
}

/// Strides for `sizes` that keep the tensor's order of dimensions, its gaps and its expanded dimensions.
Shape strides_like(const TensorSpec& tensor, const Shape& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t d) { return tensor.strides[d]; });
  Shape strides(sizes.size());
  int64_t old_step = 1;
  int64_t step = 1;
  for (const size_t d : order) {
    if (tensor.strides[d] == 0) continue;
    strides[d] = tensor.strides[d] > old_step ? 2 * step : step;
    old_step = tensor.strides[d] * std::max<int64_t>(tensor.sizes[d], 1);
    step = strides[d] * std::max<int64_t>(sizes[d], 1);
  }
  return strides;
}

Value replaced(const Value& value, int64_t from, int64_t to) {
  const auto* items = value.as<Values>();
  if (items == nullptr) return value == Value(from) ? Value(to) : value;
  Values changed;
  for (const Value& item : *items) changed.push_back(replaced(item, from, to));
  return changed;
}

Sample with_size(Sample sample, int64_t from, int64_t to) {
  for (TensorSpec& tensor : sample.tensors) {
    Shape sizes = tensor.sizes;
    std::ranges::replace(sizes, from, to);
    if (sizes != tensor.sizes) tensor = laid_out(tensor, sizes, strides_like(tensor, sizes), tensor.offset);
  }
  return sample;
}

Sample with_integer(Sample sample, int64_t from, int64_t to) {
  for (Value& value : sample.args) value = replaced(value, from, to);
  for (auto& [name, value] : sample.kwargs) value = replaced(value, from, to);
  return sample;
}

void add_smaller_sizes(const Sample& sample, std::vector<Sample>& simpler) {
  std::set<int64_t, std::greater<>> sizes;
  int64_t least = 1;
  for (const TensorSpec& tensor : sample.tensors) {
    sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
    if (!is_integer(tensor.dtype) || tensor.dtype == sample.filed_dtype()) continue;
    // It may hold indices, which the kernel may trust. Without data they are all 1.
    if (!tensor.data.empty()) return;
    least = 2;
  }
  for (const int64_t from : sizes) {
    for (const int64_t to : std::set<int64_t>{1, 2, 3, from / 2, from - 1}) {
      if (to < least || to >= from) continue;
      simpler.push_back(with_size(sample, from, to));
      simpler.push_back(with_integer(simpler.back(), from, to));
    }
  }
}

}  // namespace

std::vector<Sample> simpler_samples(const Sample& sample) {
  const bool plain_memory = std::ranges::none_of(
      sample.tensors, [](const TensorSpec& tensor) { return tensor.storage || !tensor.parts.empty(); });
  std::vector<Sample> simpler;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const TensorSpec& tensor = sample.tensors[i];
    const auto changed = [&]() -> TensorSpec& { return simpler.emplace_back(sample).tensors[i]; };
    if (!tensor.data.empty()) changed().data.clear();
    if (tensor.storage) changed().storage.reset();
    if (tensor.conj) changed().conj = false;
    if (tensor.neg) changed().neg = false;
    if (!plain_memory) continue;
    const Shape row_major = row_major_strides(tensor.sizes);
    if (tensor.strides != row_major) changed() = laid_out(tensor, tensor.sizes, row_major, tensor.offset);
    if (tensor.offset != 0) changed() = laid_out(tensor, tensor.sizes, tensor.strides, 0);
  }
  if (plain_memory) add_smaller_sizes(sample, simpler);
  return simpler;
}

}  // namespace fakecheck::gen
