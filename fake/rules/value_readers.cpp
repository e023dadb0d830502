// Composite ops whose CPU code reads or writes values that the results' metadata doesn't rest on.
//
// LibTorch takes a composite op apart at the autograd key, where a fake tensor would have to refuse. So a fake call of
// an op without a gradient passes that key whole and reaches a rule, and one with a gradient is taken apart another
// way.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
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

template <auto kFunction>
void take_apart_if_fake(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  if (!keys.has(kFakeKey)) {
    op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
    return;
  }
  const size_t count = op.schema().arguments().size();
  Results results;
  detail::to_kernel(kFunction)(torch::jit::last(*stack, count), results);
  torch::jit::drop(*stack, count);
  stack->insert(stack->end(), results.begin(), results.end());
}

Tensor quantile_levels(const Tensor& self, const c10::IValue& q) {
  if (!q.isTensor()) {
    require(q.toDouble() >= 0 && q.toDouble() <= 1, "q must be from 0 to 1, but is {}", q.toDouble());
    return self.new_empty({});
  }
  const Tensor& levels = q.toTensor();
  require_rank(levels, 0, 1, "q");
  require_same_dtype(self, levels);
  require(levels.device() == self.device(), "q must be on {}, but is {}", self.device(), levels);
  return levels;
}

/// Picks an element of each row for each level. Which one doesn't change the metadata.
Tensor quantile(const Tensor& self, const c10::IValue& q, std::optional<int64_t> dim, bool keepdim,
                std::string_view mode) {
  const bool blends = mode == "linear" || mode == "midpoint";
  require(blends || mode == "lower" || mode == "higher" || mode == "nearest", "there is no interpolation {}", mode);
  require(!is_empty(self), "{} has no quantiles", self);
  require_dtype(self, kFullFloats, "self");
  const Tensor levels = quantile_levels(self, q);
  const Sizes kept = reduced_sizes(self.sym_sizes(), dim ? dim_mask(*dim, self.dim()) : DimMask().set(), keepdim);
  const Tensor rows = (dim ? self.movedim(*dim, -1) : self).reshape_symint(concat(kept, {-1}));

  const Tensor picked = rows.gather(-1, self.new_empty_symint(concat(kept, {levels.sym_numel()}), at::kLong));
  const Tensor values = mode == "linear" ? picked.lerp(picked, levels) : picked;
  return levels.dim() == 0 ? values.squeeze(-1) : values.movedim(-1, 0);
}

Tensor quantile_out(const Tensor& self, const c10::IValue& q, std::optional<int64_t> dim, bool keepdim,
                    std::string_view mode, const Tensor& out) {
  const Tensor values = quantile(self, q, dim, keepdim, mode);
  require_same_dtype(self, out);
  if (!same_sizes(out.sym_sizes(), values.sym_sizes())) out.resize__symint(values.sym_sizes());
  return out.copy_(values);
}

Tensor one_hot(const Tensor& self, int64_t classes) {
  require_dtype(self, at::kLong, "self");
  require(classes > 0 || (classes == -1 && !is_empty(self)), "{} can't have {} classes", self, classes);
  if (classes == -1) refuse_dynamic_shape();
  return dense(concat(self.sym_sizes(), {classes}), at::kLong);
}

/// The values are known, so the result is a constant. It is on the CPU whatever the device.
Tensor shape_as_tensor(const Tensor& self) {
  Tensor shape = at::empty({self.dim()}, at::TensorOptions(at::kLong).device(at::kCPU));
  const auto sizes = c10::asIntArrayRefSlowOpt(self.sym_sizes());
  if (!sizes) return shape;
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

constexpr std::array kQuantiles{"quantile", "quantile.scalar", "nanquantile", "nanquantile.scalar"};
constexpr std::array kQuantileOuts{"quantile.out", "quantile.scalar_out", "nanquantile.out", "nanquantile.scalar_out"};

}  // namespace

FAKECHECK_RULES(value_readers) {
  rule("one_hot", one_hot);
  for (const char* name : kQuantiles) rule(name, quantile);
  for (const char* name : kQuantileOuts) rule(name, quantile_out);
  rule("_shape_as_tensor", shape_as_tensor);
  rule("_sobol_engine_draw", draw_sobol);
  rule("_sobol_engine_ff_ _sobol_engine_scramble_ ", advance_sobol_state);
  rule("_sobol_engine_initialize_state_", advance_sobol_state).check(require_no_internal_overlap);
}

TORCH_LIBRARY_IMPL(aten, AutogradCPU, library) {
  using torch::CppFunction;
  for (const char* name : {"one_hot", "_shape_as_tensor", "_sobol_engine_draw", "_sobol_engine_ff_",
                           "_sobol_engine_scramble_", "_sobol_engine_initialize_state_"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<&keep_whole_if_fake>());
  }
  for (const char* name : kQuantiles)
    library.impl(name, CppFunction::makeFromBoxedFunction<&take_apart_if_fake<quantile>>());
  for (const char* name : kQuantileOuts)
    library.impl(name, CppFunction::makeFromBoxedFunction<&take_apart_if_fake<quantile_out>>());
}

TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) {
  library.impl("_shape_as_tensor", torch::CppFunction::makeFromBoxedFunction<&keep_whole_if_fake>());
}

}  // namespace fakecheck::fake
