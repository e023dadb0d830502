#include "samples/verdict.h"

#include <algorithm>
#include <array>
#include <cctype>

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
                                                         "values"});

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

int64_t OpResult::total(int64_t Cell::* count) const {
  int64_t sum = 0;
  for (const Cell& cell : cells) sum += cell.*count;
  return sum;
}

}  // namespace fakecheck
