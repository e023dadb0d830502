// Sparse and quantized fake tensors.
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

class SpecialLayouts : public testing::Test {
 protected:
  const Mode mode;
};

torch::Tensor repeated_elements() {
  return torch::sparse_coo_tensor(torch::zeros({2, 3}, torch::kLong), torch::ones({3, 5}), {4, 6, 5});
}

TEST_F(SpecialLayouts, ConversionKeepsTheStructureOfEachSparseLayout) {
  const auto matrix = torch::eye(4, torch::kDouble);
  for (const auto& given : {matrix.to_sparse(), repeated_elements(), matrix.to_sparse_csr(), matrix.to_sparse_csc(),
                            matrix.to_sparse_bsr({2, 2}), matrix.to_sparse_bsc({2, 1})}) {
    SCOPED_TRACE(given.layout());
    const auto fake = mode.from_real(given);
    EXPECT_TRUE(mode.owns(fake));
    EXPECT_EQ(fake.layout(), given.layout());
    EXPECT_EQ(fake.sizes(), given.sizes());
    EXPECT_EQ(fake._nnz(), given._nnz());
    EXPECT_EQ(fake.dense_dim(), given.dense_dim());
    EXPECT_EQ(describe(fake.to_dense()), describe(given.to_dense()));
    const auto values = [](const torch::Tensor& sparse) {
      return sparse.is_sparse() ? sparse._values() : sparse.values();
    };
    EXPECT_TRUE(mode.owns(values(fake)));
    EXPECT_EQ(describe(values(fake)), describe(values(given)));
    if (given.is_sparse()) EXPECT_EQ(fake.is_coalesced(), given.is_coalesced());
  }
}

TEST_F(SpecialLayouts, ACountThatRestsOnDataIsRefused) {
  EXPECT_THROW(mode.from_real(repeated_elements()).coalesce(), DynamicOutputShape);
  EXPECT_THROW(mode.from_real(torch::eye(4)).to_sparse(), DynamicOutputShape);
}

TEST_F(SpecialLayouts, ARefusalHidesNoInvalidCall) {
  EXPECT_THROW(mode.from_real(repeated_elements()).relu(), DynamicOutputShape);
  EXPECT_ERROR(mode.from_real(repeated_elements().to(torch::kComplexFloat)).relu(), "c64");
}

TEST_F(SpecialLayouts, ConversionKeepsTheQuantizer) {
  const auto whole = mode.from_real(torch::quantize_per_tensor(torch::ones({2, 3}), 0.25, 3, torch::kQUInt8).t());
  EXPECT_TRUE(mode.owns(whole));
  EXPECT_EQ(whole.q_scale(), 0.25);
  EXPECT_EQ(whole.q_zero_point(), 3);
  EXPECT_EQ(whole.strides(), (c10::IntArrayRef{1, 3}));

  const auto by_channel = mode.from_real(torch::quantize_per_channel(
      torch::ones({2, 3}), torch::ones({3}, torch::kDouble), torch::zeros({3}, torch::kLong), 1, torch::kQInt8));
  EXPECT_EQ(by_channel.qscheme(), torch::kPerChannelAffine);
  EXPECT_EQ(by_channel.q_per_channel_axis(), 1);
  EXPECT_TRUE(mode.owns(by_channel.q_per_channel_scales()));
  EXPECT_EQ(describe(by_channel.dequantize()), "f32[2,3]{3,1}");
}

TEST_F(SpecialLayouts, AKernelThatRebindsItsOutLeavesOtherHandlesAlone) {
  expect_as_real([] {
    const auto input = torch::quantize_per_tensor(torch::ones({2, 3}), 0.5, 0, torch::kQInt8);
    auto out = torch::quantize_per_tensor(torch::ones({0}), 0.5, 0, torch::kQInt8);
    const auto other_handle = out;
    torch::hardtanh_out(out, input);
    return c10::str(out.sizes(), other_handle.sizes());
  });
}

TEST_F(SpecialLayouts, NestedAndMkldnnResultsAreRefused) {
  const auto fake = mode.from_real(torch::ones({2, 2}));
  EXPECT_THROW(fake.to_mkldnn(), UnsupportedOp);
  EXPECT_THROW(torch::_nested_tensor_from_tensor_list({fake, fake}), UnsupportedOp);
}

}  // namespace
}  // namespace fakecheck::fake
