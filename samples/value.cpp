#include "samples/value.h"

#include <array>
#include <cmath>

namespace fakecheck {
namespace {

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

std::string_view name_of(Layout layout) {
  constexpr std::array kNames{"strided",    "sparse_coo", "sparse_csr", "sparse_csc",
                              "sparse_bsr", "sparse_bsc", "_mkldnn",    "jagged"};
  return kNames[static_cast<size_t>(layout)];
}

std::string_view name_of(Format format) {
  constexpr std::array kNames{"contiguous", "preserve", "channels_last", "channels_last_3d"};
  return kNames[static_cast<size_t>(format)];
}

Value::Value() = default;
Value::Value(Variant held) : variant(std::move(held)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::operator==(const Value& other) const {
  if (is<double>() && other.is<double>()) return same_number(*as<double>(), *other.as<double>());
  if (is<Complex>() && other.is<Complex>()) {
    const Complex a = *as<Complex>();
    const Complex b = *other.as<Complex>();
    return same_number(a.real(), b.real()) && same_number(a.imag(), b.imag());
  }
  return variant == other.variant;
}

}  // namespace fakecheck
