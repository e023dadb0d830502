// Scalar and SymInt arguments that are symbols.
#include "fake/symbolic/shape_env.h"
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using torch::Tensor;

class SymbolicArguments : public testing::Test {
 protected:
  const std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
  const Mode mode{{.shape_env = env}};
  const c10::SymInt n = mode.from_real(torch::ones({3}), "x", {Dim::kDynamic}).sym_size(0);
  const Scope scope{mode};
};

TEST_F(SymbolicArguments, OperandsAreNotRead) {
  Tensor x = torch::ones({4});
  for (const at::Scalar& number : {at::Scalar(n), torch::rand({}).item()}) {
    x.mul_(number).div_(number).remainder_(number).pow_(number);
    EXPECT_EQ(describe(at::xlogy(number, x)), "f32[4]{1}");
    EXPECT_EQ(describe(at::float_power(x, number)), "f64[4]{1}");
    EXPECT_EQ(describe(at::linalg_vector_norm(x, number)), "f32[]{}");
  }
  EXPECT_TRUE(env->guards().empty());
}

TEST_F(SymbolicArguments, AStandInLeavesNoValueBehind) { EXPECT_TRUE(torch::tensor(2).mul_(n).item().isSymbolic()); }

TEST_F(SymbolicArguments, FactoriesKeepTheirSizes) {
  Tensor out = torch::empty({0});
  EXPECT_EQ(describe(at::randn_symint_out(out, {n})), "f32[s0]{1}");
  EXPECT_EQ(describe(at::eye_symint(n)), "f32[s0,s0]{s0,1}");
  EXPECT_EQ(describe(at::randperm_symint(n)), "i64[s0]{1}");
  EXPECT_EQ(describe(at::randint_symint(n, {n})), "i64[s0]{1}");
  EXPECT_TRUE(env->guards().empty());
}

TEST_F(SymbolicArguments, ARangeCheckIsABound) {
  torch::empty({2}, torch::kInt8).fill_(n);
  EXPECT_EQ(env->guards(), std::vector<std::string>{"x.size(0) <= 127"});
  EXPECT_ERROR(torch::empty({2}, torch::kInt8).fill_(n * 100), "overflow");
  EXPECT_ERROR(torch::ones({2}, torch::kLong).floor_divide_(n - 3), "division by zero");
}

}  // namespace
}  // namespace fakecheck::fake
