// Turns an entry's arguments into a Sample.
#pragma once

#include "generators/layouts.h"

namespace fakecheck::gen {

/// An argument for a parameter of some overload.
struct Bound {
  const Parameter* parameter;
  Arg arg;
  bool trusted = false;  ///< no invalid call may change it
};
using BoundArgs = std::vector<Bound>;

/// `args` are for the first parameters of `schema` that are not `out=`.
BoundArgs bind(const Schema& schema, const Args& args);

/// A sample with row-major tensors.
Sample plain_sample(const Schema& schema, const Args& args);

/// A sample with drawn layouts, where tensors may share memory. It has no `out=` arguments yet. With `layout`, the
/// first tensor has that, and the others mostly do.
Sample laid_out_sample(Draw& draw, const BoundArgs& args, std::optional<Arrangement> layout = std::nullopt);

/// Tensors with the sizes and dtypes of the outputs. One that is no tensor becomes an empty one of `otherwise`.
std::vector<Tensor> tensors_like(const Observation& observation, Dtype otherwise);

/// Makes the last tensor of `sample` share the memory of an earlier one, if one suits. Tensors with data never do, so
/// that no write can turn an index into one out of range.
void share_memory(Draw& draw, Sample& sample);

/// The overload that returns what the `out=` overload `schema` writes, or null.
const Schema* functional_sibling(const Schema& schema, const Schemas& schemas);

}  // namespace fakecheck::gen
