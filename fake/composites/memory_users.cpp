// Composite ops whose kernels touch memory, although the metadata of their results doesn't rest on it.
#include <ATen/core/grad_mode.h>
#include <ATen/ops/max_pool1d_with_indices.h>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/takeover.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/mode.h"
#include "fake/rules/support/layers.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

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
  forget_values(args[0].toTensor());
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
  answer_with(pieces, stack, args.size());
}

/// The composite reads the largest indices before it counts the values.
void coo_from_indices(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor& indices = args[0].toTensor();
  const Tensor& values = args[1].toTensor();
  require_rank(indices, 2, 2, "indices");
  require_same_device(indices, values);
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

/// The composite reads the repeats before it looks at their device, or at the dtype.
void repeat_by_tensor(const Op& op, Stack* stack) {
  const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
  const Tensor& self = args[0].toTensor();
  if (is_fake(self)) require_same_device(self, args[1].toTensor());
  // Before 2.14, `index_select` lacks these dtypes for a vector.
  const bool selects_from_vector = args[2].isNone() || self.dim() <= 1;
  if (!torch_since(14) && self.is_cpu() && selects_from_vector) require_dtype(self, ~kWideUnsigned, "self");
  decompose(op, *stack);
}

/// For a composite that reads values before it looks at the devices, so that its refusal may hide an invalid call.
void on_one_device(const Op& op, Stack* stack) {
  Tensors tensors;
  each_tensor_in(torch::jit::last(*stack, op.schema().arguments().size()), [&](const Tensor& tensor) {
    if (is_fake(tensor) && tensor.dim() > 0) tensors.push_back(tensor);
  });
  try {
    decompose(op, *stack);
  } catch (const c10::Error& error) {
    if (!refusal_in(error)) throw;
    for (const Tensor& each : tensors) require_same_device(each, tensors.front());
    throw;
  }
}

/// The composite makes its result without the dispatcher.
void with_fake_number(const Op& op, Stack* stack) {
  const Tensor model = torch::jit::peek(*stack, 0, op.schema().arguments().size()).toTensor();
  decompose(op, *stack);
  const Tensor number = stack->back().toTensor();
  if (!is_fake(number)) stack->back() = constant_from(number, *mode_of(model));
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  replace(library, {"max_pool1d"}, max_pool1d);
  step_in(library, {"meshgrid", "meshgrid.indexing"}, meshgrid);
  step_in(library, {"_test_ambiguous_defaults.a", "_test_ambiguous_defaults.b"}, with_fake_number);
  step_in(library, {"repeat_interleave.self_Tensor"}, repeat_by_tensor);
  step_in(library,
          {"cov", "embedding_sparse_backward", "sparse_csr_tensor.crow_col_value", "sparse_csc_tensor.ccol_row_value",
           "sparse_bsr_tensor.crow_col_value", "sparse_bsc_tensor.ccol_row_value"},
          on_one_device);
  replace(library, {"affine_grid_generator_backward"}, affine_grid_backward);
  replace(library, {"tensor_split.tensor_indices_or_sections"}, split_at_tensor);
  replace(library, {"_reshape_from_tensor"}, reshape_from_tensor);
  replace(library, {"sparse_coo_tensor.indices"}, coo_from_indices);
  replace(library, {"_rowwise_prune"}, prune_rows);
  replace(library, {"_saturate_weight_to_fp16"}, saturate_weight);
  replace(library, {"choose_qparams_optimized"}, choose_range);
  replace(library,
          {"set_.source_Tensor_storage_offset", "_sparse_compressed_tensor_unsafe", "_sparse_csr_tensor_unsafe",
           "_sparse_csc_tensor_unsafe", "_sparse_bsr_tensor_unsafe", "_sparse_bsc_tensor_unsafe"},
          keep_whole);
}

}  // namespace fakecheck::fake
