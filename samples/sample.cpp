#include "samples/sample.h"

#include <algorithm>

#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// `a * b + c`.
int64_t checked(int64_t a, int64_t b, int64_t c = 0) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    throw BadInput("a tensor's size overflows 64 bits");
  }
  return result;
}

}  // namespace

int64_t numel_of(const Shape& sizes) {
  if (std::ranges::count(sizes, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t size : sizes) count = checked(count, size);
  return count;
}

int64_t TensorSpec::numel() const { return numel_of(sizes); }

int64_t TensorSpec::extent() const {
  if (numel() == 0) return 0;
  int64_t end = checked(offset, 1, 1);
  for (size_t d = 0; d < sizes.size(); ++d) end = checked(sizes[d] - 1, strides[d], end);
  return end;
}

int64_t TensorSpec::storage_bytes() const {
  return checked(std::max({extent(), storage_size.value_or(0), std::ssize(data)}), size_in_bytes(dtype));
}

Dtype Sample::filed_dtype() const {
  if (dtype) return *dtype;
  if (!tensors.empty()) return tensors.front().dtype;
  for (const Value& argument : args) {
    if (const auto* given = argument.as<Dtype>()) return *given;
  }
  for (const auto& [name, argument] : kwargs) {
    if (const auto* given = argument.as<Dtype>()) return *given;
  }
  return Dtype::f32;
}

std::vector<const OpCall*> Sample::calls() const {
  std::vector<const OpCall*> all;
  all.reserve(before.size() + 1 + after.size());
  for (const OpCall& call : before) all.push_back(&call);
  all.push_back(this);
  for (const OpCall& call : after) all.push_back(&call);
  return all;
}

bool Sample::has_unbacked_sizes() const {
  return std::ranges::any_of(tensors, [](const TensorSpec& tensor) { return !tensor.unbacked.empty(); });
}

Shape row_major_strides(const Shape& sizes) {
  Shape strides(sizes.size(), 1);
  for (size_t d = sizes.size(); d-- > 1;) strides[d - 1] = checked(strides[d], std::max<int64_t>(sizes[d], 1));
  return strides;
}

size_t storage_owner(const std::vector<TensorSpec>& tensors, size_t index) {
  while (const auto earlier = tensors[index].storage) index = *earlier;
  return index;
}

int64_t shared_storage_bytes(const std::vector<TensorSpec>& tensors, size_t index) {
  int64_t bytes = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (storage_owner(tensors, i) == storage_owner(tensors, index)) bytes = std::max(bytes, tensors[i].storage_bytes());
  }
  return bytes;
}

std::vector<int64_t> storage_bytes_of(const std::vector<TensorSpec>& specs) {
  std::vector<int64_t> bytes(specs.size());
  for (size_t i = 0; i < specs.size(); ++i) {
    int64_t& needed = bytes[storage_owner(specs, i)];
    needed = std::max(needed, specs[i].parts.empty() ? specs[i].storage_bytes() : 0);
  }
  return bytes;
}

void each_tensor_ref(const Value& value, const std::function<void(size_t)>& visit) {
  if (const auto* ref = value.as<TensorRef>()) visit(ref->index);
  if (const auto* items = value.as<Values>()) {
    for (const Value& item : *items) each_tensor_ref(item, visit);
  }
}

void each_element(const TensorSpec& tensor, const std::function<void(const Shape&, int64_t)>& visit) {
  Shape index(tensor.sizes.size(), 0);
  int64_t place = tensor.offset;
  for (int64_t left = tensor.numel(); left > 0; --left) {
    visit(index, place);
    for (size_t d = index.size(); d-- > 0;) {
      place += tensor.strides[d];
      if (++index[d] < tensor.sizes[d]) break;
      place -= index[d] * tensor.strides[d];
      index[d] = 0;
    }
  }
}

}  // namespace fakecheck
