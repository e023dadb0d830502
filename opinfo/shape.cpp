// Ops that join, move or mask whole runs of elements, and the gradients and scatters of views.
#include <algorithm>
#include <cmath>

#include "opinfo/faults.h"
#include "opinfo/view.h"

namespace fakecheck::gen {
namespace {

std::vector<Tensor> several(Draw& draw, const std::function<Tensor()>& make) {
  std::vector<Tensor> tensors(draw.wrong(30) ? 0 : draw.size(1, 3));
  for (Tensor& tensor : tensors) tensor = make();
  return tensors;
}

Args cat_args(Draw& draw) {
  const Tensor model = draw.tensor({.min_rank = draw.wrong() ? 0 : 1});
  const int64_t dim = draw.dim_of(model);
  return {several(draw, [&] { return draw.one_in(10) ? draw.sized({0}) : model.with_size(dim, draw.size()); }), dim};
}

Args stack_args(Draw& draw) {
  const Tensor model = draw.tensor();
  Args args{several(draw, [&] { return Tensor(model); })};
  if (draw.has("dim")) args.emplace_back(draw.dim(model.rank() + 1));
  return args;
}

std::function<Args(Draw&)> list_of(const ShapeSpec& spec) {
  return [spec](Draw& draw) { return Args{several(draw, [&] { return draw.tensor(spec); })}; };
}

/// For an op whose result is far larger than its inputs.
void require_result_within_budget(double elements) {
  if (elements > budget::kElements) throw Draw::Rejected("its result would be too large");
}

/// Vectors for an op that makes a grid of them.
std::vector<Tensor> axes(Draw& draw, int64_t min_rank) {
  std::vector<Tensor> vectors = several(draw, [&] { return draw.tensor({.min_rank = min_rank, .max_rank = 1}); });
  auto elements = static_cast<double>(vectors.size());
  for (const Tensor& vector : vectors) elements *= static_cast<double>(std::max<int64_t>(vector.numel(), 1));
  // Each result has a dimension for each vector, and the kernel is slow on many.
  require_result_within_budget(elements * static_cast<double>(vectors.size()));
  return vectors;
}

Args matrices_args(Draw& draw) {
  return {draw.tensor({.min_rank = 2, .max_rank = 4, .max_size = 3}), draw.between(-3, 3)};
}

Args diagflat_args(Draw& draw) {
  Args args = matrices_args(draw);
  require_result_within_budget(std::pow(first_of(args).numel(), 2));
  return args;
}

Args diag_embed_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1, .max_rank = 3});
  require_result_within_budget(static_cast<double>(self.numel() * self.size(-1)));
  const Shape dims = draw.dims_of(draw.sized(concat(self.sizes, {1})), 2);
  return {self, draw.between(-2, 2), dims[0], dims[1]};
}

Args roll_args(Draw& draw) {
  const Tensor self = draw.tensor();
  const Shape dims = draw.dims_of(self);
  return {self, draw.widths(std::max<int64_t>(std::ssize(dims), 1), -3, 6), dims};
}

Args repeat_interleave_args(Draw& draw) {
  const Tensor self = draw.tensor({.max_rank = 3});
  const bool flat = self.rank() == 0 || draw.flag();
  const int64_t dim = draw.dim_of(self);
  const int64_t count = flat ? self.numel() : self.size(dim);
  const int64_t times = draw.size(0, 3);
  const Tensor repeats = draw.indices(draw.one_in(3) ? Shape(draw.between(0, 1), 1) : Shape{count}, 1).holding({times});
  return {self, draw.name_has("self_int") ? Arg(times) : Arg(repeats), flat ? Arg() : Arg(dim),
          draw.maybe(count * times)};
}

/// For the op that writes a tensor into the view that `view` takes with `draw_args`.
std::function<Args(Draw&)> scatter_of(const char* view, Args (*draw_args)(Draw&)) {
  return [=](Draw& draw) {
    Args args = draw_args(draw);
    args.insert(args.begin() + 1, draw.results_of(view, args).front());
    return args;
  };
}

/// For the op that takes the view's gradient, then the sizes of its base, then the view's other arguments.
std::function<Args(Draw&)> gradient_of(const char* view, Args (*draw_args)(Draw&)) {
  return [=](Draw& draw) {
    Args args = draw_args(draw);
    const Tensor grad = draw.results_of(view, args).front();
    args.front() = first_of(args).sizes;
    args.insert(args.begin(), grad);
    return args;
  };
}

Args chunk_cat_args(Draw& draw) {
  const Shape leading = draw.shape({.max_rank = 2, .min_size = 1});
  const auto make = [&] { return draw.sized(concat(leading, draw.shape({.min_rank = 1, .max_rank = 2}))); };
  return {several(draw, make), std::ssize(leading), draw.between(1, 3)};
}

/// For an op that hands its `out=` tensor to `cat`.
Entry& joining(std::string_view names, Args (*draw_args)(Draw&)) {
  return op(names, draw_args)
      .undefined_when("it steps through out by the stride of a dimension of size 1", [](const Sample& sample) {
        return has_out(sample) && has_odd_unit_strides(sample.tensors.back());
      });
}

bool has_scalar_input(const Sample& sample) {
  return std::ranges::any_of(*sample.args.front().as<Values>(), [&](const Value& item) {
    return sample.tensors[item.as<TensorRef>()->index].sizes.empty();
  });
}

}  // namespace

FAKECHECK_OPINFO(shape) {
  joining("cat concat concatenate", cat_args);
  joining("_stack", stack_args)
      .undefined_when("it reads the first tensor of an empty list",
                      [](const Sample& sample) { return sample.args.front().as<Values>()->empty(); })
      .undefined_when("it takes the first tensor for row-major, unchecked",
                      [](const Sample& sample) { return !is_row_major(sample.tensors.front()); });
  joining("stack hstack vstack dstack row_stack column_stack", stack_args);
  joining("_chunk_cat", chunk_cat_args).undefined_when("it reads a size of a tensor that has none", has_scalar_input);
  op("block_diag", list_of({.max_rank = 2}));
  op("cartesian_prod meshgrid", [](Draw& draw) { return Args{axes(draw, /*min_rank=*/1)}; });
  op("atleast_1d.Sequence atleast_2d.Sequence atleast_3d.Sequence flatten_dense_tensors _to_cpu", list_of({}));
  op("meshgrid.indexing", [](Draw& draw) { return Args{axes(draw, /*min_rank=*/0), draw.any({"ij", "xy"})}; });
  op("unflatten_dense_tensors", [](Draw& draw) {
    const std::vector<Tensor> tensors = several(draw, [&] { return draw.tensor({.max_rank = 3}); });
    int64_t total = 0;
    for (const Tensor& tensor : tensors) total += tensor.numel();
    return Args{draw.sized({total}), tensors};
  });
  op("combinations vander",
     [](Draw& draw) { return Args{draw.sized({draw.size_within(0, 5)}), draw.size_within(0, 3), draw.flag()}; });
  op("repeat tile", [](Draw& draw) {
    const Tensor self = draw.tensor({.max_rank = 4});
    return Args{self, draw.shape({.min_rank = draw.one_in(4) ? 0 : self.rank(), .max_size = 2})};
  });
  op("repeat_interleave.self_Tensor repeat_interleave.self_int", repeat_interleave_args);
  op("repeat_interleave.Tensor", [](Draw& draw) {
    const Tensor repeats = draw.sized({draw.size()}).holding({2});
    return Args{repeats, draw.maybe(2 * repeats.numel())};
  });
  op("roll", roll_args);
  op("rot90", [](Draw& draw) {
    const Tensor self = draw.tensor({.min_rank = 2});
    return Args{self, draw.between(-2, 4), slice(draw.dims_of(self, 2), 0, 2)};
  });
  op("diagflat", diagflat_args);
  op("tril triu", matrices_args)
      .undefined_when("it steps through all of out's batch by the last batch stride", [](const Sample& sample) {
        return has_out(sample) && sample.tensors.back().sizes.size() > 3 && !is_row_major(sample.tensors.back());
      });
  op("diag", [](Draw& draw) { return Args{draw.tensor({.min_rank = 1, .max_rank = 2}), draw.between(-3, 3)}; });
  op("diag_embed", diag_embed_args);

  op("as_strided_scatter", scatter_of("as_strided", as_strided_args));
  op("select_scatter", scatter_of("select.int", select_args));
  op("slice_scatter", scatter_of("slice.Tensor", slice_args));
  op("diagonal_scatter", scatter_of("diagonal", diagonal_args));
  op("select_backward", gradient_of("select.int", select_args));
  op("slice_backward", gradient_of("slice.Tensor", slice_args));
  op("diagonal_backward", gradient_of("diagonal", diagonal_args));
  op("unfold_backward", gradient_of("unfold", unfold_args)).trusting("grad_in input_sizes dim size step");

  op("_convert_indices_from_coo_to_csr",
     [](Draw& draw) { return Args{draw.sized({draw.size()}).holding({0}), draw.between(1, 4), draw.flag()}; })
      .trusting("size")
      .undefined_when(kOverruns, has_short_out);
  op("_convert_indices_from_csr_to_coo", [](Draw& draw) {
    const int64_t count = draw.size();
    if (count > INT8_MAX && size_in_bytes(draw.dtype()) < 4) throw Draw::Rejected("the count may not fit the dtype");
    return Args{draw.sized({3}).holding({0, 0, count}).trusted(), draw.sized({count}).holding({0}).trusted(),
                draw.flag(), draw.flag()};
  }).trusting("out");
}

}  // namespace fakecheck::gen
