#include "fake/symbolic/shape_env.h"
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using c10::SymInt;
using torch::Tensor;
using Texts = std::vector<std::string>;

class Symbolic : public testing::Test {
 protected:
  Tensor input(const Tensor& tensor, const std::string& name = "x", Dim dim = Dim::kDynamic) {
    return mode.from_real(tensor, name, std::vector(tensor.dim(), dim));
  }

  /// The guard that these inputs break, or `none`.
  std::string broken_by(const std::map<std::string, Tensor>& inputs) const {
    return env->bind(inputs).broken_guard().value_or("none");
  }

  const std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
  const Mode mode{{.shape_env = env}};
};

TEST_F(Symbolic, EqualExpressionsAreOne) {
  const Tensor x = input(torch::ones({4, 6}));
  const SymInt rows = x.sym_size(0);
  const SymInt columns = x.sym_size(1);
  EXPECT_TRUE((2 * rows / 2).is_same(rows));
  EXPECT_TRUE(((rows + 1) * columns - columns).is_same(columns * rows));
  EXPECT_TRUE(rows.max(1).is_same(rows));
  EXPECT_EQ((rows * columns % rows).maybe_as_int(), 0);
  EXPECT_EQ(env->range_of(rows % 3 - 1), (ValueRange{-1, 1}));
  EXPECT_TRUE(rows * columns >= 0);
  EXPECT_EQ(env->guards(), Texts());
}

TEST_F(Symbolic, ASymbolKnowsItsSource) {
  const Tensor x = input(torch::ones({9, 8}).slice(0, 2).slice(1, 0, 5));
  EXPECT_EQ(describe(x), "f32[s0,s1]{s2,1}+s3");
  EXPECT_EQ(env->source_of(x.sym_size(1)), (Source{"x", Source::Property::kSize, 1}));
  EXPECT_EQ(env->source_of(x.sym_stride(0)).value_or(Source()).str(), "x.stride(0)");
  EXPECT_EQ(env->source_of(x.sym_storage_offset()).value_or(Source()).str(), "x.storage_offset()");
  EXPECT_EQ(env->source_of(x.sym_numel()), std::nullopt);
  EXPECT_EQ(hint_of(x.sym_numel()), 35);
}

TEST_F(Symbolic, DimensionsAreStaticDynamicOrDuckShaped) {
  const Tensor x = mode.from_real(torch::ones({3, 3, 3, 3}), "x", {Dim::kDuck, Dim::kDynamic, Dim::kDuck});
  EXPECT_EQ(c10::str(x.sym_sizes()), "[s0, s1, s0, 3]");
  EXPECT_EQ(broken_by({{"x", torch::ones({5, 2, 5, 3})}}), "none");
  EXPECT_EQ(broken_by({{"x", torch::ones({5, 2, 4, 3})}}), "x.size(2) == x.size(0)");
  EXPECT_EQ(broken_by({{"x", torch::ones({5, 2, 5, 4})}}), "x.size(3) == 3");
}

TEST_F(Symbolic, ZeroAndOneSpecialiseByDefault) {
  EXPECT_EQ(c10::str(input(torch::ones({0, 1, 2})).sym_sizes()), "[0, 1, s0]");
  EXPECT_EQ(broken_by({{"x", torch::ones({0, 1, 1})}}), "x.size(2) >= 2");

  const auto general = std::make_shared<ShapeEnv>(ShapeEnvOptions{.specialize_zero_one = false});
  const Tensor y = Mode({.shape_env = general}).from_real(torch::ones({1}), "y", {Dim::kDynamic});
  EXPECT_EQ(describe(y), "f32[s0]{1}");
  EXPECT_EQ(general->bind({{"y", torch::ones({3})}}).broken_guard(), std::nullopt);
}

TEST_F(Symbolic, ABranchRecordsAGuardOnce) {
  const SymInt rows = input(torch::ones({6})).sym_size(0);
  EXPECT_TRUE(rows > 4);
  EXPECT_TRUE(rows > 3);
  EXPECT_FALSE(rows % 2 == 1);
  EXPECT_EQ(env->guards(), (Texts{"x.size(0) >= 5", "x.size(0) % 2 != 1"}));
  EXPECT_EQ(broken_by({{"x", torch::ones({4})}}), "x.size(0) >= 5");
  EXPECT_EQ(broken_by({{"x", torch::ones({7})}}), "x.size(0) % 2 != 1");
  EXPECT_EQ(env->bind({{"x", torch::ones({8})}}).value_of(rows * 3).value_or(0).toLong(), 24);
  EXPECT_ERROR(env->bind({}), "the guards need the input `x`");
}

TEST_F(Symbolic, AnOpGuardsOnlyWhatItNeeds) {
  const Tensor x = input(torch::ones({4, 6}));
  const Tensor y = input(torch::ones({6, 5}), "y");
  EXPECT_EQ(describe(x.relu().t().sum(1, true)), "f32[s1,1]{1,1}");
  EXPECT_EQ(describe(torch::cat({x, x}).flatten()), "f32[2*s0*s1]{1}");
  EXPECT_EQ(env->guards(), Texts());
  EXPECT_EQ(describe(x.mm(y)), "f32[s0,s3]{s3,1}");
  EXPECT_EQ(env->guards(), Texts{"x.size(1) == y.size(0)"});
}

TEST_F(Symbolic, AskingForAPlainSizeSpecialises) {
  const Tensor x = input(torch::ones({4}));
  EXPECT_EQ(x.size(0), 4);
  EXPECT_EQ(env->guards(), Texts{"x.size(0) == 4"});
}

TEST_F(Symbolic, ConvertingAViewAddsNoGuard) {
  const Tensor base = torch::ones({6, 8}, torch::requires_grad());
  const Tensor view = input(base.t().slice(0, 2, 7));
  EXPECT_TRUE(view.is_view());
  EXPECT_TRUE(view.sym_size(0).is_symbolic() && view.sym_size(1).is_symbolic());
  EXPECT_EQ(env->guards(), Texts());
}

TEST_F(Symbolic, AConvolutionLeavesItsBatchFree) {
  const Tensor x = mode.from_real(torch::ones({2, 3, 8, 8}), "x", {Dim::kDynamic});
  EXPECT_EQ(describe(torch::conv2d(x, mode.from_real(torch::ones({4, 3, 3, 3})))), "f32[s0,4,6,6]{144,36,6,1}");
  EXPECT_EQ(env->guards(), Texts());
}

TEST_F(Symbolic, ASizeThatRestsOnDataHasItsTrueRange) {
  const auto fake = [&](const Tensor& tensor) { return mode.from_real(tensor); };
  const auto rows = [&](const Tensor& result) { return env->range_of(result.sym_size(0)); };
  const Tensor x = fake(torch::ones({3, 4}));
  const Tensor counts = fake(torch::ones({3}, torch::kLong));
  EXPECT_EQ(rows(x.nonzero()), (ValueRange{0, 12}));
  EXPECT_EQ(rows(x.masked_select(x > 0)), (ValueRange{0, 12}));
  EXPECT_EQ(rows(x.index({counts > 0})), (ValueRange{0, 3}));
  EXPECT_EQ(rows(std::get<0>(torch::_unique(x))), (ValueRange{1, 12}));
  EXPECT_EQ(rows(x.repeat_interleave(counts, 0)), (ValueRange{0, std::nullopt}));
  EXPECT_EQ(hint_of(x.nonzero().sym_size(0)), std::nullopt);
}

TEST_F(Symbolic, ItemGivesASymbolOfTheTensorsKind) {
  const auto item = [&](at::ScalarType dtype) { return mode.from_real(torch::ones({}, dtype)).item(); };
  EXPECT_TRUE(item(torch::kFloat).isSymFloat());
  EXPECT_TRUE(item(torch::kBool).isSymBool());
  EXPECT_EQ(env->range_of(item(torch::kChar).toSymInt()), (ValueRange{-128, 127}));
}

TEST_F(Symbolic, OpsTakeSizesThatRestOnData) {
  const Tensor x = input(torch::ones({5, 4}));
  const Tensor picked = x.index({x.sum(1) > 0});
  EXPECT_EQ(c10::str((picked.relu() + picked).mm(x.t()).sym_sizes()), "[u0, s0]");
  EXPECT_EQ(describe(picked.select(1, 0).exp()), "f32[u0]{1}");
  EXPECT_EQ(describe(x.index({x > 0})), "f32[u1]{1}");
  EXPECT_EQ(env->guards(), Texts());
}

TEST_F(Symbolic, ACheckNarrowsTheRangeAndBecomesAnAssertion) {
  const SymInt count = input(torch::ones({9}), "x", Dim::kStatic).nonzero().sym_size(0);
  TORCH_SYM_CHECK(count.sym_ge(3), "too few");
  EXPECT_EQ(env->range_of(count), (ValueRange{3, 9}));
  EXPECT_TRUE(count > 1);
  EXPECT_EQ(env->assertions(), Texts{"u0 >= 3"});
  EXPECT_EQ(env->guards(), Texts());
  EXPECT_ERROR(TORCH_SYM_CHECK(count.sym_gt(9), "too few"), "too few");
}

TEST_F(Symbolic, ABranchOnDataNamesTheCallThatMadeTheSymbol) {
  const SymInt count = input(torch::ones({9})).nonzero().sym_size(0);
  EXPECT_THROW(static_cast<void>(count == 0), GuardOnDataDependentSymbol);
  EXPECT_ERROR(static_cast<void>(count == 1), "u0 was made by aten::nonzero(f32[s0]{1})");
}

TEST_F(Symbolic, NonzeroOfAnUnchangedTensorGivesTheSameSymbol) {
  const Tensor x = input(torch::ones({9}));
  const SymInt count = x.nonzero().sym_size(0);
  EXPECT_TRUE(x.nonzero().sym_size(0).is_same(count));
  x.view(-1).neg_();
  EXPECT_FALSE(x.nonzero().sym_size(0).is_same(count));
}

TEST_F(Symbolic, BadUseIsAClearError) {
  EXPECT_ERROR(mode.from_real(torch::ones({2}), "x", {Dim::kDuck, Dim::kDuck}), "has no dimension 1");
  EXPECT_ERROR(Mode().from_real(torch::ones({2}), "x", {Dim::kDuck}), "only in a mode with Options::shape_env");
  EXPECT_ERROR(env->unbacked_int("mine") + ShapeEnv().unbacked_int("theirs"), "belongs to another ShapeEnv");
}

}  // namespace
}  // namespace fakecheck::fake
