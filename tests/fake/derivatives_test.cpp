// Gradients whose formulas, or whose ops under autocast, read values or addresses.
#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>

#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using torch::Tensor;

TEST(Derivatives, ThatReadValuesGiveTheRealMetadata) {
  const std::function<Tensor(const Tensor&)> ops[] = {
      [](const Tensor& x) { return x.t().max(); },
      [](const Tensor& x) { return x.median(); },
      [](const Tensor& x) { return x.prod(); },
      [](const Tensor& x) { return x.cumprod(1).mul(x).sum(); },
      [](const Tensor& x) { return x.masked_fill(x > 1, x.sum()).sum(); },
  };
  for (const auto& op : ops) {
    expect_as_real([&] {
      const Tensor x = torch::rand({2, 3}).add(1).requires_grad_();
      return describe(torch::autograd::grad({op(x)}, {x}).front());
    });
  }
}

TEST(Derivatives, OfCudnnUnderAutocastHaveTheWeightsDtype) {
  const Mode mode;
  const Scope scope(mode);
  const Tensor weight = torch::randn({3, 3}, torch::device(torch::kCUDA).requires_grad(true));
  const Tensor input = torch::randn({5, 2, 3}, torch::kCUDA);
  at::autocast::set_autocast_enabled(at::kCUDA, true);
  const auto reset = c10::make_scope_exit([] { at::autocast::set_autocast_enabled(at::kCUDA, false); });
  const auto [output, state] =
      at::rnn_tanh(input, input.narrow(0, 0, 1), {weight, weight}, /*has_biases=*/false, /*num_layers=*/1,
                   /*dropout=*/0, /*train=*/true, /*bidirectional=*/false, /*batch_first=*/false);
  EXPECT_EQ(describe(output), "f16[5,2,3]{6,3,1} cuda:0");
  EXPECT_EQ(describe(torch::autograd::grad({output.sum()}, {weight}).front()), "f32[3,3]{3,1} cuda:0");
}

}  // namespace
}  // namespace fakecheck::fake
