// Views: other sizes, strides or lazy bits over the same memory.
#include "opinfo/view.h"

#include <algorithm>

#include "opinfo/faults.h"

namespace fakecheck::gen {

Shape regrouped(Draw& draw, const Shape& sizes) {
  Shape others;
  for (const int64_t size : sizes) {
    if (draw.one_in(5)) others.push_back(1);
    if (!others.empty() && draw.flag()) {
      others.back() *= size;
    } else if (size % 2 == 0 && draw.flag()) {
      others.insert(others.end(), {size / 2, 2});
    } else {
      others.push_back(size);
    }
  }
  if (draw.one_in(5)) std::ranges::reverse(others);
  if (draw.one_in(4)) std::erase(others, 1);
  return others;
}

Shape partition(Draw& draw, int64_t total, int64_t count) {
  Shape parts(count);
  for (int64_t& part : parts) {
    part = &part == &parts.back() ? total : draw.between(0, total);
    total -= part;
  }
  return parts;
}

Args as_strided_args(Draw& draw) {
  const Shape sizes = draw.shape({.max_rank = 3, .max_size = 3});
  const Shape strides = draw.flag() ? draw.ints(std::ssize(sizes), 0, 3) : row_major_strides(sizes);
  int64_t reach = 3;
  for (size_t d = 0; d < sizes.size(); ++d) reach += std::max<int64_t>(sizes[d] - 1, 0) * strides[d];
  return {draw.one_in(3) ? draw.tensor() : draw.sized({reach}), sizes, strides, draw.maybe(draw.between(0, 2))};
}

Args select_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = draw.wrong() ? 0 : 1});
  const int64_t dim = draw.dim_of(self);
  return {self, dim, draw.dim(self.size(dim))};
}

Args slice_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = draw.wrong() ? 0 : 1});
  const auto bound = [&](int64_t usual) {
    const Arg chosen = draw.one_in(2) ? draw.between(-6, 6) : usual;
    return draw.has("input_sizes") ? chosen : draw.maybe(chosen);
  };
  return {self, draw.dim_of(self), bound(0), bound(INT64_MAX), draw.between(1, 3)};
}

Args diagonal_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 2});
  const Shape dims = draw.dims_of(self, 2);
  return {self, draw.one_in(2) ? draw.between(-4, 4) : 0, dims[0], dims[1]};
}

Args unfold_args(Draw& draw) {
  const Tensor self = draw.tensor();
  const int64_t dim = draw.dim_of(self);
  return {self, dim, draw.size_within(0, self.size(dim)), draw.between(1, 3)};
}

namespace {

/// `sizes`, sometimes with one left for the op to infer.
Shape with_wildcard(Draw& draw, Shape sizes) {
  if (!sizes.empty() && draw.one_in(3)) sizes[draw.between(0, std::ssize(sizes) - 1)] = -1;
  return sizes;
}

/// The second argument is a list of sizes, or a tensor that has them.
Args with_target(Draw& draw, const Tensor& self, const Shape& sizes) {
  return {self, draw.has("other") ? Arg(draw.sized(sizes)) : Arg(with_wildcard(draw, sizes))};
}

Args reshape_args(Draw& draw) {
  const Tensor self = draw.tensor();
  return with_target(draw, self, regrouped(draw, self.sizes));
}

Args expand_args(Draw& draw) {
  const Shape sizes = draw.shape();
  return with_target(draw, draw.sized(draw.broadcastable(draw.broadcastable(sizes))), sizes);
}

Args narrow_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1});
  const int64_t dim = draw.dim_of(self);
  const int64_t length = draw.size_within(0, self.size(dim));
  const int64_t start = draw.between(0, self.size(dim) - length) - (draw.one_in(3) ? self.size(dim) : 0);
  return {self, dim, draw.name_has("Tensor") ? Arg(draw.indices({}, 1).holding({start}).on_cpu()) : Arg(start), length};
}

Args split_with_sizes_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1});
  const int64_t dim = draw.dim_of(self);
  return {self, partition(draw, self.size(dim), draw.size(0, 3)), dim};
}

bool splits_empty_to_out(const Sample& sample) {
  return sample.op == "aten::split_with_sizes_copy.out" && tensor_at(sample, 0).numel() == 0;
}

Shape split_points(Draw& draw) { return draw.ints(draw.size(0, 3), -2, 5); }

Args split_along_axis(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = draw.wrong() ? 0 : 3, .max_rank = 4, .max_size = 4});
  return {self, draw.has("sections") ? Arg(draw.one_in(2) ? 2 : 1) : Arg(split_points(draw))};
}

Args movedim_args(Draw& draw) {
  const Tensor self = draw.tensor();
  const Shape sources = draw.dims_of(self);
  return {self, sources, slice(draw.dims_of(self, std::ssize(sources)), 0, std::ssize(sources))};
}

Args view_as_complex_args(Draw& draw) {
  const Tensor pairs = draw.sized(concat(draw.shape({.max_rank = 3}), {2}));
  return {draw.one_in(2) ? pairs : pairs.contiguous()};
}

Args unflatten_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1, .max_rank = 4});
  const int64_t dim = draw.dim_of(self);
  const Shape sizes = draw.shape({.min_rank = 1, .max_rank = 3, .max_size = 3});
  return {self.with_size(dim, numel_of(sizes)), dim, with_wildcard(draw, sizes)};
}

}  // namespace

FAKECHECK_OPINFO(view) {
  op("as_strided", as_strided_args);
  op("view _unsafe_view reshape _reshape_copy view_as reshape_as", reshape_args);
  op("_reshape_alias", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const Shape sizes = regrouped(draw, self.sizes);
    return Args{self.trusted(), sizes, draw.flag() ? Shape(sizes.size(), 0) : row_major_strides(sizes)};
  }).trusting("size stride");
  op("_reshape_from_tensor", [](Draw& draw) {
    const Tensor self = draw.tensor();
    const Shape sizes = regrouped(draw, self.sizes);
    return Args{self, draw.indices({std::ssize(sizes)}, 1).holding(sizes).on_cpu()};
  });
  op("view.dtype", [](Draw& draw) { return Args{draw.tensor({.max_size = 4}), draw.some_dtype()}; });
  op("view_as_complex", view_as_complex_args);
  op("expand broadcast_to expand_as", expand_args);
  op("t mT mH adjoint matrix_H numpy_T",
     [](Draw& draw) { return Args{draw.tensor({.max_rank = draw.one_in(3) ? 4 : 2})}; });
  op("permute", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, slice(draw.dims_of(self, self.rank()), 0, self.rank())};
  });
  op("movedim.intlist moveaxis.intlist", movedim_args);
  op("movedim.int moveaxis.int flatten.using_ints", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.one_in(2) ? draw.dim_of(self) : 0, draw.dim_of(self)};
  });
  op("unflatten.int", unflatten_args);
  op("unsqueeze", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.dim(self.rank() + 1)};
  });
  op("select.int", select_args);
  op("slice.Tensor", slice_args);
  op("narrow narrow.Tensor", narrow_args);
  op("narrow_copy", narrow_args).undefined_when(kOverruns, has_short_out);
  op("diagonal", diagonal_args);
  op("unfold", unfold_args);
  op("split.Tensor unsafe_split.Tensor chunk unsafe_chunk tensor_split.sections", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.groups(1, 4), draw.dim_of(self)};
  });
  op("split_with_sizes split.sizes unsafe_split_with_sizes", split_with_sizes_args)
      .undefined_on_cuda("it divides by zero for an empty tensor", splits_empty_to_out);
  op("tensor_split.indices", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, split_points(draw), draw.dim_of(self)};
  });
  op("tensor_split.tensor_indices_or_sections", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.indices(draw.shape({.max_rank = 1}), 1).in_range(1, 3).on_cpu(), draw.dim_of(self)};
  });
  op("hsplit.int hsplit.array vsplit.int vsplit.array dsplit.int dsplit.array", split_along_axis);
  op("broadcast_tensors", [](Draw& draw) { return Args{draw.broadcasting(draw.size(0, 3))}; });
  op("_fw_primal _unpack_dual", [](Draw& draw) { return Args{draw.tensor(), 0}; });
  op("_remove_batch_dim", [](Draw& draw) {
    const Tensor self = draw.tensor().trusted();
    return Args{self, 1, draw.size(), draw.between(0, self.rank())};
  }).trusting("out_dim");
}

}  // namespace fakecheck::gen
