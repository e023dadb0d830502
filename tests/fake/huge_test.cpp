// Tensors far larger than any memory. A loop over their elements, or an allocation, would never return.
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using Huge = InMode;

constexpr int64_t kHuge = int64_t{1} << 40;
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

TEST_F(Huge, BilinearTakesAnyNumberOfOutputs) {
  const auto weight = torch::empty({kHuge, 3, 4}, torch::requires_grad());
  const auto output = torch::bilinear(torch::empty({2, 3}), torch::empty({2, 4}), weight, {});
  EXPECT_EQ(describe(output.detach()), "f32[2,1099511627776]{1099511627776,1}");
  output.sum().backward();
  EXPECT_EQ(weight.grad().sizes(), weight.sizes());
}

TEST_F(Huge, ARecurrentNetTakesAnyNumberOfSteps) {
  torch::nn::GRU net(torch::nn::GRUOptions(3, 4).batch_first(true).bidirectional(true));
  EXPECT_EQ(describe(std::get<0>(net(torch::empty({2, 5, 3}))).detach()), "f32[2,5,8]{8,16,1}");
  const auto input = torch::empty({2, kHuge, 3}, torch::requires_grad());
  const auto [output, state] = net(input);
  EXPECT_EQ(describe(output.detach()), "f32[2,1099511627776,8]{8,16,1}");
  EXPECT_EQ(describe(state.detach()), "f32[2,2,4]{8,4,1}");
  output.sum().backward();
  EXPECT_EQ(input.grad().sizes(), input.sizes());
}

TEST_F(Huge, APackedNetTakesAnyNumberOfSteps) {
  const std::vector weights{torch::empty({4, 3}), torch::empty({4, 4})};
  const auto output = [&](int64_t states) {
    return std::get<0>(torch::rnn_tanh(torch::empty({2 * kHuge, 3}), torch::empty({kHuge}, torch::kLong),
                                       torch::empty({states, 2, 4}), weights, false, 1, 0.0, false, false));
  };
  EXPECT_EQ(describe(output(1)), "f32[2199023255552,4]{4,1}");
  EXPECT_THROW(output(kHuge), c10::Error);
}

TEST_F(Huge, CtcLossTakesAnyBatch) {
  const auto lengths = torch::empty({kHuge}, torch::kLong);
  const auto loss = [&](int64_t batch) {
    return torch::ctc_loss(torch::empty({5, batch, 4}), torch::empty({batch, 2}, torch::kLong), lengths, lengths, 0,
                           at::Reduction::None);
  };
  EXPECT_EQ(describe(loss(kHuge)), "f32[1099511627776]{1}");
  EXPECT_THROW(loss(kHuge / 2), c10::Error);
}

TEST_F(Huge, ASumOfSizesThatOverflowsIsAnError) {
  const auto quarter = torch::empty({int64_t{1} << 62}, torch::kByte);
  const auto image = torch::empty({1, 1, 4, 4});
  EXPECT_ERROR(torch::cat({quarter, quarter, quarter, quarter, quarter}), "overflow");
  EXPECT_ERROR(torch::replication_pad2d(image, {kLargest, kLargest, 0, 0}), "overflow");
  EXPECT_ERROR(torch::conv2d(image, torch::empty({1, 1, 2, 2}), {}, 1, kLargest), "overflow");
  EXPECT_ERROR(torch::conv_transpose2d(image, torch::empty({1, 1, 2, 2}), {}, kLargest), "overflow");
  EXPECT_ERROR(torch::pdist(torch::empty({kHuge, 1})), "overflow");
  EXPECT_ERROR(torch::tril_indices(kHuge, kHuge), "overflow");
}

TEST_F(Huge, ATriangleThatFitsIsCounted) {
  EXPECT_EQ(torch::triu_indices(kHuge, kHuge, kHuge - 2).size(1), 3);
  EXPECT_EQ(torch::tril_indices(2, 3, kLargest).size(1), 6);
}

}  // namespace
}  // namespace fakecheck::fake
