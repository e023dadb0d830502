#include "fake/refusal.h"

#include <algorithm>
#include <string_view>

#include "fake/meta_errors.h"

namespace fakecheck::fake {

bool mentions(const std::exception& error, std::initializer_list<std::string_view> signs) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  const std::string_view message = torch_error != nullptr ? torch_error->msg().c_str() : error.what();
  return std::ranges::any_of(signs,
                             [&](std::string_view sign) { return message.find(sign) != std::string_view::npos; });
}

std::optional<Refusal::Reason> refusal_in(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->reason();
  if (mentions(error, {"but its data is not allocated yet", "Cannot access data pointer of Tensor"})) {
    return Refusal::Reason::kDataDependentOutput;
  }
  return std::nullopt;
}

std::optional<Refusal::Reason> meta_refusal_in(const std::exception& error) {
  if (mentions(error, {"cannot be called on meta tensors", "copy out of meta"}))
    return Refusal::Reason::kDataDependentOutput;
  if (mentions(error, {"'Meta' backend", "with Meta tensors", "device typemeta", "device type meta",
                       "_overrideable not implemented"})) {
    return Refusal::Reason::kUnsupported;
  }
  return refusal_in(error);
}

}  // namespace fakecheck::fake
