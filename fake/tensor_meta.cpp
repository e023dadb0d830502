#include "fake/tensor_meta.h"

#include <fmt/format.h>

#include "fake/dtypes.h"

namespace fakecheck::fake {
namespace {

std::string joined(c10::SymIntArrayRef numbers) {
  std::string text;
  for (const c10::SymInt& number : numbers) {
    text.append(text.empty() ? "" : ",")
        .append(number.is_heap_allocated() ? c10::str(number) : std::to_string(number.as_int_unchecked()));
  }
  return text;
}

}  // namespace

TensorMeta TensorMeta::of(const at::Tensor& tensor) {
  TensorMeta meta{tensor.scalar_type(), tensor.device(), tensor.layout(), c10::SymDimVector(tensor.sym_sizes())};
  meta.conj = tensor.is_conj();
  meta.neg = tensor.is_neg();
  if (meta.layout != at::kStrided) return meta;
  meta.strides = c10::SymDimVector(tensor.sym_strides());
  meta.offset = tensor.sym_storage_offset();
  return meta;
}

std::string TensorMeta::str() const {
  std::string text = fmt::format("{}[{}]", short_name(dtype), joined(sizes));
  text += layout == at::kStrided ? "{" + joined(strides) + "}" : c10::str(" ", layout);
  if (offset.maybe_as_int() != 0) text += "+" + joined(offset);
  if (conj) text += " conj";
  if (neg) text += " neg";
  return device.is_cpu() ? text : text + " " + device.str();
}

}  // namespace fakecheck::fake
