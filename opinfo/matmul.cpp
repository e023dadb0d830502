// Products of matrices and vectors.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

/// Two matrices that can be multiplied, after the sizes `batch`.
std::pair<Tensor, Tensor> factors(Draw& draw, const Shape& batch = {}) {
  const Shape sizes{draw.size(), draw.size(), draw.size()};
  return {draw.sized(concat(batch, {sizes[0], sizes[1]})), draw.sized(concat(batch, {sizes[1], sizes[2]}))};
}

Tensor addend(Draw& draw, const Shape& sizes) {
  return draw.sized(draw.schema().in_place() && !draw.wrong() ? sizes : draw.broadcastable(sizes));
}

Args with_factors(Draw& draw, const Args& args) {
  return draw.one_in(2) ? joined(args, {draw.scalar(), draw.scalar()}) : args;
}

Args add_product(Draw& draw) {
  const Shape batch = draw.name_has("bmm") ? Shape{draw.size(0, 3)} : Shape{};
  const auto [a, b] = factors(draw, batch);
  const Shape sizes = concat(draw.name_has("baddbmm") ? batch : Shape{}, {a.size(-2), b.size(-1)});
  return with_factors(draw, {addend(draw, sizes), a, b});
}

Args matmul(Draw& draw) {
  const Shape batch = draw.shape({.max_rank = 2, .max_size = 3});
  const auto [a, b] = factors(draw);
  const auto operand = [&](const Tensor& matrix) {
    if (draw.one_in(5)) return draw.sized({a.size(1)});
    return draw.sized(concat(draw.broadcastable(batch), matrix.sizes));
  };
  return {operand(a), operand(b)};
}

Args einsum(Draw& draw) {
  const std::string equation = draw.pick<const char*>({"ij,jk->ik", "bij,bjk->bik", "bhqd,bhkd->bhqk", "ii->i", "ii",
                                                       "ij->ji", "i,j->ij", "ij,ij->", "ij,jk,kl->il", "bi,oij,bj->bo",
                                                       "ijk->kj", "bkd,bd->kb", "ij,kj", "...ij,...jk->...ik"});
  std::map<char, int64_t> sizes;
  std::vector<Tensor> operands{draw.sized({})};
  for (const char label : equation.substr(0, equation.find('-'))) {
    if (label == ',') {
      operands.push_back(draw.sized({}));
    } else {
      if (!sizes.contains(label)) sizes[label] = draw.size(0, label == '.' ? 2 : 4);
      operands.back().sizes.push_back(sizes[label]);
    }
  }
  return {equation.c_str(), operands};
}

Args chain(Draw& draw) {
  std::vector<Tensor> matrices{draw.sized({draw.size(), draw.size()})};
  for (int64_t more = draw.between(1, 3); more > 0; --more) {
    matrices.push_back(draw.sized({matrices.back().size(1), draw.size()}));
  }
  if (draw.name_has("multi_dot") && draw.one_in(4)) matrices.front().sizes = {matrices.front().size(1)};
  if (draw.name_has("multi_dot") && draw.one_in(4)) matrices.back().sizes.pop_back();
  return {matrices};
}

Args tensordot(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1, .max_rank = 3});
  const Shape dims = slice(draw.permutation(self.rank()), 0, draw.between(0, self.rank()));
  Shape sizes = draw.shape({.max_rank = 2});
  Shape others;
  for (const int64_t dim : dims) {
    others.push_back(std::ssize(sizes));
    sizes.push_back(self.size(dim));
  }
  return {self, draw.sized(sizes), dims, others};
}

Args bilinear(Draw& draw) {
  const Shape batch = draw.shape({.max_rank = 2});
  const Tensor weight = draw.tensor({.min_rank = 3, .max_rank = 3});
  return {draw.sized(concat(batch, {weight.size(1)})), draw.sized(concat(batch, {weight.size(2)})), weight,
          draw.maybe(draw.sized({weight.size(0)}))};
}

Args trilinear(Draw& draw) {
  const Shape n = draw.shape({.min_rank = 4, .max_rank = 4});
  return {draw.sized({n[0], n[2]}),
          draw.sized({n[1], n[2], n[3]}),
          draw.sized({n[0], n[3]}),
          Shape{1, 3},
          Shape{0},
          Shape{1, 2},
          draw.flag() ? Shape{2, 3} : Shape{0},
          draw.between(0, 3)};
}

}  // namespace

FAKECHECK_OPINFO(matmul) {
  op("mm bmm", [](Draw& draw) {
    const auto [a, b] = factors(draw, draw.name_has("bmm") ? Shape{draw.size(0, 3)} : Shape{});
    return Args{a, b};
  });
  op("addmm addbmm baddbmm", add_product);
  op("_addmm_activation", [](Draw& draw) { return completed(draw, add_product(draw)); });
  op("mv", [](Draw& draw) {
    const Tensor matrix = draw.sized({draw.size(), draw.size()});
    return Args{matrix, draw.sized({matrix.size(1)})};
  });
  op("addmv", [](Draw& draw) {
    const Tensor matrix = draw.sized({draw.size(), draw.size()});
    return with_factors(draw, {addend(draw, {matrix.size(0)}), matrix, draw.sized({matrix.size(1)})});
  });
  op("addr", [](Draw& draw) {
    const Shape sizes{draw.size(), draw.size()};
    return with_factors(draw, {addend(draw, sizes), draw.sized({sizes[0]}), draw.sized({sizes[1]})});
  });
  op("dot vdot", [](Draw& draw) {
    const Tensor vector = draw.sized({draw.size()});
    return Args{vector, vector};
  });
  op("outer ger", [](Draw& draw) { return Args{draw.sized({draw.size()}), draw.sized({draw.size()})}; });
  op("inner", [](Draw& draw) {
    const Tensor self = draw.tensor({.max_rank = 3});
    return Args{self, draw.tensor({.max_rank = 3}).with_size(-1, self.size(-1))};
  });
  op("kron", [](Draw& draw) { return Args{draw.tensor({.max_rank = 3}), draw.tensor({.max_rank = 3})}; });
  op("matmul linalg_matmul", matmul);
  op("linear", [](Draw& draw) {
    const Tensor input = draw.tensor({.min_rank = 1, .max_rank = 4});
    const Tensor weight = draw.sized({draw.size(), input.size(-1)});
    if (draw.one_in(10)) return Args{input, draw.sized({input.size(-1)})};
    return Args{input, weight, draw.maybe(draw.sized(draw.broadcastable({weight.size(0)})))};
  });
  // A batch that is folded into one matrix, as an empty one always is. Only some `out=` tensors fold with it.
  extra_op("linear matmul", [](Draw& draw) {
    const int64_t inner = draw.one_in(2) ? 0 : draw.size(1);
    const Tensor input =
        draw.sized(concat(draw.shape({.min_rank = 2, .max_rank = 3, .min_size = 2, .max_size = 3}), {inner}));
    const Shape matrix = draw.name_has("linear") ? Shape{draw.size(1), inner} : Shape{inner, draw.size(1)};
    return Args{input.contiguous(), draw.sized(draw.one_in(5) ? Shape{inner} : matrix)};
  });
  op("bilinear", bilinear);
  op("_trilinear", trilinear);
  op("einsum", einsum);
  op("chain_matmul linalg_multi_dot", chain);
  op("tensordot", tensordot);
  op("_int_mm", [](Draw& draw) {
    const auto [a, b] = factors(draw);
    return Args{a.as(draw.one_in(4) ? Dtype::u8 : Dtype::i8), b.as(Dtype::i8)};
  }).only({Dtype::f32});
  op("_compute_linear_combination", [](Draw& draw) {
    const Tensor input = draw.tensor({.min_rank = 1, .max_rank = 3});
    const Dtype real = draw.dtype() == Dtype::c64    ? Dtype::f32
                       : draw.dtype() == Dtype::c128 ? Dtype::f64
                                                     : draw.dtype();
    return Args{input.trusted(), draw.sized({draw.size(), input.size(0)}).as(real).trusted()};
  }).trusting("out");
}

}  // namespace fakecheck::gen
