// New tensors from sizes alone.
#include "fake/constants.h"
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

using OptionalDtype = std::optional<ScalarType>;
using OptionalLayout = std::optional<at::Layout>;

ScalarType dtype_or_default(OptionalDtype dtype, OptionalLayout layout) {
  if (layout.value_or(at::kStrided) != at::kStrided) refuse_unsupported("only strided tensors can be made this way");
  return c10::dtype_or_default(dtype);
}

Tensor empty(const Sizes& sizes, OptionalDtype dtype, OptionalLayout layout, const c10::IValue& /*device*/,
             const c10::IValue& /*pin_memory*/, std::optional<MemoryFormat> format) {
  Tensor result = dense(sizes, dtype_or_default(dtype, layout), format.value_or(MemoryFormat::Contiguous));
  prepare_if_literal(result);
  return result;
}

Tensor empty_strided(const Sizes& sizes, const Sizes& strides, OptionalDtype dtype, OptionalLayout layout) {
  return strided(sizes, strides, dtype_or_default(dtype, layout));
}

Tensor scalar_tensor(const Scalar& value, OptionalDtype dtype, OptionalLayout layout) {
  Tensor result = dense({}, dtype_or_default(dtype, layout));
  fill_constant(result, value);
  return result;
}

}  // namespace

FAKECHECK_RULES(factory) {
  rule("empty.memory_format", empty);
  rule("empty_strided", empty_strided);
  rule("scalar_tensor", scalar_tensor);
}

}  // namespace fakecheck::fake
