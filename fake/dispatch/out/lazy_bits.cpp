#include "fake/dispatch/out/lazy_bits.h"

#include <ATen/core/LegacyTypeDispatch.h>

#include "fake/dispatch/out/out.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

std::optional<size_t> returned_position(const c10::FunctionSchema& schema) {
  const c10::AliasInfo* result = schema.returns().empty() ? nullptr : schema.returns().front().alias_info();
  if (result == nullptr || !result->isWrite()) return std::nullopt;
  const auto& arguments = schema.arguments();
  const auto found = std::ranges::find_if(arguments, [&](const c10::Argument& argument) {
    return argument.alias_info() != nullptr && argument.alias_info()->beforeSets() == result->beforeSets();
  });
  return found != arguments.end() ? std::optional<size_t>(found - arguments.begin()) : std::nullopt;
}

}  // namespace

bool returns_a_destination(const c10::FunctionSchema& schema) { return returned_position(schema).has_value(); }

bool needs_resolving(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> args) {
  const auto is_lazy = [](const c10::IValue& each) {
    return each.isTensor() && each.toTensor().key_set().has_any(kLazyKeys);
  };
  const auto position = std::ranges::any_of(args, is_lazy) ? returned_position(op.schema()) : std::nullopt;
  if (!position || !args[*position].isTensor()) return false;
  const Tensor& written = args[*position].toTensor();
  const auto falls_back = [&](c10::DispatchKey key) {
    return written.key_set().has(key) && !op.hasKernelForDispatchKey(key) &&
           !c10::impl::tls_is_dispatch_key_excluded(key);
  };
  return written.key_set().has(symbolic::kSymbolicKey) &&
         (falls_back(c10::DispatchKey::Conjugate) || falls_back(c10::DispatchKey::Negative));
}

bool answered_on_resolved_copy(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  const size_t first = stack.size() - op.schema().arguments().size();
  if (!needs_resolving(op, torch::jit::last(stack, stack.size() - first))) return false;
  c10::IValue& argument = stack[first + *returned_position(op.schema())];
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  const Tensor written = argument.toTensor();
  const Tensor resolved = written.clone();
  Tensors outs;
  for (size_t i = first; i < stack.size(); ++i) {
    if (op.schema().arguments()[i - first].is_out() && stack[i].isTensor()) outs.push_back(stack[i].toTensor());
  }
  argument = resolved;
  op.callBoxed(stack);
  TORCH_CHECK(stack[first].toTensor().is_same(resolved), op.schema().name(),
              ": it replaces its destination, which therefore can't be a conj or neg view");
  resize_by_op(written, resolved.sym_sizes());
  stack[first] = written.copy_(resolved);
  // The fallback is boxed, so a kernel can't replace another `out=` tensor either.
  for (size_t i = 1; i < outs.size() && first + i < stack.size(); ++i) stack[first + i] = outs[i];
  return true;
}

}  // namespace fakecheck::fake
