// Kernels that reduce dimensions, and scans along one. The schemas of many say enough.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

Args over_dims(Draw& draw) {
  const Tensor self = draw.tensor();
  if (!draw.has("dim")) return {self};
  const bool all = draw.schema().find("dim")->optional && draw.one_in(4);
  return completed(draw, {self, all ? Arg() : Arg(draw.dims_of(self))});
}

Args along_dim(Draw& draw) {
  const Tensor self = draw.tensor();
  return completed(draw, {self, draw.one_in(4) ? Arg() : Arg(draw.dim_of(self))});
}

Args gradient_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1, .max_rank = 3, .min_size = draw.wrong() ? 1 : 3});
  const bool several = draw.schema().find("dim")->list;
  const Shape dims = several ? draw.dims_of(self, 1) : Shape{draw.dim_of(self)};
  Args args{self};
  if (const Parameter* spacing = draw.schema().find("spacing")) {
    Args steps;
    for (const int64_t dim : dims) {
      steps.push_back(spacing->type == Parameter::Type::kTensor ? Arg(draw.sized({self.size(dim)})) : draw.scalar());
    }
    args.push_back(spacing->list ? Arg::list(steps) : steps.front());
  }
  args.insert(args.end(), {several ? Arg(dims) : Arg(dims.front()), draw.between(1, 2)});
  return args;
}

Args diff_args(Draw& draw) {
  const Tensor self = draw.tensor({.min_rank = 1});
  const int64_t dim = draw.dim_of(self);
  const auto edge = [&] { return draw.maybe(self.with_size(dim, draw.size())); };
  return {self, draw.size(0, 3), dim, edge(), edge()};
}

Args cov_args(Draw& draw) {
  const Tensor self = draw.tensor({.max_rank = 2});
  const Tensor weights = draw.sized({self.size(-1)});
  return {self, draw.between(0, 2), draw.one_in(3) ? Arg(weights.as(Dtype::i64)) : Arg(),
          draw.one_in(3) ? Arg(weights.as(real_of(draw.dtype()))) : Arg()};
}

}  // namespace

FAKECHECK_OPINFO(reduction) {
  op("sum.dim_IntList nansum mean.dim nanmean amax amin all.dims any.dims hash_tensor var.correction std.correction "
     "var_mean.correction std_mean.correction",
     over_dims);
  op("argmax argmin aminmax count_nonzero", along_dim);
  op("trace", [](Draw& draw) { return Args{draw.tensor({.min_rank = 2, .max_rank = 2})}; });
  op("trace_backward", [](Draw& draw) { return Args{draw.sized({}), draw.shape({.min_rank = 2, .max_rank = 2})}; });
  op("sum_to_size", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.broadcastable(self.sizes)};
  });
  op("_is_all_true _is_any_true _test_check_tensor", [](Draw& draw) {
    return Args{draw.tensor().as(Dtype::b8)};
  }).only({Dtype::f32});
  op("value_selecting_reduction_backward", [](Draw& draw) {
    const Tensor input = draw.tensor({.min_size = 1});
    const int64_t dim = draw.dim_of(input);
    const bool keepdim = draw.flag();
    const Shape sizes = draw.results_of("all.dim", {input, dim, keepdim}).front().sizes;
    return Args{draw.sized(sizes), dim, draw.indices(sizes, input.size(dim)), input.sizes, keepdim};
  });

  op("_cummax_helper _cummin_helper", [](Draw& draw) {
    const Tensor self = draw.tensor({.min_rank = 1, .min_size = 1}).trusted();
    return Args{self, self, self.as(Dtype::i64), draw.wrong() ? self.rank() : draw.between(0, self.rank() - 1)};
  }).trusting("dim");
  op("cummaxmin_backward", [](Draw& draw) {
    const Tensor input = draw.tensor();
    const int64_t dim = draw.dim_of(input);
    return Args{input, input, draw.indices(input.sizes, input.size(dim)), dim};
  });
  op("diff", diff_args);
  op("trapezoid.x trapz.x cumulative_trapezoid.x", [](Draw& draw) {
    const Tensor y = draw.tensor();
    const int64_t dim = draw.dim_of(y);
    return Args{y, draw.flag() ? draw.sized({y.size(dim)}) : y, dim};
  });
  op("gradient.array gradient.scalararray gradient.scalarint gradient.scalarrayarray gradient.scalarrayint "
     "gradient.tensorarray gradient.tensorarrayint",
     gradient_args);
  op("cov", cov_args);
  op("corrcoef", [](Draw& draw) { return Args{draw.tensor({.max_rank = 2})}; });
  op("_logcumsumexp", from_schema)
      .undefined_when("it writes its input's dtype to out, whatever out's dtype",
                      [](const Sample& sample) { return sample.tensors.back().dtype != sample.tensors.front().dtype; });
}

}  // namespace fakecheck::gen
