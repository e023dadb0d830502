#include <torch/csrc/autograd/profiler_kineto.h>

#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using Constants = InMode;

TEST_F(Constants, EveryFormOfTorchTensorKeepsItsValues) {
  EXPECT_TRUE(is_fake(torch::tensor(3)));
  EXPECT_EQ(torch::tensor(3).item<int64_t>(), 3);
  EXPECT_EQ(torch::tensor({{1, 2}, {3, 4}})[1][0].item<int64_t>(), 3);
  EXPECT_EQ(torch::tensor(std::vector<float>{1.5, 2}).sum().item<float>(), 3.5);
  EXPECT_EQ(torch::tensor({1, 2}, torch::dtype(torch::kHalf).device(torch::kCUDA))[1].item<float>(), 2);
}

TEST_F(Constants, AlsoInInferenceModeAndUnderNoGrad) {
  const torch::NoGradGuard no_grad;
  EXPECT_EQ(torch::tensor({1, 2}).sum().item<int64_t>(), 3);
  const c10::InferenceMode inference;
  EXPECT_EQ(torch::tensor(std::vector<int64_t>{1, 2}).sum().item<int64_t>(), 3);
}

TEST_F(Constants, InInferenceModeOnlyWhatWasWrittenIsKnown) {
  const c10::InferenceMode inference;
  EXPECT_EQ(torch::tensor({{1, 2}, {3, 4}})[1][0].item<int64_t>(), 3);
  EXPECT_THROW(torch::empty({}).item<float>(), DataDependentOutput);
  const auto half_written = torch::empty({2});
  half_written[0].fill_(1);
  EXPECT_THROW(half_written.sum().item<float>(), DataDependentOutput);
  half_written[0].normal_();
  half_written[1].fill_(1);
  EXPECT_THROW(half_written[0].item<float>(), DataDependentOutput);
}

TEST_F(Constants, AnInPlaceCallThatResizesItsTensorDropsTheValues) {
  const auto self = torch::tensor({1.0F, 5.0F}).narrow(0, 0, 1).view({1, 1});
  self.addbmm_(torch::tensor({{{1.0F}}}), torch::tensor({{{1.0F, 1.0F}}}));
  EXPECT_EQ(self.size(1), 2);
  EXPECT_THROW(self.sum().item<float>(), DataDependentOutput);
}

TEST_F(Constants, ACallThatResizesItsOutDropsTheValues) {
  auto out = torch::tensor({1.0F, 5.0F});
  const auto nothing = out.clone().narrow(0, 0, 0);
  torch::binary_cross_entropy_out(out, nothing, nothing);
  EXPECT_EQ(out.dim(), 0);
  EXPECT_THROW(out.item<float>(), DataDependentOutput);
}

TEST_F(Constants, TrainingDropsRunningStatisticsAndEvaluationKeepsThem) {
  const auto mean = torch::tensor({0.0F});
  const auto variance = torch::tensor({1.0F});
  const auto normalize = [&](const torch::Tensor& input, bool training) {
    torch::batch_norm(input, {}, {}, mean, variance, training, /*momentum=*/0.5, /*eps=*/1e-5, /*cudnn_enabled=*/false);
  };
  normalize(torch::rand({4, 1}), /*training=*/false);
  EXPECT_EQ(mean.item<float>(), 0);
  normalize(torch::tensor({{2.0F}, {6.0F}}), /*training=*/true);
  EXPECT_EQ(mean.item<float>(), 2);
  normalize(torch::rand({4, 1}), /*training=*/true);
  EXPECT_THROW(mean.item<float>(), DataDependentOutput);
  EXPECT_THROW(variance.item<float>(), DataDependentOutput);
}

TEST_F(Constants, ACompositeThatWeTakeOverWritesOrDropsValues) {
  const auto weight = torch::tensor({{1e6F}});
  EXPECT_EQ(torch::_saturate_weight_to_fp16(weight).item<float>(), 65504);
  auto point = torch::tensor({1});
  torch::_sobol_engine_ff_(point, 3, torch::ones({1, 30}, torch::kLong), 1, 0);
  EXPECT_THROW(point.item<int64_t>(), DataDependentOutput);
  EXPECT_EQ(torch::quantile(torch::tensor({1.0, 2.0, 9.0}), 0.5).item<double>(), 2);
}

TEST_F(Constants, AnOpThatNeedsTheirValuesRunsUnderTheProfiler) {
  namespace profiler = torch::profiler::impl;
  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO, /*report_input_shapes=*/true,
                                        /*profile_memory=*/true);
  torch::autograd::profiler::prepareProfiler(config, {profiler::ActivityType::CPU});
  torch::autograd::profiler::enableProfiler(config, {profiler::ActivityType::CPU});
  EXPECT_EQ(torch::tensor({1, 0, 1}).nonzero().size(0), 2);
  EXPECT_FALSE(torch::autograd::profiler::disableProfiler()->events().empty());
}

TEST_F(Constants, ALargeVectorBecomesAPlainFakeTensor) {
  const auto large = torch::tensor(std::vector<float>(100'000, 1));
  EXPECT_THROW((large * 2).sum().item<float>(), DataDependentOutput);
}

TEST_F(Constants, ValuesFollowOpsOnConstants) {
  auto steps = torch::tensor({1, 2, 0});
  steps.mul_(2).add_(torch::tensor(1));
  EXPECT_TRUE(steps.equal(torch::tensor({3, 5, 1})));
  EXPECT_EQ(describe((steps > 2).nonzero()),
            describe(real([] { return torch::tensor({true, true, false}).nonzero(); })));
}

TEST_F(Constants, OtherTensorsHaveNone) {
  EXPECT_THROW(torch::empty({}).item<float>(), DataDependentOutput);
  EXPECT_THROW((torch::tensor(1.0) + torch::rand({})).item<float>(), DataDependentOutput);
  EXPECT_THROW(torch::rand_like(torch::tensor(1.0)).item<float>(), DataDependentOutput);
  EXPECT_THROW(torch::tensor(1.0).normal_().item<float>(), DataDependentOutput);
}

TEST_F(Constants, AWriteToAnAliasDropsTheValue) {
  const auto constant = torch::tensor({1.0, 2.0});
  const auto copy = constant.clone();
  constant[0].copy_(torch::rand({}));
  EXPECT_THROW(constant[1].item<float>(), DataDependentOutput);
  EXPECT_EQ(copy[0].item<float>(), 1);
}

TEST_F(Constants, AnOutArgumentTakesOrLosesTheValue) {
  auto out = torch::tensor({1.0, 2.0});
  torch::neg_out(out, torch::tensor({3.0, 4.0}));
  EXPECT_EQ(out[1].item<float>(), -4);
  torch::neg_out(out, torch::rand({2}));
  EXPECT_THROW(out[1].item<float>(), DataDependentOutput);
}

TEST_F(Constants, AnOutArgumentGrowsForSizesThatDependOnTheValues) {
  auto out = torch::tensor({7});
  torch::nonzero_out(out, torch::tensor({1, 0, 1}));
  EXPECT_EQ(out[1][0].item<int64_t>(), 2);
}

TEST_F(Constants, TheOpsThatARuleCallsLeaveNoValues) {
  const std::vector tensors{torch::rand({}), torch::tensor(2.0F)};
  const auto results = torch::_foreach_addcmul(tensors, tensors, tensors, torch::tensor({3.0F, 5.0F}));
  EXPECT_THROW(results[1].item<float>(), DataDependentOutput);
}

TEST_F(Constants, LiftFreshCopiesAndLeavesTheRealTensorAlone) {
  const auto mine = real([] { return torch::tensor({5}); });
  const auto lifted = torch::lift_fresh(mine);
  lifted.add_(1);
  EXPECT_EQ(lifted.item<int64_t>(), 6);
  const Suspend suspend;
  EXPECT_EQ(mine.item<int64_t>(), 5);
}

TEST_F(Constants, AHugeResultIsNotComputed) {
  const int64_t big = int64_t{1} << 40;
  EXPECT_EQ((torch::tensor({1.0}).expand({big}) + 1).numel(), big);
  EXPECT_EQ(torch::tensor({1.0}).expand({big}).sum().dim(), 0);
  EXPECT_THROW(torch::tensor({1.0}).expand({big}).nonzero(), DynamicOutputShape);
  EXPECT_THROW(torch::repeat_interleave(torch::tensor({big})), DynamicOutputShape);
}

}  // namespace
}  // namespace fakecheck::fake
