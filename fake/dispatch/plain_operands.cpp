#include "fake/dispatch/plain_operands.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "fake/dispatch/constants.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/symbolic/specialise.h"

namespace fakecheck::fake {
namespace {

/// Whether LibTorch's kernels wrap this argument in a tensor, and call the overload that takes one.
bool is_operand(const c10::Argument& argument) {
  constexpr std::array kNames{"self", "other", "x", "n"};
  return argument.type()->kind() == c10::TypeKind::NumberType && std::ranges::count(kNames, argument.name()) > 0;
}

/// A plain number of the same type. Its value only counts where integers are divided by 0.
c10::IValue stand_in_for(const c10::IValue& symbol, const Stack& args) {
  if (symbol.isSymFloat()) return 2.0;
  if (symbol.isSymBool()) return true;
  bool only_integers = true;
  each_tensor_in(args, [&](const at::Tensor& tensor) {
    only_integers = only_integers && c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/true);
  });
  return only_integers && symbol.toSymInt().sym_eq(0).guard_or_false(__FILE__, __LINE__) ? 0 : 2;
}

bool replaced_operands(const c10::FunctionSchema& schema, Stack& args) {
  bool replaced = false;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_operand(schema.arguments()[i]) || !args[i].toScalar().isSymbolic()) continue;
    args[i] = stand_in_for(args[i], args);
    replaced = true;
  }
  return replaced;
}

}  // namespace

bool answered_with_plain_operands(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  if (!symbolic::has_symbolic_numbers(call.args) || !call.plan.name.starts_with("aten::")) return false;
  Stack results = call.args.vec();
  if (!call.plan.returns_tensors || !replaced_operands(op.schema(), results)) return false;
  const Stack args = results;
  answer(op, {call.plan, call.mode, call.device, args, call.outer}, results);
  // Values that were computed from a stand-in are wrong.
  forget_written(call.plan, args);
  forget_new_results(args, results);
  finish(call, stack, results);
  return true;
}

}  // namespace fakecheck::fake
