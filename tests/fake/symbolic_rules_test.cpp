// Ops whose kernels in LibTorch would specialise a symbol, or refuse to make one.
#include "fake/symbolic/shape_env.h"
#include "fake/trace/make_fx.h"
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using torch::Tensor;
using Op = std::function<Tensor(const Tensor&)>;

/// `op` on a symbolic [3, 4] must hold for a [5, 7] too, and give the real sizes and strides there.
void expect_general(const char* name, const Op& op) {
  SCOPED_TRACE(name);
  const auto env = std::make_shared<ShapeEnv>();
  const Mode mode({.shape_env = env});
  const Tensor input = mode.from_real(torch::ones({3, 4}), "x", {Dim::kDynamic, Dim::kDynamic});
  const Tensor other = torch::ones({5, 7});
  const Tensor expected = op(other);
  const Scope scope(mode);
  const Tensor result = op(input);
  const Bindings bindings = env->bind({{"x", other}});
  ASSERT_EQ(bindings.broken_guard(), std::nullopt);
  ASSERT_EQ(result.dim(), expected.dim());
  for (int64_t d = 0; d < expected.dim(); ++d) {
    EXPECT_EQ(bindings.value_of(result.sym_size(d)).value_or(-1).toLong(), expected.size(d));
    EXPECT_EQ(bindings.value_of(result.sym_stride(d)).value_or(-1).toLong(), expected.stride(d));
  }
}

#define EXPECT_GENERAL(call) expect_general(#call, [](const Tensor& x) -> Tensor { return call; })

TEST(SymbolicRules, JoinsPadsAndScattersKeepTheirSymbols) {
  EXPECT_GENERAL(at::stack({x, x}, 1));
  EXPECT_GENERAL(at::block_diag({x, x.t()}));
  EXPECT_GENERAL(x.diag_embed(1));
  EXPECT_GENERAL(at::constant_pad_nd(x, {1, 2}));
  EXPECT_GENERAL(x.t().select_scatter(x[0], 1, 0));
  EXPECT_GENERAL(x.new_empty({0}).resize_as_(x));
}

TEST(SymbolicRules, ReductionsAndProductsKeepTheirSymbols) {
  EXPECT_GENERAL(x.logsumexp(0));
  EXPECT_GENERAL(std::get<1>(x.cummax(1)));
  EXPECT_GENERAL(at::linalg_matrix_norm(x.unsqueeze(0), -1));
  EXPECT_GENERAL(x.kron(x));
  EXPECT_GENERAL(at::linalg_multi_dot({x, x.t(), x}));
  EXPECT_GENERAL(x.isclose(x, 1e-5, 1e-8, /*equal_nan=*/true));
}

TEST(SymbolicRules, FactoriesTakeSymbols) {
  EXPECT_GENERAL(x.new_zeros_symint(x.sym_sizes()));
  EXPECT_GENERAL(x.new_full_symint(x.sym_sizes(), 2));
  EXPECT_GENERAL(at::full_symint(x.sym_sizes(), 2));
  EXPECT_GENERAL(at::randn_symint(x.sym_sizes()));
}

TEST(SymbolicRules, UpsamplingScalesSymbolsAndRoundsDown) {
  EXPECT_GENERAL(at::upsample_nearest2d(x.unsqueeze(0).unsqueeze(0), std::nullopt, std::vector{2.0, 1.5}));
}

TEST(SymbolicRules, AssertingMetadataGuardsOnlyWhatIsAsserted) {
  const auto env = std::make_shared<ShapeEnv>();
  const Tensor x = Mode({.shape_env = env}).from_real(torch::ones({3, 4}), "x", {Dim::kDynamic});
  at::_assert_tensor_metadata(x, std::nullopt, c10::IntArrayRef{4, 1}, at::kFloat, at::kCPU, at::kStrided);
  EXPECT_EQ(env->guards(), std::vector<std::string>());
  at::_assert_tensor_metadata(x, c10::IntArrayRef{3, 4});
  EXPECT_EQ(env->guards(), std::vector<std::string>{"x.size(0) == 3"});
}

TEST(SymbolicRules, SlicesOfSlicesStaySmall) {
  const auto env = std::make_shared<ShapeEnv>();
  const Mode mode({.shape_env = env});
  Tensor tail = mode.from_real(torch::ones({1000, 4}), "x", {Dim::kDynamic});
  Tensor middle = tail;
  for (int i = 0; i < 20; ++i) {
    tail = tail.slice(0, 1);
    middle = middle.slice(0, 1, -1);
  }
  EXPECT_EQ(describe(tail), "f32[max(0, s0 - 20),4]{4,1}+4*min(s0 - 2, 18) + 8");
  EXPECT_EQ(c10::str(middle.sym_size(0)), "max(0, s0 - 40)");
  EXPECT_EQ(env->guards(), std::vector<std::string>());
}

TEST(SymbolicRules, SlicesOfSlicesAreExactAtEverySize) {
  const std::array<std::optional<int64_t>, 6> bounds{std::nullopt, -5, -2, 0, 1, 4};
  for (const auto from : bounds) {
    for (const auto to : bounds) {
      const auto sliced = [&](const Tensor& x) {
        return x.slice(0, from, to).slice(0, from, to).slice(0, 1).slice(0, 2).slice(0, from, to, 2);
      };
      const auto env = std::make_shared<ShapeEnv>();
      const Tensor result = sliced(Mode({.shape_env = env}).from_real(torch::ones({9}), "x", {Dim::kDynamic}));
      for (int64_t size = 2; size < 24; ++size) {
        const Bindings bindings = env->bind({{"x", torch::ones({size})}});
        const Tensor expected = sliced(torch::ones({size}));
        ASSERT_EQ(bindings.broken_guard(), std::nullopt);
        EXPECT_EQ(bindings.value_of(result.sym_size(0)).value_or(-1).toLong(), expected.size(0));
        EXPECT_EQ(bindings.value_of(result.sym_storage_offset()).value_or(-1).toLong(), expected.storage_offset());
      }
    }
  }
}

TEST(SymbolicRules, AnLstmLeavesItsBatchFreeAndGivesTheRealGradients) {
  const auto options = torch::nn::LSTMOptions(4, 6).num_layers(2).batch_first(true);
  using Options = torch::nn::LSTMOptions;
  for (const Options& each :
       {options, Options(options).bidirectional(true).bias(false), Options(options).bidirectional(true).proj_size(3)}) {
    torch::manual_seed(0);
    torch::nn::LSTM net(each);
    const int64_t states = each.bidirectional() ? 4 : 2;
    const auto run = [&](const Tensor& x) {
      const auto state = [&](int64_t width) { return x.new_ones_symint({states, x.sym_size(0), width}); };
      const auto [output, hidden, cell] =
          at::lstm(x, {state(each.proj_size() > 0 ? 3 : 6), state(6)}, net->all_weights(), each.bias(), 2, 0, true,
                   each.bidirectional(), true);
      return torch::autograd::grad({output.square().sum() + hidden[0].sum() + cell[1].sum()}, {x}).front();
    };
    const Graph graph = make_fx(run, {torch::randn({3, 5, 4}, torch::requires_grad())},
                                {.mode = TraceMode::kSymbolic, .dims = {{Dim::kDynamic}}});
    const Tensor other = torch::randn({7, 5, 4}, torch::requires_grad());
    EXPECT_TRUE(graph({other}).front().allclose(run(other), 1e-4, 1e-5));
  }
}

TEST(SymbolicRules, DecompositionsGiveTheRealValues) {
  const auto into_out = [](const Tensor& x, const auto& op) {
    Tensor out = x.new_empty({0});
    return op(out);
  };
  const std::vector<Op> ops{
      [](const Tensor& x) { return x.log().isclose(x.log(), 1e-5, 1e-8, /*equal_nan=*/true).to(at::kDouble); },
      [](const Tensor& x) { return x.kron(x[0]); },
      [](const Tensor& x) { return at::linalg_multi_dot({x[0], x.t(), x, x.t()}); },
      [](const Tensor& x) { return at::linalg_matrix_norm(x, -1); },
      [](const Tensor& x) { return at::linalg_matrix_norm(x, INFINITY, {1, 0}, /*keepdim=*/true); },
      [](const Tensor& x) { return at::linalg_matrix_norm(at::stack({x, x.exp()}, 1), -2, {2, 0}, /*keepdim=*/true); },
      [](const Tensor& x) { return x.take_along_dim(x.argsort(int64_t{1}).slice(0, 0, 1) - 2, 1); },
      [](const Tensor& x) { return x.stft(4, 2, 3, x[0].slice(0, 0, 3), /*normalized=*/true, false, true); },
      [](const Tensor& x) { return x[1].stft(4, 1, 2, {}, /*center=*/true, "reflect", false, true, true); },
      [](const Tensor& x) { return at::gradient(x, at::Scalar(0.5), c10::IntArrayRef{1}, /*edge_order=*/2)[0]; },
      [](const Tensor& x) {
        return at::gradient(x, at::TensorList(x[0].exp().cumsum(0)), std::optional<int64_t>(1), /*edge_order=*/1)[0];
      },
      [](const Tensor& x) {
        return at::gradient(x, at::TensorList(x[0].exp().cumsum(0)), std::optional<int64_t>(1), /*edge_order=*/2)[0];
      },
      [](const Tensor& x) { return x.unsafe_chunk(2, 1).back(); },
      [](const Tensor& x) { return at::upsample_linear1d(x.unsqueeze(0), std::nullopt, false, std::vector{1.5}); },
      [&](const Tensor& x) { return into_out(x, [&](Tensor& out) { return at::kron_out(out, x, x); }); },
      [&](const Tensor& x) { return into_out(x, [&](Tensor& out) { return at::outer_out(out, x[0], x[1]); }); },
      [&](const Tensor& x) { return into_out(x, [&](Tensor& out) { return at::inner_out(out, x, x); }); },
  };
  torch::manual_seed(0);
  for (const Op& op : ops) {
    const Graph graph = make_fx(op, {torch::randn({3, 6}, at::kDouble)}, {TraceMode::kSymbolic});
    const Tensor other = torch::randn({5, 9}, at::kDouble);
    const Tensor replayed = graph({other}).front();
    EXPECT_EQ(replayed.sizes(), op(other).sizes()) << graph.str();
    EXPECT_TRUE(replayed.allclose(op(other))) << graph.str();
  }
}

class Unbacked : public testing::Test {
 protected:
  const std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
  const Mode mode{{.shape_env = env}};
  const Scope scope{mode};
};

TEST_F(Unbacked, OneHotHasAtLeastOneClass) {
  EXPECT_EQ(env->range_of(at::one_hot(torch::ones({3}, at::kLong)).sym_size(1)), (ValueRange{1, std::nullopt}));
}

TEST_F(Unbacked, AMaskOfOneElementSelectsItOrNot) {
  EXPECT_EQ(env->range_of(torch::ones({1}).index({torch::ones({1}, at::kBool)}).sym_size(0)), (ValueRange{0, 1}));
}

TEST_F(Unbacked, LeastSquaresMayHaveNoResidualsButABatchIsRefused) {
  const Tensor residuals = std::get<1>(at::linalg_lstsq(torch::ones({5, 2}), torch::ones({5, 3}), {}, "gelsd"));
  EXPECT_EQ(env->range_of(residuals.sym_size(0)), (ValueRange{0, 3}));
  EXPECT_THROW(at::linalg_lstsq(torch::ones({2, 5, 2}), torch::ones({2, 5, 3}), {}, "gelsd"), DynamicOutputShape);
}

TEST_F(Unbacked, SplitPointsPrunedRowsAndPackedBatchesRestOnData) {
  const Tensor counts = torch::ones({3}, at::kLong);
  const auto pieces = torch::ones({6}).tensor_split(counts);
  ASSERT_EQ(pieces.size(), 4);
  EXPECT_EQ(env->range_of(pieces[0].sym_size(0)), (ValueRange{0, 6}));
  const Tensor kept = std::get<0>(at::_rowwise_prune(torch::ones({4, 2}), torch::ones({4}, at::kBool), at::kInt));
  EXPECT_EQ(env->range_of(kept.sym_size(0)), (ValueRange{0, 4}));
  const auto [padded, lengths] = at::_pad_packed_sequence(torch::ones({7, 2}), counts, false, 0, -1);
  EXPECT_EQ(padded.sym_size(0), 3);
  EXPECT_TRUE(padded.sym_size(1).is_same(lengths.sym_size(0)));
  EXPECT_EQ(hint_of(lengths.sym_size(0)), std::nullopt);
}

TEST_F(Unbacked, ASparseTensorMadeFromADenseOneCountsItsElementsByASymbol) {
  EXPECT_EQ(env->range_of(torch::ones({2, 3}).to_sparse().values().sym_size(0)), (ValueRange{0, 6}));
  EXPECT_EQ(env->range_of(torch::ones({4, 6}).to_sparse_bsr({2, 3}).values().sym_size(0)), (ValueRange{0, 4}));
}

}  // namespace
}  // namespace fakecheck::fake
