// Recurrent nets and packed sequences.
#include <numeric>

#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

int64_t gates_of(const Draw& draw) { return draw.name_has("lstm") ? 4 : draw.name_has("gru") ? 3 : 1; }

/// An LSTM has a cell state beside its hidden one.
Arg states(const Draw& draw, const Tensor& state) {
  return draw.name_has("lstm") ? Arg(std::vector{state, state}) : Arg(state);
}

Args cell(Draw& draw) {
  const Tensor input = draw.sized({draw.size(), draw.size(1)});
  const int64_t hidden = draw.size(1, 3);
  const int64_t rows = gates_of(draw) * hidden;
  const Arg bias = draw.maybe(unchecked(draw.sized({rows})));
  return {input,
          states(draw, unchecked(draw.sized({input.size(0), hidden}))),
          unchecked(draw.sized({rows, input.size(1)})),
          unchecked(draw.sized({rows, hidden})),
          bias,
          bias};
}

/// Sizes that don't grow, the first being `batch`.
Shape descending(Draw& draw, int64_t count, int64_t batch) {
  Shape sizes{batch};
  while (std::ssize(sizes) < count) sizes.push_back(draw.between(1, sizes.back()));
  return sizes;
}

Tensor counts(Draw& draw, const Shape& numbers) {
  return draw.indices({std::ssize(numbers)}, 1).holding(numbers).contiguous().on_cpu().trusted();
}

int64_t total(const Shape& numbers) { return std::accumulate(numbers.begin(), numbers.end(), int64_t{0}); }

/// oneDNN's LSTM checks no sizes, a GRU indexes its gates without counting them, and whether the sizes of a packed
/// sequence are right rests on its batch sizes.
Args network(Draw& draw) {
  const auto tensor = [&](const Shape& sizes) {
    if (draw.name_has("lstm")) return draw.sized(sizes).trusted();
    return draw.has("batch_sizes") || draw.name_has("gru") ? unchecked(draw.sized(sizes)) : draw.sized(sizes);
  };
  const Shape n = draw.shape({.min_rank = 4, .max_rank = 4, .min_size = 1, .max_size = 3});
  // Each step is many calls, so a long sequence would only be slow.
  const auto [steps, batch, features, hidden] = std::array{std::min<int64_t>(n[0], 9), n[1], n[2], n[3]};
  const int64_t layers = draw.between(1, 2);
  const int64_t directions = draw.between(1, 2);
  const int64_t rows = gates_of(draw) * hidden;
  const bool biased = draw.flag();
  std::vector<Tensor> weights;
  for (int64_t i = 0; i < layers * directions; ++i) {
    weights.push_back(tensor({rows, i < directions ? features : hidden * directions}));
    weights.push_back(tensor({rows, hidden}));
    if (biased) weights.resize(weights.size() + 2, tensor({rows}));
  }
  const Args rest{states(draw, tensor({layers * directions, batch, hidden})),
                  weights,
                  biased,
                  layers,
                  draw.pick({0.0, 0.5}),
                  draw.flag(),
                  directions == 2};
  if (draw.has("batch_sizes")) {
    const Shape sizes = descending(draw, steps, batch);
    return joined({tensor({total(sizes), features}), counts(draw, sizes)}, rest);
  }
  const bool batch_first = draw.flag();
  return joined(joined({tensor({batch_first ? batch : steps, batch_first ? steps : batch, features})}, rest),
                {batch_first});
}

Args mkldnn_layer(Draw& draw) {
  constexpr int64_t kLstm = 2;
  const auto tensor = [&](const Shape& sizes) { return draw.sized(sizes).contiguous().trusted(); };
  // Rows of 64 or 256 elements get extra padding in the workspace.
  const int64_t hidden = draw.one_in(6) ? draw.pick({64, 20}) : draw.size(1);
  const Tensor input =
      tensor({draw.size_within(1, 9), draw.size(1), draw.one_in(6) ? draw.pick({40, 256}) : draw.size(1)});
  const Tensor state = tensor({input.size(1), hidden});
  const Args tensors{input,
                     tensor({4 * hidden, input.size(2)}),
                     tensor({4 * hidden, hidden}),
                     tensor({4 * hidden}),
                     tensor({4 * hidden}),
                     state,
                     state};
  const bool reverse = draw.flag();
  Args forward = joined(tensors, {reverse, Shape{}, kLstm, hidden, 1, true, false, false, true});
  if (!draw.name_has("backward")) return forward;
  const std::vector<Tensor> results = draw.results_of("mkldnn_rnn_layer", forward);
  const Tensor output = results[0].contiguous().trusted();
  return joined(tensors, {output, state, state, output, draw.maybe(state), draw.maybe(state), reverse, kLstm, hidden, 1,
                          true, true, false, Shape{}, false, results[3].contiguous().trusted()});
}

Args cell_backward(Draw& draw) {
  const Tensor state = draw.sized({draw.size(), draw.size(1)});
  const Tensor gates = unchecked(state.with_size(1, gates_of(draw) * state.size(1)));
  const Arg bias = draw.maybe(unchecked(draw.sized({gates.size(1)})));
  if (draw.name_has("gru")) return {state, gates, gates, state, bias, bias};
  return {state, draw.maybe(state), gates, gates, bias, bias, state, state};
}

Args packed(Draw& draw) {
  const Shape features = draw.shape({.max_rank = 2, .min_size = 1});
  const int64_t steps = draw.size(1, 4);
  const int64_t batch = draw.size(1, 3);
  const bool batch_first = draw.flag();
  const Shape padded = concat(batch_first ? Shape{batch, steps} : Shape{steps, batch}, features);
  if (draw.has("lengths"))
    return {unchecked(draw.sized(padded)), counts(draw, descending(draw, batch, steps)), batch_first};
  const Shape sizes = descending(draw, steps, batch);
  // Whether the data fits the batch sizes rests on their values.
  const Tensor data = unchecked(draw.sized(concat({total(sizes)}, features)));

  if (draw.name_has("backward")) return {data, padded, counts(draw, sizes), batch_first};
  return {data, counts(draw, sizes), batch_first, 0, draw.pick<int64_t>({-1, steps + 1})};
}

Args pad_sequence(Draw& draw) {
  const Shape features = draw.shape({.max_rank = 2});
  std::vector<Tensor> sequences(draw.between(1, 3));
  for (Tensor& each : sequences) each = draw.sized(concat({draw.size()}, features));
  return {sequences, draw.flag(), 0.0, draw.pick({"right", "left"})};
}

/// Whether the tensors fit the offsets rests on the offsets' values.
Args jagged(Draw& draw) {
  const Shape features = draw.shape({.max_rank = 2});
  const int64_t longest = draw.size(1, 3);
  Shape starts{0};
  for (const int64_t length : draw.ints(draw.size(1, 3), 0, longest)) starts.push_back(starts.back() + length);
  const std::vector offsets{counts(draw, starts)};
  if (draw.has("max_lengths"))
    return {unchecked(draw.sized(concat({starts.back()}, features))), offsets, Shape{longest}};
  return {unchecked(draw.sized(concat({std::ssize(starts) - 1, longest}, features))), offsets,
          draw.maybe(starts.back())};
}

}  // namespace

FAKECHECK_OPINFO(recurrent) {
  op("lstm_cell gru_cell rnn_relu_cell rnn_tanh_cell", cell);
  op("lstm.input gru.input rnn_relu.input rnn_tanh.input lstm.data gru.data rnn_relu.data rnn_tanh.data", network)
      .trusting("num_layers");
  op("mkldnn_rnn_layer mkldnn_rnn_layer_backward", mkldnn_layer).trusting("mode hidden_size num_layers");
  op("_thnn_differentiable_gru_cell_backward _thnn_differentiable_lstm_cell_backward", cell_backward);
  op("_pack_padded_sequence _pack_padded_sequence_backward _pad_packed_sequence", packed)
      .trusting("input_size")
      .slow_when_huge();
  op("_jagged_to_padded_dense_forward _padded_dense_to_jagged_forward", jagged).trusting("total_L");
  op("pad_sequence", pad_sequence);
}

}  // namespace fakecheck::gen
