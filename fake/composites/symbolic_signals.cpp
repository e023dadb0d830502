// Composite ops on sampled signals, taken apart on SymInts as those of symbolic_sizes.cpp are.
#include <ATen/TensorOperators.h>
#include <ATen/ops/_fft_c2c.h>
#include <ATen/ops/_fft_r2c.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/logical_xor.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/view_as_real.h>

#include "fake/checks.h"
#include "fake/composites/with_symbols.h"

namespace fakecheck::fake {
namespace {

using OptionalInt = std::optional<int64_t>;
using OptionalBool = std::optional<bool>;

// Mirrors stft (SpectralOps.cpp).
Answer centered_stft(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length,
                     const Tensor& window, bool center, std::string_view pad_mode, bool normalized,
                     OptionalBool onesided, OptionalBool return_complex, OptionalBool align_to_window) {
  const int64_t hop = hop_length.value_or(n_fft / 4);
  const int64_t width = win_length.value_or(n_fft);
  const bool is_complex = self.is_complex() || (window.defined() && window.is_complex());
  const bool is_signal = (self.dim() == 1 || self.dim() == 2) && (self.is_floating_point() || self.is_complex());
  const bool fits = hop > 0 && 0 < width && width <= n_fft && (!window.defined() || window.device() == self.device());
  const bool is_clear = is_complex ? !onesided.value_or(false) : return_complex.has_value();
  if (!is_signal || !fits || !is_clear || align_to_window) return std::nullopt;
  if (window.defined()) require_sizes(window, {width}, "the window");

  Tensor signal = self.dim() == 1 ? self.unsqueeze(0) : self;
  if (center) signal = at::pad(signal.unsqueeze(0), {n_fft / 2, n_fft / 2}, pad_mode).squeeze(0);
  Tensor frames = signal.unfold(1, n_fft, hop);
  Tensor weights = window;
  if (width < n_fft) {
    const int64_t margin = (n_fft - width) / 2;
    weights = at::constant_pad_nd(window.defined() ? window : self.new_ones({width}), {margin, n_fft - width - margin});
  }
  if (weights.defined()) frames = frames.mul(weights);

  const int64_t by_root_of_length = normalized ? 1 : 0;
  const Tensor spectra = is_complex ? at::_fft_c2c(frames, 2, by_root_of_length, /*forward=*/true)
                                    : at::_fft_r2c(frames, 2, by_root_of_length, onesided.value_or(true));
  const Tensor result = self.dim() == 1 ? spectra.squeeze(0).t() : spectra.transpose(1, 2);
  return return_complex.value_or(true) ? result : at::view_as_real(result);
}

Answer stft(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length, const Tensor& window,
            bool normalized, OptionalBool onesided, OptionalBool return_complex, OptionalBool align_to_window) {
  return centered_stft(self, n_fft, hop_length, win_length, window, /*center=*/false, /*pad_mode=*/"", normalized,
                       onesided, return_complex, align_to_window);
}

/// The samples of a tensor along one dimension.
struct Axis {
  const Tensor& samples;
  int64_t dim;

  /// One of them, which may count from the back.
  Tensor operator[](int64_t index) const {
    return samples.slice(dim, index, index == -1 ? OptionalInt() : OptionalInt(index + 1));
  }
  /// For each inner sample, the one before it, itself, and the one after it.
  Tensor before() const { return samples.slice(dim, 0, -2); }
  Tensor inner() const { return samples.slice(dim, 1, -1); }
  Tensor after() const { return samples.slice(dim, 2); }
};

Tensor even_derivative(const Axis& f, const Scalar& step, int64_t edge_order) {
  const Tensor first = edge_order == 1 ? f[1] - f[0] : f[0] * -1.5 + f[1] * 2 - f[2] * 0.5;
  const Tensor last = edge_order == 1 ? f[-1] - f[-2] : f[-3] * 0.5 - f[-2] * 2 + f[-1] * 1.5;
  return at::cat({first / step, (f.after() - f.before()) / step / 2, last / step}, f.dim);
}

/// The slope at the first of three points, of the parabola through them. `near` and `far` are the steps between them.
Tensor edge_slope(const Tensor& edge, const Tensor& next, const Tensor& third, const Tensor& near, const Tensor& far) {
  const Tensor both = near + far;
  return (near + both) / (near * both) * -edge + both / (near * far) * next - near / (far * both) * third;
}

Tensor uneven_derivative(const Axis& f, const Tensor& coordinates, int64_t edge_order) {
  const Tensor steps = coordinates.diff();
  const Tensor back = steps.slice(0, 0, -1);
  const Tensor ahead = steps.slice(0, 1);
  const Sizes along = with_size(Sizes(f.samples.dim(), 1), f.dim, back.sym_size(0));
  const auto weighted = [&](const Tensor& weights, const Tensor& values) {
    return weights.view_symint(along) * values;
  };
  const Tensor inner = weighted(-ahead / (back * (back + ahead)), f.before()) +
                       weighted((ahead - back) / (back * ahead), f.inner()) +
                       weighted(back / (ahead * (back + ahead)), f.after());
  if (edge_order == 1) return at::cat({(f[1] - f[0]) / steps[0], inner, (f[-1] - f[-2]) / steps[-1]}, f.dim);
  const Tensor first = edge_slope(f[0], f[1], f[2], steps[0], steps[1]);
  const Tensor last = -edge_slope(f[-1], f[-2], f[-3], steps[-1], steps[-2]);
  return at::cat({first, inner, last}, f.dim);
}

/// `dim` is None for all, one, or a list.
Ints gradient_dims(const Tensor& self, const c10::IValue& dim) {
  if (dim.isInt()) return {dim.toInt()};
  if (dim.isList()) return detail::unbox(dim, detail::As<Ints>{});
  Ints all(self.dim());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// Mirrors gradient (ReduceOps.cpp). `spacing` is None for 1, a step, or a step or coordinates for each dimension.
std::optional<Tensors> gradient(const Tensor& self, const c10::IValue& spacing, const c10::IValue& dim,
                                int64_t edge_order) {
  const Ints dims = gradient_dims(self, dim);
  const auto is_signed = [](const Tensor& tensor) { return ((kNumbers | kC32) - at::kByte).has(tensor.scalar_type()); };
  if (self.dim() == 0 || !is_signed(self) || (edge_order != 1 && edge_order != 2) ||
      (spacing.isList() && spacing.toListRef().size() != dims.size()))
    return std::nullopt;
  dim_mask(dims, self.dim());  // rejects a dimension that is repeated or out of range
  Tensors derivatives;
  for (size_t i = 0; i < dims.size(); ++i) {
    const Axis axis{self, wrap_dim(dims[i], self)};
    const SymInt size = self.sym_size(axis.dim);
    require(size.sym_gt(edge_order), "dimension {} of {} is too short for an edge order of {}", axis.dim, self,
            edge_order);
    const c10::IValue& given = spacing.isList() ? spacing.toListRef()[i] : spacing;
    if (!given.isTensor()) {
      derivatives.push_back(even_derivative(axis, given.isNone() ? Scalar(1.0) : given.toScalar(), edge_order));
    } else if (const Tensor& points = given.toTensor();
               points.dim() == 1 && is_signed(points) && points.device() == self.device() &&
               points.sym_size(0).sym_eq(size).expect_true(__FILE__, __LINE__)) {
      derivatives.push_back(uneven_derivative(axis, points, edge_order));
    } else {
      return std::nullopt;
    }
  }
  return derivatives;
}

std::optional<Tensors> gradient_in_unit_steps(const Tensor& self, const c10::IValue& dim, int64_t edge_order) {
  return gradient(self, /*spacing=*/{}, dim, edge_order);
}

// Mirrors diff (ReduceOps.cpp), which reads the length to stop at an empty result. Further steps leave that empty.
Answer higher_differences_out(const Tensor& self, int64_t order, int64_t dim, const Tensor& before, const Tensor& after,
                              Tensor out) {
  constexpr int64_t kHighestOrder = 64;
  Tensors parts;
  for (const Tensor& part : {before, self, after}) {
    if (part.defined()) parts.push_back(part);
  }
  const auto suits = [&](const Tensor& part) { return part.dim() == self.dim(); };
  if (order < 2 || order > kHighestOrder || self.dim() == 0 || is_empty(self) || !std::ranges::all_of(parts, suits))
    return std::nullopt;
  Tensor result = parts.size() > 1 ? at::cat(parts, dim) : self;
  for (int64_t i = 0; i < order; ++i) {
    const Tensor later = result.slice(dim, 1);
    const Tensor earlier = result.narrow_symint(dim, 0, later.sym_size(dim));
    const bool is_bool = result.scalar_type() == at::kBool;
    if (out.defined() && i + 1 == order)
      return is_bool ? at::logical_xor_out(out, later, earlier) : at::sub_out(out, later, earlier);
    result = is_bool ? later.logical_xor(earlier) : later - earlier;
  }
  return result;
}

Answer higher_differences(const Tensor& self, int64_t order, int64_t dim, const Tensor& before, const Tensor& after) {
  return higher_differences_out(self, order, dim, before, after, /*out=*/{});
}

}  // namespace

FAKECHECK_RULES(symbolic_signals) {
  with_symbols({"diff"}, by_function<higher_differences>);
  with_symbols({"diff.out"}, by_function<higher_differences_out>);
  with_symbols({"stft"}, by_function<stft>);
  with_symbols({"stft.center"}, by_function<centered_stft>);
  with_symbols({"gradient.array"}, by_function<gradient_in_unit_steps>);
  with_symbols({"gradient.scalarint", "gradient.scalararray", "gradient.scalarrayint", "gradient.scalarrayarray",
                "gradient.tensorarrayint", "gradient.tensorarray"},
               by_function<gradient>);
}

}  // namespace fakecheck::fake
