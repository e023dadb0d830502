#include "fake/trace/training.h"

#include <ATen/ops/zeros_like.h>

#include "fake/tensor/ledger.h"

namespace fakecheck::fake {

TrainingStep::TrainingStep(Tensors parameters, Optimizer optimizer, Ledger& ledger)
    : parameters_(std::move(parameters)), optimizer_(optimizer), ledger_(ledger) {
  TORCH_CHECK(!parameters_.empty(), "there is nothing to train: no parameter requires grad");
  const int copies = optimizer == Optimizer::kAdamW ? 2 : optimizer == Optimizer::kMomentum ? 1 : 0;
  for (const Tensor& parameter : parameters_) {
    for (int i = 0; i < copies; ++i)
      ledger.label(state_.emplace_back(at::zeros_like(parameter)), &PeakMemory::optimizer_state);
  }
}

void TrainingStep::finish(const Tensors& outputs) {
  const auto rank = [](const Tensor& output) { return std::pair(!output.requires_grad(), output.dim() > 0); };
  const auto loss = std::ranges::min_element(outputs, {}, rank);
  TORCH_CHECK(loss != outputs.end() && loss->requires_grad(), "there is nothing to train: no output requires grad");
  loss->sum().backward();
  for (const Tensor& parameter : parameters_) ledger_.label(parameter.grad(), &PeakMemory::gradients);
  if (optimizer_ != Optimizer::kAdamW) return;

  // torch.optim.AdamW takes a root and divides it. On CUDA it takes all the roots at once, and divides in place.
  const c10::NoGradGuard no_grad;
  ledger_.set_in_optimizer(true);
  Tensors roots;
  for (const Tensor& parameter : parameters_) {
    if (!parameter.grad().defined()) continue;
    if (parameter.is_cuda()) {
      roots.push_back(parameter.sqrt());
    } else {
      roots = {parameter.sqrt().div(2)};
    }
  }
}

}  // namespace fakecheck::fake
