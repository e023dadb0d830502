#include "fake/memory_cap.h"

#include <c10/core/Allocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include "fake/checks.h"

namespace fakecheck::fake {
namespace {

/// The CPU allocator reports to the thread's memory profiler, which is the only hook that is not process-wide.
class Reporter final : public c10::MemoryReportingInfoBase {
 public:
  explicit Reporter(int64_t bytes) : cap_(bytes) {}

  bool memoryProfilingEnabled() const override { return true; }

  void reportMemoryUsage(void* memory, int64_t change, size_t /*allocated*/, size_t /*reserved*/,
                         c10::Device /*device*/) override {
    used_ += change;
    if (used_ <= cap_ || change <= 0) return;
    c10::free_cpu(memory);
    refuse();
  }

  void reportOutOfMemory(int64_t /*bytes*/, size_t /*allocated*/, size_t /*reserved*/,
                         c10::Device /*device*/) override {
    refuse();
  }

 private:
  [[noreturn]] void refuse() const {
    refuse_unsupported(c10::str("its real kernel would need more than the cap of ", cap_, " bytes"));
  }

  int64_t cap_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace

MemoryCap::MemoryCap(int64_t bytes)
    : reporter_(c10::DebugInfoKind::PROFILER_STATE, std::make_shared<Reporter>(bytes)) {}

}  // namespace fakecheck::fake
