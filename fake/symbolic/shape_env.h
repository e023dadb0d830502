// Symbolic sizes for fake tensors. docs/symbolic.md is the guide.
//
//   const auto env = std::make_shared<fake::ShapeEnv>();
//   const fake::Mode mode({.shape_env = env});
//   const at::Tensor x = mode.from_real(real, "x", {fake::Dim::kDynamic});  // f32[s0,8]
//   if (x.sym_size(0) > 4) ...                                              // env->guards(): "x.size(0) >= 5"
#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fake/mode.h"

namespace fakecheck::fake {
namespace symbolic {
class Env;
}

/// Where a symbol's value is read from.
struct Source {
  enum class Property : uint8_t { kSize, kStride, kOffset, kStorageBytes };

  std::string input;
  Property property = Property::kSize;
  int64_t dim = 0;

  /// Such as `x.size(0)`.
  std::string str() const;
  bool operator==(const Source&) const = default;
};

/// The least and the greatest value, where there is one.
struct ValueRange {
  std::optional<int64_t> lowest;
  std::optional<int64_t> highest;

  bool operator==(const ValueRange&) const = default;
};

/// A branch needs the value of a symbol that only the data can tell. The message names the call that made it.
struct GuardOnDataDependentSymbol : DataDependentOutput {
  using DataDependentOutput::DataDependentOutput;
};

struct ShapeEnvOptions {
  /// A size of 0 or 1 is static, so that every symbolic size is known to be at least 2.
  bool specialize_zero_one = true;
};

/// The symbols' values on other inputs.
class Bindings {
 public:
  /// The first guard, or condition on the inputs' layout, that these inputs break.
  const std::optional<std::string>& broken_guard() const { return broken_guard_; }
  /// A number, or nothing if it rests on data.
  std::optional<c10::Scalar> value_of(const c10::Scalar& number) const;
  ValueRange range_of(const c10::SymInt& number) const;

 private:
  friend class ShapeEnv;

  std::shared_ptr<symbolic::Env> env_;
  std::vector<std::optional<int64_t>> values_;
  std::optional<std::string> broken_guard_;
};

/// Owns symbols, and records what a program assumes about them. One thread at a time may use it and its symbols.
class ShapeEnv {
 public:
  explicit ShapeEnv(const ShapeEnvOptions& options = {});

  /// A size whose value on the inputs at hand is `value`.
  c10::SymInt symbol(const Source& source, int64_t value, Dim dim = Dim::kDynamic);

  /// Values that only the data can tell. `origin` names the call that makes one.
  c10::SymInt unbacked_int(const std::string& origin, const ValueRange& range = {});
  c10::SymFloat unbacked_float(const std::string& origin);
  c10::SymBool unbacked_bool(const std::string& origin);

  /// The branches taken, in terms of sources, such as `x.size(0) == y.size(1)`.
  std::vector<std::string> guards() const;
  /// The checks on unbacked symbols, which must be made at run time.
  std::vector<std::string> assertions() const;

  /// The source of a number that is a single symbol.
  std::optional<Source> source_of(const c10::SymInt& number) const;
  /// What is known of it for any inputs that satisfy the guards.
  ValueRange range_of(const c10::SymInt& number) const;

  /// Evaluates the guards on other inputs, by name. Throws if one is missing.
  Bindings bind(const std::map<std::string, at::Tensor>& inputs) const;

  /// For this library's own use.
  symbolic::Env& state() const { return *env_; }

 private:
  std::shared_ptr<symbolic::Env> env_;
};

/// The value on the inputs at hand, without a guard. Nothing if it rests on data.
std::optional<int64_t> hint_of(const c10::SymInt& number);
std::optional<c10::Scalar> hint_of(const c10::Scalar& number);

}  // namespace fakecheck::fake
