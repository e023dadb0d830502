// Linear algebra. Matrices have full rank, as a singular one is an error that only the data shows.
#include <cmath>

#include "opinfo/faults.h"
#include "opinfo/layers.h"
#include "opinfo/version.h"

namespace fakecheck::gen {
namespace {

Shape batch(Draw& draw) { return draw.shape({.max_rank = draw.one_in(2) ? 0 : 2, .max_size = 3}); }

Tensor matrices(Draw& draw) {
  const Shape front = batch(draw);
  return draw.sized(concat(front, {draw.size(0, 4), draw.size(0, 4)})).well_conditioned();
}

Tensor squares(Draw& draw) {
  const Tensor any = matrices(draw);
  return any.with_size(-1, any.size(-2));
}

Tensor tall(Draw& draw) {
  const Tensor any = matrices(draw);
  return any.with_size(-2, std::max(any.size(-2), any.size(-1)));
}

Args of_squares(Draw& draw) { return completed(draw, {squares(draw)}); }
Args of_matrices(Draw& draw) { return completed(draw, {matrices(draw)}); }

/// For `a @ x = b`, or `x @ a = b` unless `left`.
Tensor right_side(Draw& draw, const Tensor& a, bool left = true) {
  const Shape front = draw.one_in(8) ? concat({2}, leading(a, 2)) : draw.broadcastable(leading(a, 2));
  const int64_t count = draw.size(0, 3);
  return draw.sized(concat(front, left ? Shape{a.size(-2), count} : Shape{count, a.size(-1)}));
}

/// LAPACK's pivots, which count from 1, for no exchange of rows.
Tensor pivots(Draw& draw, const Tensor& a) {
  const Shape sizes = concat(leading(a, 2), {std::min(a.size(-2), a.size(-1))});
  return draw.sized(sizes).as(Dtype::i32).in_range(1, 1);
}

Tensor reflectors(Draw& draw, const Tensor& a, int64_t count) { return draw.sized(concat(leading(a, 2), {count})); }

Args solve(Draw& draw) {
  const Tensor a = squares(draw);
  const bool left = !draw.one_in(3);
  const Tensor b =
      draw.one_in(3) ? draw.sized(draw.flag() ? leading(a, 1) : trailing(a, 1)) : right_side(draw, a, left);
  return completed(draw, {a, b, left});
}

Args solve_factored(Draw& draw) {
  const Tensor a = squares(draw);
  const bool left = !draw.has("left") || !draw.one_in(3);
  const Tensor b = right_side(draw, a, left);
  if (!draw.name_has("linalg")) return {b, a, pivots(draw, a)};
  return completed(draw, {a, pivots(draw, a), b, left});
}

constexpr const char* kMisreadsPivots = "it steps through the pivots by the stride of a dimension of size 1";
constexpr const char* kOverwritesInfo = "it reads info back from memory that another result overwrote";

bool shares_info(const Sample& sample) {
  return any_keyword_tensor(sample, [](const TensorSpec& out) { return out.dtype == Dtype::i32 && out.storage; });
}

constexpr const char* kLooseBatch = "it steps through an out= tensor's batch by the stride of a dimension of size 1";

bool has_loose_batch(const Sample& sample) {
  return any_keyword_tensor(sample, [](const TensorSpec& out) {
    for (size_t d = 1; d + 2 < out.sizes.size(); ++d) {
      if (out.strides[d] * out.sizes[d] != out.strides[d - 1]) return true;
    }
    return false;
  });
}

bool has_misfit_pivots(const Sample& sample) {
  Shape expected = tensor_at(sample, 0).sizes;
  if (expected.size() < 2) return false;
  expected.rbegin()[1] = std::min(expected.rbegin()[1], expected.back());
  expected.pop_back();
  return tensor_at(sample, 1).sizes != expected;
}

bool has_loose_pivots(const Sample& sample) {
  const TensorSpec& pivots = tensor_at(sample, sample.op.find("linalg") == std::string::npos ? 2 : 1);
  const size_t rank = pivots.sizes.size();
  return rank > 2 && pivots.sizes[rank - 2] == 1 && pivots.strides[rank - 2] != pivots.sizes.back();
}

bool broadcasts_factors(const Sample& sample) {
  const Shape& a = tensor_at(sample, 0).sizes;
  const Shape& b = tensor_at(sample, 2).sizes;
  if (b.size() > a.size()) return true;
  for (size_t d = 3; d <= b.size(); ++d) {
    if (a[a.size() - d] == 1 && b[b.size() - d] > 1) return true;
  }
  return false;
}

Args with_tolerance(Draw& draw) {
  const bool hermitian = draw.one_in(3);
  const Tensor a = hermitian ? squares(draw) : matrices(draw);
  Args args{a};
  for (const Parameter& parameter : draw.schema().parameters) {
    if (!parameter.name.ends_with("tol") && parameter.name != "rcond") continue;
    const bool is_tensor = parameter.type == Parameter::Type::kTensor;
    const Arg tolerance = is_tensor ? Arg(draw.sized(draw.broadcastable(leading(a, 2))).as(Dtype::f32)) : Arg(0.01);
    args.push_back(parameter.optional ? draw.maybe(tolerance) : tolerance);
  }
  return draw.has("hermitian") ? joined(args, {hermitian}) : args;
}

Arg matrix_order(Draw& draw, std::string_view parameter) {
  if (draw.schema().find(parameter)->type == Parameter::Type::kString) return draw.pick({"fro", "nuc"});
  return draw.any({2, 1, -1, -2, HUGE_VAL, -HUGE_VAL, draw.wrong() ? 3 : 2});
}

Shape two_dims(Draw& draw, const Tensor& self) {
  return draw.flag() ? slice(draw.permutation(self.rank()), 0, 2) : Shape{-2, -1};
}

Args matrix_norm(Draw& draw) {
  const Tensor self = matrices(draw);
  const bool of_vectors = draw.schema().op() == "aten::linalg_norm" && draw.one_in(3);
  const Arg order =
      draw.schema().find("ord")->optional ? draw.maybe(matrix_order(draw, "ord")) : matrix_order(draw, "ord");
  return {self, order, of_vectors ? Shape{draw.dim_of(self)} : two_dims(draw, self), draw.flag(),
          draw.one_in(4) ? Arg(draw.some_dtype()) : Arg()};
}

Args cross(Draw& draw) {
  const Tensor any = draw.tensor({.min_rank = 1, .max_rank = 4});
  const int64_t dim = draw.dim_of(any);
  const Tensor self = any.with_size(dim, 3);
  const Tensor other = draw.one_in(3) ? self.with_size(0, 1).with_size(dim, 3) : self;
  return {self, other, draw.name_has("linalg") ? dim : draw.maybe(dim)};
}

/// A tensor that is the identity when its first `count` dimensions become rows.
Tensor identity(Draw& draw, const Shape& sizes, int64_t count) {
  return draw.sized(sizes)
      .filled([count](const Shape& index, const Shape& actual) -> Number {
        std::array<int64_t, 2> place{};
        for (int64_t d = 0; d < std::ssize(index); ++d) {
          int64_t& flat = place.at(d < count ? 0 : 1);
          flat = flat * actual[d] + index[d];
        }
        return int64_t{place[0] == place[1] ? 1 : 0};
      })
      .trusted();
}

Args tensor_system(Draw& draw) {
  const Shape rows = draw.shape({.min_rank = 1, .max_rank = 2, .max_size = 3});
  const Tensor a = identity(draw, concat(rows, draw.flag() ? rows : Shape{numel_of(rows)}), std::ssize(rows));
  return {a, draw.has("ind") ? Arg(std::ssize(rows)) : draw.sized(rows)};
}

bool has_nan(const Sample& sample) {
  return std::ranges::any_of(sample.tensors.front().data, [](const Number& number) {
    return std::holds_alternative<double>(number) && std::isnan(std::get<double>(number));
  });
}

}  // namespace

FAKECHECK_OPINFO(linalg) {
  op("linalg_cholesky linalg_cholesky_ex cholesky_inverse inverse linalg_inv linalg_inv_ex det logdet slogdet "
     "linalg_det linalg_slogdet _linalg_det _linalg_slogdet linalg_eig "
     "matrix_exp linalg_matrix_exp linalg_matrix_sqrth",
     of_squares);
  if (!torch_since(14)) op("cholesky", of_squares);
  op("linalg_eigvals _linalg_eigvals", of_squares).undefined_when("it hands NaN to LAPACK unchecked", has_nan);
  op("linalg_ldl_factor linalg_ldl_factor_ex", of_squares).undefined_when(kOverwritesInfo, shares_info);
  op("linalg_eigh linalg_eigvalsh _linalg_eigh",
     [](Draw& draw) { return completed(draw, {squares(draw), draw.pick({"L", "U"})}); });
  op("linalg_lu linalg_lu_factor linalg_lu_factor_ex _lu_with_info",
     [](Draw& draw) { return completed(draw, {matrices(draw), !draw.wrong()}); })
      .undefined_when(kLooseBatch, has_loose_batch)
      .undefined_when(kOverwritesInfo, shares_info);
  op("geqrf svd linalg_svd linalg_svdvals _linalg_svd", of_matrices);
  op("linalg_qr", [](Draw& draw) { return Args{matrices(draw), draw.pick({"reduced", "complete", "r"})}; });
  op("linalg_polar", [](Draw& draw) { return Args{tall(draw)}; });
  op("matrix_power linalg_matrix_power", [](Draw& draw) { return Args{squares(draw), draw.between(-2, 5)}; });
  op("matrix_exp_backward", [](Draw& draw) { return Args(2, squares(draw)); });
  op("linalg_solve linalg_solve_ex _linalg_solve_ex", solve);
  op("cholesky_solve triangular_solve", [](Draw& draw) {
    const Tensor a = squares(draw);
    return completed(draw, {right_side(draw, a), a});
  });
  op("_cholesky_solve_helper", [](Draw& draw) {
    const Tensor a = unchecked(squares(draw));
    return Args{a.with_size(-1, draw.size()), a, draw.flag()};
  });
  op("linalg_solve_triangular", [](Draw& draw) {
    const Tensor a = squares(draw);
    const bool left = !draw.one_in(3);
    return Args{a, right_side(draw, a, left), draw.flag(), left, draw.flag()};
  });
  op("linalg_lu_solve lu_solve", solve_factored).undefined_when(kMisreadsPivots, has_loose_pivots);
  op("linalg_ldl_solve", solve_factored)
      .undefined_when(kMisreadsPivots, has_loose_pivots)
      .undefined_when("it broadcasts the factors, but not their pivots", broadcasts_factors);
  Entry& unpack = op("lu_unpack", [](Draw& draw) {
                    const Tensor a = matrices(draw);
                    return Args{a, pivots(draw, a), !draw.one_in(4), !draw.one_in(4)};
                  }).undefined_when(kLooseBatch, has_loose_batch);
  if (!torch_since(14))
    unpack.undefined_when("it goes out of bounds if the pivots don't fit the matrices", has_misfit_pivots);
  op("orgqr linalg_householder_product", [](Draw& draw) {
    const Tensor a = tall(draw);
    return Args{a, reflectors(draw, a, draw.between(0, a.size(-1)))};
  });
  op("ormqr", [](Draw& draw) {
    const Tensor a = matrices(draw);
    const bool left = draw.flag();
    const Tensor other = a.with_size(-1, a.size(-2)).with_size(left ? -1 : -2, draw.size());
    return Args{a, reflectors(draw, a, std::min(a.size(-2), a.size(-1))), other, left, draw.flag()};
  });
  op("linalg_lstsq", [](Draw& draw) {
    const Tensor a = matrices(draw);
    const Tensor b = draw.sized(draw.one_in(4) ? leading(a, 1) : concat(leading(a, 1), {draw.size(1, 3)}));
    return Args{a, b, draw.maybe(0.01), draw.any({Arg(), "gels", "gelsy", "gelsd", "gelss"})};
  });
  op("pinverse linalg_pinv linalg_pinv.rcond_tensor linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor "
     "linalg_matrix_rank linalg_matrix_rank.tol_tensor linalg_matrix_rank.atol_rtol_float "
     "linalg_matrix_rank.atol_rtol_tensor",
     with_tolerance);
  op("linalg_cond linalg_cond.p_str", [](Draw& draw) { return Args{squares(draw), matrix_order(draw, "p")}; });
  op("linalg_norm linalg_norm.ord_str linalg_matrix_norm linalg_matrix_norm.str_ord", matrix_norm);
  op("nuclear_norm", [](Draw& draw) { return Args{draw.sized({draw.size(), draw.size()}), draw.flag()}; });
  op("nuclear_norm.dim frobenius_norm.dim", [](Draw& draw) {
    const Tensor self = matrices(draw);
    return Args{self, two_dims(draw, self), draw.flag()};
  });
  op("cross linalg_cross", cross);
  op("linalg_vecdot", [](Draw& draw) {
    const std::vector<Tensor> both = draw.broadcasting(2, {.min_rank = 1, .max_rank = 3});
    return Args{both[0], both[1], draw.dim_of(both[0])};
  });
  op("linalg_vander", [](Draw& draw) { return Args{draw.tensor({.max_rank = 3}), draw.maybe(draw.between(2, 4))}; });
  op("linalg_diagonal", [](Draw& draw) { return Args{matrices(draw), draw.between(-2, 2)}; });
  op("linalg_tensorinv linalg_tensorsolve", tensor_system);
  op("_linalg_check_errors", [](Draw& draw) {
    return Args{draw.indices(batch(draw), 1).as(Dtype::i32).contiguous(), "linalg.inv", draw.flag()};
  }).only({Dtype::f32});
}

}  // namespace fakecheck::gen
