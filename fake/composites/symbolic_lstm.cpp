// The LSTM of the CPU, taken apart on SymInts. LibTorch's kernel asks for plain sizes, unlike those of the other nets.
#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mkldnn_rnn_layer.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

constexpr int64_t kGates = 4;

/// The parameters of one direction of one layer. The biases and the projection may be undefined.
struct Cell {
  Tensor input_weight;
  Tensor hidden_weight;
  Tensor input_bias;
  Tensor hidden_bias;
  Tensor projection;
};

/// The output of each step, and the last hidden and cell states.
using Run = std::tuple<Tensor, Tensor, Tensor>;

/// Nothing unless each parameter has the sizes that the input and the states call for.
std::optional<std::vector<Cell>> cells_of(const Tensors& parameters, const Tensor& input, const Tensor& hidden,
                                          const Tensor& state, bool has_biases, int64_t directions) {
  const SymInt outputs = hidden.sym_size(2);
  const SymInt width = state.sym_size(2);
  size_t next = 0;
  bool fit = true;
  const auto take = [&](bool exists, SizesRef sizes) {
    if (!exists) return Tensor();
    fit = fit && next < parameters.size() && has_sizes(parameters[next], sizes);
    return fit ? parameters[next++] : Tensor();
  };
  std::vector<Cell> cells;
  while (fit && next < parameters.size()) {
    const SymInt features = std::ssize(cells) < directions ? input.sym_size(2) : outputs * directions;
    cells.push_back({take(true, {kGates * width, features}), take(true, {kGates * width, outputs}),
                     take(has_biases, {kGates * width}), take(has_biases, {kGates * width}),
                     take(outputs != width, {outputs, width})});
  }
  return fit ? std::optional(cells) : std::nullopt;
}

// Mirrors use_mkldnn (RNN.cpp).
bool uses_mkldnn(const Tensor& input, const Cell& cell) {
  const ScalarType dtype = input.scalar_type();
  return at::hasMKLDNN() && at::globalContext().userEnabledMkldnn() && !cell.projection.defined() &&
         mkldnn_dtypes().has(dtype) && (dtype != at::kHalf || !c10::GradMode::is_enabled());
}

Run step_by_step(const Tensor& input, const Cell& cell, Tensor hidden, Tensor state, bool reverse) {
  Tensors steps = at::linear(input, cell.input_weight, cell.input_bias).unbind(0);
  if (reverse) std::ranges::reverse(steps);
  for (Tensor& step : steps) {
    const Tensors gates = at::linear(hidden, cell.hidden_weight, cell.hidden_bias).add(step).chunk(kGates, 1);
    state = gates[1].sigmoid() * state + gates[0].sigmoid() * gates[2].tanh();
    hidden = gates[3].sigmoid() * state.tanh();
    if (cell.projection.defined()) hidden = at::linear(hidden, cell.projection);
    step = hidden;
  }
  if (reverse) std::ranges::reverse(steps);
  return {at::stack(steps), hidden, state};
}

Run fused(const Tensor& input, const Cell& cell, const Tensor& hidden, const Tensor& state, bool reverse, bool train) {
  constexpr int64_t kLstmMode = 2;
  const bool has_biases = cell.input_bias.defined();
  const auto bias = [&](const Tensor& given, const Tensor& weight) {
    return has_biases ? given : weight.new_zeros_symint(weight.sym_sizes());
  };
  const auto [output, last_hidden, last_state, workspace] = at::mkldnn_rnn_layer(
      input.contiguous(), cell.input_weight, cell.hidden_weight, bias(cell.input_bias, cell.input_weight),
      bias(cell.hidden_bias, cell.hidden_weight), hidden.contiguous(), state.contiguous(), reverse, /*batch_sizes=*/{},
      kLstmMode, state.size(1), /*num_layers=*/1, has_biases, /*bidirectional=*/false, /*batch_first=*/false, train);
  return {output, last_hidden, last_state};
}

// Mirrors lstm (RNN.cpp). No results leave the call to LibTorch's kernel, which also rejects the invalid ones.
Tensors lstm(const Tensor& given, const Tensors& states, const Tensors& parameters, bool has_biases, int64_t layers,
             double dropout, bool train, bool bidirectional, bool batch_first) {
  const auto is_like_input = [&](const Tensor& each) {
    return each.is_cpu() && each.layout() == at::kStrided && each.dtype() == given.dtype() && !is_empty(each);
  };
  const auto is_sequence = [&](const Tensor& each) { return each.dim() == 3 && is_like_input(each); };
  if (!(given.is_floating_point() || given.is_complex()) || !is_sequence(given) || states.size() != 2 ||
      !std::ranges::all_of(states, is_sequence) || !std::ranges::all_of(parameters, is_like_input))
    return {};
  const int64_t directions = bidirectional ? 2 : 1;
  const auto cells = cells_of(parameters, given, states[0], states[1], has_biases, directions);
  if (!cells || std::ssize(*cells) != product({layers, directions})) return {};
  const Sizes state_sizes{std::ssize(*cells), given.sym_size(batch_first ? 0 : 1)};
  for (const Tensor& each : states) {
    if (!has_sizes(each, concat(state_sizes, each.sym_size(2)))) return {};
  }

  Tensor sequence = batch_first ? given.transpose(0, 1) : given;
  Tensors last_hidden;
  Tensors last_states;
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && train && dropout != 0) sequence = at::dropout(sequence, dropout, /*train=*/true);
    Tensors outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      const Cell& cell = (*cells)[index];
      const bool reverse = direction == 1;
      const auto [output, hidden, state] =
          uses_mkldnn(sequence, cell) ? fused(sequence, cell, states[0][index], states[1][index], reverse, train)
                                      : step_by_step(sequence, cell, states[0][index], states[1][index], reverse);
      outputs.push_back(output);
      last_hidden.push_back(hidden);
      last_states.push_back(state);
    }
    sequence = bidirectional ? at::cat(outputs, -1) : outputs.front();
  }
  return {batch_first ? sequence.transpose(0, 1) : sequence, at::stack(last_hidden), at::stack(last_states)};
}

void take_apart(const Op& op, Stack& stack) {
  const Arguments args = torch::jit::last(stack, op.schema().arguments().size());
  Results results;
  detail::to_kernel(lstm)(args, results);
  const c10::ArrayRef<c10::IValue> tensors = results.front().toListRef();
  if (tensors.empty()) return call_composite(op, stack);
  answer_with_all(tensors, stack, args.size());
}

}  // namespace

// sequences.cpp takes the op over, and comes here when it leaves a call to the composite.
FAKECHECK_RULES(symbolic_lstm) { decompose_symbolic_by("lstm.input", take_apart); }

}  // namespace fakecheck::fake
