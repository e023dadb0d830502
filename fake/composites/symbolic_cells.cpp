// Single steps of recurrent nets, taken apart on SymInts as the ops of symbolic_sizes.cpp are.
#include <ATen/TensorOperators.h>
#include <ATen/ops/_thnn_fused_gru_cell.h>
#include <ATen/ops/_thnn_fused_lstm_cell.h>
#include <ATen/ops/linear.h>

#include "fake/composites/with_symbols.h"

namespace fakecheck::fake {
namespace {

/// The parameters of a cell. The biases may be undefined.
struct Cell {
  const Tensor& input_weight;
  const Tensor& hidden_weight;
  const Tensor& input_bias;
  const Tensor& hidden_bias;

  /// Whether the weights have a row for each of `gates` gates and each element of `hidden`, and all else fits.
  bool fits(const Tensor& input, const Tensor& hidden, int64_t gates) const {
    if (input.dim() != 2 || hidden.dim() != 2) return false;
    const SymInt rows = gates * hidden.sym_size(1);
    return expects(input.sym_size(0).sym_eq(hidden.sym_size(0))) &&
           has_sizes(input_weight, {rows, input.sym_size(1)}) && has_sizes(hidden_weight, {rows, hidden.sym_size(1)}) &&
           hidden.sym_size(1).maybe_as_int() != 0;
  }
  Tensor of_input(const Tensor& input) const { return at::linear(input, input_weight, input_bias); }
  Tensor of_hidden(const Tensor& hidden) const { return at::linear(hidden, hidden_weight, hidden_bias); }
};

Tensors gates_in(const Tensor& all, int64_t count) {
  return all.unsafe_split_with_sizes_symint(Sizes(count, all.sym_size(1) / count), 1);
}

// Mirrors rnn_tanh_cell and rnn_relu_cell (RNN.cpp).
template <Tensor (Tensor::*kActivation)() const>
Answer simple_cell(const Tensor& input, const Tensor& hidden, const Tensor& input_weight, const Tensor& hidden_weight,
                   const Tensor& input_bias, const Tensor& hidden_bias) {
  const Cell cell{input_weight, hidden_weight, input_bias, hidden_bias};
  if (!cell.fits(input, hidden, /*gates=*/1)) return std::nullopt;
  return (cell.of_hidden(hidden).add_(cell.of_input(input)).*kActivation)();
}

// Mirrors gru_cell (RNN.cpp).
Answer gru_cell(const Tensor& input, const Tensor& hidden, const Tensor& input_weight, const Tensor& hidden_weight,
                const Tensor& input_bias, const Tensor& hidden_bias) {
  constexpr int64_t kGates = 3;
  const Cell cell{input_weight, hidden_weight, input_bias, hidden_bias};
  if (!cell.fits(input, hidden, kGates)) return std::nullopt;
  if (input.is_cuda()) {
    return std::get<0>(at::_thnn_fused_gru_cell(input.matmul(input_weight.t()), hidden.matmul(hidden_weight.t()),
                                                hidden, input_bias, hidden_bias));
  }
  const Tensors given = gates_in(cell.of_input(input), kGates);
  const Tensors kept = gates_in(cell.of_hidden(hidden), kGates);
  const Tensor reset = kept[0].add_(given[0]).sigmoid_();
  const Tensor update = kept[1].add_(given[1]).sigmoid_();
  const Tensor candidate = given[2].add(kept[2].mul_(reset)).tanh_();
  return (hidden - candidate).mul_(update).add_(candidate);
}

// Mirrors lstm_cell (RNN.cpp).
Answers<2> lstm_cell(const Tensor& input, const Tensors& states, const Tensor& input_weight,
                     const Tensor& hidden_weight, const Tensor& input_bias, const Tensor& hidden_bias) {
  constexpr int64_t kGates = 4;
  const Cell cell{input_weight, hidden_weight, input_bias, hidden_bias};
  if (states.size() != 2 || !cell.fits(input, states[0], kGates) || !has_sizes(states[1], states[0].sym_sizes()))
    return std::nullopt;
  if (input.is_cuda()) {
    const auto [hidden, state, workspace] = at::_thnn_fused_lstm_cell(
        input.matmul(input_weight.t()), states[0].matmul(hidden_weight.t()), states[1], input_bias, hidden_bias);
    return std::tuple{hidden, state};
  }
  const Tensors gates = gates_in(cell.of_hidden(states[0]).add_(cell.of_input(input)), kGates);
  const Tensor state = (gates[1].sigmoid_() * states[1]).add_(gates[0].sigmoid_() * gates[2].tanh_());
  return std::tuple{gates[3].sigmoid_() * state.tanh(), state};
}

/// The kernels cut the gates into chunks, whose number would rest on the data. Once it is checked, they do the rest.
template <int64_t kGates, size_t kGatesAt, size_t kStateAt>
void require_whole_gates(const Op& /*op*/, Arguments args, Results& /*results*/) {
  const Tensor& state = args[kStateAt].toTensor();
  for (const c10::IValue& each : args.slice(kGatesAt, 2)) {
    const Tensor& gates = each.toTensor();
    if (gates.dim() != 2 || state.dim() != 2) continue;
    const bool are_whole = expects(gates.sym_size(1).sym_eq(kGates * state.sym_size(1)) & state.sym_size(1).sym_gt(0));
    require(are_whole || hint_of(gates.sym_size(1)), "expected {} gates for {}, but got {}", kGates, state, gates);
  }
}

}  // namespace

FAKECHECK_RULES(symbolic_cells) {
  with_symbols({"rnn_tanh_cell"}, by_function<simple_cell<&Tensor::tanh>>);
  with_symbols({"rnn_relu_cell"}, by_function<simple_cell<&Tensor::relu>>);
  with_symbols({"gru_cell"}, by_function<gru_cell>);
  with_symbols({"lstm_cell"}, by_function<lstm_cell>);
  with_symbols({"_thnn_differentiable_gru_cell_backward"},
               require_whole_gates</*kGates=*/3, /*kGatesAt=*/1, /*kStateAt=*/3>);
  with_symbols({"_thnn_differentiable_lstm_cell_backward"},
               require_whole_gates</*kGates=*/4, /*kGatesAt=*/2, /*kStateAt=*/6>);
}

}  // namespace fakecheck::fake
