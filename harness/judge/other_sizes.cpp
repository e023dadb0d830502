#include "harness/judge/other_sizes.h"

#include <algorithm>
#include <numeric>

#include "harness/judge/forks.h"
#include "support/hash.h"

namespace fakecheck {
namespace {

constexpr size_t kMostSizes = 5;
constexpr size_t kMostSingleDimensions = 3;
constexpr int64_t kMostElements = 1 << 15;

bool can_resize(const TensorSpec& tensor) { return tensor.parts.empty() && !is_quantized(tensor.dtype); }

/// A stride that goes on where an inner dimension ends still does, and any other keeps its distance from those inside.
Shape strides_for(const TensorSpec& tensor, const Shape& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t d) { return std::pair(tensor.strides[d], tensor.sizes[d] > 1); });
  std::map<int64_t, int64_t> moved{{0, 0}, {1, 1}};
  Shape strides(sizes.size());
  for (const size_t d : order) {
    const int64_t stride = tensor.strides[d];
    const auto& [below, now] = *std::prev(moved.upper_bound(stride));
    strides[d] = now + stride - below;
    moved.emplace(stride, strides[d]);
    moved.emplace(stride * std::max<int64_t>(tensor.sizes[d], 1), strides[d] * std::max<int64_t>(sizes[d], 1));
  }
  return strides;
}

bool holds(const Observation& claim) { return claim != Observation::refused(Observation::kGuard); }

}  // namespace

void tile_data(const TensorSpec& old, TensorSpec& tensor) {
  for (int64_t i = 0; i < tensor.storage_size.value_or(tensor.extent()); ++i)
    tensor.data.push_back(old.data[i % old.data.size()]);
  each_element(tensor, [&](const Shape& index, int64_t place) {
    int64_t source = old.offset;
    for (size_t d = 0; d < index.size(); ++d) source += index[d] % old.sizes[d] * old.strides[d];
    tensor.data[place] = old.data[source];
  });
}

OtherSizes::OtherSizes(Sample sample) : sample_(std::move(sample)) {
  sample_.symbolic = false;
  std::vector<std::pair<size_t, size_t>> dimensions;
  for (size_t i = 0; i < sample_.tensors.size(); ++i) {
    const TensorSpec& tensor = sample_.tensors[i];
    if (tensor.numel() > kMostElements) return;
    for (size_t d = 0; d < tensor.sizes.size() && can_resize(tensor); ++d) {
      if (tensor.sizes[d] < 2) continue;
      dimensions.emplace_back(i, d);
      if (std::ranges::count(sizes_, tensor.sizes[d]) == 0 && sizes_.size() < kMostSizes)
        sizes_.push_back(tensor.sizes[d]);
    }
  }
  if (dimensions.empty()) return;
  add(Scope::kAll, 0, [](size_t, size_t, int64_t size) { return size + 3; });
  add(Scope::kAll, 0, [](size_t, size_t, int64_t size) { return std::max<int64_t>(size - 1, 2); });
  for (const int64_t chosen : sizes_) {
    // The greatest is to cross the thresholds at which kernels choose another algorithm.
    for (const int64_t other : {chosen + 1, 2 * chosen, 8 * chosen})
      add(Scope::kEqualSizes, chosen, [&](size_t, size_t, int64_t size) { return size == chosen ? other : size; });
  }
  const uint64_t start =
      mixed(stable_hash(sample_.op) + dimensions.size() + static_cast<uint64_t>(sample_.tensors.front().extent()));
  for (size_t i = 0; i < std::min(kMostSingleDimensions, dimensions.size()); ++i) {
    const auto chosen = dimensions[(start % dimensions.size() + i) % dimensions.size()];
    add(Scope::kOneDimension, 0,
        [&](size_t tensor, size_t d, int64_t size) { return std::pair(tensor, d) == chosen ? size + 1 : size; });
  }
}

void OtherSizes::add(Scope scope, int64_t size, const std::function<int64_t(size_t, size_t, int64_t)>& change) {
  Variant variant{scope, size};
  bool differs = false;
  for (const TensorSpec& old : sample_.tensors) {
    TensorSpec& tensor = variant.tensors.emplace_back(old);
    if (!can_resize(old)) continue;
    tensor.data.clear();
    for (size_t d = 0; d < old.sizes.size(); ++d) {
      if (old.sizes[d] > 1) tensor.sizes[d] = change(variant.tensors.size() - 1, d, old.sizes[d]);
    }
    tensor.strides = strides_for(old, tensor.sizes);
    if (scope != Scope::kMultiple && (tensor.numel() > kMostElements || tensor.extent() > 8 * kMostElements)) return;
    const int64_t held = std::max(old.storage_size.value_or(0), std::ssize(old.data));
    tensor.storage_size = held > old.extent() ? std::optional(tensor.extent() + held - old.extent()) : std::nullopt;
    differs = differs || tensor.sizes != old.sizes;
  }
  if (differs) variants_.push_back(std::move(variant));
}

void OtherSizes::add_multiples() {
  if (variants_.empty()) return;
  for (const int64_t factor : {2, 3})
    add(Scope::kMultiple, 0, [&](size_t, size_t, int64_t size) { return factor * size; });
}

bool OtherSizes::changes(const Variant& variant, int64_t size) const {
  if (variant.scope == Scope::kOneDimension) return false;
  for (size_t i = 0; i < variant.tensors.size(); ++i) {
    const Shape& old = sample_.tensors[i].sizes;
    const auto found = std::ranges::find(old, size);
    if (found != old.end() && can_resize(sample_.tensors[i]))
      return variant.tensors[i].sizes[found - old.begin()] != size;
  }
  return false;
}

std::vector<std::vector<TensorSpec>> OtherSizes::tensors() const {
  std::vector<std::vector<TensorSpec>> all;
  all.reserve(variants_.size());
  for (const Variant& variant : variants_) all.push_back(variant.tensors);
  return all;
}

Sample OtherSizes::sample_of(const Variant& variant) const {
  Sample other = sample_;
  other.tensors = variant.tensors;
  for (size_t i = 0; i < other.tensors.size(); ++i) {
    if (can_resize(other.tensors[i]) && !sample_.tensors[i].data.empty())
      tile_data(sample_.tensors[i], other.tensors[i]);
  }
  return other;
}

std::vector<Failure> OtherSizes::compared(const std::vector<Observation>& claims, Subject& real) const {
  std::vector<Sample> samples;
  std::vector<Failure> pairs;
  for (const Scope scope : {Scope::kAll, Scope::kEqualSizes, Scope::kOneDimension}) {
    std::vector<size_t> admitted;
    for (size_t i = 0; i < std::min(claims.size(), variants_.size()); ++i) {
      if (variants_[i].scope == scope && holds(claims[i])) admitted.push_back(i);
    }
    if (admitted.empty()) continue;
    const size_t chosen =
        admitted[mixed(static_cast<uint64_t>(sample_.tensors.front().extent()) + variants_.size()) % admitted.size()];
    pairs.push_back({samples.emplace_back(sample_of(variants_[chosen])), {.subject = claims[chosen]}});
  }
  std::vector<Observation> answers = real.observe_all(samples);
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].verdict.real = std::move(answers[i]);
  // Chosen data, such as offsets or pivots, is valid only for the sizes that it was chosen for.
  const bool has_data =
      std::ranges::any_of(sample_.tensors, [](const TensorSpec& tensor) { return !tensor.data.empty(); });
  std::erase_if(pairs, [&](const Failure& pair) {
    const Observation& real = pair.verdict.real;
    return !real.succeeded() && (has_data || real.answer != Observation::Answer::kError);
  });
  return pairs;
}

Specialisation OtherSizes::specialisation(const std::vector<Observation>& claims, const Sides& sides) const {
  std::optional<RealCall> own;
  const auto is_alike = [&](Sample sample) {
    const RealCall other(sample, sides.experiments());
    if (!other.answer.succeeded()) return false;
    if (!own) own.emplace(sample_, sides.experiments());
    // A subject that rejects that call outright has a check that the real kernel omits, and no pin.
    sample.symbolic = true;
    return have_one_form(*own, other) && have_same_effects(*own, other) && have_one_layout(*own, other) &&
           sides.ask_subject(sample).answer != Observation::Answer::kError;
  };
  Specialisation counts;
  for (const int64_t size : claims.size() == variants_.size() ? sizes_ : std::vector<int64_t>()) {
    std::vector<Sample> rejected;
    bool admitted = false;
    for (size_t i = 0; i < variants_.size(); ++i)
      admitted = admitted || (holds(claims[i]) && changes(variants_[i], size));
    for (const Variant& variant : variants_) {
      if (!admitted && variant.size == size && rejected.size() < 2) rejected.push_back(sample_of(variant));
    }
    counts.sizes += admitted || !rejected.empty() ? 1 : 0;
    if (rejected.empty()) continue;
    ++counts.pinned;
    counts.needlessly += std::ranges::all_of(rejected, is_alike) ? 1 : 0;
  }
  return counts;
}

}  // namespace fakecheck
