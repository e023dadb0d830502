// Resizing a tensor of which only the data knows whether it has the new sizes already. Internal.
#pragma once

#include "fake/shapes.h"

namespace fakecheck::fake {

/// Gives `tensor` the `sizes` and `strides`, unless it has these sizes already. Refuses where that rests on data and
/// would change the answer.
void refit(const Tensor& tensor, SizesRef sizes, SizesRef strides);

}  // namespace fakecheck::fake
