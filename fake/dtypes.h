// Sets of dtypes, for saying which ones a kernel takes.
#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>
#include <string_view>

namespace fakecheck::fake {

class Dtypes {
 public:
  constexpr Dtypes() = default;
  constexpr Dtypes(c10::ScalarType dtype) : bits_(uint64_t{1} << static_cast<unsigned>(dtype)) {}

  constexpr bool has(c10::ScalarType dtype) const { return (bits_ & Dtypes(dtype).bits_) != 0; }
  constexpr Dtypes operator|(Dtypes other) const { return from_bits(bits_ | other.bits_); }
  constexpr Dtypes operator-(Dtypes other) const { return from_bits(bits_ & ~other.bits_); }
  constexpr Dtypes operator~() const { return from_bits(~bits_); }

 private:
  static constexpr Dtypes from_bits(uint64_t bits) {
    Dtypes set;
    set.bits_ = bits;
    return set;
  }

  uint64_t bits_ = 0;
};

constexpr Dtypes kB8 = c10::kBool;
constexpr Dtypes kF16 = c10::kHalf;
constexpr Dtypes kBF16 = c10::kBFloat16;
constexpr Dtypes kC32 = c10::kComplexHalf;
/// u8, i8, i16, i32 and i64.
constexpr Dtypes kInts = Dtypes(c10::kByte) | c10::kChar | c10::kShort | c10::kInt | c10::kLong;
/// u16, u32 and u64.
constexpr Dtypes kWideUnsigned = Dtypes(c10::kUInt16) | c10::kUInt32 | c10::kUInt64;
/// f32 and f64.
constexpr Dtypes kFullFloats = Dtypes(c10::kFloat) | c10::kDouble;
/// f16, bf16, f32 and f64.
constexpr Dtypes kFloats = kFullFloats | kF16 | kBF16;
constexpr Dtypes kFloat8s = Dtypes(c10::kFloat8_e4m3fn) | c10::kFloat8_e5m2 | c10::kFloat8_e4m3fnuz |
                            c10::kFloat8_e5m2fnuz | c10::kFloat8_e8m0fnu;
/// c64 and c128.
constexpr Dtypes kComplexes = Dtypes(c10::kComplexFloat) | c10::kComplexDouble;
/// kInts and kFloats.
constexpr Dtypes kReals = kInts | kFloats;
/// kReals and kComplexes.
constexpr Dtypes kNumbers = kReals | kComplexes;
/// What BLAS and LAPACK have: f32, f64, c64 and c128.
constexpr Dtypes kLapack = kFullFloats | kComplexes;
constexpr Dtypes kAnyDtype = ~Dtypes();

/// The name used in messages, such as `f32`.
std::string_view short_name(c10::ScalarType dtype);

/// The default floating-point dtype for integers and booleans; any other dtype as it is.
c10::ScalarType floating(c10::ScalarType dtype);

}  // namespace fakecheck::fake
