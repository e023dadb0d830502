// Composite ops whose CPU code reads or writes values that the results' metadata doesn't rest on.
//
// LibTorch takes a composite op apart at the autograd key, where a fake tensor would have to refuse. None of these has
// a gradient, so a fake call can pass that key whole and reach a rule.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "fake/compat.h"
#include "fake/rule.h"
#include "fake/tensor.h"

namespace fakecheck::fake {
namespace {

void keep_whole_if_fake(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  if (keys.has(kFakeKey)) {
    op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
  } else {
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
  }
}

Tensor one_hot(const Tensor& self, int64_t classes) {
  require_dtype(self, at::kLong, "self");
  require(classes > 0 || (classes == -1 && !is_empty(self)), "{} can't have {} classes", self, classes);
  if (classes == -1) refuse_dynamic_shape();
  return dense(concat(self.sym_sizes(), {classes}), at::kLong);
}

/// The values are known, so the result is a constant.
Tensor shape_as_tensor(const Tensor& self) {
  Tensor shape = dense({self.dim()}, at::kLong);
  const auto sizes = c10::asIntArrayRefSlowOpt(self.sym_sizes());
  if (!sizes || !shape.is_cpu()) return shape;
  storage_of(shape).become_constant();
  std::ranges::copy(*sizes, static_cast<int64_t*>(const_cast<void*>(shape.storage().data())));
  return shape;
}

Tensor advance_sobol_state(const Tensor& state) {
  require_dtype(state, at::kLong, "the state");
  return state;
}

auto draw_sobol(const Tensor& quasi, int64_t count, const Tensor& state, int64_t dimension, int64_t /*drawn*/,
                std::optional<ScalarType> dtype) {
  require_dtype(quasi, at::kLong, "quasi");
  require_dtype(state, at::kLong, "sobolstate");
  require_kernel(dtype.value_or(at::kFloat), kFullFloats);
  return std::tuple{dense({count, dimension}, dtype.value_or(at::kFloat)), like(quasi, MemoryFormat::Contiguous)};
}

}  // namespace

FAKECHECK_RULES(value_readers) {
  rule("one_hot", one_hot);
  rule("_shape_as_tensor", shape_as_tensor);
  rule("_sobol_engine_draw", draw_sobol);
  rule("_sobol_engine_ff_ _sobol_engine_scramble_ ", advance_sobol_state);
  rule("_sobol_engine_initialize_state_", advance_sobol_state).check(require_no_internal_overlap);
}

TORCH_LIBRARY_IMPL(aten, AutogradCPU, library) {
  for (const char* name : {"one_hot", "_shape_as_tensor", "_sobol_engine_draw", "_sobol_engine_ff_",
                           "_sobol_engine_scramble_", "_sobol_engine_initialize_state_"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&keep_whole_if_fake>());
  }
}

}  // namespace fakecheck::fake
