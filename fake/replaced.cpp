#include "fake/replaced.h"

#include <c10/core/GradMode.h>

#include "fake/state.h"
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

}  // namespace fakecheck::fake
