// Calls that branch on a size that only the data can tell.
#include "fake/rule.h"
#include "fake/symbolic/shape_env.h"
#include "fake/trace/make_fx.h"
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using Op = std::function<Tensor(const Tensor&)>;
using Texts = std::vector<std::string>;

TORCH_LIBRARY(paths, library) {
  for (const char* name : {"same_answer", "other_size", "other_strides", "some_sizes", "never_valid", "endless"})
    library.def(c10::str(name, "(Tensor self) -> Tensor").c_str());
}

FAKECHECK_RULES(paths) {
  rule("paths::same_answer", [](const Tensor& self) { return self.sym_size(0) > 4 ? like(self) : self.relu(); });
  rule("paths::other_size", [](const Tensor& self) { return self.sym_size(0) > 4 ? like(self) : self.sum(0, true); });
  rule("paths::other_strides", [](const Tensor& self) {
    return self.sym_size(0) > 4 ? like(self) : column_major(self.sym_sizes(), self.scalar_type());
  });
  rule("paths::some_sizes", [](const Tensor& self) {
    require(self.sym_size(0) == 0 || self.sym_size(0) == 5, "expected 0 or 5 rows");
    return like(self);
  });
  rule("paths::never_valid", [](const Tensor& self) {
    require(self.sym_size(0) > 4 && self.dim() == 7, "expected 7 dimensions");
    return like(self);
  });
  rule("paths::endless", [](const Tensor& self) {
    int64_t rows = 0;
    while (rows < self.sym_size(0)) ++rows;
    return dense({rows}, self.scalar_type());
  });
}

Tensor custom(const char* name, const Tensor& self) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Tensor(const Tensor&)>().call(self);
}

class UnbackedRows : public testing::Test {
 protected:
  /// A tensor of `u0` rows, which are at most 100.
  Tensor rows(std::vector<int64_t> sizes) {
    sizes.insert(sizes.begin(), mask.size(0));
    return torch::empty(sizes).index({mask});
  }
  static std::string sizes(const Tensor& tensor) { return c10::str(tensor.sym_sizes()); }

  const std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
  const Mode mode{{.shape_env = env}};
  const Scope scope{mode};
  const Tensor mask = torch::empty({100}, at::kBool);
};

TEST_F(UnbackedRows, BranchesThatAgreeLeaveNoTrace) {
  const Tensor x = rows({3});
  EXPECT_EQ(describe(custom("paths::same_answer", x)), "f32[u0,3]{3,1}");
  EXPECT_EQ(env->assertions(), Texts());
  EXPECT_EQ(env->range_of(x.sym_size(0)), (ValueRange{0, 100}));
  EXPECT_THROW(static_cast<void>(x.sym_size(0) > 4), GuardOnDataDependentSymbol);
  EXPECT_EQ(sizes(x.nonzero()), "[u1, 2]");
}

TEST_F(UnbackedRows, AStridedOutThatMayFitIsRefused) {
  const auto strided = [] { return torch::empty({10}).slice(0, 0, 10, 2); };
  Tensor out = strided();
  EXPECT_THROW(at::_ops::bernoulli_out::call(rows({}), std::nullopt, out), Refusal);
  out = strided();
  EXPECT_THROW(at::pow_out(out, 1.5, rows({})), Refusal);
  out = strided();
  EXPECT_THROW(at::cat_out(out, {rows({})}), Refusal);
  out = torch::empty({5});
  EXPECT_EQ(at::_ops::bernoulli_out::call(rows({}), std::nullopt, out).dim(), 1);
}

TEST_F(UnbackedRows, AGruAssertsThatItsWeightHasThreeGates) {
  const Tensor weight = rows({1});
  const auto [output, hidden] = at::gru(torch::empty({1, 1, 1}), torch::empty({1, 1, 1}),
                                        {weight, torch::empty({3, 1})}, false, 1, 0.0, false, false, false);
  EXPECT_EQ(sizes(output), "[1, 1, 1]");
  EXPECT_EQ(env->assertions(), Texts{"u0 == 3"});
}

TEST_F(UnbackedRows, BranchesThatDisagreeAreRefused) {
  EXPECT_ERROR(custom("paths::other_size", rows({3})), "`u0 >= 5` rests on the data");
  EXPECT_THROW(custom("paths::other_strides", rows({3})), GuardOnDataDependentSymbol);
  EXPECT_THROW(custom("paths::endless", rows({3})), GuardOnDataDependentSymbol);
  EXPECT_THROW(rows({3}).split(2), GuardOnDataDependentSymbol);
  EXPECT_THROW(at::linalg_solve(rows({4, 4}), torch::empty({4, 4})), GuardOnDataDependentSymbol);
  EXPECT_EQ(env->assertions(), Texts());
}

TEST_F(UnbackedRows, ACheckBecomesAnAssertion) {
  EXPECT_EQ(sizes(std::get<0>(rows({3}).kthvalue(4, 0))), "[3]");
  EXPECT_EQ(env->assertions(), Texts{"u0 >= 4"});
  EXPECT_ERROR(at::linalg_cross(rows({}), torch::empty({3})), "must have size 3");
}

TEST_F(UnbackedRows, AnAssertionAdmitsEveryValidSize) {
  EXPECT_EQ(sizes(custom("paths::some_sizes", rows({3}))), "[u0, 3]");
  ASSERT_EQ(env->assertions().size(), 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "u0 == 0", env->assertions().front());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "u0 == 5", env->assertions().front());
}

TEST_F(UnbackedRows, ACallThatIsInvalidOnEveryPathIsRejected) {
  EXPECT_ERROR(custom("paths::never_valid", rows({3})), "expected 7 dimensions");
  EXPECT_EQ(env->assertions(), Texts());
}

TEST_F(UnbackedRows, SizesThatMustBeEqualAreNotPresumedToDiffer) {
  EXPECT_EQ(sizes(std::get<0>(at::histogramdd(rows({2}), {3, 4}, std::nullopt, torch::empty({6})))), "[3, 4]");
  EXPECT_EQ(env->assertions(), Texts{"u0 == 6"});
}

TEST_F(UnbackedRows, ABatchOfVectorsFixesTheBatchOfASolve) {
  EXPECT_EQ(sizes(at::linalg_solve(rows({4, 4}), torch::empty({2, 4}))), "[2, 4]");
  EXPECT_EQ(env->assertions(), Texts{"u0 == 2"});
}

TEST_F(UnbackedRows, AViewNeedsNoCopyBecauseASizeMayBeZero) {
  EXPECT_EQ(sizes(rows({2, 3}).transpose(0, 1).contiguous().view({2, -1})), "[2, 3*u0]");
}

TEST_F(UnbackedRows, LayersTakeAnyBatch) {
  const Tensor x = rows({4, 6, 6});
  const Tensor channels = torch::empty({4});
  EXPECT_EQ(describe(at::conv2d(x, torch::empty({2, 4, 3, 3}))), "f32[u0,2,4,4]{32,16,4,1}");
  for (const Tensor& result :
       {at::dropout(x, 0.5, true), at::feature_dropout(x, 0.5, true), at::group_norm(x, 2),
        at::batch_norm(x, channels, channels, channels, channels, true, 0.1, 1e-5, false),
        at::scaled_dot_product_attention(x, x, x, {}, 0.5), x.scatter(1, x.argmax(1, true), 1), x.roll(1, 0)}) {
    EXPECT_EQ(sizes(result), "[u0, 4, 6, 6]");
  }
  EXPECT_EQ(sizes(at::_chunk_cat({x, x}, 1, 3)), "[u0, 3, 144]");
  EXPECT_EQ(env->assertions(), Texts{"u0 >= 1"});  // which `_chunk_cat` demands
}

TEST_F(UnbackedRows, ListsAreSplitAndJoinedIntoOutTensors) {
  const Tensor x = rows({4});
  Tensor out = x.new_empty({0});
  EXPECT_EQ(sizes(at::_chunk_cat_out(out, {x, x}, 1, 2)), "[u0, 2, 4]");
  const Tensors pieces{x.new_empty({0}), x.new_empty({0})};
  at::split_with_sizes_copy_out(pieces, x, {1, 3}, 1);
  EXPECT_EQ(describe(pieces[1]), "f32[u0,3]{3,1}");
}

TEST_F(UnbackedRows, TrialsLeaveTheArgumentsAlone) {
  Tensor x = rows({3});
  const int64_t version = x._version();
  at::dropout_(x, 0.5, true);
  EXPECT_EQ(x._version(), version + 1);
  EXPECT_EQ(describe(x), "f32[u0,3]{3,1}");
}

/// A graph of `op` on the rows that a mask picks must agree with `op` for each of `counts`.
void expect_traced(const char* name, const Op& op, const std::vector<int64_t>& counts) {
  SCOPED_TRACE(name);
  const auto picked = [&](const Tensor& x, const Tensor& mask) { return op(x.index({mask})); };
  torch::manual_seed(0);
  const Tensor x = torch::randn({12, 4}, at::kDouble);
  const Graph graph = make_fx(picked, {x, torch::ones({12}, at::kBool)});
  for (const int64_t count : counts) {
    const Tensor mask = torch::arange(12) < count;
    const Tensor replayed = graph({x, mask}).front();
    ASSERT_EQ(replayed.sizes(), picked(x, mask).sizes()) << count << " rows of\n" << graph.str();
    EXPECT_TRUE(replayed.allclose(picked(x, mask))) << count << " rows of\n" << graph.str();
  }
}

#define EXPECT_TRACED(call, ...) expect_traced(#call, [](const Tensor& x) -> Tensor { return call; }, {__VA_ARGS__})

TEST(UnbackedTrace, HoldsOnEveryValidPath) {
  EXPECT_TRACED(at::fft_rfft(x, 6, 0), 1, 5, 6, 12);
  EXPECT_TRACED(at::trapezoid(x, 2, 0), 0, 1, 7);
  EXPECT_TRACED(at::cdist(x, x), 0, 1, 7);
  EXPECT_TRACED(x.tensor_split(3, 0)[1], 0, 1, 2, 7);
  EXPECT_TRACED(at::pad_sequence({x, x.new_ones({3, 4})}, /*batch_first=*/false, 2, "left"), 0, 3, 7);
  EXPECT_TRACED(std::get<0>(at::unique_consecutive(x, false, false, 0)), 0, 1, 7);
  EXPECT_TRACED(x.vsplit(2)[1], 0, 6);
  EXPECT_TRACED(x.sum_to_size({3, 1}), 3);
  EXPECT_TRACED(at::gradient(x, std::nullopt, std::optional<int64_t>(0)).front(), 2, 7);
  EXPECT_TRACED(at::max_pool1d(x.t(), 3, 3, 1, 1, /*ceil_mode=*/true), 1, 2, 3, 4, 5, 6);
  EXPECT_TRACED(at::_unsafe_masked_index(x, x.new_ones({}, at::kBool), {x.new_full({2}, 9, at::kLong)}, 0), 1, 12);
}

TEST(UnbackedTrace, ChecksItsAssertions) {
  const auto half = [](const Tensor& x, const Tensor& mask) { return x.index({mask}).hsplit(2).back(); };
  const Tensor x = torch::arange(5);
  const Graph graph = make_fx(half, {x, torch::ones({5}, at::kBool)});
  EXPECT_TRUE(graph({x, x > 0}).front().equal(x.slice(0, 3)));
  EXPECT_ERROR(graph({x, x > 1}), "expected u0 % 2 == 0");
}

TEST(UnbackedTrace, AGradientFollowsTheGeneralPathOrIsRefused) {
  const auto gradient_of = [](const Op& op) {
    return [op](const Tensor& x, const Tensor& mask) {
      return torch::autograd::grad({op(x.index({mask})).sum()}, {x}).front();
    };
  };
  const Tensor x = torch::ones({8, 2}, torch::requires_grad());
  const Tensor mask = torch::arange(8) < 3;
  const auto area = gradient_of([](const Tensor& y) { return at::trapezoid(y, 2, 0); });
  EXPECT_TRUE(make_fx(area, {x, mask})({x, mask}).front().equal(area(x, mask)));
  const auto padded = gradient_of([](const Tensor& y) { return at::fft_rfft(y, 6, 0).abs(); });
  EXPECT_ERROR(make_fx(padded, {x, mask}), "can't trace its gradient");
}

}  // namespace
}  // namespace fakecheck::fake
