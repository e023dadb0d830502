// Calls on sparse tensors, and calls that make them.
#include "generators/sparse.h"

#include "opinfo/opinfo.h"
#include "samples/sparse.h"

namespace fakecheck::gen {
namespace {

using enum Layout;

Tensor any_sparse(Draw& draw) { return sparse_tensor(draw, sparse_layout(draw)); }
Layout compressed_layout(Draw& draw) { return draw.pick({sparse_csr, sparse_csc, sparse_bsr, sparse_bsc}); }
Layout coo_or_csr(Draw& draw) { return draw.pick({sparse_coo, sparse_csr}); }
Tensor matrix(Draw& draw, Layout layout, int64_t rows, int64_t columns) {
  return sparse_tensor(draw, sparse_matrix(draw, layout, rows, columns));
}

Args unary(Draw& draw) { return {any_sparse(draw)}; }
Args unary_coo(Draw& draw) { return {sparse_tensor(draw, sparse_coo)}; }
Args unary_compressed(Draw& draw) { return {sparse_tensor(draw, compressed_layout(draw))}; }

Args pair_of(Draw& draw, Layout layout) {
  const SparseShape shape = layout == sparse_coo ? sparse_shape(draw, layout) : sparse_matrix(draw, layout, 4, 6);
  return {sparse_tensor(draw, shape), sparse_tensor(draw, shape)};
}

Args with_dim(Draw& draw, Layout layout) {
  const Tensor self = sparse_tensor(draw, layout);
  return {self, draw.dim_of(self)};
}

/// The layout in the overload's name, or any compressed one if it names none.
Layout named_layout(Draw& draw) {
  for (const Layout layout : {sparse_coo, sparse_csr, sparse_csc, sparse_bsr, sparse_bsc}) {
    if (draw.name_has(name_of(layout))) return layout;
  }
  return compressed_layout(draw);
}

/// The parts of a tensor, then its sizes and its options where the overload takes them.
Args from_parts(Draw& draw) {
  const Tensor model = sparse_tensor(draw, named_layout(draw));
  const std::vector<Tensor> parts = parts_of(model);
  Args args(parts.begin(), parts.end());
  if (draw.has("size")) args.emplace_back(model.sizes);
  if (draw.has("dtype")) args.emplace_back(draw.dtype());
  if (draw.has("layout")) args.emplace_back(model.spec->layout);
  return args;
}

/// A dense tensor, or a matrix of another sparse layout.
Tensor convertible(Draw& draw) { return draw.flag() ? matrix(draw, coo_or_csr(draw), 4, 6) : draw.sized({4, 6}); }

void add_construction() {
  op("sparse_coo_tensor.indices sparse_coo_tensor.indices_size _sparse_coo_tensor_unsafe "
     "sparse_compressed_tensor.comp_plain_value sparse_compressed_tensor.comp_plain_value_size "
     "_sparse_compressed_tensor_unsafe "
     "sparse_csr_tensor.crow_col_value sparse_csr_tensor.crow_col_value_size _sparse_csr_tensor_unsafe "
     "_validate_sparse_csr_tensor_args "
     "sparse_csc_tensor.ccol_row_value sparse_csc_tensor.ccol_row_value_size _sparse_csc_tensor_unsafe "
     "_validate_sparse_csc_tensor_args "
     "sparse_bsr_tensor.crow_col_value sparse_bsr_tensor.crow_col_value_size _sparse_bsr_tensor_unsafe "
     "_validate_sparse_bsr_tensor_args "
     "sparse_bsc_tensor.ccol_row_value sparse_bsc_tensor.ccol_row_value_size _sparse_bsc_tensor_unsafe "
     "_validate_sparse_bsc_tensor_args "
     "_validate_sparse_compressed_tensor_args",
     from_parts)
      .trusting("*");
  sparse_op("empty.memory_format zeros", [](Draw& draw) {
    return draw.schema().has_out() ? Args{Shape{2, 3}} : Args{draw.ints(2, 1, 4), draw.dtype(), coo_or_csr(draw)};
  });
  op("_validate_sparse_coo_tensor_args", [](Draw& draw) {
    const int64_t stored = draw.size();
    return Args{draw.indices({2, stored}, 2).trusted(), draw.sized({stored}).trusted(), Shape{2, 2}};
  }).trusting("size");
  op("_validate_compressed_sparse_indices",
     [](Draw& draw) {
       const std::vector<Tensor> parts =
           parts_of(sparse_tensor(draw, {.layout = sparse_csr, .sparse = {4, 4}, .stored = 3}));
       return Args{true, parts[0], parts[1], draw.wrong(6) ? 5 : 4, 4, draw.wrong(6) ? 2 : 3};
     })
      .only({Dtype::f32})
      .trusting("*");
  op("_spdiags", [](Draw& draw) {
    return Args{draw.sized({2, 4}), draw.sized({2}).as(Dtype::i64).holding({0, 3}).trusted(), Shape{4, 4}};
  }).trusting("shape");
  sparse_op("sparse_coo_tensor.size", [](Draw& draw) { return Args{draw.shape(), draw.dtype(), sparse_coo}; });
  sparse_op("_sparse_coo_tensor_with_dims",
            [](Draw& draw) { return Args{2, 1, draw.ints(3, 1, 4), draw.dtype(), sparse_coo}; });
  sparse_op("_sparse_coo_tensor_with_dims_and_tensors", [](Draw& draw) {
    const Tensor model = sparse_tensor(draw, sparse_coo);
    const std::vector<Tensor> parts = parts_of(model);
    return Args{parts[0].size(0), parts[1].rank() - 1, model.sizes, parts[0], parts[1], draw.dtype(), sparse_coo};
  });
  sparse_op("_sparse_compressed_tensor_with_dims", [](Draw& draw) {
    const Layout layout = compressed_layout(draw);
    return Args{draw.between(0, 4), 0,     Shape{4, 6}, is_blocked(layout) ? Shape{2, 2} : Shape{}, Dtype::i64,
                draw.dtype(),       layout};
  });
}

void add_conversion() {
  op("to_sparse _to_sparse to_sparse_csr _to_sparse_csr to_sparse_csc _to_sparse_csc",
     [](Draw& draw) { return Args{draw.tensor({.min_rank = 2, .max_rank = 2, .min_size = 1})}; });
  op("to_sparse.sparse_dim _to_sparse.sparse_dim", [](Draw& draw) {
    const Tensor self = draw.tensor({.min_rank = 1, .min_size = 1});
    return Args{self, draw.between(1, self.rank())};
  });
  op("to_sparse_bsr _to_sparse_bsr to_sparse_bsc _to_sparse_bsc",
     [](Draw& draw) { return Args{draw.sized({4, 6}), draw.ints(2, 1, 2)}; });
  sparse_op("to_dense _to_dense", unary);
  sparse_op("to_sparse _to_sparse to_sparse_csr _to_sparse_csr to_sparse_csc _to_sparse_csc",
            [](Draw& draw) { return Args{convertible(draw)}; });
  sparse_op("to_sparse.sparse_dim _to_sparse.sparse_dim", [](Draw& draw) { return Args{convertible(draw), 2}; });
  sparse_op("to_sparse_bsr _to_sparse_bsr to_sparse_bsc _to_sparse_bsc",
            [](Draw& draw) { return Args{convertible(draw), Shape{2, 2}}; });
  sparse_op("_to_copy", [](Draw& draw) { return Args{any_sparse(draw), draw.some_dtype()}; });
  sparse_op("sparse_mask", [](Draw& draw) {
    const Tensor mask = draw.one_in(3) ? matrix(draw, sparse_csr, 4, 6) : sparse_tensor(draw, sparse_coo);
    return Args{draw.sized(mask.sizes), mask};
  });
  sparse_op("_sparse_mask_projection", [](Draw& draw) { return pair_of(draw, sparse_coo); });
}

void add_structure() {
  sparse_op("_nnz sparse_dim dense_dim values clone empty_like zeros_like zero_ detach is_pinned", unary);
  sparse_op("_dimI _dimV _indices _values indices is_coalesced coalesce _coalesce t", unary_coo);
  sparse_op("crow_indices col_indices ccol_indices row_indices", unary_compressed);
  sparse_op("_coalesced_", [](Draw& draw) { return Args{sparse_tensor(draw, sparse_coo), draw.flag()}; });
  sparse_op("copy_ copy_sparse_to_sparse_ resize_as_sparse_", [](Draw& draw) { return pair_of(draw, sparse_coo); });
  sparse_op("sparse_resize_ sparse_resize_and_clear_",
            [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 4), draw.ints(2, 3, 6), 2, 0}; });
  sparse_op("resize_", [](Draw& draw) { return Args{matrix(draw, sparse_csr, 4, 6), Shape{draw.between(4, 6), 8}}; });
  sparse_op("view_as_complex", [](Draw& draw) { return Args{sparse_tensor(draw, {.sparse = {4, 6}, .dense = {2}})}; });
  sparse_op("unsqueeze", [](Draw& draw) { return with_dim(draw, sparse_coo); });
  sparse_op("transpose.int", [](Draw& draw) { return Args{matrix(draw, sparse_layout(draw), 4, 6), 0, 1}; });
  sparse_op("permute", [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 6), draw.permutation(2)}; });
  sparse_op("_sparse_broadcast_to", [](Draw& draw) { return Args{matrix(draw, sparse_coo, 1, 6), Shape{2, 3, 6}}; });
  sparse_op("select.int", [](Draw& draw) { return Args{matrix(draw, coo_or_csr(draw), 4, 6), draw.between(0, 1), 0}; });
  sparse_op("narrow_copy", [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 6), 0, 0, 2}; });
  sparse_op("index_select", [](Draw& draw) {
    return Args{matrix(draw, sparse_coo, 4, 6), 0, draw.sized({2}).as(Dtype::i64).holding({0, 1})};
  });
  sparse_op("cat", [](Draw& draw) { return Args{Arg::list(pair_of(draw, sparse_coo)), 0}; });
}

void add_arithmetic() {
  sparse_op(
      "abs angle asin asinh atan atanh ceil conj_physical _conj_physical deg2rad erf erfinv expm1 floor frac isinf "
      "isnan isneginf isposinf "
      "log1p neg rad2deg relu round sgn sign signbit sin sinh sqrt tan tanh trunc",
      unary);
  sparse_op("nan_to_num any view_as_real native_norm _sparse_sum", unary_coo);
  sparse_op("sum", unary);
  sparse_op("_sparse_sum.dtype", [](Draw& draw) { return Args{sparse_tensor(draw, sparse_coo), draw.some_dtype()}; });
  sparse_op("_sparse_sum.dim_dtype",
            [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 6), Shape{draw.between(0, 1)}, draw.dtype()}; });
  sparse_op("_sparse_sum_backward", [](Draw& draw) {
    const Tensor self = matrix(draw, sparse_coo, 4, 6);
    if (draw.flag()) return Args{sparse_tensor(draw, {.sparse = {6}}), self, Shape{0}};
    return Args{draw.sized({}), self, Shape{0, 1}};
  });
  sparse_op("linalg_vector_norm norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype native_norm.ScalarOpt_dim_dtype",
            [](Draw& draw) {
              Args args{sparse_tensor(draw, sparse_coo), draw.between(1, 3), Shape{}, false};
              if (draw.has("dtype")) args.emplace_back(draw.schema().find("dtype")->optional ? Arg() : draw.dtype());
              return args;
            });
  sparse_op("threshold_backward", [](Draw& draw) {
    const Tensor self = matrix(draw, coo_or_csr(draw), 4, 6);
    return Args{self, self, 0};
  });
  sparse_op("div.Tensor_mode", [](Draw& draw) {
    return Args{sparse_tensor(draw, sparse_coo), draw.sized({}), draw.any({"floor", "trunc", Arg()})};
  });
  sparse_op("mul.Scalar div.Scalar pow.Tensor_Scalar",
            [](Draw& draw) { return Args{sparse_tensor(draw, coo_or_csr(draw)), 2}; });
  sparse_op("div.Tensor floor_divide",
            [](Draw& draw) { return Args{sparse_tensor(draw, sparse_coo), draw.sized({})}; });
  sparse_op("fill_.Scalar", [](Draw& draw) { return Args{sparse_tensor(draw, compressed_layout(draw)), 1}; });
  sparse_op("normal_", unary_compressed);
  sparse_op("add.Tensor sub.Tensor mul.Tensor", [](Draw& draw) {
    Args args = pair_of(draw, draw.name_has("sub") ? sparse_coo : coo_or_csr(draw));
    if (!draw.name_has("mul") && draw.flag()) args[0] = draw.sized(args[0].tensor->sizes).contiguous();
    return args;
  });
  sparse_op("sum.dim_IntList _sparse_sum.dim",
            [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 6), Shape{draw.between(0, 1)}}; });
  sparse_op("_sparse_csr_sum.dim_dtype _sparse_csr_prod.dim_dtype",
            [](Draw& draw) { return Args{matrix(draw, sparse_csr, 4, 6), Shape{draw.between(0, 1)}, true}; });
  sparse_op("_sparse_softmax _sparse_log_softmax", [](Draw& draw) {
    Args args = with_dim(draw, sparse_coo);
    args.emplace_back(false);
    return args;
  });
  sparse_op("_sparse_softmax_backward_data _sparse_log_softmax_backward_data", [](Draw& draw) {
    const Tensor output = sparse_tensor(draw, {.sparse = {4, 6}, .coalesced = true});
    return Args{output, output, draw.dim_of(output), output};
  });
  sparse_op("_sparse_softmax.int _sparse_log_softmax.int", [](Draw& draw) { return with_dim(draw, sparse_coo); });
}

Args product(Draw& draw, Layout layout) { return {matrix(draw, layout, 4, 6), draw.sized({6, draw.size(1)})}; }

void add_products() {
  sparse_op("mm _sparse_mm", [](Draw& draw) { return product(draw, coo_or_csr(draw)); });
  sparse_op("hspmm smm", [](Draw& draw) { return product(draw, sparse_coo); });
  sparse_op("addmm _sparse_addmm", [](Draw& draw) {
    const Args factors = product(draw, coo_or_csr(draw));
    return Args{draw.sized({4, factors[1].tensor->size(1)}), factors[0], factors[1]};
  });
  sparse_op("sspaddmm", [](Draw& draw) {
    return Args{matrix(draw, sparse_coo, 4, 4), matrix(draw, sparse_coo, 4, 6), draw.sized({6, 4})};
  });
  sparse_op("mv", [](Draw& draw) {
    return Args{matrix(draw, coo_or_csr(draw), 4, 6), draw.sized({6})};
  }).undefined_when("it doesn't resize an out of one element", [](const Sample& sample) {
    return !sample.kwargs.empty() && sample.tensors.back().numel() == 1;
  });
  sparse_op("triangular_solve", [](Draw& draw) {
    return Args{draw.sized({4, draw.size(1)}), matrix(draw, sparse_csr, 4, 4), draw.flag(), false, true};
  }).trusting("out");
  sparse_op("addmv", [](Draw& draw) { return Args{draw.sized({4}), matrix(draw, sparse_csr, 4, 6), draw.sized({6})}; });
  sparse_op("bmm", [](Draw& draw) {
    return Args{sparse_tensor(draw, {.sparse = {2, 4, 3}}), draw.sized({2, 3, draw.size(1)})};
  });
  sparse_op("_sparse_sparse_matmul",
            [](Draw& draw) { return Args{matrix(draw, sparse_coo, 4, 4), matrix(draw, sparse_coo, 4, 4)}; });
  sparse_op("sparse_sampled_addmm",
            [](Draw& draw) { return Args{matrix(draw, sparse_csr, 4, 6), draw.sized({4, 3}), draw.sized({3, 6})}; });
  sparse_op("_sparse_mm.reduce _sparse_mm_reduce_impl", [](Draw& draw) {
    const Args factors = product(draw, sparse_csr);
    return Args{factors[0], factors[1], draw.pick({"sum", "mean", "amax", "amin"})};
  });
  sparse_op("_sparse_mm_reduce_impl_backward", [](Draw& draw) {
    const Args factors = product(draw, sparse_csr);
    return Args{factors[0],           draw.sized({4, factors[1].tensor->size(1)}),
                factors[1],           draw.pick({"sum", "mean"}),
                draw.indices({0}, 1), Arg::list({!draw.one_in(4), !draw.one_in(4)})};
  });
}

}  // namespace

FAKECHECK_OPINFO(sparse) {
  add_construction();
  add_conversion();
  add_structure();
  add_arithmetic();
  add_products();
}

}  // namespace fakecheck::gen
