// Calls that must leave the sizes of their inputs free, although LibTorch's kernels read them or branch on them.
#include "fake/symbolic/shape_env.h"
#include "fake/trace/make_fx.h"
#include "tests/fake/fixture.h"

namespace fakecheck::fake {
namespace {

using torch::Tensor;
using Op = std::function<Tensor(const Tensor&)>;

void expect_same_geometry(const Bindings& bindings, const Tensor& result, const Tensor& expected) {
  ASSERT_EQ(bindings.broken_guard(), std::nullopt);
  ASSERT_EQ(result.dim(), expected.dim());
  for (int64_t d = 0; d < expected.dim(); ++d) {
    EXPECT_EQ(bindings.value_of(result.sym_size(d)).value_or(-1).toLong(), expected.size(d));
    EXPECT_EQ(bindings.value_of(result.sym_stride(d)).value_or(-1).toLong(), expected.stride(d));
  }
}

/// `op` on a symbolic [2, 4] must give the real sizes and strides there, and for a [3, 5].
void expect_free(const char* name, const Op& op) {
  SCOPED_TRACE(name);
  const auto env = std::make_shared<ShapeEnv>();
  const Mode mode({.shape_env = env});
  const Tensor input = mode.from_real(torch::rand({2, 4}), "x", {Dim::kDynamic, Dim::kDynamic});
  const Tensor result = [&] {
    const Scope scope(mode);
    return op(input);
  }();
  for (const Tensor& other : {torch::rand({2, 4}), torch::rand({3, 5})})
    expect_same_geometry(env->bind({{"x", other}}), result, op(other));
}

/// A graph that is traced on a [2, 4] must give the real values for a [3, 5].
void expect_right_values(const char* name, const Op& op) {
  SCOPED_TRACE(name);
  const Graph graph = make_fx(op, {torch::rand({2, 4})}, {TraceMode::kSymbolic});
  const Tensor other = torch::rand({3, 5});
  EXPECT_TRUE(graph({other.clone()}).at(0).allclose(op(other.clone()), /*rtol=*/1e-4, /*atol=*/1e-5));
}

#define EXPECT_FREE(call) expect_free(#call, [](const Tensor& x) -> Tensor { return call; })
#define EXPECT_FREE_AND_RIGHT(call) \
  EXPECT_FREE(call);                \
  expect_right_values(#call, [](const Tensor& x) -> Tensor { return call; })

Tensor negated_sine(const Tensor& x) {
  Tensor out = x.new_empty({0})._neg_view();
  return at::sin_out(out, x);
}

TEST(FreeSizes, WritesToConjAndNegViews) {
  EXPECT_FREE_AND_RIGHT(x.clone()._neg_view().exp_());
  EXPECT_FREE_AND_RIGHT(at::complex(x, x).conj().mul_(c10::complex<double>(0, 1)));
  EXPECT_FREE(negated_sine(x));
}

TEST(FreeSizes, BranchesWhoseSidesAgree) {
  EXPECT_FREE_AND_RIGHT(x.slice(0, 1) - x.slice(0, 0, -1));
  EXPECT_FREE_AND_RIGHT(at::fft_fft2(x, std::vector<int64_t>{2, 5}));
  EXPECT_FREE_AND_RIGHT(at::linalg_vander(x[0].sum() + x.select(1, 0)));
}

TEST(FreeSizes, CompositesThatReadASizeTheyDoNotNeed) {
  EXPECT_FREE_AND_RIGHT(x * at::_ops::stride_int::call(x, 1));
  EXPECT_FREE_AND_RIGHT(x.unsafe_chunk(1).front());
  EXPECT_FREE_AND_RIGHT(x.diff(/*n=*/2, /*dim=*/1, /*prepend=*/x.slice(1, 0, 0)));
  EXPECT_FREE_AND_RIGHT(at::linalg_multi_dot({x, x.t(), x.slice(1, 0, 0), x.t().slice(0, 0, 0)}));
}

TEST(FreeSizes, APackedSequenceHasAnyNumberOfRows) {
  const auto env = std::make_shared<ShapeEnv>();
  const Mode mode({.shape_env = env});
  const auto inputs = [](int64_t steps) {
    return std::map<std::string, Tensor>{{"x", torch::ones({2 * steps, 1})}, {"n", torch::full({steps}, 2)}};
  };
  const Tensor rows = mode.from_real(inputs(3).at("x"), "x", {Dim::kDynamic});
  const Tensor batch_sizes = mode.from_real(inputs(3).at("n"), "n", {Dim::kDynamic});
  const Tensor output = [&] {
    const Scope scope(mode);
    const std::vector weights(2, torch::ones({1, 1}));
    return std::get<0>(at::rnn_tanh(rows, batch_sizes, torch::ones({1, 2, 1}), weights, /*has_biases=*/false,
                                    /*num_layers=*/1, /*dropout=*/0, /*train=*/false, /*bidirectional=*/false));
  }();
  expect_same_geometry(env->bind(inputs(5)), output, torch::ones({10, 1}));
}

TEST(FreeSizes, ABranchWhoseSidesDifferKeepsItsGuard) {
  const auto env = std::make_shared<ShapeEnv>();
  const Tensor x = Mode({.shape_env = env}).from_real(torch::ones({2}), "x", {Dim::kDynamic});
  EXPECT_EQ(x.slice(0, 1).squeeze().dim(), 0);
  EXPECT_NE(env->bind({{"x", torch::ones({3})}}).broken_guard(), std::nullopt);
}

TEST(FreeSizes, Matrices) {
  EXPECT_FREE_AND_RIGHT(x.cov());
  EXPECT_FREE_AND_RIGHT(x.corrcoef());
  EXPECT_FREE_AND_RIGHT(at::vander(x[0]));
  EXPECT_FREE_AND_RIGHT(x.clone().fill_diagonal_(7));
  EXPECT_FREE_AND_RIGHT(x.mm(x.t()).matrix_power(0));
  EXPECT_FREE_AND_RIGHT(at::matrix_exp_backward(x.mm(x.t()), x.mm(x.t())));
  EXPECT_FREE_AND_RIGHT(std::get<1>(x.svd(/*some=*/true, /*compute_uv=*/false)));
  EXPECT_FREE_AND_RIGHT(x.diff(2));
}

Tensor smoothed_loss(const Tensor& x, const Tensor& target) {
  return at::cross_entropy_loss(x, target, x[0], at::Reduction::Mean, /*ignore_index=*/-100, /*label_smoothing=*/0.1);
}

TEST(FreeSizes, Layers) {
  EXPECT_FREE_AND_RIGHT(at::norm_except_dim(x, 2, 1));
  EXPECT_FREE_AND_RIGHT(smoothed_loss(x, x.softmax(1)));
  EXPECT_FREE_AND_RIGHT(smoothed_loss(x, x.argmax(1)));
  EXPECT_FREE_AND_RIGHT(at::bilinear(x, x, x.t().mm(x).unsqueeze(0).repeat({2, 1, 1})));
  EXPECT_FREE_AND_RIGHT(at::conv_tbc(x.unsqueeze(1), x.t().mm(x).unsqueeze(0), x[0]));
}

Tensor gate_weights(const Tensor& x, int64_t gates) { return x.t().mm(x).repeat({gates, 1}); }

TEST(FreeSizes, RecurrentNets) {
  EXPECT_FREE_AND_RIGHT(at::rnn_tanh_cell(x, x, gate_weights(x, 1), gate_weights(x, 1)));
  EXPECT_FREE_AND_RIGHT(at::gru_cell(x, x, gate_weights(x, 3), gate_weights(x, 3)));
  EXPECT_FREE_AND_RIGHT(std::get<0>(at::lstm_cell(x, {x, x}, gate_weights(x, 4), gate_weights(x, 4))));
  EXPECT_FREE_AND_RIGHT(
      std::get<0>(at::gru(x.unsqueeze(1), x[0].view({1, 1, -1}), {gate_weights(x, 3), gate_weights(x, 3)},
                          /*has_biases=*/false, /*num_layers=*/1, /*dropout=*/0, /*train=*/false,
                          /*bidirectional=*/false, /*batch_first=*/false)));
}

TEST(FreeSizes, QuantizedResults) { EXPECT_FREE(at::quantize_per_tensor(x, 0.5, 0, at::kQUInt8)); }

TEST(FreeSizes, AnOutTensorThatFitsOnlyWhenEmptyIsResized) {
  const Mode mode({.shape_env = std::make_shared<ShapeEnv>()});
  const Scope scope(mode);
  const Tensor x = torch::empty({9}).masked_select(torch::empty({9}, at::kBool));
  Tensor empty = torch::empty_strided({0}, {2});
  EXPECT_EQ(describe(at::sin_out(empty, x)), "f32[u0]{1}");
  Tensor spaced = torch::empty_strided({3}, {2});
  EXPECT_THROW(at::sin_out(spaced, x), GuardOnDataDependentSymbol);
}

}  // namespace
}  // namespace fakecheck::fake
