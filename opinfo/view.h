// The arguments of view ops, which other families draw too.
#pragma once

#include "opinfo/opinfo.h"

namespace fakecheck::gen {

/// Other sizes with the same number of elements.
Shape regrouped(Draw& draw, const Shape& sizes);
/// Sizes that add up to `total`.
Shape partition(Draw& draw, int64_t total, int64_t count);

/// The arguments of `as_strided`, `select`, `slice`, `diagonal` and `unfold`, starting with the tensor.
Args as_strided_args(Draw& draw);
Args select_args(Draw& draw);
Args slice_args(Draw& draw);
Args diagonal_args(Draw& draw);
Args unfold_args(Draw& draw);

/// The tensor in the first argument.
inline Tensor first_of(const Args& args) { return args.front().tensor.value_or(Tensor()); }

}  // namespace fakecheck::gen
