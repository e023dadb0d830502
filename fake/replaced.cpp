#include "fake/replaced.h"

#include <c10/core/GradMode.h>

#include "fake/state.h"
#include "fake/tensor.h"
#include "fake/values.h"

namespace fakecheck::fake {

void call_replaced(const c10::OperatorHandle& op, torch::jit::Stack& stack, c10::function_ref<void()> replacement) {
  const auto args = torch::jit::last(stack, op.schema().arguments().size());
  Interceptor* interceptor = this_thread().interceptor;
  bool needs_gradient = false;
  if (interceptor != nullptr && c10::GradMode::is_enabled()) {
    each_tensor_in(args, [&](const at::Tensor& tensor) { needs_gradient = needs_gradient || tensor.requires_grad(); });
  }
  const auto answer = [&] {
    if (!needs_gradient && args[0].isTensor() && is_fake(args[0].toTensor())) return replacement();
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
  };
  if (interceptor != nullptr && !needs_gradient) {
    interceptor->intercept(op, stack, answer);
  } else {
    answer();
  }
}

std::optional<c10::SymInt> size_read_from(const at::Tensor& tensor, std::string_view op, int64_t lowest,
                                          const std::optional<c10::SymInt>& highest) {
  const ModeState* mode = mode_of(tensor);
  if (mode == nullptr || mode->env == nullptr || storage_of(tensor).is_constant()) return std::nullopt;
  return unbacked_size(*mode->env, c10::str(op, "(", describe(tensor), ")"), lowest, highest);
}

}  // namespace fakecheck::fake
