// Composite ops whose CPU code reads or writes values that the results' metadata doesn't rest on.
//
// LibTorch takes a composite op apart at the autograd key, where a fake tensor would have to refuse. So a fake call of
// an op without a gradient passes that key whole and reaches a rule, and one with a gradient is taken apart another
// way.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/_fft_c2c.h>
#include <ATen/ops/_fft_c2r.h>
#include <ATen/ops/_grid_sampler_2d_cpu_fallback.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/one_hot_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/unfold_backward.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <c10/core/GradMode.h>

#include "fake/composites/by_function.h"
#include "fake/libtorch/compat.h"
#include "fake/mode.h"
#include "fake/rule.h"
#include "fake/rules/support/target.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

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
  require_same_device(self, out);
  if (!same_sizes(out.sym_sizes(), values.sym_sizes())) {
    // The CPU resizes without the dispatcher, so autograd has no say.
    std::optional<at::AutoDispatchBelowADInplaceOrView> below_autograd;
    if (!out.is_cuda()) below_autograd.emplace();
    out.resize__symint(values.sym_sizes());
  }
  return out.copy_(values);
}

/// Without a number of classes, there is one for each value up to the greatest.
Tensor one_hot(const Tensor& self, int64_t given) {
  require_dtype(self, at::kLong, "the input of one_hot");
  require(given > 0 || given == -1, "one_hot needs at least one class, but got {}", given);
  const auto classes = given > 0        ? std::optional<SymInt>(given)
                       : is_empty(self) ? std::nullopt
                                        : size_read_from(self, "aten::one_hot", 1);
  if (!classes) return at::compositeimplicitautograd::one_hot(self, given);
  return self.new_empty_symint(concat(self.sym_sizes(), *classes));
}

/// The values are known, so the result is a constant. It is on the CPU whatever the device.
Tensor shape_as_tensor(const Tensor& self) {
  Tensor shape = self.new_empty({self.dim()}, at::TensorOptions(at::kLong).device(at::kCPU));
  const auto sizes = c10::asIntArrayRefSlowOpt(self.sym_sizes());
  if (!sizes) return shape;
  storage_of(shape).become_constant();
  std::ranges::copy(*sizes, static_cast<int64_t*>(const_cast<void*>(shape.storage().data())));
  return shape;
}

/// The inverse transform of each frame of a spectrogram, in the sizes (batch, frames, n_fft).
Tensor inverse_frames(const Tensor& self, int64_t n_fft, std::optional<bool> is_onesided, bool return_complex) {
  const bool onesided = is_onesided ? *is_onesided : self.sym_size(-2) != n_fft;
  const int64_t half = n_fft / 2 + 1;
  require(self.sym_size(-2).sym_eq(onesided ? half : n_fft), "{} doesn't have the frequencies of n_fft {}", self,
          n_fft);
  require(!onesided || !return_complex, "a onesided spectrogram has no complex signal");
  const Tensor pairs = at::view_as_real(self.resolve_conj());
  const Tensor spectra = at::view_as_complex((self.dim() == 2 ? pairs.unsqueeze(0) : pairs).transpose(1, 2));
  constexpr int64_t kByLength = 2;
  if (return_complex) return at::_fft_c2c(spectra, 2, kByLength, /*forward=*/false);
  return at::_fft_c2r(onesided ? spectra : spectra.slice(-1, 0, half), 2, kByLength, n_fft);
}

/// The composite reads the window, to reject one that leaves a sample without weight. A fake window counts as nonzero,
/// so only its padding can do that.
Tensor istft(const Tensor& self, int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length,
             const Tensor& window, bool center, bool /*normalized*/, std::optional<bool> onesided,
             const std::optional<SymInt>& length, bool return_complex) {
  const int64_t hop = hop_length.value_or(n_fft / 4);
  const int64_t width = win_length.value_or(n_fft);
  require(self.is_complex() && !is_empty(self), "istft needs complex elements, but got {}", self);
  require_rank(self, 2, 3, "the spectrogram");
  require(0 < hop && hop <= width && width <= n_fft,
          "expected 0 < hop_length <= win_length <= n_fft, but got {}, {} and {}", hop, width, n_fft);
  if (window.defined()) {
    require(window.device() == self.device(), "the window must be on {}, but is {}", self.device(), window);
    require_sizes(window, {width}, "the window");
    require(return_complex || !window.is_complex(), "the complex window {} needs return_complex", window);
  }
  const Tensor frames = inverse_frames(self, n_fft, onesided, return_complex);
  const int64_t margin = (n_fft - width) / 2;
  Tensor weights = window.defined() ? window : self.new_empty({width}, c10::toRealValueType(self.scalar_type()));
  if (width != n_fft) weights = at::constant_pad_nd(weights, {margin, n_fft - width - margin});

  const SymInt last_frame = (self.sym_size(-1) - 1) * hop;
  const SymInt total = last_frame + n_fft;
  const int64_t start = center ? n_fft / 2 : 0;
  const SymInt end = length ? *length + start : center ? SymInt(-start) : total;
  const auto overlap_added = [&](const Tensor& parts) {
    return at::unfold_backward_symint(parts, {parts.sym_size(0), total}, 1, n_fft, hop).slice_symint(1, start, end);
  };
  const Tensor sums = overlap_added(frames.mul(weights.view({1, 1, n_fft})));
  const Tensor envelope = overlap_added(weights.pow(2).expand_symint({1, self.sym_size(-1), n_fft}));
  envelope.abs().min();  // rejects an empty signal, and a dtype without these kernels
  require(start >= margin && envelope.sym_size(1) + start <= last_frame + margin + width,
          "a window of {} in frames of {} leaves samples without weight", width, n_fft);

  const Tensor signal = self.dim() == 2 ? sums.div(envelope).squeeze(0) : sums.div(envelope);
  return end > total ? at::constant_pad_nd_symint(signal, {0, end - total}) : signal;
}

/// The composite coalesces first, but only the gradient depends on how many elements that leaves.
void sparse_sum(const Op& op, Stack& stack, std::span<c10::IValue> args) {
  const Tensor self = args[0].toTensor();
  const auto dtype = args.size() > 1 ? std::optional(args[1].toScalarType()) : std::nullopt;
  Stack attempt(args.begin(), args.end());
  try {
    decompose(op, attempt);
  } catch (const c10::Error& error) {
    if (!refusal_in(error) || (self.requires_grad() && c10::GradMode::is_enabled())) throw;
    attempt = {self._values().contiguous().sum(dtype)};
  }
  answer_with_all(attempt, stack, args.size());
}

// Mirrors combinations (Itertools.cpp), which before 2.14 selects by a mask that depends on the sizes alone.
Tensor combinations(const Tensor& self, int64_t r, bool with_replacement) {
  require_rank(self, 1, 1, "self");
  require(r >= 0, "r can't be negative, but is {}", r);
  if (r == 0) return self.new_empty({0});
  const int64_t pool = self.size(0) + (with_replacement ? r - 1 : 0);
  int64_t count = 1;
  for (int64_t i = 0; i < r && count > 0; ++i) count = product({count, pool - i}).expect_int() / (i + 1);
  if (count == 0) return self.narrow(0, 0, 0).view({0, r}).clone();
  require_dtype(self, ~kWideUnsigned, "self");
  return self.narrow(0, 0, 1).expand({count, r}).clone(MemoryFormat::Contiguous);
}

// Mirrors _grid_sampler_2d_cpu_fallback_backward (GridSampler.cpp), which is a composite in 2.10.
auto grid_sample_backward(const Tensor& grad, const Tensor& input, const Tensor& grid, int64_t interpolation,
                          int64_t padding, bool align_corners) {
  const Tensor output = at::_grid_sampler_2d_cpu_fallback(input, grid, interpolation, padding, align_corners);
  if (!is_empty(output)) require_same_dtype(grad, input);
  return std::tuple{input.new_empty_symint(input.sym_sizes()), grid.new_empty_symint(grid.sym_sizes())};
}

Tensor scramble_sobol_state(const Tensor& state) {
  require_dtype(state, at::kLong, "the state");
  return state;
}

constexpr int64_t kBits = 30;

void require_sobol_state(const Tensor& state, int64_t dimension) {
  require_dtype(state, at::kLong, "the state");
  require(state.dim() == 2 && state.sym_size(0) == dimension && state.sym_size(1) >= kBits,
          "the state must have {} rows of at least {} bits, but is {}", dimension, kBits, state);
}

Tensor initialize_sobol_state(const Tensor& state, int64_t dimension) {
  require_sobol_state(state, dimension);
  require_sizes(state, {dimension, kBits}, "the state");
  require_no_internal_overlap(state);
  return state;
}

Tensor advance_sobol_point(const Tensor& quasi, int64_t /*count*/, const Tensor& state, int64_t dimension) {
  require_dtype(quasi, at::kLong, "quasi");
  require_sizes(quasi, {dimension}, "quasi");
  require_sobol_state(state, dimension);
  return quasi;
}

auto draw_sobol(const Tensor& quasi, int64_t count, const Tensor& state, int64_t dimension, int64_t /*drawn*/,
                std::optional<ScalarType> dtype) {
  advance_sobol_point(quasi, count, state, dimension);
  require(kFullFloats.has(dtype.value_or(at::kFloat)), "Sobol points must be f32 or f64");
  return std::tuple{state.new_empty({count, dimension}, dtype.value_or(at::kFloat)),
                    quasi.clone(MemoryFormat::Contiguous)};
}

/// LibTorch copies a conj or neg tensor before the rule sees it, which would hide that both are the same elements.
void allclose_keeping_bits(const Op& op, c10::DispatchKeySet keys, Stack* stack) {
  constexpr c10::DispatchKeySet kLazy({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative});
  const Arguments args = torch::jit::last(*stack, op.schema().arguments().size());
  const bool are_aliases = is_fake(args[0].toTensor()) && args[0].toTensor().is_alias_of(args[1].toTensor());
  const c10::DispatchKeySet below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kTakeoverKey);
  op.redispatchBoxed(are_aliases ? below - kLazy : below, stack);
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  library.impl("allclose", torch::CppFunction::makeFromBoxedFunction<&allclose_keeping_bits>());
  replace(library, {"one_hot"}, by_function<one_hot>);
  replace(library, {"quantile", "quantile.scalar", "nanquantile", "nanquantile.scalar"}, by_function<quantile>);
  replace(library, {"quantile.out", "quantile.scalar_out", "nanquantile.out", "nanquantile.scalar_out"},
          by_function<quantile_out>);
  replace(library, {"_shape_as_tensor"}, by_function<shape_as_tensor>);
  replace(library, {"_sparse_sum", "_sparse_sum.dtype"}, sparse_sum);
  if (!torch_since(14)) replace(library, {"combinations"}, by_function<combinations>);
  if (!torch_since(12)) replace(library, {"_grid_sampler_2d_cpu_fallback_backward"}, by_function<grid_sample_backward>);
  replace(library, {"istft"}, by_function<istft>);
  replace(library, {"_sobol_engine_draw"}, by_function<draw_sobol>);
  replace(library, {"_sobol_engine_ff_"}, by_function<advance_sobol_point>);
  replace(library, {"_sobol_engine_scramble_"}, by_function<scramble_sobol_state>);
  replace(library, {"_sobol_engine_initialize_state_"}, by_function<initialize_sobol_state>);
}

}  // namespace fakecheck::fake
