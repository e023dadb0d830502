#include "fake/rules/support/iterated.h"

#include <ATen/OpMathType.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/target.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

Kernel each_scalar(std::vector<size_t> positions, NumberCheck check) {
  return [positions = std::move(positions), check](Arguments args, Results& /*results*/) {
    const Out out = current_out();
    Operands operands{args[0].toTensor()};
    for (const c10::IValue& other : args.slice(1)) {
      if (other.isTensor() && !other.toTensor().is_same(*out)) operands.add(other.toTensor());
    }
    for (const size_t position : positions) {
      if (!args[position].isNone()) check(args[position].toScalar(), output_dtype(out, common_dtype(operands)));
    }
  };
}

void require_few_numbers(const Operands& operands) {
  if (on_cpu()) return;
  const auto numbers = std::ranges::count_if(operands, [](const Tensor* operand) { return operand->is_cpu(); });
  require(numbers <= 1, "a kernel on {} takes one operand from the CPU, but got {}", call_device(), numbers);
}

}  // namespace

Tensor iterate(const Operands& operands, Promotion promotion, bool yields_bool, std::string_view kernel) {
  if (promotion == Promotion::kNone) {
    for (const Tensor* operand : operands) require_same_dtype(operands[0], *operand);
  }
  require_few_numbers(operands);
  const ScalarType common = common_dtype(operands);
  const ScalarType computed = promotion == Promotion::kFloat ? floating(common) : common;
  require_kernel(computed, kernel);
  return elementwise(operands, yields_bool ? at::kBool : computed, computed);
}

Tensor iterate_by_output(const Out& out, const Operands& operands) {
  require_few_numbers(operands);
  const ScalarType common = common_dtype(operands);
  require_kernel(output_dtype(out, common));
  return elementwise(operands, common, common);
}

Tensor like_unless_broadcast(const Out& out, const Tensor& model, const Tensor& result, MemoryFormat format) {
  return same_sizes(model.sym_sizes(), result.sym_sizes()) && !out ? like(model, format) : result;
}

bool has_one_address(const Tensor& tensor) {
  return bytes_needed({tensor.sym_sizes(), tensor.sym_strides()}, at::kByte)
      .sym_eq(1)
      .guard_or_false(__FILE__, __LINE__);
}

Rule& iterated(std::string_view names, Iterated kernel) {
  const Writes writes = kernel.yields_bool                     ? kIteratedAny
                        : kernel.promotion == Promotion::kNone ? kIteratedExact
                                                               : kIterated;
  return rule(names,
              [kernel = std::move(kernel)](Arguments args, Results& results) {
                Operands operands;
                for (const size_t position : kernel.operands) {
                  if (!args[position].isNone()) operands.add(operand(args[position]));
                }
                results.emplace_back(iterate(operands, kernel.promotion, kernel.yields_bool));
              })
      .writes(writes);
}

Rule& binary_by_output(std::string_view names, std::array<size_t, 2> positions) {
  const auto kernel = [positions](Arguments args, Results& results) {
    results.emplace_back(iterate_by_output(current_out(), {operand(args[positions[0]]), operand(args[positions[1]])}));
  };
  return rule(names, kernel).writes(kIterated);
}

void require_fits_arithmetic(const Scalar& number, ScalarType dtype) {
  require_fits(number, on_cuda() && (kF16 | kBF16 | kC32).has(dtype) ? at::toOpMathType(dtype) : dtype);
}

void require_factor_fits(const Scalar& number, ScalarType dtype) {
  require_fits_arithmetic(number, (kF16 | kBF16).has(dtype) ? at::kFloat : dtype);
}

void require_clamp_bounds(const std::optional<Scalar>& min, const std::optional<Scalar>& max, ScalarType dtype) {
  const bool saturates = torch_since(16) && c10::isIntegralType(dtype, /*includeBool=*/false);
  const auto is_negative = [](const Scalar& bound) { return !bound.isSymbolic() && bound.toDouble() <= -1; };
  if (min && !(saturates && is_negative(*min))) require_fits_arithmetic(*min, dtype);
  if (!max || (saturates && !is_negative(*max))) return;
  require(!saturates || c10::isSignedType(dtype), "max is {}, which is outside the range of {}", *max, dtype);
  require_fits_arithmetic(*max, dtype);
}

Kernel scalars_fit(std::vector<size_t> positions, NumberCheck check) {
  return each_scalar(std::move(positions), check);
}
Kernel factors_fit(std::vector<size_t> positions) { return each_scalar(std::move(positions), require_factor_fits); }

}  // namespace fakecheck::fake
