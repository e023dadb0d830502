// Fused optimiser steps and gradient scaling. LibTorch builds the `_foreach_` ops from plain ones.
#include <ATen/ops/_foreach_addcdiv_ops.h>
#include <ATen/ops/_foreach_addcmul_ops.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

/// Each of `lists` holds a tensor like each parameter.
void require_state(const Tensors& parameters, std::initializer_list<const Tensors*> lists) {
  for (const Tensors* list : lists) {
    require(list->size() == parameters.size(),
            "expected lists of {} tensors, one for each parameter, but got one of {}", parameters.size(), list->size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      require_kernel(parameters[i].scalar_type());
      require_same_dtype(parameters[i], (*list)[i]);
    }
  }
}

void require_steps(const Tensors& parameters, const Tensors& steps) {
  require(steps.size() == parameters.size(), "expected {} state_steps, one for each parameter, but got {}",
          parameters.size(), steps.size());
  for (const Tensor& step : steps) require(step.sym_numel() == 1, "a step must have one element, but is {}", step);
}

// Mirrors _fused_adam_kernel_cpu_ and _fused_adamw_kernel_cpu_ (FusedAdam.cpp).
void adam(const Tensors& parameters, const Tensors& grads, const Tensors& averages, const Tensors& squares,
          const Tensors& maxima, const Tensors& steps, const c10::IValue& /*lr*/, double /*beta1*/, double /*beta2*/,
          double /*weight_decay*/, double /*eps*/, bool amsgrad) {
  require_state(parameters, {&grads, &averages, &squares, amsgrad ? &maxima : &squares});
  require(amsgrad || maxima.empty(), "max_exp_avg_sqs must be empty without amsgrad");
  require_steps(parameters, steps);
}

// Mirrors _fused_adagrad_kernel_cpu_.
void adagrad(const Tensors& parameters, const Tensors& grads, const Tensors& sums, const Tensors& steps) {
  require_state(parameters, {&grads, &sums});
  require_steps(parameters, steps);
}

// Mirrors _fused_sgd_kernel_cpu_ (FusedSGD.cpp).
void sgd(const Tensors& parameters, const Tensors& grads, const Tensors& buffers, double /*weight_decay*/,
         double momentum) {
  require_state(parameters, {&grads, momentum != 0 ? &buffers : &grads});
  require(momentum != 0 || buffers.empty(), "momentum_buffer_list must be empty without momentum");
}

void require_one_element(const Tensor& tensor, ScalarType dtype, std::string_view name) {
  require_dtype(tensor, dtype, name);
  require(tensor.sym_numel() == 1, "{} must have one element, but is {}", name, tensor);
}

// Mirrors _amp_foreach_non_finite_check_and_unscale_cpu_.
void unscale(const Tensors& grads, const Tensor& found_inf, const Tensor& inv_scale) {
  if (grads.empty()) return;
  require_one_element(found_inf, at::kFloat, "found_inf");
  require_one_element(inv_scale, at::kFloat, "inv_scale");
  for (const Tensor& grad : grads) {
    require_kernel(grad.scalar_type());
    require_no_internal_overlap(grad);
  }
}

// Mirrors _amp_update_scale_cpu_.
Tensor update_scale(const Tensor& scale, const Tensor& growth_tracker, const Tensor& found_inf) {
  require_one_element(scale, at::kFloat, "self");
  require_one_element(growth_tracker, at::kInt, "growth_tracker");
  require_one_element(found_inf, at::kFloat, "found_inf");
  return scale;
}

/// LibTorch's kernels read the factors out of `scalars`. Their values don't affect the metadata, so ones stand in.
std::vector<Scalar> factors_like(const Tensors& self, const Tensor& scalars) {
  require(scalars.is_cpu() && scalars.is_contiguous(), "scalars must be a contiguous CPU tensor, but is {}", scalars);
  require_sizes(scalars, {std::ssize(self)}, "scalars");
  require_dtype(scalars, kNumbers | kC32 | kB8, "scalars");
  return std::vector<Scalar>(self.size(), 1);
}

// Mirrors foreach_tensor_addcmul_tensor_slow and foreach_tensor_addcdiv_tensor_slow (ForeachOpsKernels.cpp).
// `ScalarList` is the overload that takes the factors as numbers.
template <typename ScalarList>
auto with_factors(const Tensors& self, const Tensors& first, const Tensors& second, const Tensor& scalars) {
  return ScalarList::call(self, first, second, factors_like(self, scalars));
}

/// What all fused steps check. Their last two arguments are `grad_scale` and `found_inf`.
void check_step(Arguments args, Results& /*results*/) {
  bool found = false;
  each_tensor_in(args, [&](const Tensor& /*tensor*/) { found = true; });
  require(found, "expected at least one tensor");  // the dispatcher finds the real kernel by their device
  each_tensor_in(args.slice(args.size() - 2),
                 [](const Tensor& tensor) { require_dtype(tensor, at::kFloat, "grad_scale or found_inf"); });
}

}  // namespace

FAKECHECK_RULES(optimizer) {
  rule("_fused_adam_ _fused_adam_.tensor_lr _fused_adamw_ _fused_adamw_.tensor_lr", adam).check(Kernel(check_step));
  rule("_fused_adagrad_ _fused_adagrad_.tensor_lr", adagrad).check(Kernel(check_step));
  rule("_fused_sgd_ _fused_sgd_.tensor_lr", sgd).check(Kernel(check_step));
  rule("_amp_foreach_non_finite_check_and_unscale_", unscale);
  rule("_amp_update_scale_", update_scale);
  rule("_foreach_addcmul.Tensor", with_factors<at::_ops::_foreach_addcmul_ScalarList>).mixed_devices();
  rule("_foreach_addcdiv.Tensor", with_factors<at::_ops::_foreach_addcdiv_ScalarList>).mixed_devices();
  rule("_foreach_addcmul_.Tensor", with_factors<at::_ops::_foreach_addcmul__ScalarList>).mixed_devices();
  rule("_foreach_addcdiv_.Tensor", with_factors<at::_ops::_foreach_addcdiv__ScalarList>).mixed_devices();
  checked("_foreach_addcmul.Tensor_out _foreach_addcdiv.Tensor_out").mixed_devices();
}

}  // namespace fakecheck::fake
