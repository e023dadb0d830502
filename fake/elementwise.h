// The dtype and strides that TensorIterator gives the result of an elementwise kernel.
#pragma once

#include "fake/shapes.h"

namespace fakecheck::fake {

/// The operands of a kernel, in the order that it adds them to its iterator. Undefined ones are passed over.
class Operands {
 public:
  Operands() = default;
  Operands(std::initializer_list<std::reference_wrapper<const Tensor>> tensors) {
    for (const Tensor& tensor : tensors) add(tensor);
  }

  void add(const Tensor& tensor) {
    if (tensor.defined()) tensors_.push_back(&tensor);
  }
  const Tensor* const* begin() const { return tensors_.begin(); }
  const Tensor* const* end() const { return tensors_.end(); }
  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t index) const { return *tensors_[index]; }

 private:
  c10::SmallVector<const Tensor*, 4> tensors_;
};

/// The promoted dtype. Tensors with dimensions outrank 0-dim ones, and those outrank wrapped numbers.
ScalarType common_dtype(const Operands& operands);

/// `number` as the wrapped 0-dim tensor that kernels make of a Scalar operand. It has no data.
const Tensor& wrapped(const Scalar& number);

/// A result of `dtype` with the broadcast sizes, in the operands' order in memory.
Tensor elementwise(const Operands& operands, ScalarType dtype);

/// The same for a kernel that computes in `promoted`. On the CPU it first copies each operand of another dtype, and
/// the copies' strides are the ones that count.
Tensor elementwise(const Operands& operands, ScalarType dtype, ScalarType promoted);

}  // namespace fakecheck::fake
