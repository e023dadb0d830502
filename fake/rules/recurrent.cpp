// The fused kernels of recurrent nets, and packed or jagged sequences.
#include <ATen/core/grad_mode.h>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/autocast.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

constexpr int64_t kLstmGates = 4;

/// The bytes of a row as oneDNN pads it: whole cache lines, but no multiple of 256 elements.
SymInt padded_row_bytes(const SymInt& elements, int64_t element_size) {
  constexpr int64_t kLine = 64;
  constexpr int64_t kAliasing = 256;
  const SymInt bytes = rounded_up(elements * element_size, kLine);
  return bytes % (kAliasing * element_size) == 0 ? bytes + kLine : bytes;
}

/// The bytes that oneDNN keeps for the backward of one LSTM layer. Each buffer starts on a page of its own.
SymInt lstm_workspace_bytes(const Tensor& input, int64_t hidden) {
  constexpr int64_t kPage = 4096;
  constexpr int64_t kFloat = sizeof(float);
  const int64_t element = input.element_size();
  const SymInt steps = input.sym_size(0) * input.sym_size(1);
  const SymInt states = 2 * (steps + input.sym_size(1));
  const SymInt widest = input.sym_size(2).max(hidden);
  const auto pages = [](const SymInt& bytes) { return rounded_up(bytes, kPage); };
  const SymInt gates = pages(steps * padded_row_bytes(kLstmGates * hidden, element));
  const SymInt outputs = pages(steps * padded_row_bytes(hidden, element));
  const SymInt forward = pages(states * padded_row_bytes(widest, element)) + pages(states * hidden * element);
  const SymInt backward = 2 * pages(states * padded_row_bytes(widest, kFloat)) + pages(states * hidden * kFloat);
  // The oneDNN of 2.10 keeps two more sets of states.
  const SymInt more_states = torch_since(12) ? 0 : 2 * pages(states * padded_row_bytes(widest, element));
  return gates + outputs + forward + backward + more_states;
}

void require_mkldnn_dtypes(at::TensorList tensors) {
  for (const Tensor& each : tensors) require_kernel(each.scalar_type(), mkldnn_dtypes());
}

// Mirrors mkldnn_rnn_layer (mkldnn/RNN.cpp).
auto mkldnn_rnn_layer(const Tensor& input, const Tensor& input_weight, const Tensor& hidden_weight,
                      const Tensor& input_bias, const Tensor& hidden_bias, const Tensor& hx, const Tensor& cx,
                      bool /*reverse*/, const Ints& /*batch_sizes*/, int64_t /*mode*/, int64_t hidden,
                      int64_t /*layers*/, bool has_biases) {
  require_rank(input, 3, 3, "the input");
  require_mkldnn_dtypes({input, input_weight, hidden_weight, hx, cx});
  require_sizes(input_weight, {kLstmGates * hidden, input.sym_size(2)}, "the input's weight");
  require_sizes(hidden_weight, {kLstmGates * hidden, hidden}, "the hidden state's weight");
  if (has_biases) {
    for (const Tensor& each : {input_bias, hidden_bias}) require_sizes(each, {kLstmGates * hidden}, "a bias");
    require_kernel(c10::promoteTypes(input_bias.scalar_type(), hidden_bias.scalar_type()), mkldnn_dtypes());
  }
  const Tensor output = dense(with_size(input.sym_sizes(), 2, hidden), input.scalar_type());
  // Grad mode decides whether there is a workspace. The argument `train` is ignored.
  const bool has_workspace = at::GradMode::is_enabled();
  return std::tuple{output, row_major_like(hx), row_major_like(cx),
                    has_workspace ? dense({lstm_workspace_bytes(input, hidden)}, at::kByte) : Tensor()};
}

// Mirrors mkldnn_rnn_layer_backward (mkldnn/RNN.cpp). The gradients are f32 whatever the input's dtype.
std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor> mkldnn_rnn_layer_backward(
    const Tensor& input, const Tensor& input_weight, const Tensor& hidden_weight, const Tensor& input_bias,
    const Tensor& hidden_bias, const Tensor& hx, const Tensor& cx, const Tensor& /*output*/, const Tensor& /*hy*/,
    const Tensor& /*cy*/, const std::optional<Tensor>& grad_output, const std::optional<Tensor>& grad_hy,
    const std::optional<Tensor>& grad_cy, bool /*reverse*/, int64_t /*mode*/, int64_t /*hidden*/, int64_t /*layers*/,
    bool has_biases) {
  if (!grad_output && !grad_hy && !grad_cy) return {};
  require_mkldnn_dtypes({input, input_weight, hidden_weight, hx, cx});
  if (has_biases) broadcast_sizes(input_bias.sym_sizes(), hidden_bias.sym_sizes());  // the kernel adds them
  const auto gradient = [](const Tensor& of) { return dense(of.sym_sizes(), at::kFloat); };
  const auto of_bias = [&] { return dense({input_weight.sym_size(0)}, at::kFloat); };
  return {gradient(input), gradient(input_weight), gradient(hidden_weight), of_bias(), of_bias(), gradient(hx),
          gradient(cx)};
}

/// The longest and the sum of `lengths`, if those are known and valid for so many `steps`.
std::optional<std::pair<SymInt, SymInt>> known_extent(const Tensor& lengths, const SymInt& steps) {
  if (!is_constant(lengths) || lengths.is_neg()) return std::nullopt;
  const Tensor values = values_of(lengths);
  const auto numbers = values.accessor<const int64_t, 1>();
  SymInt total = 0;
  for (int64_t i = 0; i < numbers.size(0); ++i) {
    if (numbers[i] < 1 || numbers[i] > (i == 0 ? steps : numbers[i - 1])) return std::nullopt;
    total = sum_of({total, numbers[i]});
  }
  return std::pair(SymInt(numbers[0]), total);
}

// Mirrors _pack_padded_sequence (PackedSequence.cpp).
auto pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first) {
  require_rank(input, 2, INT64_MAX, "the input");
  require(!is_empty(input), "can't pack the empty tensor {}", input);
  require(lengths.is_cpu() && lengths.scalar_type() == at::kLong, "lengths must be i64 on the CPU, but is {}", lengths);
  require_sizes(lengths, input.sym_size(batch_first ? 0 : 1), "lengths");
  require_joinable(input.scalar_type());
  // No sequence may be empty, so with one step the sizes don't depend on data.
  const SymInt steps = input.sym_size(batch_first ? 1 : 0);
  const SymInt batch = lengths.sym_numel();
  const auto unknown_extent = [&] {
    const SymInt most = steps == 1 ? 1 : data_dependent_size(1, steps);
    return std::pair(most, batch == 1 || steps == 1 ? most * batch : data_dependent_size(2, steps * batch));
  };
  const auto known = known_extent(lengths, steps);
  const auto [longest, total] = known ? *known : unknown_extent();
  const Sizes packed = concat(total, trailing(input, input.dim() - 2));
  return std::tuple{dense(packed, input.scalar_type()), lengths.new_empty_symint({longest})};
}

const Tensor& only_offsets(const Tensors& offsets) {
  require(offsets.size() == 1, "expected one jagged dimension, but got {}", offsets.size());
  require_rank(offsets[0], 1, 1, "offsets");
  return offsets[0];
}

// Mirrors _jagged_to_padded_dense_forward_cpu (NestedTensorTransformerFunctions.cpp).
Tensor jagged_to_padded(const Tensor& values, const Tensors& offsets, const Sizes& lengths) {
  require_count(lengths, 1, "max_lengths");
  require_rank(values, 1, INT64_MAX, "values");
  const SymInt batch = only_offsets(offsets).sym_size(0) - 1;
  const SizesRef features = trailing(values, values.dim() - 1);
  return dense(concat({batch, lengths[0]}, features), values.scalar_type());
}

// Mirrors _padded_dense_to_jagged_forward_cpu (NestedTensorTransformerFunctions.cpp).
Tensor padded_to_jagged(const Tensor& padded, const Tensors& offsets, const std::optional<SymInt>& total) {
  require_rank(padded, 2, INT64_MAX, "the padded tensor");
  only_offsets(offsets);
  const SymInt rows = total ? *total : data_dependent_size(0);
  const SizesRef features = trailing(padded, padded.dim() - 2);
  return dense(concat(rows, features), padded.scalar_type());
}

void require_packed_outs(const Out& out, const Tensor& input, const Tensor& lengths) {
  require_same_device(out[0], input);
  require_same_device(out[1], lengths);
  require_same_dtype(out[0], input);
  require_dtype(out[1], at::kLong, "out1");
}

}  // namespace

FAKECHECK_RULES(recurrent) {
  rule("mkldnn_rnn_layer", mkldnn_rnn_layer);
  rule("mkldnn_rnn_layer_backward", mkldnn_rnn_layer_backward);
  rule("_jagged_to_padded_dense_forward", jagged_to_padded);
  rule("_padded_dense_to_jagged_forward", padded_to_jagged);
  rule("_pack_padded_sequence", pack_padded_sequence).mixed_devices();
  checked("_pack_padded_sequence.out").mixed_devices().check(require_packed_outs);
}

}  // namespace fakecheck::fake
