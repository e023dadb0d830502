// Reading and writing elements by one index tensor or one mask.
#include "opinfo/faults.h"
#include "opinfo/view.h"

namespace fakecheck::gen {
namespace {

Tensor index_of(Draw& draw, const Shape& sizes, int64_t bound) {
  return draw.indices(sizes, bound).as(draw.one_in(6) ? Dtype::i32 : Dtype::i64);
}

/// A tensor, a dimension, and an index into it.
struct Indexed {
  Tensor self;
  int64_t dim;
  Tensor index;
};

/// The index has the tensor's rank.
Indexed by_elements(Draw& draw) {
  const Tensor self = draw.tensor();
  const int64_t dim = draw.dim_of(self);
  Tensor model = self;
  for (int64_t& size : model.sizes) size = draw.one_in(3) ? draw.size_within(0, size) : size;
  return {self, dim, index_of(draw, model.with_size(dim, draw.size()).sizes, self.size(dim))};
}

/// The index is a vector or a single number.
Indexed by_slices(Draw& draw) {
  const Tensor self = draw.tensor();
  const int64_t dim = draw.dim_of(self);
  const Shape sizes = self.rank() == 0 || draw.one_in(6) ? Shape(draw.between(0, 1), 1) : Shape{draw.size()};
  return {self, dim, index_of(draw, sizes, self.size(dim))};
}

Args scatter_args(Draw& draw) {
  const auto [self, dim, index] = by_elements(draw);
  Tensor source = draw.sized(index.sizes);
  for (int64_t& size : source.sizes) size += draw.one_in(5) ? 1 : 0;
  Args args{self, dim, index, draw.has("src") ? source : draw.scalar()};
  if (draw.has("include_self")) {
    args.insert(args.end(), {draw.any({"sum", "prod", "mean", "amax", "amin"}), draw.flag()});
  } else if (draw.has("reduce")) {
    args.push_back(draw.any({"add", "multiply"}));
  }
  return args;
}

Args write_slices_args(Draw& draw) {
  const auto [self, dim, index] = by_slices(draw);
  Args args{self, dim, index, self.with_size(dim, index.numel())};
  if (draw.has("reduce")) args.push_back(draw.any({"prod", "mean", "amax", "amin"}));
  return completed(draw, args);
}

Tensor mask_for(Draw& draw, const Tensor& self) {
  return draw.mask(draw.one_in(6) ? concat({2}, self.sizes) : draw.broadcastable(self.sizes));
}

bool multiplies_by_numbers(const Sample& sample) {
  const TensorSpec& source = tensor_at(sample, 3);
  const int64_t rank = std::ssize(source.sizes);
  const bool is_narrow = source.dtype == Dtype::f16 || source.dtype == Dtype::bf16;
  if (!is_narrow || rank < 2 || sample.args[4] != Value(std::string("prod"))) return false;
  const int64_t dim = (*sample.args[1].as<int64_t>() + rank) % rank;
  for (int64_t d = 0; d < rank; ++d) {
    if (d == dim ? source.sizes[d] < 2 : source.sizes[d] != 1 && source.strides[d] != 0) return false;
  }
  return true;
}

}  // namespace

FAKECHECK_OPINFO(indexing) {
  op("gather", [](Draw& draw) {
    const auto [self, dim, index] = by_elements(draw);
    return Args{self, dim, index};
  });
  op("gather_backward", [](Draw& draw) {
    const auto [self, dim, index] = by_elements(draw);
    return Args{draw.sized(index.sizes), self, dim, index, false};
  });
  op("take_along_dim", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const int64_t dim = draw.dim_of(self);
    return Args{self, draw.indices(self.with_size(dim, draw.size()).sizes, self.size(dim)), draw.maybe(dim)};
  });
  op("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add scatter_reduce.two", scatter_args);
  op("index_select", [](Draw& draw) {
    const auto [self, dim, index] = by_slices(draw);
    return Args{self, dim, index};
  });
  op("index_select_backward", [](Draw& draw) {
    const auto [self, dim, index] = by_slices(draw);
    return Args{self.with_size(dim, index.numel()), self.sizes, dim, index};
  });
  op("index_add index_copy", write_slices_args);
  op("index_reduce", write_slices_args)
      .undefined_when("its 16-bit product drops an operand that is one number, and uses it again",
                      multiplies_by_numbers);
  op("index_fill.int_Scalar index_fill.int_Tensor", [](Draw& draw) {
    const auto [self, dim, index] = by_slices(draw);
    return Args{self, dim, index, draw.name_has("Scalar") ? draw.scalar() : draw.sized({})};
  });
  op("take put", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const Tensor index = draw.indices(draw.shape({.max_rank = 3}), self.numel());
    return draw.has("source") ? Args{self, index, draw.sized(regrouped(draw, index.sizes)), draw.flag()}
                              : Args{self, index};
  });
  op("masked_fill.Scalar masked_fill.Tensor", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, mask_for(draw, self), draw.name_has("Scalar") ? draw.scalar() : draw.sized({})};
  });
  op("masked_scatter", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, mask_for(draw, self), draw.sized({2, self.numel()})};
  });
  op("masked_scatter_backward", [](Draw& draw) {
    const Tensor grad = draw.tensor();
    return Args{grad, draw.mask(draw.broadcastable(grad.sizes)), Shape{2, grad.numel()}};
  });
  op("masked_select", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, mask_for(draw, self)};
  });
  op("masked_select_backward", [](Draw& draw) {
    const Tensor input = draw.tensor();
    return Args{draw.sized({2 * input.numel()}), input, mask_for(draw, input)};
  });
  op("one_hot",
     [](Draw& draw) { return Args{draw.tensor().in_range(0, 2), draw.one_in(3) ? -1 : draw.between(3, 5)}; });
}

}  // namespace fakecheck::gen
