#include "results/verdict.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace fakecheck {
namespace {

// In the enum's order.
constexpr auto kNames = std::to_array<std::string_view>({"sizes",
                                                         "rank",
                                                         "strides",
                                                         "offset",
                                                         "dtype",
                                                         "device",
                                                         "conj",
                                                         "neg",
                                                         "alias",
                                                         "identity",
                                                         "input-metadata",
                                                         "output-count",
                                                         "presence",
                                                         "value",
                                                         "missing-error",
                                                         "spurious-error",
                                                         "refused",
                                                         "crash",
                                                         "unsupported-dtype",
                                                         "layout",
                                                         "quantization",
                                                         "schema",
                                                         "cache",
                                                         "range",
                                                         "unbacked",
                                                         "values",
                                                         "backward-error",
                                                         "specialised",
                                                         "version"});

constexpr auto kAll = [] {
  std::array<Kind, kNames.size()> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Kind>(i);
  return all;
}();

}  // namespace

std::span<const Kind> all_kinds() { return kAll; }

std::string_view name_of(Kind kind) { return kNames[static_cast<size_t>(kind)]; }

std::optional<Kind> parse_kind(std::string_view text) {
  std::string name(text);
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return c == '_' ? '-' : static_cast<char>(std::tolower(c)); });
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Kind>(found - kNames.begin());
}

bool needs_valid_call(Kind kind) {
  using enum Kind;
  return kind != kMissingError && kind != kUnsupportedDtype && kind != kCrash && kind != kRefused &&
         kind != kInputMetadata;
}

std::vector<Kind> Verdict::kinds() const {
  std::vector<Kind> found;
  if (mismatch) found.push_back(*mismatch);
  for (const Failure& other : also) std::ranges::copy(other.verdict.kinds(), std::back_inserter(found));
  return found;
}

std::vector<Failure> failures_of(const Sample& sample, Verdict verdict) {
  std::vector<Failure> failures = std::exchange(verdict.also, {});
  if (verdict.mismatch) failures.insert(failures.begin(), {sample, std::move(verdict)});
  return failures;
}

bool is_quirk(const Failure& failure) {
  const auto has_negative_size = [](const Output& output) {
    const auto* tensor = std::get_if<TensorInfo>(&output);
    return tensor != nullptr && std::ranges::any_of(tensor->sizes, [](const Extent& size) { return size < Extent(0); });
  };
  return std::ranges::any_of(failure.verdict.real.outputs, has_negative_size) ||
         (failure.verdict.mismatch == Kind::kSpuriousError &&
          (failure.only_if_empty || failure.sample.origin.starts_with("changed-")));
}

void OpResult::add(const StrayCrashes& more) {
  const auto alike = std::ranges::find_if(strays, [&](const StrayCrashes& known) {
    return known.of_subject == more.of_subject && known.shared == more.shared && known.cause == more.cause;
  });
  if (alike == strays.end()) {
    strays.push_back(more);
  } else {
    alike->count += more.count;
  }
}

int64_t OpResult::subject_crashes(bool apart) const {
  int64_t sum = 0;
  for (const StrayCrashes& each : strays)
    sum += each.of_subject && each.cause != "SIGKILL" && !(apart && each.shared) ? each.count : 0;
  return sum;
}

Cell OpResult::cell(Dtype dtype) const {
  const auto found = std::ranges::find(cells, dtype, &Cell::dtype);
  return found != cells.end() ? *found : Cell{dtype};
}

int64_t OpResult::total(int64_t Cell::* count) const {
  int64_t sum = 0;
  for (const Cell& cell : cells) sum += cell.*count;
  return sum;
}

}  // namespace fakecheck
