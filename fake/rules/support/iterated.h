// Rules for the kernels that TensorIterator drives, each from a short description.
#pragma once

#include "fake/rules/support/destinations.h"

namespace fakecheck::fake {

/// How a kernel comes by the dtype that it computes in.
enum class Promotion : uint8_t {
  kNone,    ///< all operands and the result must have one dtype
  kCommon,  ///< the operands' common dtype
  kFloat,   ///< the same, but the default floating-point dtype for integers
};

struct Iterated {
  /// The positions of the operands among the arguments, in the iterator's order. Each is a tensor, a number or None.
  c10::SmallVector<size_t, 3> operands = {0};
  Promotion promotion = Promotion::kCommon;
  bool yields_bool = false;
};

/// What TensorIterator does with an output whose dtype must be the result's, and with one that takes any.
constexpr Writes kIteratedExact{Cast::kExact, Resize::kAsResult, Overlap::kPartial};
constexpr Writes kIteratedAny{Cast::kAny, Resize::kAsResult, Overlap::kPartial};

/// `kernel` is as for `require_kernel`, which gets the dtype that the op computes in.
Tensor iterate(const Operands& operands, Promotion promotion = Promotion::kCommon, bool yields_bool = false,
               std::string_view kernel = "main");

inline Tensor iterate(const Operands& operands, std::string_view kernel) {
  return iterate(operands, Promotion::kCommon, /*yields_bool=*/false, kernel);
}

/// The same for a kernel that dispatches on the dtype of its output, which on CUDA is that of `out`.
Tensor iterate_by_output(const Out& out, const Operands& operands);

/// A tensor argument, or a number as a wrapped tensor.
inline const Tensor& operand(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : wrapped(value.toScalar());
}

/// Whether `tensor` has elements, and all of them lie at one address.
bool has_one_address(const Tensor& tensor);

/// For a kernel that makes its result like `model`, and leaves its iterator to resize that to `result` if it must.
Tensor like_unless_broadcast(const Out& out, const Tensor& model, const Tensor& result, MemoryFormat format);

Rule& iterated(std::string_view names, Iterated kernel);

inline Rule& unary(std::string_view names) { return iterated(names, {{0}, Promotion::kNone}); }
inline Rule& unary_float(std::string_view names) { return iterated(names, {{0}, Promotion::kFloat}); }
inline Rule& binary(std::string_view names) { return iterated(names, {{0, 1}}); }
inline Rule& binary_float(std::string_view names) { return iterated(names, {{0, 1}, Promotion::kFloat}); }

/// A kernel of the two arguments at `positions`, as for iterate_by_output.
Rule& binary_by_output(std::string_view names, std::array<size_t, 2> positions = {0, 1});

/// Rejects a number that overflows in a kernel of `dtype`. CUDA holds it in f32 for f16 and bf16.
void require_fits_arithmetic(const Scalar& number, ScalarType dtype);

/// The same for a kernel that does so on the CPU too.
void require_factor_fits(const Scalar& number, ScalarType dtype);

/// Rejects the bounds of a clamp that don't fit `dtype`. From 2.16 on, an integer bound may lie beyond its own end of
/// the dtype's range, where it has no effect.
void require_clamp_bounds(const std::optional<Scalar>& min, const std::optional<Scalar>& max, ScalarType dtype);

using NumberCheck = void (*)(const Scalar&, ScalarType);

/// A check that the Scalar arguments at `positions` convert to the tensors' common dtype.
Kernel scalars_fit(std::vector<size_t> positions, NumberCheck check = require_fits);
/// The same, as for require_factor_fits.
Kernel factors_fit(std::vector<size_t> positions);

}  // namespace fakecheck::fake
