// Kernels that assign a new tensor to the C++ reference of their destination, so that the caller's variable names
// another tensor afterwards. A boxed kernel has no such reference, so these ops reach their rules through unboxed ones.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_add_relu_ops.h>
#include <ATen/ops/_batch_norm_with_update_ops.h>
#include <ATen/ops/adaptive_avg_pool3d_ops.h>
#include <ATen/ops/col2im_ops.h>
#include <ATen/ops/cudnn_batch_norm_ops.h>
#include <ATen/ops/hardtanh_ops.h>
#include <ATen/ops/im2col_ops.h>
#include <ATen/ops/mean_ops.h>
#include <ATen/ops/std_ops.h>
#include <torch/library.h>

#include "fake/dispatch/answer.h"
#include "fake/dispatch/symbolic_key.h"
#include "fake/libtorch/compat.h"

namespace fakecheck::fake {
namespace {

template <typename Op>
const c10::OperatorHandle& handle() {
  static const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name);
  return op;
}

template <typename Op, typename... Args>
Stack results_of(c10::DispatchKeySet keys, const Args&... args) {
  Stack stack;
  torch::jit::push(stack, args...);
  dispatch(handle<Op>(), keys, &stack);
  return stack;
}

template <typename Op, typename Schema = typename Op::schema>
struct Rebinding;

template <typename Op, typename... Args>
struct Rebinding<Op, at::Tensor&(Args...)> {
  static at::Tensor& call(c10::DispatchKeySet keys, Args... args) {
    return std::get<at::Tensor&>(std::tuple<Args...>(args...)) = results_of<Op>(keys, args...).back().toTensor();
  }
};

using FourOuts = std::tuple<at::Tensor&, at::Tensor&, at::Tensor&, at::Tensor&>;

/// cuDNN's batch norm replaces the last of its four destinations.
template <typename Op, typename... Args>
struct Rebinding<Op, FourOuts(Args...)> {
  static FourOuts call(c10::DispatchKeySet keys, Args... args) {
    constexpr size_t kEnd = sizeof...(Args);
    const std::tuple<Args&...> all(args...);
    std::get<kEnd - 1>(all) = results_of<Op>(keys, args...).back().toTensor();
    return {std::get<kEnd - 4>(all), std::get<kEnd - 3>(all), std::get<kEnd - 2>(all), std::get<kEnd - 1>(all)};
  }
};

/// The reference must also get past kSymbolicKey.
template <typename Op, typename Schema = typename Op::schema>
struct Unboxed;

template <typename Op, typename Result, typename... Args>
struct Unboxed<Op, Result(Args...)> {
  static Result call(c10::DispatchKeySet keys, Args... args) {
    Stack stack;
    torch::jit::push(stack, args...);
    return Op::redispatch(keys_below_symbolic(handle<Op>(), keys, stack), args...);
  }
};

template <typename... Ops>
void add_rebinding(torch::Library& library) {
  (library.impl(c10::toString(c10::OperatorName(Ops::name, Ops::overload_name)).c_str(),
                TORCH_FN(Rebinding<Ops>::call)),
   ...);
}

template <typename... Ops>
void pass_unboxed() {
  (set_symbolic_kernel(handle<Ops>(), c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(Unboxed<Ops>::call))), ...);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, Fake, library) {
  if (shares_fake_key()) return;  // these would get PyTorch's own fake tensors too
  namespace ops = at::_ops;
  add_rebinding<ops::_add_relu_out, ops::_add_relu__Tensor, ops::_add_relu__Scalar, ops::adaptive_avg_pool3d_out,
                ops::hardtanh_out, ops::mean_out, ops::std_correction_out>(library);
  add_rebinding<ops::im2col_out, ops::col2im_out, ops::cudnn_batch_norm_out, ops::_batch_norm_with_update_out>(library);
  // Not the last of those: its autograd kernel is boxed, and only a boxed caller gets the new tensor from that.
  pass_unboxed<ops::_add_relu_out, ops::_add_relu__Tensor, ops::_add_relu__Scalar, ops::adaptive_avg_pool3d_out,
               ops::hardtanh_out, ops::mean_out, ops::std_correction_out, ops::im2col_out, ops::col2im_out,
               ops::cudnn_batch_norm_out>();
}

}  // namespace fakecheck::fake
