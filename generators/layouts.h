// Gives a tensor strides, an offset, lazy bits and data.
#pragma once

#include "generators/draw.h"

namespace fakecheck::gen {

enum class Arrangement : uint8_t { kRowMajor, kChannelsLast, kPermuted, kSliced, kExpanded, kOverlapping };

/// An arrangement for `tensor`, mostly `common`: kernels take their special paths when all operands agree.
Arrangement draw_arrangement(Draw& draw, Arrangement common = Arrangement::kRowMajor);

/// A `written` tensor overlaps itself only in an invalid call.
TensorSpec lay_out(Draw& draw, const Tensor& tensor, Arrangement arrangement, bool written);

TensorSpec row_major(const Tensor& tensor);

/// A word for each way in which `tensor` is special, such as `channels_last` or `empty`; `contiguous` if in none.
std::vector<std::string_view> layout_names(const TensorSpec& tensor);

}  // namespace fakecheck::gen
