// Arguments for an elementwise op, whether or not its schema has the `pointwise` tag.
#pragma once

#include "opinfo/opinfo.h"

namespace fakecheck::gen {

/// Tensors that broadcast together, and plausible other arguments.
inline Args broadcasting(Draw& draw) {
  std::vector<Tensor> tensors = draw.broadcasting(3);
  Args args;
  size_t next = 0;
  for (const Parameter& parameter : draw.schema().parameters) {
    if (parameter.out) break;
    if (parameter.type == Parameter::Type::kTensor && !(parameter.optional && draw.one_in(3))) {
      const Tensor& tensor = tensors.at(next++);
      args.emplace_back(parameter.name == "condition" || parameter.name == "mask" ? draw.mask(tensor.sizes) : tensor);
    } else if (parameter.name == "rounding_mode") {
      args.push_back(draw.any({"floor", "trunc", Arg()}));
    } else if (parameter.name == "approximate") {
      args.push_back(draw.any({"none", "tanh"}));
    } else {
      args.push_back(parameter.type == Parameter::Type::kTensor ? Arg() : plausible(draw, parameter, tensors.front()));
    }
  }
  return args;
}

}  // namespace fakecheck::gen
