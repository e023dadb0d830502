// Composite ops whose kernels touch memory, although the metadata of their results doesn't rest on it. LibTorch takes
// them apart at the autograd keys, before any rule could answer, so they are replaced there for fake tensors alone.
#include <ATen/core/Reduction.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/ctc_loss_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/max_pool1d_with_indices.h>
#include <torch/library.h>

#include <span>

#include "fake/mode.h"
#include "fake/replaced.h"
#include "fake/rules/layers.h"
#include "fake/tensor.h"
#include "fake/values.h"

namespace fakecheck::fake {
namespace {

using Stack = torch::jit::Stack;
using Op = c10::OperatorHandle;
/// Changes the arguments, which are at the end of `stack`, and calls the op's own kernel; or answers without it.
using Replacement = void (*)(const Op& op, Stack& stack, std::span<c10::IValue> args);

void decompose(const Op& op, Stack& stack) {
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
}

void answer_with(Tensor result, Stack& stack, size_t arguments) {
  torch::jit::drop(stack, arguments);
  stack.emplace_back(std::move(result));
}

/// Without a gradient to record, the CPU pools in the composite itself, into a row-major tensor.
void max_pool1d(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor& self = args[0].toTensor();
  if (!self.is_cpu() || (self.requires_grad() && at::GradMode::is_enabled())) return decompose(op, stack);
  require_dtype(self, kFloats, "the input of max_pool1d");
  const auto ints = [&](size_t index) { return args[index].toIntVector(); };
  const auto [pooled, indices] =
      at::max_pool1d_with_indices(self, ints(1), ints(2), ints(3), ints(4), args[5].toBool());
  answer_with(self.new_empty_symint(pooled.sym_sizes()), stack, args.size());
}

/// The longest loop that a composite kernel gets to run. A short stretch of a longer one gives the same metadata.
constexpr int64_t kLongestLoop = 1 << 16;

/// `tensor`, which is row-major, with `size` slices like its first.
Tensor lengthened(const Tensor& tensor, const SymInt& size) {
  return tensor.narrow(0, 0, 1).expand_symint(with_size(tensor.sym_sizes(), 0, size)).contiguous();
}

/// The first hidden state, of which the composite makes a view for each layer before it counts them. The number of
/// layers is three arguments on.
Tensor hidden_state(std::span<c10::IValue> args, size_t position) {
  Tensor hidden = args[position].isTensor() ? args[position].toTensor() : args[position].toTensorVector().at(0);
  const int64_t layers = args[position + 3].toInt();
  require(hidden.dim() == 0 || hidden.sym_size(0).maybe_as_int().value_or(0) / 2 <= layers,
          "{} has more states than {} layers take", hidden, layers);
  return hidden;
}

/// The composite takes one step at a time.
void network(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  hidden_state(args, 1);
  const int64_t time = args.back().toBool() ? 1 : 0;
  const Tensor input = args[0].toTensor();
  if (input.dim() != 3 || input.sym_size(time).maybe_as_int().value_or(0) <= kLongestLoop) return decompose(op, stack);
  args[0] = input.transpose(0, time).narrow(0, 0, 2).transpose(0, time);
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
  if (args[2].isTensor() && args[2].toTensor().sym_numel().maybe_as_int().value_or(0) > kLongestLoop) {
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
  const auto lengths = [&](const c10::IValue& given, int64_t total) {
    if (!given.isTensor()) return given.toIntVector();
    require_dtype(given.toTensor(), kInts, "the lengths of ctc_loss");
    return spread(total, given.toTensor().numel());
  };
  const bool averages = args[5].toInt() == at::Reduction::Mean;
  const Tensor loss = at::compositeimplicitautograd::ctc_loss(
      log_probs, targets, lengths(args[2], 0), lengths(args[3], targets.dim() == 1 ? targets.numel() : 0),
      args[4].toInt(), averages ? int64_t{at::Reduction::None} : args[5].toInt(), args[6].toBool());
  answer_with(averages ? loss.mean() : loss, stack, args.size());
}

/// Runs the composite with a real tensor of batch sizes in place of `argument`. It begins with `batch`, adds up
/// to `total`, and has as many steps as the fake one. Any such sizes give results with the same metadata.
/// Of too many steps, only the first is taken, on as many rows of `data`.
void with_batch_sizes(const Op& op, Stack& stack, c10::IValue& data, c10::IValue& argument, int64_t batch) {
  const int64_t total = data.toTensor().size(0);
  const Tensor& given = argument.toTensor();
  if (!is_fake(given)) return decompose(op, stack);
  require(given.dim() == 1 && given.numel() > 0 && given.is_cpu() && given.scalar_type() == at::kLong,
          "batch_sizes must be a vector of i64 on the CPU, but is {}", given);
  const int64_t steps = given.numel();
  require(batch <= total && (total == 0 || (total - 1) / steps < batch), "{} steps of at most {} can't have {} rows",
          steps, batch, total);
  if (steps > kLongestLoop) data = data.toTensor().narrow(0, 0, batch);
  std::vector<int64_t> sizes = spread(total - batch, steps > kLongestLoop ? 0 : steps - 1);
  sizes.insert(sizes.begin(), batch);
  argument = at::from_blob(sizes.data(), {std::ssize(sizes)}, at::kLong);
  decompose(op, stack);
}

void packed_network(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const bool shortened = is_fake(args[1].toTensor()) && args[1].toTensor().numel() > kLongestLoop;
  const int64_t total = args[0].toTensor().size(0);
  with_batch_sizes(op, stack, args[0], args[1], hidden_state(args, 2).size(1));
  c10::IValue& output = torch::jit::peek(stack, 0, op.schema().returns().size());
  if (shortened) output = lengthened(output.toTensor(), total);
}

void packing_backward(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const int64_t batch = args[1].toIntVector().at(args[3].toBool() ? 0 : 1);
  const int64_t time = args[1].toIntVector().at(args[3].toBool() ? 1 : 0);
  require(args[2].toTensor().sym_numel() <= time, "{} has more than {} steps", args[2].toTensor(), time);
  with_batch_sizes(op, stack, args[0], args[2], batch);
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
  if (!batch) return decompose(op, stack);
  require_fits(args[3].toScalar(), data.scalar_type());
  const Sizes sizes =
      concat({total_length > 0 ? total_length : batch_sizes.sym_numel(), *batch}, trailing(data, data.dim() - 1));
  const Tensor padded = data.select(0, 0).expand_symint(sizes).clone(MemoryFormat::Contiguous);
  answer_with(args[2].toBool() ? padded.transpose(0, 1) : padded, stack, args.size());
  stack.emplace_back(batch_sizes.new_empty_symint({*batch}));
}

/// The composite builds a grid of the output's size, from a literal where that is 1, and multiplies it by the gradient.
void affine_grid_backward(const Op& /*op*/, Stack& stack, std::span<c10::IValue> args) {
  const Tensor& grad = args[0].toTensor();
  const Sizes sizes = detail::unbox(args[1], detail::As<Sizes>{});
  require(sizes.size() == 4 || sizes.size() == 5, "the size of an affine grid must have 4 or 5 elements: {}", sizes);
  const SizesRef extent = SizesRef(sizes).slice(2);
  const int64_t spatial = std::ssize(extent);
  require_sizes(grad, concat(concat(sizes[0], extent), {spatial}), "the gradient of an affine grid");
  require_grid_points(extent, grad.scalar_type());
  const Tensor grid = grad.new_empty_symint({sizes[0], spatial + 1, product(extent)});
  answer_with(grid.bmm(grad.reshape_symint({sizes[0], product(extent), spatial})).transpose(1, 2), stack, args.size());
}

/// The composite clamps the elements where they lie.
void saturate_weight(const Op& /*op*/, Stack& /*stack*/, std::span<c10::IValue> args) {
  require_dtype(args[0].toTensor(), at::kFloat, "the weight to saturate");
  require_rank(args[0].toTensor(), 2, INT64_MAX, "the weight to saturate");
}

void choose_range(const Op& /*op*/, Stack& stack, std::span<c10::IValue> args) {
  const Tensor input = args[0].toTensor();
  require_dtype(input, at::kFloat, "the input of choose_qparams_optimized");
  require(args[1].toInt() > 0 && args[1].toInt() <= input.sym_numel(), "{} doesn't have {} elements", input,
          args[1].toInt());
  answer_with(input.new_empty({1}), stack, args.size());
  stack.emplace_back(input.new_empty({1}));
}

/// The rows that stay rest on the mask, but the composite reads it before it looks at the dtype.
void prune_rows(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor weight = args[0].toTensor();
  const Tensor& mask = args[1].toTensor();
  const ScalarType index = args[2].toScalarType();
  require_dtype(weight, kReals, "the weight to prune");
  const bool is_valid = weight.dim() == 2 && mask.sym_numel() == weight.sym_size(0) &&
                        mask.scalar_type() == at::kBool && (index == at::kInt || index == at::kLong);
  const auto kept = is_valid ? size_read_from(mask, op.schema().name(), 0, weight.sym_size(0)) : std::nullopt;
  if (!kept) return decompose(op, stack);
  answer_with(weight.new_empty_symint({*kept, weight.sym_size(1)}), stack, args.size());
  stack.emplace_back(weight.new_empty_symint({weight.sym_size(0)}, index));
}

/// The composite reads the split points before it looks at the dimension. An empty one splits alike at any points.
void split_at_tensor(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor self = args[0].toTensor();
  const Tensor points = args[1].toTensor();
  const int64_t dim = args[2].toInt();
  require_rank(self, 1, INT64_MAX, "the tensor to split");
  const SymInt size = size_at(self, dim);
  if (points.dim() != 1 || points.scalar_type() != at::kLong || !points.is_cpu()) return decompose(op, stack);
  Tensors pieces;
  SymInt start = 0;
  for (int64_t i = 0; i < points.numel(); ++i) {
    const auto end = size == 0 ? std::optional<SymInt>(0) : size_read_from(points, op.schema().name(), 0, size);
    if (!end) return decompose(op, stack);
    pieces.push_back(self.slice_symint(dim, std::exchange(start, *end), end));
  }
  pieces.push_back(self.slice_symint(dim, start));
  torch::jit::drop(stack, args.size());
  stack.emplace_back(pieces);
}

/// The composite reads the largest indices before it counts the values.
void coo_from_indices(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor& indices = args[0].toTensor();
  const Tensor& values = args[1].toTensor();
  require_rank(indices, 2, 2, "indices");
  require(indices.sym_size(1) == size_at(values, 0), "{} doesn't have a column for each of {}", indices, values);
  decompose(op, stack);
}

/// The composite reads the sizes, but few of them, or a single element, leave no choice.
void reshape_from_tensor(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor& self = args[0].toTensor();
  const Tensor& shape = args[1].toTensor();
  require_rank(shape, 1, 1, "the shape");
  require_dtype(shape, at::kLong, "the shape");
  if (!is_fake(shape) || storage_of(shape).is_constant()) return decompose(op, stack);
  if (shape.sym_numel() <= 1 || self.sym_numel() == 1)
    return answer_with(self.reshape_symint(Sizes(shape.numel(), self.sym_numel())), stack, args.size());
  // Whether any other tensor must be copied rests on the sizes.
  if (!self.is_contiguous()) refuse_dynamic_shape();
  Sizes sizes;
  for (int64_t d = 0; d < shape.numel(); ++d) {
    const auto size = is_empty(self) ? size_read_from(shape, op.schema().name(), 0)
                                     : size_read_from(shape, op.schema().name(), 1, self.sym_numel());
    if (!size) refuse_dynamic_shape();
    sizes.push_back(*size);
  }
  require(product(sizes).sym_eq(self.sym_numel()), "sizes {} don't hold the elements of {}", sizes, self);
  answer_with(self.as_strided_symint(sizes, dense_strides(sizes)), stack, args.size());
}

/// These kernels put tensors together without the dispatcher, so a trace needs the call whole.
void keep_whole(const Op& op, Stack& stack, std::span<c10::IValue> /*args*/) { decompose(op, stack); }

/// The composite prints the values of a tensor that it rejects.
void meshgrid(const Op& op, Stack* stack) {
  each_tensor_in(torch::jit::last(*stack, op.schema().arguments().size()), [](const Tensor& tensor) {
    if (is_fake(tensor)) require_rank(tensor, 0, 1, "each tensor of a meshgrid");
  });
  decompose(op, *stack);
}

template <Replacement kReplacement>
void if_fake(const Op& op, Stack* stack) {
  const std::span args = std::span(*stack).last(op.schema().arguments().size());
  call_replaced(op, *stack, [&] { kReplacement(op, *stack, args); });
}

template <Replacement kReplacement>
void replace(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names)
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&if_fake<kReplacement>>());
}

void replace_composites(torch::Library& library) {
  replace<max_pool1d>(library, {"max_pool1d"});
  for (const char* name : {"meshgrid", "meshgrid.indexing"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&meshgrid>());
  replace<ctc_loss>(library, {"ctc_loss.IntList", "ctc_loss.Tensor"});
  replace<network>(library, {"lstm.input", "gru.input", "rnn_relu.input", "rnn_tanh.input"});
  replace<packed_network>(library, {"lstm.data", "gru.data", "rnn_relu.data", "rnn_tanh.data"});
  replace<packing_backward>(library, {"_pack_padded_sequence_backward"});
  replace<pad_packed>(library, {"_pad_packed_sequence"});
  replace<affine_grid_backward>(library, {"affine_grid_generator_backward"});
  replace<split_at_tensor>(library, {"tensor_split.tensor_indices_or_sections"});
  replace<reshape_from_tensor>(library, {"_reshape_from_tensor"});
  replace<coo_from_indices>(library, {"sparse_coo_tensor.indices"});
  replace<prune_rows>(library, {"_rowwise_prune"});
  replace<saturate_weight>(library, {"_saturate_weight_to_fp16"});
  replace<choose_range>(library, {"choose_qparams_optimized"});
  replace<keep_whole>(
      library, {"set_.source_Tensor_storage_offset", "_sparse_compressed_tensor_unsafe", "_sparse_csr_tensor_unsafe",
                "_sparse_csc_tensor_unsafe", "_sparse_bsr_tensor_unsafe", "_sparse_bsc_tensor_unsafe"});
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradCPU, library) { replace_composites(library); }
TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) { replace_composites(library); }
// Inference mode skips the autograd keys.
TORCH_LIBRARY_IMPL(aten, Fake, library) { replace_composites(library); }

}  // namespace fakecheck::fake
