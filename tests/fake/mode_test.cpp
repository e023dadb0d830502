#include <thread>

#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using Modes = InMode;
using Devices = InMode;
using InPlace = InMode;
using Reading = InMode;

TEST_F(Modes, FactoriesMakeFakeTensorsOfAnySize) {
  const auto huge = torch::randn({1 << 20, 1 << 20}).t().relu();
  EXPECT_TRUE(mode.owns(huge));
  EXPECT_EQ(describe(huge), "f32[1048576,1048576]{1,1048576}");
}

TEST_F(Modes, ASizeThatOverflowsIsAnError) {
  const int64_t big = int64_t{1} << 40;
  EXPECT_ERROR(torch::empty({big, big}), "overflow");
  EXPECT_ERROR(torch::empty({big, 1}) + torch::empty({1, big}), "overflow");
  EXPECT_ERROR(torch::empty({big, 1}).mm(torch::empty({1, big})), "overflow");
  EXPECT_ERROR(torch::empty({big}).repeat({big}), "overflow");
}

TEST_F(Modes, ScopesNestAndSuspend) {
  const Mode inner;
  {
    const Scope inner_scope(inner);
    EXPECT_TRUE(inner.owns(torch::ones(2)));
    const Suspend suspend;
    EXPECT_EQ(torch::ones(2).sum().item<float>(), 2);
  }
  EXPECT_TRUE(mode.owns(torch::ones(2)));
}

TEST_F(Modes, AScopeIsForItsThreadAlone) {
  bool fake_there = true;
  std::thread([&] { fake_there = is_fake(torch::ones(2)); }).join();
  EXPECT_FALSE(fake_there);
}

TEST(Tensors, OutliveTheirScopeAndMode) {
  torch::Tensor kept;
  {
    const Mode mode;
    const Scope scope(mode);
    kept = torch::ones({2, 3});
  }
  EXPECT_EQ(describe(kept.t() * 2), "f32[3,2]{1,3}");
  EXPECT_FALSE(is_fake(torch::ones(2)));
}

TEST_F(Modes, TensorsOfTwoModesDoNotMix) {
  const auto ours = torch::ones(2);
  const Mode other;
  const Scope other_scope(other);
  EXPECT_ERROR(ours + torch::ones(2), "two modes");
}

TEST_F(Modes, RealBesideFakeIsAnError) {
  const auto outsider = real([] { return torch::ones(2); });
  EXPECT_ERROR(torch::ones(2) + outsider, "real tensor f32[2]{1}");
}

TEST(Options, CanConvertRealInputsWithoutChangingThem) {
  auto outsider = torch::ones(2);
  const Mode mode({.convert_real_inputs = true});
  {
    const Scope scope(mode);
    EXPECT_TRUE(is_fake(torch::ones(2) + outsider));
    outsider.add_(1);
  }
  EXPECT_EQ(outsider.sum().item<float>(), 2);
}

TEST(Options, CanForbidMetaInputs) {
  const auto meta = torch::empty({2}, torch::kMeta);
  {
    const Mode mode;
    const Scope scope(mode);
    EXPECT_EQ(describe(meta.relu()), "f32[2]{1} meta");
  }
  const Mode strict({.allow_meta = false});
  const Scope scope(strict);
  EXPECT_ERROR(meta.relu(), "forbids meta");
}

TEST_F(Devices, CudaNeedsNoGpu) {
  EXPECT_EQ(describe(torch::ones({2}, torch::kCUDA).sin()), "f32[2]{1} cuda:0");
  EXPECT_EQ(describe(torch::ones({2}).to("cuda:1")), "f32[2]{1} cuda:1");
  EXPECT_EQ(describe(torch::ones({2}, torch::kCUDA).cpu()), "f32[2]{1}");
  EXPECT_EQ(describe(torch::ones({2}, torch::kXPU).cumsum(0)), "f32[2]{1} xpu:0");
}

TEST_F(Devices, TensorsMustShareOne) {
  const auto gpu = torch::ones({2}, torch::kCUDA);
  EXPECT_ERROR(gpu + torch::ones(2), "cuda:0 and cpu");
  EXPECT_ERROR(gpu + gpu.to("cuda:1"), "cuda:0 and cuda:1");
  EXPECT_ERROR(torch::ones({}).add_(gpu.sum()), "one device");
  EXPECT_ERROR(gpu.sum() + torch::ones(2), "one device");
}

TEST_F(Devices, AZeroDimCpuTensorGoesWithAny) {
  EXPECT_EQ(describe(torch::ones({}) * torch::ones({2}, torch::kCUDA)), "f32[2]{1} cuda:0");
}

TEST_F(Devices, SomeOpsTakeMixedOnes) {
  auto gpu = torch::ones({4}, torch::kCUDA);
  const auto indices = torch::zeros({2}, torch::kLong);
  EXPECT_EQ(describe(gpu.copy_(torch::ones(4))), "f32[4]{1} cuda:0");
  EXPECT_EQ(describe(gpu.index({indices})), "f32[2]{1} cuda:0");
  EXPECT_EQ(describe(gpu.index_put_({indices}, torch::ones({2}, torch::kCUDA))), "f32[4]{1} cuda:0");
  EXPECT_ERROR(torch::ones(4).index({indices.cuda()}), "cuda:0");
}

TEST_F(InPlace, MetadataChangesOnTheTensorItself) {
  auto tensor = torch::ones({2, 3});
  const auto same = tensor;  // NOLINT(performance-unnecessary-copy-initialization): a second handle is the point
  tensor.t_().unsqueeze_(0);
  EXPECT_EQ(describe(same), "f32[1,3,2]{3,1,3}");
  tensor.resize_({100});
  EXPECT_EQ(describe(same), "f32[100]{1}");
  EXPECT_EQ(same.storage().nbytes(), 400);
  const auto other = torch::ones({5});
  tensor.set_(other);
  EXPECT_TRUE(same.is_alias_of(other));
}

TEST_F(InPlace, AnOutTensorIsResized) {
  auto out = torch::empty({0});
  torch::add_out(out, torch::ones({2, 3}).t(), torch::ones({}));
  EXPECT_EQ(describe(out), "f32[3,2]{1,3}");
}

TEST_F(Reading, RefusalsAreTyped) {
  EXPECT_THROW(torch::ones(2).nonzero(), DynamicOutputShape);
  EXPECT_THROW(torch::ones({}).item<float>(), DataDependentOutput);
  EXPECT_THROW(torch::ones(2).equal(torch::ones(2)), DataDependentOutput);
}

TEST_F(Reading, NoWayOfReadingDataCrashes) {
  const auto tensor = torch::ones({4, 4})[1];
  EXPECT_THROW(tensor.data_ptr(), c10::Error);
  EXPECT_THROW(tensor.data_ptr<float>(), c10::Error);
  EXPECT_THROW(tensor.const_data_ptr<float>(), c10::Error);
  EXPECT_THROW((tensor.accessor<float, 1>()), c10::Error);
  EXPECT_THROW(tensor.storage().mutable_data(), c10::Error);
  EXPECT_THROW(real([&] { return torch::ones(4).copy_(tensor); }), c10::Error);
  std::ostringstream stream;
  EXPECT_THROW(torch::save(tensor, stream), c10::Error);
}

TEST_F(Reading, PrintingShowsMetadata) {
  EXPECT_EQ(c10::str(torch::ones({4, 4}, torch::kCUDA)[1]), "FakeTensor(f32[4]{1}+4 cuda:0)");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "7", c10::str(real([] { return torch::full({1}, 7); })));
}

TEST(Out, KeepsItsConjBitAfterAnError) {
  expect_as_real([] {
    const auto factors = torch::eye(2, torch::kComplexDouble);
    auto out = torch::empty({3, 2}, torch::kComplexFloat);
    const auto right = torch::ones({3, 2}, torch::kComplexDouble);
    EXPECT_THROW(torch::linalg_lu_solve_out(out, factors, torch::ones(2, torch::kInt), right, /*left=*/false),
                 c10::Error);
    return std::to_string(out.is_conj());
  });
}

TEST(Threads, TensorsMayOutliveTheThreadThatMadeThem) {
  const Mode mode;
  std::vector<torch::Tensor> made;
  std::jthread([&] {
    thread_local torch::Tensor freed_last;
    const Scope scope(mode);
    for (int64_t size = 0; size < 5000; ++size) made.push_back(torch::empty({size}).sin());
    freed_last = made.back().cos();
  }).join();
  for (auto& tensor : made) tensor = tensor.cos();
  for (size_t size = 0; size < made.size(); ++size) ASSERT_EQ(made[size].storage().nbytes(), size * sizeof(float));
}

TEST(Threads, SeparateModesDoNotDisturbEachOther) {
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads;
  for (int64_t size = 2; size < 6; ++size) {
    threads.emplace_back([size, &right] {
      const Mode mode;
      const Scope scope(mode);
      for (int round = 0; round < 50; ++round) {
        const auto weight = torch::ones({size, size}, torch::requires_grad());
        (weight.mm(weight).tril() * torch::tensor(2.0)).relu().sum().backward();
        right += mode.owns(weight.grad()) && weight.grad().size(0) == size ? 1 : 0;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(right, 200);
}

}  // namespace
}  // namespace fakecheck::fake
