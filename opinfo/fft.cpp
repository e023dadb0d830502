// Fourier transforms.
#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

Tensor signal(Draw& draw, int64_t min_rank = 1) {
  return draw.tensor({.min_rank = min_rank, .max_rank = 4, .min_size = draw.wrong(4) ? 0 : 1});
}

Arg normalization(Draw& draw) { return draw.any({Arg(), "forward", "backward", "ortho"}); }

Args along_one(Draw& draw) {
  const Tensor self = signal(draw);
  return {self, draw.maybe(draw.size(1, 6)), draw.dim_of(self), normalization(draw)};
}

Args along_several(Draw& draw) {
  const bool two = draw.name_has("fft2");
  const Tensor self = signal(draw, two ? 2 : 1);
  const Shape dims = two ? slice(draw.dims_of(self, 2), 0, 2) : draw.dims_of(self, 1);
  return {self, draw.maybe(draw.widths(std::ssize(dims), 1, 5)), two ? dims : draw.maybe(dims), normalization(draw)};
}

/// The kernels take wrapped dimensions, and check none.
Args kernel(Draw& draw) {
  const Tensor self = unchecked(signal(draw));
  const Shape dims = slice(draw.permutation(self.rank()), 0, draw.between(1, self.rank()));
  if (!draw.name_has("c2r")) return {self, dims, draw.between(0, 2), draw.flag()};
  return {self, dims, draw.between(0, 2), std::max<int64_t>(2 * self.size(dims.back()) - draw.between(1, 2), 1)};
}

Args short_time(Draw& draw) {
  const int64_t length = draw.between(2, 6);
  const Tensor self = draw.sized(concat(draw.shape({.max_rank = 1, .min_size = 1}), {length + draw.between(0, 6)}));
  Args args{self, length, draw.between(1, 3), draw.maybe(length), draw.maybe(draw.sized({length}))};
  if (draw.has("center")) args = joined(args, {draw.flag(), draw.pick({"reflect", "constant"})});
  return joined(args, {draw.flag(), draw.one_in(3) ? Arg(draw.flag()) : Arg(), !draw.one_in(4)});
}

Args inverse_short_time(Draw& draw) {
  const int64_t length = 2 * draw.between(1, 3);
  const bool onesided = draw.flag();
  const Shape front = draw.shape({.max_rank = 1, .min_size = 1});
  const Tensor self = draw.sized(concat(front, {onesided ? length / 2 + 1 : length, draw.between(2, 4)}));
  return {self,        length,      draw.between(1, 2), Arg(),         Arg(),
          draw.flag(), draw.flag(), onesided,           draw.maybe(4), !onesided && draw.flag()};
}

}  // namespace

FAKECHECK_OPINFO(fft) {
  op("fft_fft fft_ifft fft_rfft fft_irfft fft_hfft fft_ihfft", along_one);
  op("fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_hfft2 fft_ihfft2 fft_fftn fft_ifftn fft_rfftn fft_irfftn fft_hfftn "
     "fft_ihfftn",
     along_several);
  op("_fft_c2c _fft_r2c _fft_c2r", kernel).trusting("dim normalization last_dim_size");
  op("fft_fftshift fft_ifftshift", [](Draw& draw) {
    const Tensor self = draw.tensor();
    return Args{self, draw.maybe(draw.dims_of(self, 1))};
  });
  op("fft_fftfreq fft_rfftfreq", [](Draw& draw) { return Args{draw.size(), draw.pick({1.0, 0.5}), draw.dtype()}; });
  op("stft stft.center", short_time);
  op("istft", inverse_short_time);
  // A window, which may be shorter than the frames, and a length that may need padding.
  extra_op("istft", [](Draw& draw) {
    Args args = inverse_short_time(draw);
    const int64_t width = draw.between(2, 6);
    const Dtype real = draw.dtype() == Dtype::c128 ? Dtype::f64 : Dtype::f32;
    args[3] = width;
    args[4] = draw.maybe(draw.sized({width}).as(draw.one_in(4) ? draw.dtype() : real));
    args[8] = draw.maybe(draw.between(1, 12));
    return args;
  });
}

}  // namespace fakecheck::gen
