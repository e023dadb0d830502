// cuDNN's recurrent nets, and CUDA's fused cells.
#include <numeric>

#include "opinfo/cuda/layouts.h"

namespace fakecheck::gen {
namespace {

/// The values of cudnnRNNMode_t.
enum Cell : uint8_t { kRelu, kTanh, kLstm, kGru };

Args cell(Draw& draw) {
  const Tensor state = draw.sized({draw.size(), draw.size(1)});
  const auto times_wider = [&](int64_t times) { return state.with_size(1, times * state.size(1)); };
  const Tensor gates = times_wider(draw.name_has("lstm") ? 4 : 3);
  const Arg bias = draw.maybe(draw.sized({gates.size(1)}));
  if (!draw.name_has("backward")) return {gates, gates, state, bias, bias};
  if (draw.name_has("gru")) return {state, times_wider(5), draw.flag()};
  return {draw.one_in(4) ? Arg() : state, draw.maybe(state), state, state, gates, draw.flag()};
}

/// PyTorch leaves it to cuDNN to compare the sizes.
struct Network {
  Cell cell;
  int64_t hidden;
  int64_t projection;
  int64_t layers;
  int64_t directions;
  bool has_biases;
  bool batch_first;
  Shape batch_sizes;  ///< empty unless the input is packed
  Tensor input;
  Tensor hx;
  Arg cx;
  std::vector<Tensor> weights;

  int64_t outputs() const { return projection != 0 ? projection : hidden; }
  int64_t weights_in_layer() const { return std::ssize(weights) / (layers * directions); }
  int64_t gate_rows() const { return hidden * (cell == kLstm ? 4 : cell == kGru ? 3 : 1); }
};

Tensor dense_tensor(Draw& draw, const Shape& sizes) {
  const Tensor tensor = unchecked(draw.sized(sizes));
  return draw.wrong(40) ? tensor : tensor.contiguous();
}

void add_weights(Draw& draw, Network& net) {
  for (int64_t i = 0; i < net.layers * net.directions; ++i) {
    const int64_t inputs = i < net.directions ? net.input.size(-1) : net.outputs() * net.directions;
    net.weights.push_back(dense_tensor(draw, {net.gate_rows(), inputs}));
    net.weights.push_back(dense_tensor(draw, {net.gate_rows(), net.outputs()}));
    if (net.has_biases) net.weights.resize(net.weights.size() + 2, dense_tensor(draw, {net.gate_rows()}));
    if (net.projection != 0) net.weights.push_back(dense_tensor(draw, {net.projection, net.hidden}));
  }
}

Network network(Draw& draw, Cell cell, bool is_packed) {
  const int64_t hidden = draw.size(2, 4);
  Network net{cell,
              hidden,
              cell == kLstm && draw.one_in(3) ? hidden - 1 : 0,
              draw.between(1, 2),
              draw.between(1, 2),
              draw.flag(),
              !is_packed && draw.flag()};
  const int64_t steps = draw.size_within(1, 3);
  const int64_t batch = draw.size(1, 3);
  Shape front = net.batch_first ? Shape{batch, steps} : Shape{steps, batch};
  if (is_packed) {
    net.batch_sizes = concat({batch}, Shape(steps - 1, draw.between(1, batch)));
    front = {std::accumulate(net.batch_sizes.begin(), net.batch_sizes.end(), int64_t{0})};
  }
  net.input = unchecked(draw.sized(concat(front, {draw.size(1, 3)})));
  net.hx = dense_tensor(draw, {net.layers * net.directions, batch, net.outputs()});
  if (cell == kLstm) net.cx = dense_tensor(draw, {net.layers * net.directions, batch, hidden});
  add_weights(draw, net);
  return net;
}

Args public_network(Draw& draw) {
  const Cell kind = draw.name_has("lstm") ? kLstm : draw.name_has("gru") ? kGru : kTanh;
  const Network net = network(draw, kind, draw.has("batch_sizes"));
  const Arg states = kind == kLstm ? Arg::list({net.hx, net.cx}) : net.hx;
  const Args rest{states,          net.weights,        net.has_biases, net.layers, draw.pick({0.0, 0.5}),
                  !draw.one_in(3), net.directions == 2};
  if (!draw.has("batch_sizes")) return joined(joined({net.input}, rest), {net.batch_first});
  const Tensor counts = draw.indices({std::ssize(net.batch_sizes)}, 1).holding(net.batch_sizes);
  return joined({net.input, counts.contiguous().on_cpu().trusted()}, rest);
}

Args cudnn_network(Draw& draw) {
  const Network net = network(draw, draw.pick({kLstm, kGru, kTanh, kRelu}), draw.one_in(3));
  const Args sizes{int64_t{net.cell}, net.hidden, net.projection, net.layers, net.batch_first};
  if (draw.name_has("flatten"))
    return joined(joined({net.weights, net.weights_in_layer(), net.input.size(-1)}, sizes), {net.directions == 2});
  const bool is_backward = draw.name_has("backward");
  const Tensor bytes = Tensor{{8}, Dtype::u8}.contiguous().trusted();
  const Args options = joined(sizes, {draw.pick({0.0, 0.5}), is_backward ? !draw.wrong() : draw.flag(),
                                      net.directions == 2, net.batch_sizes, bytes});
  const Args front{net.input, net.weights, net.weights_in_layer()};
  if (!is_backward) return joined(joined(front, {Arg(), net.hx, net.cx}), options);

  int64_t count = net.has_biases ? 0 : 2 * net.gate_rows() * net.layers * net.directions;
  for (const Tensor& each : net.weights) count += each.numel();
  const Tensor output = net.input.with_size(-1, net.outputs() * net.directions);
  const Args saved{draw.sized({count}).contiguous().trusted(), net.hx, net.cx, output};
  const Args gradients{draw.one_in(4) ? Arg() : output, draw.maybe(net.hx), draw.maybe(net.cx)};
  const Arg wanted = Arg::list({true, true, net.cell == kLstm, !draw.one_in(4)});
  return joined(joined(joined(joined(front, saved), gradients), options), {bytes, wanted});
}

}  // namespace

FAKECHECK_OPINFO(cuda_recurrent) {
  using enum Dtype;
  cuda_op(
      "_thnn_fused_lstm_cell _thnn_fused_lstm_cell_backward _thnn_fused_lstm_cell_backward_impl _thnn_fused_gru_cell "
      "_thnn_fused_gru_cell_backward",
      cell);
  cuda_op("lstm.input gru.input rnn_relu.input rnn_tanh.input lstm.data gru.data rnn_relu.data rnn_tanh.data",
          public_network)
      .only({f16, bf16, f32, f64})
      .trusting("num_layers");
  cuda_op("_cudnn_rnn _cudnn_rnn_flatten_weight", cudnn_network)
      .trusting("weight_stride0 input_size mode hidden_size proj_size num_layers batch_sizes");
  cuda_op("_cudnn_rnn_backward", cudnn_network).only({f16, bf16, f32, f64}).trusting("*");
  cuda_op("_cudnn_init_dropout_state", [](Draw& draw) {
    return Args{draw.wrong() ? 0.0 : 0.5, !draw.wrong(), 1, draw.wrong() ? f32 : u8};
  }).only({u8});
}

}  // namespace fakecheck::gen
