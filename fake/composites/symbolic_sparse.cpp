// Constructors of sparse tensors, for parts with symbolic sizes. LibTorch's kernels ask for plain ones.
#include <ATen/Context.h>
#include <ATen/ops/sparse_compressed_tensor.h>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/layers.h"
#include "fake/tensor/sparse.h"

namespace fakecheck::fake {
namespace {

using OptionalDtype = std::optional<ScalarType>;
using OptionalLayout = std::optional<at::Layout>;
using OptionalDevice = std::optional<c10::Device>;
using OptionalBool = std::optional<bool>;

/// Whether a constructor with these options takes `parts` as they are, and looks at none of their values.
bool takes_plainly(const Tensors& parts, OptionalDtype dtype, OptionalDevice device, OptionalBool pins) {
  const c10::Device wanted = device.value_or(at::kCPU);
  const auto is_there = [&](const Tensor& part) {
    return is_fake(part) && part.device() == parts.back().device() && part.device().type() == wanted.type() &&
           (!wanted.has_index() || part.device() == wanted);
  };
  return std::ranges::all_of(parts, is_there) && !pins.value_or(false) &&
         !at::globalContext().checkSparseTensorInvariants() &&
         parts.back().scalar_type() == dtype.value_or(c10::get_default_dtype_as_scalartype());
}

bool are_natural(SizesRef sizes) {
  return std::ranges::all_of(sizes, [](const SymInt& size) { return expects(size.sym_ge(0)); });
}

bool is_compressed(OptionalLayout layout) {
  return layout == at::kSparseCsr || layout == at::kSparseCsc || layout == at::kSparseBsr || layout == at::kSparseBsc;
}

bool is_blocked(OptionalLayout layout) { return layout == at::kSparseBsr || layout == at::kSparseBsc; }

int64_t compressed_dim(OptionalLayout layout) { return layout == at::kSparseCsr || layout == at::kSparseBsr ? 0 : 1; }

// Mirrors new_with_dims_and_tensor_sparse_symint (SparseTensor.cpp).
Answer coo_of_parts(int64_t sparse_dim, int64_t dense_dim, const Sizes& sizes, const Tensor& indices,
                    const Tensor& values, OptionalDtype dtype, OptionalLayout layout, OptionalDevice device,
                    OptionalBool pins, OptionalBool coalesced) {
  if (layout != at::kSparse || !takes_plainly({indices, values}, dtype, device, pins) ||
      indices.scalar_type() != at::kLong || sparse_dim < 0 || dense_dim != values.dim() - 1 || dense_dim < 0 ||
      sparse_dim != std::ssize(sizes) - dense_dim)
    return std::nullopt;
  const SymInt count = values.sym_size(0);
  if (!are_natural(sizes) || !has_sizes(indices, {sparse_dim, count}) ||
      !has_sizes(values, concat(count, SizesRef(sizes).slice(sparse_dim))))
    return std::nullopt;
  return sparse_with_symbols(at::kSparse, sizes, {indices.tensor_data(), values.tensor_data()},
                             coalesced ? *coalesced : TORCH_GUARD_OR_FALSE(count.sym_lt(2)));
}

/// The kernels read the number of sparse dimensions from the indices. Once that is assumed, they do the rest.
Answer require_index_rows(const Tensor& indices, const Tensor& values, const Sizes& sizes) {
  if (indices.dim() != 2 || hint_of(indices.sym_size(0))) return std::nullopt;
  const int64_t sparse_dim = std::ssize(sizes) - std::max<int64_t>(values.dim() - 1, 0);
  require(indices.sym_size(0).sym_eq(sparse_dim), "expected {} rows of indices, but got {}", sparse_dim, indices);
  return std::nullopt;
}

// Mirrors _sparse_compressed_tensor_unsafe_symint (SparseCsrTensor.cpp).
Answer compressed_of_parts(const Tensor& compressed, const Tensor& plain, const Tensor& values, const Sizes& sizes,
                           OptionalDtype dtype, OptionalLayout layout, OptionalDevice device, OptionalBool pins) {
  require(values.device().type() == device.value_or(at::kCPU).type(),
          "the values {} are on another device than the result", values);
  if (!is_compressed(layout) || !takes_plainly({compressed, plain, values}, dtype, device, pins) || !are_natural(sizes))
    return std::nullopt;
  return sparse_with_symbols(*layout, sizes, {compressed, plain, values}, /*coalesced=*/false);
}

// Mirrors _estimate_sparse_compressed_tensor_size (SparseCsrTensor.cpp), which reads the plain indices if there are
// any.
Answer compressed_without_elements(const Tensor& compressed, const Tensor& plain, const Tensor& values,
                                   OptionalDtype dtype, OptionalLayout layout, OptionalDevice device,
                                   OptionalBool pins) {
  const int64_t batch = compressed.dim() - 1;
  const int64_t dense = values.dim() - batch - (is_blocked(layout) ? 3 : 1);
  if (batch < 0 || dense < 0 || plain.dim() != compressed.dim() || !kInts.has(plain.scalar_type()) || !is_empty(plain))
    return std::nullopt;
  const int64_t dim = compressed_dim(layout);
  const SymInt block = is_blocked(layout) ? values.sym_size(batch + 1 + dim).max(1) : 1;
  const Sizes matrix = with_size({0, 0}, dim, (compressed.sym_size(-1) - 1).max(0) * block);
  const Sizes sizes = concat(concat(leading(compressed, 1), matrix), trailing(values, dense));
  return compressed_of_parts(compressed, plain, values, sizes, dtype, layout, device, pins);
}

/// These call that kernel without the dispatcher.
template <at::Layout kLayout>
Answer named_without_elements(const Tensor& compressed, const Tensor& plain, const Tensor& values, OptionalDtype dtype,
                              OptionalLayout layout, OptionalDevice device, OptionalBool pins) {
  if (layout.value_or(kLayout) != kLayout) return std::nullopt;
  if (!is_empty(plain)) return std::nullopt;
  return at::sparse_compressed_tensor(compressed, plain, values, dtype, kLayout, device, pins);
}

/// Stands for the layout that an argument gives.
constexpr at::Layout kAnyLayout = at::kStrided;

/// Only the indices' values are checked against the count, and nothing against the dense sizes. So LibTorch's kernel
/// gets parts that have one element, and the sizes that `size` calls for.
template <at::Layout kLayout>
void validate_compressed(const Op& op, Arguments args, Results& results) {
  const Tensor& compressed = args[0].toTensor();
  const Tensor& plain = args[1].toTensor();
  const Tensor& values = args[2].toTensor();
  const Sizes sizes = detail::unbox(args[3], detail::As<Sizes>{});
  const at::Layout layout = kLayout == kAnyLayout ? args[4].toLayout() : kLayout;
  const int64_t batch = compressed.dim() - 1;
  const int64_t block_dims = is_blocked(layout) ? 2 : 0;
  const int64_t dense = std::ssize(sizes) - batch - 2;
  if (batch < 0 || dense < 0 || plain.dim() != batch + 1 || values.dim() != batch + 1 + block_dims + dense ||
      !compressed.is_contiguous() || !plain.is_contiguous() || !has_symbolic_sizes(args))
    return;
  const SizesRef batch_sizes = SizesRef(sizes).slice(0, batch);
  const int64_t dim = compressed_dim(layout);
  Sizes block;
  for (int64_t d = 0; d < block_dims; ++d) {
    const SymInt length = values.sym_size(batch + 1 + d);
    if (hint_of(length)) {
      block.emplace_back(length.guard_int(__FILE__, __LINE__));
      continue;
    }
    // The compressed indices tell the length of a block along their dimension. Along the other, any divisor will do.
    const SymInt lines = d == dim ? (compressed.sym_size(-1) - 1).max(1) : sizes[batch + d].max(1);
    block.push_back(sizes[batch + d] / lines);
    require(d == dim ? length.sym_eq(block.back()) : (sizes[batch + d] % length.max(1)).sym_eq(0),
            "the blocks of {} don't fit the sizes {}", values, sizes);
  }
  const Sizes compressed_sizes = concat(batch_sizes, sizes[batch + dim] / (block.empty() ? 1 : block[dim].max(1)) + 1);
  const Sizes counted = concat(batch_sizes, plain.sym_size(-1));
  if (!has_sizes(compressed, compressed_sizes) || !has_sizes(plain, counted) ||
      !has_sizes(values, concat(counted, trailing(values, block_dims + dense))))
    return;
  const Sizes single = concat(batch_sizes, {is_empty(plain) ? 0 : 1});
  Stack stack = args.vec();
  stack[0] = compressed.new_empty_symint(compressed_sizes);
  stack[1] = plain.new_empty_symint(single);
  stack[2] = values.new_empty_symint(concat(concat(single, block), Sizes(dense, 1)));
  op.callBoxed(stack);
  results.emplace_back(c10::ivalue::Tuple::create(stack));
}

}  // namespace

FAKECHECK_RULES(symbolic_sparse) {
  with_symbols({"_sparse_coo_tensor_with_dims_and_tensors"}, by_function<coo_of_parts>);
  with_symbols({"_sparse_coo_tensor_unsafe", "sparse_coo_tensor.indices_size"}, by_function<require_index_rows>);
  with_symbols({"sparse_compressed_tensor.comp_plain_value_size"}, by_function<compressed_of_parts>);
  with_symbols({"sparse_compressed_tensor.comp_plain_value"}, by_function<compressed_without_elements>);
  with_symbols({"sparse_csr_tensor.crow_col_value"}, by_function<named_without_elements<at::kSparseCsr>>);
  with_symbols({"sparse_csc_tensor.ccol_row_value"}, by_function<named_without_elements<at::kSparseCsc>>);
  with_symbols({"sparse_bsr_tensor.crow_col_value"}, by_function<named_without_elements<at::kSparseBsr>>);
  with_symbols({"sparse_bsc_tensor.ccol_row_value"}, by_function<named_without_elements<at::kSparseBsc>>);
  metadata_with_symbols({"_validate_sparse_compressed_tensor_args"}, validate_compressed<kAnyLayout>);
  metadata_with_symbols({"_validate_sparse_csr_tensor_args"}, validate_compressed<at::kSparseCsr>);
  metadata_with_symbols({"_validate_sparse_csc_tensor_args"}, validate_compressed<at::kSparseCsc>);
  metadata_with_symbols({"_validate_sparse_bsr_tensor_args"}, validate_compressed<at::kSparseBsr>);
  metadata_with_symbols({"_validate_sparse_bsc_tensor_args"}, validate_compressed<at::kSparseBsc>);
}

}  // namespace fakecheck::fake
