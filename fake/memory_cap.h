// A limit on what a real kernel may allocate. Internal.
#pragma once

#include <c10/util/ThreadLocalDebugInfo.h>

#include <cstdint>

namespace fakecheck::fake {

/// While one lives, a CPU allocation that takes this thread past `bytes` throws UnsupportedOp, before it is touched.
class MemoryCap {
 public:
  explicit MemoryCap(int64_t bytes);

 private:
  c10::DebugInfoGuard reporter_;
};

}  // namespace fakecheck::fake
