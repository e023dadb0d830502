#include "reports/repro_tensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fakecheck {
namespace {

Dtype integers_of(Dtype dtype) {
  return dtype == Dtype::qi8 ? Dtype::i8 : dtype == Dtype::qu8 ? Dtype::u8 : dtype == Dtype::qi32 ? Dtype::i32 : dtype;
}

std::string lazy_bits(const TensorSpec& spec) {
  return fmt::format("{}{}", spec.conj ? ".conj()" : "", spec.neg ? "._neg_view()" : "");
}

/// The memory that `spec` brings in, as a tensor of `sizes`.
std::string new_memory(const TensorSpec& spec, const Shape& sizes, const Spelling& spelling) {
  TensorSpec memory{.dtype = integers_of(spec.dtype), .sizes = sizes, .data = spec.data, .device = spec.device};
  if (!memory.data.empty()) memory.data.resize(numel_of(sizes), int64_t{1});
  // A fake tensor would keep the values of a literal, which a sample's tensors don't.
  if (std::ranges::adjacent_find(memory.data, std::not_equal_to()) == memory.data.end() && !memory.data.empty())
    memory.data.resize(1);
  const bool needs_view = memory.data.size() > 1 && sizes.size() != 1;
  return spelling.filled(memory) + (needs_view ? fmt::format(".view({})", spelling.sizes(sizes)) : "");
}

}  // namespace

std::string tensor_expression(const std::vector<TensorSpec>& tensors, size_t index, const Spelling& spelling) {
  const TensorSpec& spec = tensors[index];
  if (!spec.parts.empty()) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < spec.parts.size(); ++i) parts.push_back(tensor_expression(spec.parts, i, spelling));
    return spelling.sparse(spec, fmt::format("{}", fmt::join(parts, ", ")));
  }
  const int64_t length = shared_storage_bytes(tensors, index) / size_in_bytes(spec.dtype);
  const bool is_all_its_memory = !spec.storage && !spec.view && spec.offset == 0 && length == spec.numel() &&
                                 spec.strides == row_major_strides(spec.sizes);
  // Applied again, the lazy bits of the tensor whose memory is shared go away.
  std::string text = spec.storage ? fmt::format("t{}{}", *spec.storage, lazy_bits(tensors[*spec.storage]))
                                  : new_memory(spec, is_all_its_memory ? spec.sizes : Shape{length}, spelling);
  const std::string sizes = spelling.sizes(spec.sizes);
  const std::string strides = spelling.sizes(spec.strides);
  if (integers_of(spec.dtype) != spec.dtype) {
    // `as_strided` takes no tensor with an axis, and would keep the quantization of the one whose memory is shared.
    if (spec.quantization.axis || spec.storage)
      return fmt::format("{}.set_({}.{}(), {}, {}, {})", spelling.empty_quantized(spec), text, spelling.storage_method,
                         spec.offset, sizes, strides);
    text = spelling.quantized(text, spec);
  }
  if (spec.view && spec.requires_grad) text += ".requires_grad_()";
  if (!is_all_its_memory) text += fmt::format(".as_strided({}, {}, {})", sizes, strides, spec.offset);
  return text + lazy_bits(spec) + (spec.requires_grad && !spec.view ? ".requires_grad_()" : "");
}

}  // namespace fakecheck
