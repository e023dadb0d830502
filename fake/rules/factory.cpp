// New tensors from sizes alone.
#include <ATen/ops/linspace.h>
#include <ATen/ops/logspace.h>

#include <cmath>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/kernel_facts.h"
#include "fake/dispatch/out/out.h"
#include "fake/rule.h"
#include "fake/rules/support/fills.h"
#include "fake/rules/support/numbers.h"
#include "fake/rules/support/target.h"

namespace fakecheck::fake {
namespace {

using OptionalDtype = std::optional<ScalarType>;
using OptionalLayout = std::optional<at::Layout>;

ScalarType dtype_or_default(OptionalDtype dtype, OptionalLayout layout) {
  if (layout.value_or(at::kStrided) != at::kStrided) refuse_unsupported("only strided tensors can be made this way");
  return c10::dtype_or_default(dtype);
}

// Mirrors empty_cpu (TensorFactories.cpp).
Tensor empty(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout, const c10::IValue& /*device*/,
             const c10::IValue& /*pin_memory*/, std::optional<MemoryFormat> format) {
  Tensor result = dense(sizes, dtype_or_default(dtype, layout), format.value_or(MemoryFormat::Contiguous));
  prepare_if_literal(result);
  return result;
}

// Mirrors empty_strided_cpu (TensorFactories.cpp).
Tensor empty_strided(const Sizes& sizes, const Sizes& strides, OptionalDtype dtype, OptionalLayout layout) {
  // The kernel only checks whether the size in bytes overflows, and a negative stride stands for the contiguous one.
  return strided(sizes, strides, dtype_or_default(dtype, layout));
}

// Mirrors scalar_tensor (TensorFactories.cpp).
Tensor scalar_tensor(const Scalar& value, OptionalDtype dtype, OptionalLayout layout) {
  Tensor result = dense({}, dtype_or_default(dtype, layout));
  if (!on_cpu()) require_fits(value, result.scalar_type());
  fill_constant(result, value);
  return result;
}

// Mirrors zeros_symint and ones (TensorFactories.cpp).
Tensor constant_filled(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout) {
  return dense(sizes, dtype_or_default(dtype, layout));
}

// Mirrors _efficientzerotensor (TensorFactories.cpp).
Tensor zero_tensor(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout) {
  const Tensor plain = constant_filled(sizes, dtype, layout);
  const c10::DispatchKeySet keys = plain.key_set().add(c10::DispatchKey::ZeroTensor);
  Tensor zeros = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(plain.storage()), keys, plain.dtype());
  zeros.unsafeGetTensorImpl()->set_sizes_and_strides(plain.sym_sizes(), plain.sym_strides());
  return zeros;
}

// Mirrors empty_like, zeros_like and ones_like (TensorFactories.cpp).
Tensor empty_like(const Tensor& self, OptionalDtype dtype, OptionalLayout layout, const c10::IValue& /*device*/,
                  const c10::IValue& /*pin_memory*/, std::optional<MemoryFormat> format) {
  const ScalarType type = dtype_or_default(dtype.value_or(self.scalar_type()), layout);
  return like(self, type, format.value_or(MemoryFormat::Preserve));
}

// The next factories have rules because LibTorch's kernels would specialise symbolic sizes.

// Mirrors new_zeros and new_ones (TensorFactories.cpp).
Tensor new_filled(const Tensor& self, const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout) {
  return constant_filled(sizes, dtype.value_or(self.scalar_type()), layout);
}

// Mirrors new_full (TensorFactories.cpp).
Tensor new_full(const Tensor& self, const Sizes& sizes, const Scalar& value, OptionalDtype dtype,
                OptionalLayout layout) {
  return new_filled(self, sizes, dtype, layout).fill_(value);
}

/// The dtype that `full` infers from its value.
ScalarType fill_dtype(const Scalar& value) {
  if (value.isBoolean()) return at::kBool;
  if (value.isIntegral(/*includeBool=*/false)) return at::kLong;
  const ScalarType real = c10::get_default_dtype_as_scalartype();
  if (!value.isComplex()) return real;
  return real == at::kDouble ? at::kComplexDouble : at::kComplexFloat;
}

// Mirrors full (TensorFactories.cpp).
Tensor full(const Sizes& sizes, const Scalar& value, OptionalDtype dtype, OptionalLayout layout) {
  return constant_filled(sizes, dtype.value_or(fill_dtype(value)), layout).fill_(value);
}

// Mirrors rand (TensorFactories.cpp).
Tensor uniform(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout) {
  return constant_filled(sizes, dtype, layout).uniform_();
}

// Mirrors randn (TensorFactories.cpp).
Tensor normal(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout) {
  return constant_filled(sizes, dtype, layout).normal_();
}

/// The overload of `kFactory` that also takes a generator.
template <auto kFactory>
Tensor with_generator(const Sizes& sizes, const c10::IValue& /*generator*/, OptionalDtype dtype,
                      OptionalLayout layout) {
  return kFactory(sizes, dtype, layout);
}

// LibTorch builds the ranges below from an empty tensor and the `out=` overload.

/// The length of a range in steps, which the kernels work out in doubles.
double steps_between(const Scalar& start, const Scalar& end, const Scalar& step) {
  const double from = start.toDouble();
  const double to = end.toDouble();
  const double by = step.toDouble();
  require(std::isfinite(from) && std::isfinite(to), "the bounds {} and {} must be finite", start, end);
  require((by > 0 && to >= from) || (by < 0 && to <= from), "the sign of step {} doesn't match the range from {} to {}",
          step, start, end);
  require((to - from) / by < 0x1p63, "the range from {} to {} in steps of {} is too long", start, end, step);
  return (to - from) / by;
}

bool are_integers(const Scalar& start, const Scalar& end, const Scalar& step) {
  return std::ranges::all_of(std::array{&start, &end, &step},
                             [](const Scalar* number) { return number->isIntegral(/*includeBool=*/true); });
}

bool has_symbols(const Scalar& start, const Scalar& end, const Scalar& step) {
  return start.isSymbolic() || end.isSymbolic() || step.isSymbolic();
}

void require_direction(const Scalar& start, const Scalar& end, const Scalar& step) {
  const c10::SymBool ascends = greater_than(step, 0) & at_least(end, start);
  const c10::SymBool descends = greater_than(0, step) & at_least(start, end);
  require(ascends | descends, "the sign of step {} doesn't match the range from {} to {}", step, start, end);
}

/// As steps_between, for numbers of which one is a symbol.
c10::SymNode symbolic_steps_between(const Scalar& start, const Scalar& end, const Scalar& step) {
  require_direction(start, end, step);
  return ((as_real(end) - as_real(start)) / as_real(step)).toSymNodeImpl();
}

SymInt arange_length(const Scalar& start, const Scalar& end, const Scalar& step, ScalarType dtype) {
  const bool all_integers = are_integers(start, end, step);
  const bool is_symbolic = has_symbols(start, end, step);
  if (!torch_since(14) && !all_integers && dtype == at::kLong) {
    // The kernel truncates all three, and crashes if that leaves a step of 0.
    steps_between(start, end, step);
    const int64_t by = step.toLong();
    require(by != 0, "the step {} is 0 as an integer", step);
    return (end.toLong() - start.toLong() + (by > 0 ? by - 1 : by + 1)) / by;
  }
  if (!all_integers && is_symbolic) return SymInt(symbolic_steps_between(start, end, step)->ceil());
  if (!all_integers || (dtype != at::kLong && !is_symbolic)) {
    return static_cast<int64_t>(std::ceil(steps_between(start, end, step)));
  }
  const SymInt span = sum_of({end.toSymInt(), -start.toSymInt()});
  const SymInt by = step.toSymInt();
  const c10::SymBool ascends = by.sym_gt(0) & span.sym_ge(0);
  const c10::SymBool descends = by.sym_lt(0) & span.sym_le(0);
  require(ascends | descends, "the sign of step {} doesn't match the range from {} to {}", step, start, end);
  return sum_of({span, by > 0 ? by - 1 : by + 1}) / by;
}

/// An `out=` tensor with the right number of elements keeps its sizes.
Tensor resized_for_range(const Tensor& out, const SymInt& length) {
  if (out.dim() == 1 || out.sym_numel() != length) resize(out, {length});
  require_no_internal_overlap(out);
  return out;
}

bool accumulates_in_f32(const Tensor& out) {
  return (kF16 | kBF16).has(out.scalar_type()) || (on_cuda() && out.scalar_type() == at::kFloat);
}

// Mirrors arange_out (RangeFactories.cpp) and arange_cuda_out (RangeFactories.cu).
Tensor arange_out(const Scalar& start, const Scalar& end, const Scalar& step, const Tensor& out) {
  require_kernel(out.scalar_type());
  for (const Scalar& number : {start, step}) {
    if (accumulates_in_f32(out)) require_fits(number, at::kFloat);
    if (kInts.has(out.scalar_type())) require_fits(number, at::kLong);
  }
  return resized_for_range(out, arange_length(start, end, step, out.scalar_type()));
}

// Mirrors range_out (RangeFactories.cpp) and range_cuda_out (RangeFactories.cu).
Tensor range_out(const Scalar& start, const Scalar& end, const Scalar& step, const Tensor& out) {
  require_kernel(out.scalar_type());
  // The kernel counts in the type that it accumulates in.
  const bool counts_in_f32 = accumulates_in_f32(out);
  if (has_symbols(start, end, step) && are_integers(start, end, step)) {
    require_direction(start, end, step);
    return resized_for_range(out, (end.toSymInt() - start.toSymInt()) / step.toSymInt() + 1);
  }
  if (has_symbols(start, end, step) && out.is_floating_point() && !counts_in_f32)
    return resized_for_range(out, SymInt(symbolic_steps_between(start, end, step)->floor()) + 1);
  const double steps = steps_between(start, end, step);
  if (counts_in_f32) {
    const float counted = (end.toFloat() - start.toFloat()) / step.toFloat();
    return resized_for_range(out, static_cast<int64_t>(counted + 1));
  }
  const double counted = out.is_floating_point() ? steps : steps_between(start.toLong(), end.toLong(), step.toLong());
  return resized_for_range(out, static_cast<int64_t>(counted + 1));
}

// Mirrors range_out_no_step (RangeFactories.cpp).
Tensor unit_range_out(const Scalar& start, const Scalar& end, const Tensor& out) {
  return range_out(start, end, /*step=*/1, out);
}

/// LibTorch's kernels read a bound out of its tensor, but only whether it is complex affects the result's metadata.
Scalar bound(const c10::IValue& value) {
  if (!value.isTensor()) return value.toScalar();
  require_rank(value.toTensor(), 0, 0, "a bound");
  return value.toTensor().is_complex() ? Scalar(c10::complex<double>()) : Scalar(0.0);
}

// Mirrors linspace_out (RangeFactories.cpp).
Tensor linspace_out(const Out& out, const c10::IValue& start, const c10::IValue& end, int64_t steps) {
  require(steps >= 0, "expected a non-negative number of steps, but got {}", steps);
  const std::array bounds{bound(start), bound(end)};
  Tensor result = resized_for_range(*out, steps);
  if (steps > 1) require_kernel(result.scalar_type());
  for (int64_t i = 0; i < std::min<int64_t>(steps, 2); ++i) require_fills(bounds[i], result);
  return result;
}

// Mirrors logspace_out (RangeFactories.cpp).
Tensor logspace_out(const Out& out, const c10::IValue& start, const c10::IValue& end, int64_t steps, double base) {
  const Scalar exponent = bound(start);
  if (steps != 1) return linspace_out(out, start, end, steps);
  if (exponent.isSymInt() && (kInts | kWideUnsigned).has(out->scalar_type()) && base > 1) {
    const int64_t bits = 8 * out->element_size() - (out->is_signed() ? 1 : 0);
    const auto too_high =
        static_cast<int64_t>(std::min(std::ceil(static_cast<double>(bits) / std::log2(base)), 0x1p62));
    require(exponent.toSymInt().sym_lt(too_high), "{} to the power of {} doesn't fit {}", base, exponent, *out);
  }
  const Scalar only_value = exponent.isSymbolic() ? Scalar(1.0)
                            : out->is_complex()   ? Scalar(std::pow(base, exponent.toComplexDouble()))
                                                  : Scalar(std::pow(base, exponent.toDouble()));
  return linspace_out(out, only_value, end, steps);
}

// These mirror linspace_out and logspace_out with tensor bounds (RangeFactories.cpp), which read the bounds and call
// the Scalar overloads on the device of `out`.

Tensor linspace_between_out(const c10::IValue& start, const c10::IValue& end, int64_t steps, Tensor out) {
  return at::linspace_out(out, bound(start), bound(end), steps);
}

Tensor logspace_between_out(const c10::IValue& start, const c10::IValue& end, int64_t steps, double base, Tensor out) {
  return at::logspace_out(out, bound(start), bound(end), steps, base);
}

// Mirrors eye_out_cpu (TensorFactories.cpp).
Tensor eye_out(const SymInt& rows, const SymInt& columns, const Tensor& out) {
  resize(out, {rows, columns});
  require_kernel(out.scalar_type());
  return out;
}

Tensor square_eye_out(const SymInt& size, const Tensor& out) { return eye_out(size, size, out); }

/// The number of elements of a matrix on or below the diagonal `offset`.
SymInt lower_count(int64_t rows, int64_t columns, int64_t offset) {
  require(rows >= 0 && columns >= 0, "a matrix can't have {} rows and {} columns", rows, columns);
  offset = std::clamp(offset, -rows, columns);
  const int64_t first_used = std::clamp<int64_t>(-offset, 0, rows);
  const int64_t first_full = offset < columns - rows ? rows : std::max(columns - offset, first_used);
  const int64_t partial = first_full - first_used;
  // The partial rows form a trapezoid, which is a rectangle and a triangle.
  const SymInt rectangle = product({partial, first_used + offset + 1});
  const SymInt triangle = product({partial, partial - 1}) / 2;
  const SymInt full_rows = product({rows - first_full, columns});
  return sum_of({rectangle, triangle, full_rows});
}

Tensor index_pairs(const SymInt& count, OptionalDtype dtype) {
  if (!on_cuda() || count != 0) require_kernel(dtype.value_or(at::kLong));
  return dense({2, count}, dtype.value_or(at::kLong));
}

// Mirrors tril_indices_cpu (TensorFactories.cpp).
Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset, OptionalDtype dtype) {
  return index_pairs(lower_count(rows, columns, offset), dtype);
}

// Mirrors triu_indices_cpu (TensorFactories.cpp).
Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset, OptionalDtype dtype) {
  // The upper triangle is the lower one of the transpose.
  return index_pairs(lower_count(columns, rows, -std::max(offset, -rows)), dtype);
}

// Mirrors kaiser_window (TensorFactories.cpp), as do the next two for its other overloads.
Tensor kaiser_window(int64_t length, OptionalDtype dtype, OptionalLayout layout) {
  const ScalarType type = dtype_or_default(dtype, layout);
  require((kFloats | kFloat8s | kComplexes | kC32).has(type), "a window can't have dtype {}", type);
  if (length > 1) require_kernel(type);
  return dense({length}, type);
}

Tensor periodic_kaiser_window(int64_t length, bool /*periodic*/, OptionalDtype dtype, OptionalLayout layout) {
  return kaiser_window(length, dtype, layout);
}

Tensor kaiser_window_with_beta(int64_t length, bool /*periodic*/, double /*beta*/, OptionalDtype dtype,
                               OptionalLayout layout) {
  return kaiser_window(length, dtype, layout);
}

// Mirrors linspace with tensor bounds (TensorFactories.cpp).
Tensor linspace_between(const c10::IValue& start, const c10::IValue& end, int64_t steps, OptionalDtype dtype,
                        OptionalLayout layout, std::optional<c10::Device> device) {
  return at::linspace(bound(start), bound(end), steps, dtype, layout, device, /*pin_memory=*/std::nullopt);
}

// Mirrors logspace with tensor bounds (TensorFactories.cpp).
Tensor logspace_between(const c10::IValue& start, const c10::IValue& end, int64_t steps, double base,
                        OptionalDtype dtype, OptionalLayout layout, std::optional<c10::Device> device) {
  return at::logspace(bound(start), bound(end), steps, base, dtype, layout, device, /*pin_memory=*/std::nullopt);
}

}  // namespace

FAKECHECK_RULES(factory) {
  rule("empty.memory_format", empty);
  rule("empty_strided", empty_strided);
  rule("scalar_tensor", scalar_tensor);
  rule("zeros ones", constant_filled);
  rule("new_zeros new_ones", new_filled);
  rule("new_full", new_full);
  rule("full", full);
  rule("rand", uniform);
  rule("randn", normal);
  rule("rand.generator", with_generator<uniform>);
  rule("randn.generator", with_generator<normal>);
  rule("_efficientzerotensor", zero_tensor);
  rule("empty_like zeros_like ones_like", empty_like);
  rule("arange.start_out", arange_out);
  rule("range.out", range_out);
  rule("linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor", linspace_between).mixed_devices();
  rule("logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor", logspace_between).mixed_devices();
  rule("linspace.out", linspace_out);
  rule("linspace.Tensor_Tensor_out linspace.Tensor_Scalar_out linspace.Scalar_Tensor_out", linspace_between_out)
      .mixed_devices();
  rule("logspace.out", logspace_out);
  rule("logspace.Tensor_Tensor_out logspace.Tensor_Scalar_out logspace.Scalar_Tensor_out", logspace_between_out)
      .mixed_devices();
  rule("eye.m_out", eye_out);
  rule("eye.out", square_eye_out);
  rule("tril_indices", tril_indices);
  rule("triu_indices", triu_indices);
  rule("range.out_", unit_range_out);
  rule("kaiser_window", kaiser_window);
  rule("kaiser_window.periodic", periodic_kaiser_window);
  rule("kaiser_window.beta", kaiser_window_with_beta);
}

}  // namespace fakecheck::fake
