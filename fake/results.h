// How a rule makes its results. New tensors go to the call's device.
#pragma once

#include "fake/shapes.h"

namespace fakecheck::fake {

/// The call's `device` argument if it has one, and otherwise the common device of its tensors.
c10::Device call_device();

/// The tensor that an `out=` or in-place call writes result `index` to. Undefined in a functional call.
const Tensor& destination(size_t index = 0);

Tensor strided(SizesRef sizes, SizesRef strides, ScalarType dtype);
Tensor dense(SizesRef sizes, ScalarType dtype, MemoryFormat format = MemoryFormat::Contiguous);
Tensor column_major(SizesRef sizes, ScalarType dtype);

/// What `empty_like` makes of `tensor`: its sizes, and by default its order in memory.
Tensor like(const Tensor& tensor, ScalarType dtype, MemoryFormat format = MemoryFormat::Preserve);
inline Tensor like(const Tensor& tensor, MemoryFormat format = MemoryFormat::Preserve) {
  return like(tensor, tensor.scalar_type(), format);
}

/// A view of `base`'s memory, with its dtype and lazy bits. Checks nothing.
Tensor view_of(const Tensor& base, SizesRef sizes, SizesRef strides, SymInt offset);
Tensor view_of(const Tensor& base, SizesRef sizes, SizesRef strides, SymInt offset, ScalarType dtype);

/// Changes `tensor` itself, keeping its offset. Its storage grows if it must.
void restride(const Tensor& tensor, SizesRef sizes, SizesRef strides);
/// What `resize_` does: nothing if the sizes are these already, and otherwise row-major strides.
void resize(const Tensor& tensor, SizesRef sizes);

}  // namespace fakecheck::fake
