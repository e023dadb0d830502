// What the files need that take composite ops apart on SymInts. Internal.
#pragma once

#include "fake/composites/by_function.h"
#include "fake/dispatch/symbolic_key.h"
#include "fake/rule.h"
#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake {

/// Nothing leaves the call to LibTorch's kernel.
using Answer = std::optional<Tensor>;
/// The same for `kCount` results.
template <size_t kCount>
using Answers = std::optional<decltype(std::tuple_cat(std::array<Tensor, kCount>()))>;

/// Whether a condition holds that a valid call needs. One that rests on data does, and is asserted.
inline bool expects(const c10::SymBool& condition) { return condition.expect_true(__FILE__, __LINE__); }

/// The same for the sizes of `tensor`.
inline bool has_sizes(const Tensor& tensor, SizesRef sizes) {
  return std::ranges::equal(tensor.sym_sizes(), sizes,
                            [](const SymInt& a, const SymInt& b) { return expects(a.sym_eq(b)); });
}

/// Whether `mm` has a kernel for all of `factors` together.
inline bool multiplies(std::initializer_list<Tensor> factors) {
  const Tensor& first = *factors.begin();
  const auto is_like_first = [&](const Tensor& each) {
    return each.dtype() == first.dtype() && each.device() == first.device();
  };
  return (first.is_cuda() ? kFloats | kComplexes : kNumbers | (kFloat8s - at::kFloat8_e8m0fnu))
             .has(first.scalar_type()) &&
         std::ranges::all_of(factors, is_like_first);
}

}  // namespace fakecheck::fake
