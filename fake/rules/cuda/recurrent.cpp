// cuDNN's recurrent nets, and CUDA's fused cells.
#include <ATen/ops/_cudnn_rnn.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/cuda/alignment.h"
#include "fake/rules/cuda/cudnn.h"

namespace fakecheck::fake {
namespace {

constexpr int64_t kLstmGates = 4;
constexpr int64_t kGruGates = 3;
/// A GRU's workspace holds its gates, the hidden state, and the hidden product of the last gate.
constexpr int64_t kGruSaved = 5;

/// The kernels return before they read a tensor if the state is empty.
void require_cell_dtypes(const Tensor& state, const Operands& tensors) {
  require_kernel(tensors[0].scalar_type());
  if (is_empty(state)) return;
  for (const Tensor* each : tensors) require_same_dtype(*each, tensors[0]);
}

// Mirrors checkSizes (RNN.cu). A cell takes the gates' two products, and keeps a workspace for its backward.
void require_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& state, const Tensor& input_bias,
                  const Tensor& hidden_bias, int64_t gates) {
  require_rank(input_gates, 2, 2, "input_gates");
  require_sizes(hidden_gates, input_gates.sym_sizes(), "hidden_gates");
  if (input_bias.defined()) {
    require(hidden_bias.defined(), "the two biases must be given together");
    for (const Tensor& each : {input_bias, hidden_bias}) require_sizes(each, trailing(input_gates, 1), "a bias");
  }
  require_rank(state, 2, 2, "the state");
  require(state.sym_numel().sym_eq(input_gates.sym_numel() / gates), "the state {} doesn't fit {} gates in {}", state,
          gates, input_gates);
  require_cell_dtypes(state, {input_gates, hidden_gates, state, input_bias, hidden_bias});
}

Tensor times_wider(const Tensor& state, int64_t times, ScalarType dtype) {
  return dense({state.sym_size(0), state.sym_size(1) * times}, dtype);
}

Tensor bias_gradient(const Tensor& gates, bool has_bias) { return has_bias ? gates.sum(0) : Tensor(); }

// Mirrors _thnn_fused_lstm_cell_cuda (RNN.cu).
auto lstm_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& cx, const Tensor& input_bias,
               const Tensor& hidden_bias) {
  require_cell(input_gates, hidden_gates, cx, input_bias, hidden_bias, kLstmGates);
  return std::tuple{row_major_like(cx), row_major_like(cx), row_major_like(input_gates)};
}

// Mirrors _thnn_fused_lstm_cell_backward_impl_cuda (RNN.cu).
auto lstm_cell_backward(const Tensor& grad_hy, const Tensor& grad_cy, const Tensor& cx, const Tensor& cy,
                        const Tensor& workspace, bool has_bias) {
  if (!grad_hy.defined() && !grad_cy.defined()) return std::tuple{Tensor(), Tensor(), Tensor()};
  require_rank(cx, 2, 2, "cx");
  for (const Tensor* each : Operands{grad_hy, grad_cy, cy}) require_sizes(*each, cx.sym_sizes(), "a state or gradient");
  require_rank(workspace, 2, 2, "the workspace");
  require(workspace.sym_numel().sym_eq(cx.sym_numel() * kLstmGates), "the workspace {} doesn't fit {}", workspace, cx);
  require_cell_dtypes(cx, {workspace, grad_hy, grad_cy, cx, cy});
  const Tensor of_gates = row_major_like(workspace);
  return std::tuple{of_gates, row_major_like(cx), bias_gradient(of_gates, has_bias)};
}

// Mirrors _thnn_fused_gru_cell_cuda (RNN.cu).
auto gru_cell(const Tensor& input_gates, const Tensor& hidden_gates, const Tensor& hx, const Tensor& input_bias,
              const Tensor& hidden_bias) {
  require_cell(input_gates, hidden_gates, hx, input_bias, hidden_bias, kGruGates);
  return std::tuple{row_major_like(hx), times_wider(hx, kGruSaved, hx.scalar_type())};
}

// Mirrors _thnn_fused_gru_cell_backward_cuda (RNN.cu).
auto gru_cell_backward(const Tensor& grad, const Tensor& workspace, bool has_bias) {
  require_rank(grad, 2, 2, "grad_hy");
  require_sizes(workspace, {grad.sym_size(0), grad.sym_size(1) * kGruSaved}, "the workspace");
  require_cell_dtypes(grad, {grad, workspace});
  const Tensor gates = times_wider(grad, kGruGates, workspace.scalar_type());
  return std::tuple{gates, like(gates), row_major_like(grad), bias_gradient(gates, has_bias),
                    bias_gradient(gates, has_bias)};
}

/// The values of cudnnRNNMode_t.
enum Cell : uint8_t { kRelu, kTanh, kLstm, kGru };

struct Network {
  int64_t mode;
  SymInt features;
  SymInt hidden;
  SymInt projection;  ///< 0 if there is none
  int64_t layers;
  bool is_bidirectional;

  int64_t directions() const { return is_bidirectional ? 2 : 1; }
  int64_t gates() const {
    if (mode == kLstm) return kLstmGates;
    return mode == kGru ? kGruGates : 1;
  }
  SymInt outputs() const { return projection != 0 ? projection : hidden; }
};

/// Where a weight lies in cuDNN's buffer.
struct Slot {
  SymInt offset;
  SymInt count;
};

struct Buffer {
  std::vector<Slot> slots;  ///< one for each of PyTorch's weights, in their order
  SymInt size;
};

/// cuDNN has the matrices of all layers first, and then two biases for each, even in a net without biases.
Buffer buffer_of(const Network& net, bool has_biases) {
  const SymInt rows = net.hidden * net.gates();
  const int64_t parts = net.layers * net.directions();
  const auto inputs = [&](int64_t part) {
    return part < net.directions() ? net.features : net.outputs() * net.directions();
  };
  SymInt bias = 0;
  for (int64_t part = 0; part < parts; ++part)
    bias += rows * (inputs(part) + net.outputs()) + net.projection * net.hidden;

  Buffer buffer{.size = bias + rows * 2 * parts};
  SymInt matrix = 0;
  const auto add = [&](SymInt& offset, const SymInt& count) {
    buffer.slots.push_back({std::exchange(offset, offset + count), count});
  };
  for (int64_t part = 0; part < parts; ++part) {
    add(matrix, rows * inputs(part));
    add(matrix, rows * net.outputs());
    for (int64_t i = 0; has_biases && i < 2; ++i) add(bias, rows);
    if (net.projection != 0) add(matrix, net.projection * net.hidden);
  }
  return buffer;
}

Buffer checked_buffer(const Network& net, const Tensors& weights, int64_t weights_in_layer) {
  require(net.mode >= kRelu && net.mode <= kGru, "mode must be from 0 to 3, but is {}", net.mode);
  const int64_t parts = net.layers * net.directions();
  require(parts > 0 && std::ssize(weights) == parts * weights_in_layer, "expected {} times {} weights, but got {}",
          parts, weights_in_layer, weights.size());
  Buffer buffer = buffer_of(net, /*has_biases=*/weights_in_layer >= 4);
  require(buffer.slots.size() == weights.size(), "a layer can't have {} weights", weights_in_layer);
  return buffer;
}

// Mirrors _viewOrCopyOneParam (RNN.cpp), which copies a flat view of each weight.
void require_copyable(const Tensors& weights, const Buffer& buffer) {
  for (size_t i = 0; i < weights.size(); ++i) {
    require_same_dtype(weights[i], weights[0]);
    weights[i].view_symint({buffer.slots[i].count, 1});
  }
}

Tensor in_slot(const Tensor& flat, const Slot& slot, SizesRef sizes) {
  return view_of(flat, sizes, dense_strides(sizes), slot.offset);
}

// Mirrors _cudnn_rnn_flatten_weight (RNN.cpp), which moves the weights into the buffer.
Tensor flatten_weights(const Tensors& weights, int64_t weights_in_layer, const SymInt& features, int64_t mode,
                       const SymInt& hidden, const SymInt& projection, int64_t layers, bool /*batch_first*/,
                       bool is_bidirectional) {
  const Network net{mode, features, hidden, projection, layers, is_bidirectional};
  const Buffer buffer = checked_buffer(net, weights, weights_in_layer);
  require_copyable(weights, buffer);
  require_dtype(weights[0], kFloats, "a weight");
  Tensor flat = dense({buffer.size}, weights[0].scalar_type());
  for (size_t i = 0; i < weights.size(); ++i) weights[i].set_(in_slot(flat, buffer.slots[i], weights[i].sym_sizes()));
  return flat;
}

/// The input of a net: (rows, features) if it is packed, and otherwise three dimensions.
struct Sequences {
  const Tensor& input;
  const Sizes& batch_sizes;
  bool batch_first;

  bool is_packed() const { return !batch_sizes.empty(); }
  SymInt batch() const { return is_packed() ? batch_sizes[0] : input.sym_size(batch_first ? 0 : 1); }

  /// Time is outermost in memory, even with `batch_first`.
  Tensor with_features(const SymInt& features) const {
    const Sizes sizes = with_size(input.sym_sizes(), input.dim() - 1, features);
    if (is_packed() || !batch_first) return dense(sizes, input.scalar_type());
    return strided(sizes, strides_in_order(sizes, {2, 0, 1}), input.scalar_type());
  }
};

Sizes state_sizes(const Network& net, const Sequences& sequences, const SymInt& width) {
  return {net.layers * net.directions(), sequences.batch(), width};
}

void require_states(const Network& net, const Sequences& sequences, const Tensor& hx, const Tensor& cx) {
  const int64_t rank = sequences.is_packed() ? 2 : 3;
  require_rank(sequences.input, rank, rank, "the input");
  require(net.mode == kLstm || !cx.defined(), "only an LSTM has a cell state, but got {}", cx);
  for (const Tensor* each : Operands{hx, cx}) require_row_major(*each, "a state");
  if (cx.defined()) require_sizes(cx, state_sizes(net, sequences, net.hidden), "the cell state");
}

void require_dropout(double dropout) { require(dropout >= 0, "dropout can't be negative, but is {}", dropout); }

// Mirrors _cudnn_rnn (RNN.cpp).
auto network(const Tensor& input, const Tensors& weights, int64_t weights_in_layer, const Tensor& flat_weights,
             const Tensor& hx, const Tensor& cx, int64_t mode, const SymInt& hidden, const SymInt& projection,
             int64_t layers, bool batch_first, double dropout, bool training, bool is_bidirectional,
             const Sizes& batch_sizes, const Tensor& dropout_state) {
  const Network net{mode, size_at(input, -1), hidden, projection, layers, is_bidirectional};
  const Sequences sequences{input, batch_sizes, batch_first};
  require_states(net, sequences, hx, cx);
  const Buffer buffer = checked_buffer(net, weights, weights_in_layer);
  for (const Tensor* each : Operands{weights[0], hx, cx}) require_same_dtype(*each, input);
  if (!flat_weights.defined()) require_copyable(weights, buffer);
  require(!training || dropout == 0 || dropout_state.defined(), "dropout needs a dropout_state");
  require_dropout(training ? dropout : 0);

  const ScalarType dtype = input.scalar_type();
  const Tensor output = sequences.with_features(net.outputs() * net.directions());
  const Tensor hy = dense(state_sizes(net, sequences, net.outputs()), dtype);
  const Tensor cy = dense(cx.defined() ? state_sizes(net, sequences, hidden) : Sizes{0}, dtype);
  const Tensor reserve = dense({training ? kSizeChosenByCudnn : 0}, at::kByte);
  const Tensor weight_buffer = flat_weights.defined() ? flat_weights : dense({buffer.size}, dtype);
  return std::tuple{output, hy, cy, reserve, weight_buffer};
}

/// The gradients are views of one buffer, unless that has biases which the net lacks.
Tensors weight_gradients(const Network& net, const Tensors& weights, int64_t weights_in_layer) {
  const Buffer buffer = checked_buffer(net, weights, weights_in_layer);
  const Tensor flat = dense({buffer.size}, weights[0].scalar_type());
  Tensors gradients;
  for (size_t i = 0; i < weights.size(); ++i) {
    require(weights[i].sym_numel().sym_eq(buffer.slots[i].count), "expected a weight of {} elements, but got {}",
            buffer.slots[i].count, weights[i]);
    gradients.push_back(weights_in_layer >= 4 ? in_slot(flat, buffer.slots[i], weights[i].sym_sizes())
                                              : row_major_like(weights[i]));
  }
  return gradients;
}

// Mirrors _cudnn_rnn_backward (RNN.cpp).
auto network_backward(const Tensor& input, const Tensors& weights, int64_t weights_in_layer, const Tensor& /*flat*/,
                      const Tensor& hx, const Tensor& cx, const Tensor& output, const Tensor& grad_output,
                      const Tensor& grad_hy, const Tensor& grad_cy, int64_t mode, const SymInt& hidden,
                      const SymInt& projection, int64_t layers, bool batch_first, double dropout, bool training,
                      bool is_bidirectional, const Sizes& batch_sizes, const Tensor& /*dropout_state*/,
                      const Tensor& /*reserve*/, const OutputMask<4>& wanted) {
  if (Operands{grad_output, grad_hy, grad_cy}.size() == 0)
    return std::tuple{Tensor(), Tensor(), Tensor(), Tensors(weights.size())};
  const Network net{mode, size_at(input, -1), hidden, projection, layers, is_bidirectional};
  const Sequences sequences{input, batch_sizes, batch_first};
  require_states(net, sequences, hx, cx);
  require(training, "cuDNN has a backward only in training mode");
  require_dropout(dropout);
  const Sizes output_sizes = with_size(input.sym_sizes(), input.dim() - 1, net.outputs() * net.directions());
  for (const Tensor* each : Operands{output, grad_output})
    require_sizes(*each, output_sizes, "the output or its gradient");
  for (const Tensor* each : Operands{hx, grad_hy})
    require_sizes(*each, state_sizes(net, sequences, net.outputs()), "the hidden state or its gradient");
  if (grad_cy.defined()) require_sizes(grad_cy, state_sizes(net, sequences, hidden), "grad_cy");
  const bool wants_cx = wanted[2];
  const bool wants_weights = wanted[3];
  require(cx.defined() || !wants_cx, "can't compute the gradient of cx, which only an LSTM has");
  return std::tuple{sequences.with_features(net.features), row_major_like(hx),
                    cx.defined() ? row_major_like(cx) : Tensor(),
                    wants_weights ? weight_gradients(net, weights, weights_in_layer) : Tensors()};
}

// Mirrors _cudnn_init_dropout_state (RNN.cpp).
Tensor dropout_state(double dropout, bool training, int64_t /*seed*/, std::optional<ScalarType> dtype) {
  require(training && dropout > 0, "expected training with a positive dropout, but the dropout in effect is {}",
          training ? dropout : 0);
  require(dtype == at::kByte, "the state must have dtype u8");
  return dense({kSizeChosenByCudnn}, at::kByte);
}

/// A buffer of cuDNN's is never empty, so an empty `out=` tensor for it is resized, and loses its strides.
void reset_if_empty(const Tensor& out) {
  if (same_sizes(out.sym_sizes(), {kSizeChosenByCudnn})) restride(out, out.sym_sizes(), {1});
}

/// `_cudnn_rnn.out` has a reserve only in training.
void reset_reserve(const Out& out, const Tensor& /*input*/, const c10::IValue& /*weights*/,
                   int64_t /*weights_in_layer*/, const Tensor& /*flat_weights*/, const Tensor& /*hx*/,
                   const Tensor& /*cx*/, int64_t /*mode*/, const SymInt& /*hidden*/, const SymInt& /*projection*/,
                   int64_t /*layers*/, bool /*batch_first*/, double /*dropout*/, bool training) {
  constexpr size_t kReserve = 3;
  if (training) reset_if_empty(out[kReserve]);
}

Cell cell_of(const Op& op) {
  const std::string& name = op.schema().name();
  if (name.ends_with("lstm")) return kLstm;
  if (name.ends_with("gru")) return kGru;
  return name.ends_with("tanh") ? kTanh : kRelu;
}

/// `steps` is a real tensor.
Sizes batch_sizes_in(const Tensor& steps) {
  require_dtype(steps, at::kLong, "batch_sizes");
  require(steps.is_cpu() && steps.dim() == 1, "batch_sizes must be a vector on the CPU, but is {}", steps);
  const std::span numbers(steps.const_data_ptr<int64_t>(), steps.numel());
  return {numbers.begin(), numbers.end()};
}

}  // namespace

// Mirrors _cudnn_impl (RNN.cpp).
bool answered_by_cudnn_rnn(const Op& op, Stack& stack) {
  const Arguments args = torch::jit::last(stack, op.schema().arguments().size());
  const Tensor& input = args.front().toTensor();
  if (!cudnn_accepts(input)) return false;
  const auto argument = [&](std::string_view name) -> const c10::IValue& {
    return args[op.schema().argumentIndexWithName(name).value_or(0)];
  };
  const Cell cell = cell_of(op);
  const Tensors states = cell == kLstm ? argument("hx").toTensorVector() : Tensors{argument("hx").toTensor(), {}};
  require(states.size() == 2, "an LSTM has two states, but got {}", states.size());
  const SymInt hidden = states[cell == kLstm ? 1 : 0].sym_size(2);
  const bool projects = states[0].sym_size(2) != hidden;
  const bool is_packed = op.schema().overload_name() == "data";
  const Sizes batch_sizes = is_packed ? batch_sizes_in(argument("batch_sizes").toTensor()) : Sizes();
  const int64_t matrices = projects ? 3 : 2;
  const int64_t biases = argument("has_biases").toBool() ? 2 : 0;
  const SymInt projection = projects ? states[0].sym_size(2) : 0;
  const bool batch_first = !is_packed && argument("batch_first").toBool();
  const Tensor state_of_dropout = input.new_empty({kSizeChosenByCudnn}, at::kByte);
  const auto [output, hy, cy, reserve, flat_weights] = at::_cudnn_rnn_symint(
      input, argument("params").toTensorVector(), matrices + biases, /*weight_buf=*/{}, states[0], states[1], cell,
      hidden, projection, argument("num_layers").toInt(), batch_first, argument("dropout").toDouble(),
      argument("train").toBool(), argument("bidirectional").toBool(), batch_sizes, state_of_dropout);
  answer_with_all({output, hy}, stack, args.size());
  if (cell == kLstm) stack.emplace_back(cy);
  return true;
}

FAKECHECK_RULES(cuda_recurrent) {
  rule("_thnn_fused_lstm_cell", lstm_cell).on(at::kCUDA);
  rule("_thnn_fused_lstm_cell_backward_impl", lstm_cell_backward).on(at::kCUDA);
  rule("_thnn_fused_gru_cell", gru_cell).on(at::kCUDA);
  rule("_thnn_fused_gru_cell_backward", gru_cell_backward).on(at::kCUDA);
  rule("_cudnn_rnn", network).on(at::kCUDA);
  rule("_cudnn_rnn_backward", network_backward).on(at::kCUDA);
  rule("_cudnn_rnn_flatten_weight", flatten_weights).on(at::kCUDA);
  rule("_cudnn_init_dropout_state", dropout_state).on(at::kCUDA);
  checked("_cudnn_rnn.out").check(reset_reserve).on(at::kCUDA);
  checked("_cudnn_init_dropout_state.out").check([](const Out& out) { reset_if_empty(*out); }).on(at::kCUDA);
}

}  // namespace fakecheck::fake
