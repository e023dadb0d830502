// Small fake tensors whose values are known. Internal.
#pragma once

#include "fake/plan.h"
#include "fake/tensor.h"

namespace fakecheck::fake {

/// A result with more elements than this keeps no values.
constexpr int64_t kMaxConstantElements = 4096;

inline bool is_constant(const at::Tensor& fake) {
  return fake.unsafeGetTensorImpl()->unsafe_storage() && storage_of(fake).is_constant();
}

/// A new fake tensor like `real`, with a copy of its values if it is small.
at::Tensor constant_from(const at::Tensor& real, ModeState& mode);

/// Makes the new tensor `fake` a constant with every element `value`.
void fill_constant(const at::Tensor& fake, const at::Scalar& value);

/// Drops the values of the constants that a call with these arguments writes to.
void forget_written(const Plan& plan, c10::ArrayRef<c10::IValue> args);

/// Gives the new tensor `fake` memory if `torch::tensor` asked for it, which is about to write the values there.
void prepare_if_literal(const at::Tensor& fake);

}  // namespace fakecheck::fake
