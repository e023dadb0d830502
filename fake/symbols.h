// How a rule answers what only the data can tell, and avoids guards that its answer doesn't need.
#pragma once

#include <c10/util/FunctionRef.h>

#include <functional>
#include <optional>

#include "fake/shapes.h"

namespace fakecheck::fake {

/// A size that rests on the data: a new unbacked symbol, or a refusal in a mode without a ShapeEnv.
SymInt data_dependent_size(int64_t lowest, const std::optional<SymInt>& highest = std::nullopt);

/// The same for the number of elements of `tensor` that are not 0. It is the same symbol until the tensor is written.
SymInt nonzero_count(const Tensor& tensor);

/// The first element of `tensor`, remembered in the same way.
Scalar first_element(const Tensor& tensor);

/// The results of `compute`, which makes new tensors from the call's arguments and changes nothing. If they have the
/// same metadata whichever way its branches on symbols go, those branches leave no guard.
Tensors without_needless_guards(c10::function_ref<Tensors()> compute);

}  // namespace fakecheck::fake
