#include "results/place.h"

#include <fmt/format.h>

#include <array>

namespace fakecheck {

std::string Place::text() const { return fmt::format("{} {}{}{}", what, name, where.empty() ? "" : ", ", where); }

std::span<const std::string_view> effect_names() {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"wrong result", "error", "graph break", "nothing", "unknown"});
  return kNames;
}

std::span<const std::string_view> access_names() {
  static constexpr auto kNames = std::to_array<std::string_view>({"public", "internal", "generated"});
  return kNames;
}

std::string Consequence::text() const {
  const std::string from = access == Access::kPublic     ? "from " + function
                           : access == Access::kInternal ? "from other ops, autograd or torch.ops"
                                                         : "only from a generated overload in torch.ops";
  return fmt::format("aot_eager: {}, Inductor: {}; {}", name_of(aot_eager), name_of(inductor), from);
}

}  // namespace fakecheck
