#include "harness/judge/other_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

#include "samples/sparse.h"

namespace fakecheck {
namespace {

enum class Pattern : uint8_t {
  kZeros,
  kOnes,
  kDistinct,
  kDiagonal,
  kTwos,
  kRepeats,
  kScattered,
  kLowered,
  kLarge,
  kNan,
  kFirstInferred,
  kSecondInferred,
  kLeadingOnes,
  kLeadingTotal,
  kAllTotal,
  kDescending,
  kStepAt,
  kInferredAt,
  kHighest,
  kLowest,
  kInfinite,
};
constexpr std::array kPatterns{Pattern::kZeros, Pattern::kOnes,    Pattern::kDistinct,      Pattern::kDiagonal,
                               Pattern::kTwos,  Pattern::kRepeats, Pattern::kScattered,     Pattern::kLowered,
                               Pattern::kLarge, Pattern::kNan,     Pattern::kFirstInferred, Pattern::kSecondInferred};

/// It fits f32 and bf16, and is infinite in f16.
constexpr double kHuge = 1e30;

/// Larger tensors keep their data.
constexpr int64_t kMostElements = 1 << 20;
/// Of a longer list of tensors, only the first are varied one at a time.
constexpr size_t kMostTensors = 8;

/// `old` is the element's value in the sample, and `total` what a pattern adds up to, or the position that it picks.
Number element(Pattern pattern, int64_t position, const Shape& index, const Number& old, int64_t total) {
  switch (pattern) {
    case Pattern::kZeros:
      return 0;
    case Pattern::kOnes:
      return 1;
    case Pattern::kTwos:
      return 2;
    case Pattern::kLarge:
      return 100;
    case Pattern::kHighest:
      return kHuge;
    case Pattern::kLowest:
      return -kHuge;
    case Pattern::kInfinite:
      return std::numeric_limits<double>::infinity();
    case Pattern::kNan:
      return std::numeric_limits<double>::quiet_NaN();
    case Pattern::kFirstInferred:
      return position == 0 ? -1 : 1;
    case Pattern::kSecondInferred:
      return position == 1 ? -1 : 1;
    case Pattern::kLeadingOnes:
      return int64_t{position < total};
    case Pattern::kLeadingTotal:
      return position == 0 ? total : 0;
    case Pattern::kAllTotal:
      return total;
    case Pattern::kDescending:
      return -position;
    case Pattern::kStepAt:
      return position < total ? 0 : 100;
    case Pattern::kInferredAt:
      return position == total ? -1 : 1;
    case Pattern::kDistinct:
      return position;
    case Pattern::kRepeats:
      return position / 2;
    case Pattern::kDiagonal:
      return index.size() < 2 ? int64_t{position == 0} : int64_t{index.back() == index[index.size() - 2]};
    case Pattern::kScattered:
      return static_cast<int64_t>((static_cast<uint64_t>(position + 1) * 0x9E3779B97F4A7C15) >> 62);
    case Pattern::kLowered:
      // Close to what the entry knows to be valid, as lengths and offsets must be.
      return std::holds_alternative<int64_t>(old) && std::get<int64_t>(old) > 1 ? std::get<int64_t>(old) - 1 : old;
  }
  return old;
}

/// Moves the stored elements of a sparse tensor, within what its layout allows.
bool move_elements(TensorSpec& sparse, Pattern pattern) {
  const int64_t stored = stored_count(sparse);
  const int64_t room = place_count(sparse);
  if (stored == 0 || sparse.numel() == 0 || sparse.sizes.empty() || stored > std::min(room, kMostElements))
    return false;
  const bool may_repeat = sparse.layout == Layout::sparse_coo && !sparse.coalesced;
  const int64_t spread = room / stored;
  const int64_t step = room % sparse.sizes.back() == 0 ? sparse.sizes.back() : 1;  // down a column
  Shape places(stored);
  for (int64_t i = 0; i < stored; ++i) {
    const std::array choices{may_repeat ? 0 : i,
                             room - stored + i,
                             i,
                             i * spread,
                             i * spread + spread - 1,
                             i * room / stored,
                             i + (room - stored) / 2,
                             i * step % room + i * step / room};
    places[i] = choices[static_cast<size_t>(pattern) % choices.size()];
  }
  std::ranges::sort(places);
  put_elements(sparse, places);
  return true;
}

/// Returns whether anything changed.
bool overwrite(Sample& sample, size_t tensor, Pattern pattern, int64_t total = 0) {
  if (!sample.tensors[tensor].parts.empty()) return move_elements(sample.tensors[tensor], pattern);
  const TensorSpec& spec = sample.tensors[tensor];
  TensorSpec& owner = sample.tensors[storage_owner(sample.tensors, tensor)];
  const int64_t length = std::max(spec.extent(), owner.storage_bytes() / size_in_bytes(owner.dtype));
  const int64_t most = owner.data.empty() ? kMostVariedElements : kMostElements;
  if (spec.dtype != owner.dtype || std::max(spec.numel(), length) > most) return false;
  // Only a list of sizes can take a -1 safely.
  const bool infers =
      pattern == Pattern::kFirstInferred || pattern == Pattern::kSecondInferred || pattern == Pattern::kInferredAt;
  if (infers && (spec.dtype != Dtype::i64 || sample.op.find("reshape") == std::string::npos)) return false;
  const bool needs_floats = pattern == Pattern::kNan || pattern >= Pattern::kHighest;
  if (needs_floats && !is_floating(real_of(spec.dtype))) return false;
  owner.data.resize(length, 1);
  bool changed = false;
  int64_t position = 0;
  std::vector<bool> written(length);
  each_element(spec, [&](const Shape& index, int64_t place) {
    // Where elements share an address, the last one's value would hide the 0 that most patterns start with.
    if (written[place]) return;
    written[place] = true;
    Number value = element(pattern, position++, index, owner.data[place], total);
    if (spec.neg && pattern != Pattern::kLowered) std::visit([](auto& held) { held = -held; }, value);
    changed = std::exchange(owner.data[place], value) != value || changed;
  });
  return changed;
}

/// The numbers that a call may demand of a mask's or of counts' total: its sizes and its integer arguments.
std::set<int64_t> totals_in(const Sample& sample) {
  std::set<int64_t> totals;
  for (const TensorSpec& tensor : sample.tensors) totals.insert(tensor.sizes.begin(), tensor.sizes.end());
  const auto add = [&](const Value& value) {
    if (const auto* number = value.as<int64_t>(); number != nullptr && *number > 0 && *number <= kMostElements)
      totals.insert(*number);
  };
  std::ranges::for_each(sample.args, add);
  std::ranges::for_each(sample.kwargs, add, &std::pair<std::string, Value>::second);
  return totals;
}

bool any_with_other_totals(const Sample& sample, const std::function<bool(const Sample&)>& visit) {
  for (size_t i = 0; i < std::min(sample.tensors.size(), kMostTensors); ++i) {
    const bool is_mask = sample.tensors[i].dtype == Dtype::b8;
    if (sample.tensors[i].data.empty() || !(is_mask || is_integer(sample.tensors[i].dtype))) continue;
    for (const int64_t total : totals_in(sample)) {
      const auto finds = [&](Pattern pattern) {
        Sample variant = sample;
        variant.origin = fmt::format("a total in {}", i);
        return overwrite(variant, i, pattern, total) && visit(variant);
      };
      if ((!is_mask && finds(Pattern::kLeadingTotal)) || finds(Pattern::kLeadingOnes)) return true;
    }
  }
  return false;
}

/// Tries `pattern` in the tensors from `first` to before `last`.
bool finds_in(const Sample& sample, size_t first, size_t last, Pattern pattern,
              const std::function<bool(const Sample&)>& visit, int64_t total = 0) {
  Sample variant = sample;
  variant.origin = fmt::format("pattern {} in {}-{}", static_cast<int>(pattern), first, last);
  bool changed = false;
  for (size_t i = first; i < last; ++i) changed = overwrite(variant, i, pattern, total) || changed;
  return changed && visit(variant);
}

}  // namespace

bool has_tensor_over(int64_t elements, const Sample& sample) {
  return std::ranges::any_of(
      sample.tensors, [&](const TensorSpec& tensor) { return std::max(tensor.numel(), tensor.extent()) > elements; });
}

bool has_fixed_data(const Sample& sample) {
  const auto fixes_data = [&](const OpCall& call) {
    if (call.op != "aten::clone") return call.op == "aten::_efficientzerotensor" || call.op == "aten::fill_.Scalar";
    const auto* source = call.args.empty() ? nullptr : call.args.front().as<TensorRef>();
    return source != nullptr && std::ranges::count(sample.tensors.at(source->index).strides, 0) > 0;
  };
  return has_tensor_over(kMostVariedElements, sample) || std::ranges::any_of(sample.before, fixes_data);
}

// Masks and indices that index together must select equally many elements, or one.
bool any_with_one_element_selected(const Sample& sample, int64_t fewest_masks,
                                   const std::function<bool(const Sample&)>& visit) {
  if (std::ranges::count(sample.tensors, Dtype::b8, &TensorSpec::dtype) < fewest_masks) return false;
  Sample variant = sample;
  variant.origin = "one element in each mask";
  bool changed = false;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const bool is_mask = sample.tensors[i].dtype == Dtype::b8 && sample.tensors[i].parts.empty();
    changed = (is_mask && overwrite(variant, i, Pattern::kLeadingOnes, 1)) || changed;
  }
  return changed && visit(variant);
}

bool any_with_other_data(const Sample& sample, const std::function<bool(const Sample&)>& visit) {
  const size_t count = sample.tensors.size();
  for (const Pattern pattern : kPatterns) {
    if (finds_in(sample, 0, count, pattern, visit)) return true;
    for (size_t i = 0; count > 1 && i < std::min(count, kMostTensors); ++i) {
      if (finds_in(sample, i, i + 1, pattern, visit)) return true;
    }
  }
  // Two sparse tensors whose elements lie as far apart as can be.
  Sample apart = sample;
  const bool moved = count > 1 && !sample.tensors[0].parts.empty() && !sample.tensors[1].parts.empty() &&
                     overwrite(apart, 0, Pattern::kDistinct) && overwrite(apart, 1, Pattern::kOnes);
  return (moved && visit(apart)) || any_with_one_element_selected(sample, /*fewest_masks=*/2, visit) ||
         any_with_other_totals(sample, visit);
}

bool any_with_extreme_data(const Sample& sample, const std::function<bool(const Sample&)>& visit) {
  const auto finds = [&](Pattern pattern) { return finds_in(sample, 0, sample.tensors.size(), pattern, visit); };
  return !sample.op.starts_with("aten::") &&
         std::ranges::any_of(std::array{Pattern::kHighest, Pattern::kLowest, Pattern::kInfinite}, finds);
}

bool any_with_negative_integers(const Sample& sample, const std::function<bool(const Sample&)>& visit) {
  constexpr int64_t kIgnoreIndex = -100;
  const auto integers = std::ranges::find(sample.tensors, Dtype::i64, &TensorSpec::dtype);
  if (integers == sample.tensors.end() || integers->data.empty()) return false;
  const auto position = static_cast<size_t>(integers - sample.tensors.begin());
  const bool ignores = std::ranges::count(sample.args, Value(kIgnoreIndex)) > 0;
  return finds_in(sample, position, position + 1, ignores ? Pattern::kAllTotal : Pattern::kDescending, visit,
                  kIgnoreIndex);
}

bool any_with_one_position_apart(const Sample& sample, const std::function<bool(const Sample&)>& visit) {
  constexpr int64_t kMostPositions = 128;
  for (size_t i = 0; i < std::min(sample.tensors.size(), kMostTensors); ++i) {
    const TensorSpec& tensor = sample.tensors[i];
    if (tensor.dtype != Dtype::i64 || tensor.sizes.size() != 1 || tensor.data.empty()) continue;
    for (int64_t position = 0; position < std::min(tensor.numel(), kMostPositions); ++position) {
      for (const Pattern pattern : {Pattern::kStepAt, Pattern::kInferredAt}) {
        if (finds_in(sample, i, i + 1, pattern, visit, position)) return true;
      }
    }
  }
  return false;
}

bool has_empty_tensor(const Sample& sample) {
  return std::ranges::any_of(sample.tensors, [](const TensorSpec& tensor) { return tensor.numel() == 0; });
}

}  // namespace fakecheck
