// Where a mismatch comes from, and what it does to a compiled program. docs/causes.md describes both.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace fakecheck {

struct Place {
  std::string what;   ///< such as `Python meta` or `composite`
  std::string name;   ///< of the Python function, or else of the overload
  std::string where;  ///< `file:line`, if Python can tell
  std::string inner;  ///< the op that it answers for, if the sample's own only passes the fault on

  /// Such as `Python meta meta_flip, torch/_meta_registrations.py:12`. Equal for one place, whatever op led there.
  std::string text() const;
};

/// From the gravest.
enum class Effect : uint8_t { kWrongResult, kError, kGraphBreak, kNothing, kUnknown };
/// From the nearest to users.
enum class Access : uint8_t { kPublic, kInternal, kGenerated };

// In the enums' order.
std::span<const std::string_view> effect_names();
std::span<const std::string_view> access_names();
inline std::string_view name_of(Effect effect) { return effect_names()[static_cast<size_t>(effect)]; }
inline std::string_view name_of(Access access) { return access_names()[static_cast<size_t>(access)]; }

struct Consequence {
  Effect aot_eager = Effect::kUnknown;
  Effect inductor = Effect::kUnknown;
  Access access = Access::kInternal;
  std::string function;  ///< the public one that reaches the overload
  std::string detail;    ///< the first line of the gravest effect's message, or why it is unknown
  std::string repro;     ///< the program that was run, with the back end of the gravest effect

  Effect gravest() const { return aot_eager < inductor ? aot_eager : inductor; }
  bool breaks_compile() const { return gravest() <= Effect::kError; }
  /// Such as `aot_eager: nothing, Inductor: error; from torch.flip`.
  std::string text() const;
};

}  // namespace fakecheck
