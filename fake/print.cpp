// Shows a fake tensor's metadata where LibTorch would print its values.
#include <ATen/core/Formatting.h>
#include <dlfcn.h>

#include "fake/dtypes.h"
#include "fake/mode.h"

namespace fakecheck::fake {
namespace {

std::string joined(c10::SymIntArrayRef numbers) {
  std::string text;
  for (const c10::SymInt& number : numbers) text += c10::str(text.empty() ? "" : ",", number);
  return text;
}

}  // namespace

std::string describe(const at::Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  if (tensor.is_nested()) return c10::str(short_name(tensor.scalar_type()), " nested");
  std::string text = c10::str(short_name(tensor.scalar_type()), "[", joined(tensor.sym_sizes()), "]");
  if (tensor.layout() == at::kStrided) {
    text += "{" + joined(tensor.sym_strides()) + "}";
    if (tensor.sym_storage_offset().maybe_as_int() != 0) text += c10::str("+", tensor.sym_storage_offset());
  } else {
    text += c10::str(" ", tensor.layout());
  }
  if (tensor.is_conj()) text += " conj";
  if (tensor.is_neg()) text += " neg";
  if (!tensor.is_cpu()) text += " " + tensor.device().str();
  return text;
}

}  // namespace fakecheck::fake

// `stream << tensor` is an inline call of at::print, which has no hook. This library precedes LibTorch in a program's
// link order, so this definition is the one found; it hands every other tensor on to LibTorch's.
std::ostream& at::print(std::ostream& stream, const at::Tensor& tensor, int64_t linesize) {
  if (fakecheck::fake::is_fake(tensor)) return stream << "FakeTensor(" << fakecheck::fake::describe(tensor) << ")";
  using Print = std::ostream& (*)(std::ostream&, const at::Tensor&, int64_t);
  static const auto libtorch_print = reinterpret_cast<Print>(dlsym(RTLD_NEXT, "_ZN2at5printERSoRKNS_6TensorEl"));
  TORCH_CHECK(libtorch_print != nullptr, "LibTorch's at::print was not found");
  const fakecheck::fake::Suspend suspend;
  return libtorch_print(stream, tensor, linesize);
}
