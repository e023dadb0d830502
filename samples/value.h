// An argument of a call, or a result that is no tensor.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "samples/dtype.h"

namespace fakecheck {

/// Sizes or strides.
using Shape = std::vector<int64_t>;
using Complex = std::complex<double>;
using None = std::monostate;

/// The input tensor at this position.
struct TensorRef {
  size_t index;
  bool operator==(const TensorRef&) const = default;
};

/// In a program, an output of an earlier call.
struct ResultRef {
  size_t call;
  size_t output;
  bool operator==(const ResultRef&) const = default;
};

struct DeviceName {
  std::string name;
  bool operator==(const DeviceName&) const = default;
};

enum class Layout : uint8_t { strided, sparse_coo, sparse_csr, sparse_csc, sparse_bsr, sparse_bsc, mkldnn, jagged };
enum class Format : uint8_t { contiguous, preserve, channels_last, channels_last_3d };

std::string_view name_of(Layout layout);
std::string_view name_of(Format format);

struct Value;
using Values = std::vector<Value>;

struct Value {
  /// `uint64_t` holds only what `int64_t` can't.
  using Variant = std::variant<None, bool, int64_t, uint64_t, double, Complex, std::string, Values, TensorRef,
                               ResultRef, Dtype, DeviceName, Layout, Format>;

  Value();
  Value(Variant held);
  template <typename T>
    requires(!std::same_as<T, Value> && !std::same_as<T, Variant> && std::constructible_from<Variant, T>)
  Value(T held) : Value(Variant(std::move(held))) {}
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&variant);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(variant);
  }
  /// Equal in type and value. NaN equals NaN.
  bool operator==(const Value& other) const;

  Variant variant;
};

/// For std::visit.
template <typename... Functions>
struct Overloaded : Functions... {
  using Functions::operator()...;
};

}  // namespace fakecheck
