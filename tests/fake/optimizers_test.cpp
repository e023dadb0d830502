#include <gtest/gtest.h>
#include <torch/torch.h>

#include "fake/trace/make_fx.h"

namespace fakecheck::fake {
namespace {

/// A layer, and a step of its training.
struct Training {
  explicit Training(double momentum)
      : optimizer(layer->parameters(), torch::optim::SGDOptions(0.1).momentum(momentum)) {}

  void operator()(const at::Tensor& x) {
    optimizer.zero_grad();
    layer(x).square().sum().backward();
    optimizer.step();
  }

  torch::nn::Linear layer{3, 2};
  torch::optim::SGD optimizer;
};

std::string error_of_tracing(const std::function<void(const at::Tensor&)>& step, TraceMode mode) try {
  make_fx(step, {torch::ones({4, 3})}, {.mode = mode});
  return {};
} catch (const c10::Error& error) {
  return error.what_without_backtrace();
}

TEST(TracedOptimizer, IsRefusedIfItMakesItsState) {
  for (const TraceMode mode : {TraceMode::kFake, TraceMode::kReal}) {
    Training training(0.9);
    EXPECT_NE(error_of_tracing(std::ref(training), mode).find("Take one step before tracing"), std::string::npos);
    torch::optim::AdamW adam(training.layer->parameters());
    const auto step = [&](const at::Tensor& x) {
      adam.zero_grad();
      training.layer(x).sum().backward();
      adam.step();
    };
    EXPECT_NE(error_of_tracing(step, mode).find("Take one step before tracing"), std::string::npos);
  }
}

TEST(TracedOptimizer, TrainsAsEagerDoesWithoutStateOrAfterAFirstStep) {
  const at::Tensor x = torch::rand({4, 3}) / 2;
  for (const double momentum : {0.0, 0.9}) {
    torch::manual_seed(0);
    Training eager(momentum);
    torch::manual_seed(0);
    Training traced(momentum);
    eager(x);
    traced(x);
    const Graph graph = make_fx(traced, {x});
    for (int step = 0; step < 4; ++step) {
      eager(x);
      graph({x});
    }
    EXPECT_TRUE(traced.layer->weight.allclose(eager.layer->weight)) << momentum;
  }
}

}  // namespace
}  // namespace fakecheck::fake
