// The `_foreach_` ops, fused optimiser steps and gradient scaling.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

using Type = Parameter::Type;

std::vector<Tensor> some_tensors(Draw& draw) {
  std::vector<Tensor> tensors(draw.wrong(30) ? 0 : draw.size(1, 3));
  for (Tensor& tensor : tensors) tensor = draw.tensor({.max_rank = 4});
  return tensors;
}

Arg foreach_list(Draw& draw, const Parameter& parameter, const std::vector<Tensor>& first) {
  Args items;
  for (const Tensor& tensor : first) {
    items.push_back(parameter.type == Type::kScalar ? draw.scalar() : draw.sized(draw.broadcastable(tensor.sizes)));
  }
  if (draw.wrong(30) && !items.empty()) items.pop_back();
  return Arg::list(items);
}

/// Every list has an item for each tensor of the first.
Args foreach_args(Draw& draw) {
  const std::vector<Tensor> first = some_tensors(draw);
  Args args;
  for (const Parameter& parameter : draw.schema().parameters) {
    if (parameter.out) break;
    if (parameter.list) {
      args.push_back(args.empty() ? first : foreach_list(draw, parameter, first));
    } else if (parameter.type == Type::kTensor) {
      args.emplace_back(parameter.name == "scalars" ? draw.sized({std::ssize(first)}).contiguous().on_cpu()
                                                    : draw.sized({}));
    } else {
      args.push_back(plausible(draw, parameter, Tensor()));
    }
  }
  return args;
}

/// The overloads `_foreach_NAME.OVERLOAD` for all the words of `names` and `overloads`.
void foreach (std::string_view names, std::string_view overloads = "") {
  for (const std::string& name : words_of(names)) {
    if (overloads.empty()) op("_foreach_" + name, foreach_args);
    for (const std::string& overload : words_of(overloads))
      op(std::string("_foreach_").append(name).append(".").append(overload), foreach_args);
  }
}

Tensor single(Dtype dtype = Dtype::f32) { return {{}, dtype}; }

/// The CPU kernels walk each tensor's memory as one run of the parameter's length, and check neither.
Args fused_args(Draw& draw) {
  std::vector<Tensor> parameters = some_tensors(draw);
  for (Tensor& tensor : parameters) {
    tensor.fixed_sizes = true;
    tensor.spec = std::make_shared<TensorSpec>(TensorSpec{tensor.dtype, tensor.sizes, row_major_strides(tensor.sizes)});
  }
  const bool has_extra_state = draw.flag();
  Args args;
  for (const Parameter& parameter : draw.schema().parameters) {
    const std::string& name = parameter.name;
    if (parameter.out) break;
    if (name == "state_steps") {
      args.emplace_back(std::vector(parameters.size(), single()));
    } else if (parameter.list) {
      const bool is_extra = name == "max_exp_avg_sqs" || name == "momentum_buffer_list";
      args.emplace_back(is_extra && has_extra_state == draw.wrong() ? std::vector<Tensor>() : parameters);
    } else if (name == "amsgrad" || name == "momentum") {
      args.push_back(name == "amsgrad" ? Arg(has_extra_state) : Arg(has_extra_state ? 0.9 : 0.0));
    } else if (parameter.type == Type::kTensor) {
      const Tensor number = single().holding({name == "found_inf" ? 0 : 1}).trusted();
      args.push_back(parameter.optional ? draw.maybe(number) : number);
    } else {
      args.push_back(plausible(draw, parameter, Tensor()));
    }
  }
  return args;
}

}  // namespace

FAKECHECK_OPINFO(optimizer) {
  foreach (
      "abs acos asin atan ceil clone copy cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 max neg "
      "reciprocal round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc zero");
  foreach ("add sub mul div clamp_max clamp_min maximum minimum lerp pow", "List Scalar ScalarList");
  foreach ("addcdiv addcmul", "Scalar ScalarList");
  foreach ("add mul div addcdiv addcmul", "Tensor");
  foreach ("norm powsum", "Scalar");
  foreach ("pow", "ScalarAndTensor");
  op("_foreach_mm", [](Draw& draw) {
    const int64_t inner = draw.size();
    const size_t count = draw.size(1, 3);
    return Args{std::vector(count, draw.sized({draw.size(), inner})),
                std::vector(count, draw.sized({inner, draw.size()}))};
  });

  op("_fused_adam_ _fused_adam_.tensor_lr _fused_adamw_ _fused_adamw_.tensor_lr _fused_adagrad_ "
     "_fused_adagrad_.tensor_lr _fused_sgd_ _fused_sgd_.tensor_lr",
     fused_args);
  op("_amp_foreach_non_finite_check_and_unscale_",
     [](Draw& draw) { return Args{some_tensors(draw), single(), single()}; });
  op("_amp_update_scale_",
     [](Draw& draw) { return Args{draw.sized({}), single(Dtype::i32), single(), 2.0, 0.5, draw.between(1, 3)}; });
}

}  // namespace fakecheck::gen
