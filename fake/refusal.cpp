#include "fake/refusal.h"

#include <new>

#include "fake/inspect.h"
#include "fake/libtorch/error_texts.h"

namespace fakecheck::fake {

using enum Refusal::Reason;

std::optional<Refusal::Reason> refusal_in(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->reason();
  return is_of_kind(error, "no-memory") ? std::optional(kDataDependentOutput) : std::nullopt;
}

std::optional<Refusal::Reason> inspect::meta_refusal_in(const std::exception& error) {
  if (is_of_kind(error, "reads-values")) return kDataDependentOutput;
  if (is_of_kind(error, "no-meta-kernel") || is_of_kind(error, "cpp-no-meta-kernel")) return kUnsupported;
  return refusal_in(error);
}

bool inspect::is_for_lack_of_symbols(const std::exception& error) { return is_of_kind(error, "no-symbols"); }

bool inspect::is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || is_of_kind(error, "out-of-memory");
}

}  // namespace fakecheck::fake
