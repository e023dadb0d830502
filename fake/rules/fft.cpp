// The three kernels behind every Fourier transform.
#include <ATen/Context.h>

#include <bit>
#include <numeric>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

/// MKL and cuFFT transform one batch dimension, so the kernels move the others to the front, largest stride first.
/// The result is dense in that order. PocketFFT's is contiguous.
Tensor transformed(const Tensor& self, SizesRef sizes, const Ints& dims, ScalarType dtype) {
  if (on_cpu() && !at::hasMKL()) return dense(sizes, dtype);
  const DimMask mask = dim_mask(dims, self.dim());
  Ints order(self.dim());
  std::iota(order.begin(), order.end(), 0);
  // Not a stable partition, and the order that it leaves decides between equal strides.
  auto* const signal = std::partition(order.begin(), order.end(), [&](int64_t d) { return !mask[d]; });
  std::stable_sort(order.begin(), signal,
                   [&](int64_t a, int64_t b) { return self.sym_stride(a) > self.sym_stride(b); });
  std::ranges::copy(dims, signal);
  std::ranges::reverse(order);
  return strided(sizes, strides_in_order(sizes, order), dtype);
}

/// `dims` sorted by decreasing stride. The last `kept` stay in place.
Ints by_stride(const Tensor& self, Ints dims, size_t kept) {
  std::stable_sort(dims.begin(), dims.end() - kept,
                   [&](int64_t a, int64_t b) { return self.sym_stride(a) > self.sym_stride(b); });
  return dims;
}

Ints without_last(const Ints& dims) { return Ints(dims.begin(), dims.end() - 1); }

/// From 2.16 on, the CPU's kernels return an empty result before they look at anything else.
bool returns_at_once(SizesRef sizes) { return torch_since(16) && on_cpu() && product(sizes) == 0; }

void require_dims(const Tensor& self, const Ints& dims) {
  require(!dims.empty(), "expected at least one dimension to transform");
  dim_mask(dims, self.dim());  // rejects a dimension that is repeated or out of range
}

/// `sizes` are the result's.
void require_signal(const Tensor& self, SizesRef sizes) {
  if (returns_at_once(sizes)) return;
  require_kernel(self.scalar_type());
  require(!on_cpu() || !at::hasMKL() || !is_empty(self), "MKL can't transform the empty tensor {}", self);
}

// Mirrors _fft_c2c_mkl (SpectralOps.cpp).
Tensor complex_to_complex(const Tensor& self, const Ints& dims) {
  require(self.is_complex(), "expected complex numbers, but got {}", self);
  if (dims.empty()) return like(self);
  require_dims(self, dims);
  require_signal(self, self.sym_sizes());
  return transformed(self, self.sym_sizes(), by_stride(self, dims, /*kept=*/0), self.scalar_type());
}

// Mirrors _fft_r2c_mkl (SpectralOps.cpp).
Tensor real_to_complex(const Out& out, const Tensor& self, const Ints& dims, int64_t /*normalization*/, bool onesided) {
  require(self.is_floating_point(), "expected real numbers, but got {}", self);
  require_dims(self, dims);
  const SymInt length = self.sym_size(dims.back());
  const Sizes sizes = with_size(self.sym_sizes(), dims.back(), onesided ? length / 2 + 1 : length);
  // The `out=` overload starts from the one-sided result.
  require_signal(self, out ? with_size(sizes, dims.back(), length / 2 + 1) : sizes);
  // The kernel fills in the conjugate-symmetric half in `out` itself.
  if (!onesided && out && !out->is_complex())
    require(length <= 2 || returns_at_once(sizes), "out must be complex, but is {}", *out);
  return transformed(self, sizes, by_stride(self, dims, /*kept=*/1), c10::toComplexType(self.scalar_type()));
}

// Mirrors _fft_c2r_mkl (SpectralOps.cpp).
// All dimensions but the last are transformed first, on their own.
Tensor complex_to_real(const Tensor& self, const Ints& dims, int64_t /*normalization*/, const SymInt& length) {
  require(self.is_complex(), "expected complex numbers, but got {}", self);
  require_dims(self, dims);
  require(length >= 1, "last_dim_size must be positive, but is {}", length);
  const Sizes sizes = with_size(self.sym_sizes(), dims.back(), length);
  require_signal(self, sizes);
  if (on_cuda() || (on_cpu() && at::hasMKL())) {
    const SymInt given = self.sym_size(dims.back());
    require(given.sym_eq(length / 2 + 1) | given.sym_eq(length) | length.sym_eq(given / 2 + 1),
            "expected the one-sided spectrum of a signal of length {}, but got {}", length, self);
  }
  const Tensor input = dims.size() == 1 ? self : complex_to_complex(self, without_last(dims));
  return transformed(input, sizes, {dims.back()}, c10::toRealValueType(self.scalar_type()));
}

/// cuFFT takes up to three dimensions at a time.
constexpr size_t kMostCufftDims = 3;

bool takes_one_pass(const Ints& dims) {
  return dims.size() <= kMostCufftDims && !(dims.size() >= 2 && dims[0] == 0 && dims[1] == 1);
}

bool is_power_of_two(const SymInt& size) {
  return std::has_single_bit(static_cast<uint64_t>(size.guard_int(__FILE__, __LINE__)));
}

/// `sizes` are those of the whole signal, not of its half.
void require_cufft_sizes(SizesRef sizes, const Ints& dims, ScalarType dtype) {
  for (const int64_t dim : dims) {
    const SymInt& size = sizes[wrap_dim(dim, std::ssize(sizes))];
    require(size.sym_gt(0), "can't transform the empty dimension {} of sizes {}", dim, sizes);
    require(!(kF16 | kC32).has(dtype) || is_power_of_two(size),
            "cuFFT takes only powers of two in half precision, but dimension {} has size {}", dim, size);
  }
}

/// An `out=` overload multiplies the result by its normalization into `out`.
Tensor scaled(const Out& out, const Tensor& result) {
  return out ? elementwise({result, wrapped(1.0)}, result.scalar_type()) : result;
}

/// cuFFT wants real numbers aligned as complex ones, so the kernel copies those at an odd offset.
Tensor aligned(const Tensor& self, int64_t last) {
  if (self.sym_storage_offset() % 2 == 0) return self;
  return row_major_like(self.movedim(last, -1)).movedim(-1, last);
}

/// The innermost dimensions go first.
Tensor in_passes(Tensor signal, Ints dims) {
  while (!dims.empty()) {
    dims = by_stride(signal, dims, /*kept=*/0);
    auto* const next = dims.end() - std::min(dims.size(), kMostCufftDims);
    signal = transformed(signal, signal.sym_sizes(), Ints(next, dims.end()), signal.scalar_type());
    dims.erase(next, dims.end());
  }
  return signal;
}

// Mirrors _fft_c2c_cufft (SpectralOps.cpp).
Tensor cuda_complex_to_complex(const Out& out, const Tensor& self, const Ints& dims) {
  const Tensor checked = complex_to_complex(self, dims);
  require_cufft_sizes(self.sym_sizes(), dims, self.scalar_type());
  return scaled(out, dims.empty() ? checked : in_passes(self, dims));
}

// Mirrors _fft_r2c_cufft (SpectralOps.cpp).
Tensor cuda_real_to_complex(const Out& out, const Tensor& self, const Ints& dims, int64_t normalization,
                            bool onesided) {
  const Sizes sizes = sizes_of(real_to_complex(out, self, dims, normalization, onesided));
  require_cufft_sizes(self.sym_sizes(), dims, self.scalar_type());
  const int64_t last = dims.back();
  const bool is_bf16 = self.scalar_type() == at::kBFloat16;
  const ScalarType dtype = is_bf16 ? at::kComplexFloat : c10::toComplexType(self.scalar_type());

  // cuFFT takes bf16 at powers of two. The one-sided result is widened, and mirrored into a new tensor.
  const auto has_power_of_two = [&](int64_t dim) { return is_power_of_two(self.sym_size(dim)); };
  const bool is_dense_anyway =
      self.dim() == 1 || (dims.size() == 1 && last == self.dim() - 1 && self.is_contiguous_or_false());
  const bool is_widened = !onesided && is_bf16 && !is_dense_anyway && self.sym_size(last) > 2 &&
                          std::ranges::all_of(dims, has_power_of_two);
  if (is_widened || (!onesided && out)) return dense(sizes, dtype);

  // Any other bf16 is converted first, which only shows if it isn't dense.
  const bool is_converted = is_bf16 && self.dim() > 1 && !is_dense(self) &&
                            !(takes_one_pass(dims) && std::ranges::all_of(dims, has_power_of_two));
  const Tensor input = is_converted ? like(self) : aligned(self, last);
  if (takes_one_pass(dims)) return scaled(out, transformed(input, sizes, dims, dtype));
  // The passes work on one half, which is then mirrored into a new tensor.
  if (!onesided && self.sym_size(last) > 2) return dense(sizes, dtype);
  const Tensor first_pass = transformed(input, sizes, {last}, dtype);
  return scaled(out, in_passes(first_pass, without_last(dims)));
}

// Mirrors _fft_c2r_cufft (SpectralOps.cpp).
Tensor cuda_complex_to_real(const Out& out, const Tensor& self, const Ints& dims, int64_t normalization,
                            const SymInt& length) {
  const Tensor checked = complex_to_real(self, dims, normalization, length);
  const SizesRef sizes = checked.sym_sizes();
  const ScalarType dtype = checked.scalar_type();
  const int64_t last = dims.back();
  require(self.sym_size(last).sym_gt(0), "can't transform the empty dimension {} of {}", last, self);
  const Sizes signal_sizes = with_size(sizes, last, length.max(self.sym_size(last)));
  require_cufft_sizes(signal_sizes, dims, self.scalar_type());
  if (takes_one_pass(dims)) return scaled(out, transformed(row_major_like(self), sizes, dims, dtype));
  const Tensor input = in_passes(self, without_last(dims));
  return scaled(out, transformed(input, sizes, {last}, dtype));
}

}  // namespace

FAKECHECK_RULES(fft) {
  // The `out=` overloads copy the functional result.
  constexpr Writes kCopied{.cast = Cast::kAny};
  rule("_fft_c2c", copying(complex_to_complex)).writes(kCopied);
  rule("_fft_r2c", copying(real_to_complex)).writes(kCopied);
  rule("_fft_c2r", copying(complex_to_real)).writes(kCopied);
  constexpr Writes kScaled{Cast::kSafe, Resize::kAsResult, Overlap::kInternal};
  rule("_fft_c2c", cuda_complex_to_complex).writes(kScaled).on(at::kCUDA);
  rule("_fft_r2c", cuda_real_to_complex).writes(kScaled).on(at::kCUDA);
  rule("_fft_c2r", cuda_complex_to_real).writes(kScaled).on(at::kCUDA);
}

}  // namespace fakecheck::fake
