#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

class Conversion : public testing::Test {
 protected:
  const Mode mode;
};

std::string state_of(const torch::Tensor& tensor) {
  return c10::str(describe(tensor), " grad ", tensor.requires_grad(), " leaf ", tensor.is_leaf(), " inference ",
                  tensor.is_inference(), " base ", tensor.is_view() ? state_of(torch::Tensor(tensor._base())) : "none");
}

TEST_F(Conversion, KeepsMetadataAndAutogradState) {
  const auto leaf = torch::ones({4, 6}, torch::requires_grad());
  const auto complex = torch::ones({3, 2}, torch::dtype(torch::kComplexFloat).requires_grad(true));
  const auto without_grad = [&] {
    const torch::NoGradGuard no_grad;
    return leaf.t();
  };
  const auto inference = [] {
    const c10::InferenceMode inference_mode;
    return torch::ones({2, 2}).t();
  };
  const std::vector<torch::Tensor> tensors{torch::ones({2, 3, 4, 5}).contiguous(torch::MemoryFormat::ChannelsLast),
                                           torch::ones({8}).slice(0, 1, 7, 2),
                                           torch::ones({1}).expand({3}),
                                           torch::ones({0, 3}),
                                           leaf,
                                           leaf * 2,
                                           leaf[1],
                                           (leaf * 2).t(),
                                           without_grad(),
                                           torch::ones({4}).view({2, 2}).requires_grad_(),
                                           complex.conj(),
                                           torch::imag(complex.conj()),
                                           torch::view_as_real(complex),
                                           torch::view_as_complex(leaf.view({4, 3, 2})),
                                           torch::ones({4}).view(torch::kInt),
                                           inference()};
  for (const torch::Tensor& tensor : tensors) {
    const torch::Tensor fake = mode.from_real(tensor);
    EXPECT_TRUE(mode.owns(fake));
    EXPECT_EQ(state_of(fake), state_of(tensor));
  }
}

TEST_F(Conversion, KeepsTheGradient) {
  const auto leaf = torch::ones({2, 3}, torch::requires_grad());
  leaf.sum().backward();
  EXPECT_TRUE(mode.from_real(leaf).grad().is_same(mode.from_real(leaf).grad()));
  EXPECT_TRUE(mode.owns(mode.from_real(leaf).grad()));
}

TEST_F(Conversion, GradientsFlowFromAViewToItsBase) {
  const auto leaf = torch::ones({2, 3}, torch::requires_grad());
  const auto row = mode.from_real(leaf[1]);
  const Scope scope(mode);
  row.sum().backward();
  EXPECT_EQ(describe(torch::Tensor(row._base()).grad()), "f32[2,3]{3,1}");
  EXPECT_FALSE(leaf.grad().defined());
}

TEST_F(Conversion, AViewTakesAGradientInPlaceUnlessItWasTakenUnderNoGrad) {
  const auto plain = mode.from_real(torch::ones({2, 3})[1]);
  const auto source = mode.from_real(torch::ones({3}, torch::requires_grad()));
  const auto detached = [&] {
    const torch::NoGradGuard no_grad;
    return mode.from_real(torch::ones({2, 3})[1]);
  }();
  const Scope scope(mode);
  EXPECT_TRUE(plain.copy_(source).requires_grad());
  EXPECT_THROW(detached.copy_(source), c10::Error);
}

TEST_F(Conversion, KeepsSharedStorage) {
  const auto tensor = torch::ones({4});
  const auto first = mode.from_real(tensor);
  EXPECT_TRUE(first.is_alias_of(mode.from_real(tensor.detach())));
  EXPECT_TRUE(mode.from_real(tensor[1])._base().is_same(first));
  EXPECT_FALSE(first.is_alias_of(mode.from_real(tensor.clone())));
}

TEST_F(Conversion, TheSameTensorGivesTheSameFake) {
  const auto tensor = torch::ones({4});
  EXPECT_TRUE(mode.from_real(tensor).is_same(mode.from_real(tensor)));
}

TEST_F(Conversion, IsNotFooledByAResize) {
  const auto tensor = torch::ones({4});
  const auto before = mode.from_real(tensor);
  tensor.resize_({10, 10});
  EXPECT_EQ(describe(mode.from_real(tensor)), "f32[10,10]{10,1}");
  EXPECT_EQ(mode.from_real(tensor).storage().nbytes(), 400);
}

TEST_F(Conversion, IsNotFooledByAReusedAddress) {
  std::vector<torch::Tensor> fakes;
  for (int i = 0; i < 300; ++i) {
    const auto fake = mode.from_real(torch::ones({4}));
    for (const torch::Tensor& earlier : fakes) ASSERT_FALSE(earlier.is_alias_of(fake));
    fakes.push_back(fake);
  }
}

TEST_F(Conversion, KeepsNothingAlive) {
  auto tensor = torch::ones({4});
  auto fake = mode.from_real(tensor);
  const auto real_memory = tensor.storage().getWeakStorageImpl();
  const auto fake_memory = fake.storage().getWeakStorageImpl();
  tensor.reset();
  EXPECT_TRUE(real_memory.expired());
  fake.reset();
  EXPECT_TRUE(fake_memory.expired());
}

TEST_F(Conversion, KeepsNoPartOfADeadFakeAlive) {
  const auto compressed = torch::eye(2).to_sparse_csr();
  const auto scales = torch::ones({2}, torch::kDouble);
  const auto quantized =
      torch::quantize_per_channel(torch::eye(2), scales, torch::zeros({2}, torch::kLong), 0, torch::kQInt8);
  const auto values = mode.from_real(compressed).values().storage().getWeakStorageImpl();
  EXPECT_TRUE(values.expired());
  const auto fake_scales = mode.from_real(quantized).q_per_channel_scales().storage().getWeakStorageImpl();
  EXPECT_TRUE(fake_scales.expired());
}

TEST_F(Conversion, RefusesNestedAndMkldnnTensors) {
  EXPECT_THROW(mode.from_real(torch::ones({2, 2}).to_mkldnn()), UnsupportedOp);
  EXPECT_THROW(mode.from_real(torch::_nested_tensor_from_tensor_list({torch::ones(2), torch::ones(3)})), UnsupportedOp);
}

/// A user's subclass, as functionalization and batching have.
struct Wrapper final : c10::TensorImpl {
  explicit Wrapper(const torch::Tensor& wrapped)
      : TensorImpl(wrapped.key_set(), wrapped.dtype(), wrapped.device()), inner(wrapped) {
    set_sizes_and_strides(wrapped.sizes(), wrapped.strides());
  }
  torch::Tensor inner;
};

TEST_F(Conversion, AWrapperAroundAFakeTensorIsRefused) {
  const auto wrapper = at::detail::make_tensor<Wrapper>(mode.from_real(torch::ones({2})));
  EXPECT_THROW(wrapper.sin(), UnsupportedOp);
  const Scope scope(mode);
  EXPECT_THROW(wrapper + torch::ones(2), UnsupportedOp);
}

}  // namespace
}  // namespace fakecheck::fake
