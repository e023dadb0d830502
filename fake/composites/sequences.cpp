// Composite ops on sequences, whose kernels loop over the steps or read the lengths.
#include <ATen/core/Reduction.h>
#include <ATen/ops/ctc_loss_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/from_blob.h>

#include "fake/composites/with_symbols.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/mode.h"
#include "fake/rules/cuda/cudnn.h"
#include "fake/rules/support/layers.h"
#include "fake/rules/support/overloads.h"

namespace fakecheck::fake {
namespace {

/// The longest loop that a composite kernel gets to run. A short stretch of a longer one gives the same metadata.
constexpr int64_t kLongestLoop = 1 << 16;

/// Whether a loop of `count` steps is to be cut short. Running it would specialise a symbol.
bool is_long(const SymInt& count) { return count.maybe_as_int().value_or(INT64_MAX) > kLongestLoop; }

/// `tensor`, which is row-major, with `size` slices like its first.
Tensor lengthened(const Tensor& tensor, const SymInt& size) {
  return tensor.narrow(0, 0, 1).expand_symint(with_size(tensor.sym_sizes(), 0, size)).contiguous();
}

/// A sequence that repeats `step`, and stands in for one of `count` steps. The second step takes what the first gives.
Tensor few_steps(const Tensor& step, const SymInt& count) {
  return step.expand_symint(concat({hint_of(count) && count > 1 ? 2 : 1}, step.sym_sizes()));
}

/// The first hidden state, of which the composite makes a view for each layer before it counts them. The number of
/// layers is three arguments on, and whether they run both ways is six.
Tensor hidden_state(std::span<c10::IValue> args, size_t position) {
  const c10::IValue& states = args[position];
  if (states.isList())
    require(states.toListRef().size() == 2, "expected hx to hold 2 tensors, but got {}", states.toListRef().size());
  Tensor hidden = states.isList() ? states.toListRef().front().toTensor() : states.toTensor();
  const int64_t layers = args[position + 3].toInt();
  require(hidden.dim() == 0 || hidden.sym_size(0).maybe_as_int().value_or(0) / 2 <= layers,
          "{} has more states than {} layers take", hidden, layers);
  const int64_t directions = args[position + 6].toBool() ? 2 : 1;
  each_tensor(states, [&](const Tensor& each) {
    if (each.dim() == 0 || hint_of(each.sym_size(0))) return;
    require(each.sym_size(0).sym_eq(product({layers, directions})), "{} doesn't have a state for each layer", each);
  });
  return hidden;
}

/// The composites of a GRU and an LSTM cut their gates in three or four, and read them all without counting them.
/// `args` start with the hidden state, the parameters, and whether those have biases.
void require_gates(const Op& op, std::span<c10::IValue> args) {
  const bool is_lstm = args[0].isList();
  const Tensor state = is_lstm ? args[0].toListRef().back().toTensor() : args[0].toTensor();
  if ((!is_lstm && op.schema().name() != "aten::gru") || state.dim() == 0) return;
  const int64_t gates = is_lstm ? 4 : 3;
  const size_t with_gates = args[2].toBool() ? 4 : 2;
  const Tensor hidden = is_lstm ? args[0].toListRef().front().toTensor() : state;
  const bool projects = hidden.dim() > 0 && hidden.sym_size(-1) != state.sym_size(-1);
  const c10::ArrayRef<c10::IValue> weights = args[1].toListRef();
  for (size_t i = 0; i < weights.size(); ++i) {
    const Tensor& weight = weights[i].toTensor();
    if (weight.dim() == 0 || (projects && i % (with_gates + 1) == with_gates)) continue;
    // Where it holds by the hints, its guard lets the composite see that the chunks are even.
    const bool has_all = expects(weight.sym_size(0).sym_eq(state.sym_size(-1) * gates));
    require(has_all || hint_of(weight.sym_size(0)), "expected {} gates for {}, but got {}", gates, state, weight);
  }
}

/// The composite takes one step at a time.
void network(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  if (answered_by_cudnn_rnn(op, stack)) return;
  hidden_state(args, 1);
  require_gates(op, args.subspan(1));
  const int64_t time = args.back().toBool() ? 1 : 0;
  const Tensor input = args[0].toTensor();
  if (input.dim() != 3 || !is_long(input.sym_size(time))) return decompose(op, stack);
  args[0] = few_steps(input.select(time, 0), input.sym_size(time)).transpose(0, time);
  decompose(op, stack);
  c10::IValue& output = torch::jit::peek(stack, 0, op.schema().returns().size());
  output = lengthened(output.toTensor().transpose(0, time), input.sym_size(time)).transpose(0, time);
}

/// `count` numbers that add up to `total`, as even as can be, and the larger ones first.
std::vector<int64_t> spread(int64_t total, int64_t count) {
  std::vector<int64_t> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = total / count + (i < total % count ? 1 : 0);
  return numbers;
}

/// The composite makes a tensor of the lengths to divide the mean by, or reads them from one. No lengths change the
/// sizes of the loss, so any valid ones stand in for those that are unknown.
void ctc_loss(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor log_probs = args[0].toTensor();
  const Tensor targets = args[1].toTensor();
  if (args[2].isTensor() && (is_long(args[2].toTensor().sym_numel()) || is_long(args[3].toTensor().sym_numel()))) {
    require_rank(log_probs, 3, 3, "log_probs");
    const SymInt batch = log_probs.sym_size(1);
    const bool reduces = args[5].toInt() != at::Reduction::None;
    require(targets.dim() != 2 || targets.sym_size(0) == batch, "{} doesn't have a row for each of {}", targets, batch);
    args[0] = log_probs.narrow(1, 0, 1);
    args[1] = targets.narrow(0, 0, targets.dim() == 2 ? 1 : 0);
    for (c10::IValue& each : args.subspan(2, 2)) each = each.toTensor().reshape_symint({batch}).narrow(0, 0, 1);
    ctc_loss(op, stack, args);
    if (!reduces) stack.back() = lengthened(stack.back().toTensor(), batch);
    return;
  }
  if (args[2].isTensor() && targets.dim() == 1 && !targets.sym_numel().maybe_as_int()) {
    args[1] = targets.narrow(0, 0, 0);
    return ctc_loss(op, stack, args);
  }
  const auto lengths = [&](const c10::IValue& given, int64_t total) {
    if (!given.isTensor()) return given.toIntVector();
    require_dtype(given.toTensor(), kInts, "the lengths of ctc_loss");
    return spread(total, given.toTensor().numel());
  };
  const bool averages = args[5].toInt() == at::Reduction::Mean;
  const Tensor loss = at::compositeimplicitautograd::ctc_loss(
      log_probs, targets, lengths(args[2], 0),
      lengths(args[3], args[3].isTensor() && targets.dim() == 1 ? targets.numel() : 0), args[4].toInt(),
      averages ? int64_t{at::Reduction::None} : args[5].toInt(), args[6].toBool());
  answer_with(averages ? loss.mean() : loss, stack, args.size());
}

void run_on_steps(const Op& op, Stack& stack) {
  const bool is_network = op.schema().overload_name() == "data";
  if (!is_network || !answered_by_cudnn_rnn(op, stack)) decompose(op, stack);
}

void require_batch_sizes(const Tensor& given) {
  require(
      given.dim() == 1 && expects(given.sym_numel().sym_gt(0)) && given.is_cpu() && given.scalar_type() == at::kLong,
      "batch_sizes must be a vector of i64 on the CPU, but is {}", given);
}

/// Runs the composite with a real tensor of batch sizes in place of `argument`. It begins with `batch`, adds up
/// to `total`, and has as many steps as the fake one. Any such sizes give results with the same metadata.
/// Of too many steps, only the first is taken, on as many rows of `data`. Returns whether they were too many.
bool with_batch_sizes(const Op& op, Stack& stack, c10::IValue& data, c10::IValue& argument, int64_t batch) {
  const int64_t total = data.toTensor().size(0);
  const Tensor& given = argument.toTensor();
  if (!is_fake(given)) {
    run_on_steps(op, stack);
    return false;
  }
  require_batch_sizes(given);
  const int64_t steps = given.numel();
  require(batch <= total && (total == 0 || (total - 1) / steps < batch), "{} steps of at most {} can't have {} rows",
          steps, batch, total);
  const bool shortened = steps > kLongestLoop;
  if (shortened) data = data.toTensor().narrow(0, 0, batch);
  std::vector<int64_t> sizes = spread(total - batch, shortened ? 0 : steps - 1);
  sizes.insert(sizes.begin(), batch);
  argument = at::from_blob(sizes.data(), {std::ssize(sizes)}, at::kLong);
  run_on_steps(op, stack);
  return shortened;
}

/// Answers a packed call by its first step, as a call on a short sequence.
void by_first_step(const Op& op, Stack& stack, std::span<c10::IValue> args, const SymInt& batch) {
  const Tensor data = args[0].toTensor();
  const Tensor& batch_sizes = args[1].toTensor();
  require_batch_sizes(batch_sizes);
  const SymInt total = data.sym_size(0);
  const SymInt steps = batch_sizes.sym_numel();
  require(batch.sym_le(total) & total.sym_le(steps * batch), "{} steps of at most {} can't have {} rows", steps, batch,
          total);
  Stack step(args.begin() + 1, args.end());
  step.front() = few_steps(data.narrow_symint(0, 0, batch), steps);
  step.emplace_back(/*batch_first=*/false);
  overload_named(op.schema().name() + ".input").callBoxed(step);
  step.front() = lengthened(step.front().toTensor().select(0, 0), total);
  answer_with_all(step, stack, args.size());
}

void packed_network(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor data = args[0].toTensor();
  const Tensor hidden = hidden_state(args, 2);
  require_gates(op, args.subspan(2));
  const bool has_rows = data.dim() == 2 && !is_empty(data) && hidden.dim() == 3 && !is_empty(hidden);
  // With mixed dtypes, a product of rows and one of a sequence are not valid alike.
  bool has_one_dtype = true;
  each_tensor(args[3], [&](const Tensor& weight) { has_one_dtype = has_one_dtype && weight.dtype() == data.dtype(); });
  if (has_rows && has_one_dtype && is_fake(args[1].toTensor()) &&
      has_symbolic_sizes(torch::jit::last(stack, args.size())))
    return by_first_step(op, stack, args, hidden.sym_size(1));
  const int64_t total = data.size(0);
  const bool shortened = with_batch_sizes(op, stack, args[0], args[1], hidden.size(1));
  c10::IValue& output = torch::jit::peek(stack, 0, op.schema().returns().size());
  if (shortened) output = lengthened(output.toTensor(), total);
}

void packing_backward(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  Sizes sizes = detail::unbox(args[1], detail::As<Sizes>{});
  require(sizes.size() >= 2, "expected input_size to have at least 2 elements, but got {}", sizes);
  const bool batch_first = args[3].toBool();
  if (batch_first) std::swap(sizes[0], sizes[1]);
  const Tensor grad = args[0].toTensor();
  const Tensor batch_sizes = args[2].toTensor();
  require(batch_sizes.sym_numel().sym_le(sizes[0]), "{} has more than {} steps", batch_sizes, sizes[0]);
  if (grad.dim() == 0 || is_empty(grad) || !has_symbolic_sizes(torch::jit::last(stack, args.size()))) {
    with_batch_sizes(op, stack, args[0], args[2], sizes[1].guard_int(__FILE__, __LINE__));
    return;
  }
  require_batch_sizes(batch_sizes);
  const Tensor padded = grad.new_zeros_symint(sizes);
  padded.select(0, 0).copy_(grad.narrow(0, 0, 1));
  answer_with(batch_first ? padded.transpose(0, 1) : padded, stack, args.size());
}

/// The number of sequences is the first batch size.
void pad_packed(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor data = args[0].toTensor();
  const Tensor batch_sizes = args[1].toTensor();
  const int64_t total_length = args[4].toInt();
  const bool is_valid = data.dim() > 0 && data.sym_size(0) > 0 && batch_sizes.dim() == 1 && !is_empty(batch_sizes) &&
                        batch_sizes.is_cpu() && batch_sizes.scalar_type() == at::kLong &&
                        (total_length <= 0 || batch_sizes.sym_numel() <= total_length);
  const auto batch = is_valid ? size_read_from(batch_sizes, op.schema().name(), 0, data.sym_size(0)) : std::nullopt;
  if (is_valid) require_fits(args[3].toScalar(), data.scalar_type());
  if (!batch) return decompose(op, stack);
  const Sizes sizes =
      concat({total_length > 0 ? total_length : batch_sizes.sym_numel(), *batch}, trailing(data, data.dim() - 1));
  const Tensor padded = data.select(0, 0).expand_symint(sizes).clone(MemoryFormat::Contiguous);
  answer_with(args[2].toBool() ? padded.transpose(0, 1) : padded, stack, args.size());
  stack.emplace_back(batch_sizes.new_empty_symint({*batch}));
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  replace(library, {"ctc_loss.IntList", "ctc_loss.Tensor"}, ctc_loss);
  replace(library, {"lstm.input", "gru.input", "rnn_relu.input", "rnn_tanh.input"}, network);
  replace(library, {"lstm.data", "gru.data", "rnn_relu.data", "rnn_tanh.data"}, packed_network);
  replace(library, {"_pack_padded_sequence_backward"}, packing_backward);
  replace(library, {"_pad_packed_sequence"}, pad_packed);
}

}  // namespace fakecheck::fake
