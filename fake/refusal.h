// What a fake tensor throws when a call is valid, but can't be answered without data.
#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <optional>
#include <string>

namespace fakecheck::fake {

/// The base of the three refusals. Any other c10::Error says that the call is invalid.
class Refusal : public c10::Error {
 public:
  enum class Reason : uint8_t { kDynamicOutputShape, kDataDependentOutput, kUnsupported };

  Refusal(Reason reason, std::string message) : c10::Error(std::move(message)), reason_(reason) {}
  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

/// The sizes of the result rest on the values in the inputs, as with `nonzero`.
struct DynamicOutputShape : Refusal {
  explicit DynamicOutputShape(std::string message) : Refusal(Reason::kDynamicOutputShape, std::move(message)) {}
};

/// The result is a value read from a tensor, as with `item`.
struct DataDependentOutput : Refusal {
  explicit DataDependentOutput(std::string message) : Refusal(Reason::kDataDependentOutput, std::move(message)) {}
};

/// Nothing knows the op's metadata, or this kind of tensor can't be faked.
struct UnsupportedOp : Refusal {
  explicit UnsupportedOp(std::string message) : Refusal(Reason::kUnsupported, std::move(message)) {}
};

/// Why `error` is a refusal, if it is one. Also knows the plain error with which LibTorch stops `data_ptr<T>()` on a
/// fake tensor before this library gets a say.
std::optional<Refusal::Reason> refusal_in(const std::exception& error);

}  // namespace fakecheck::fake
