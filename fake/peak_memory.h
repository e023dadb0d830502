// The most memory that fake tensors would have held at once, and what for. docs/memory.md is the guide.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>

namespace fakecheck::fake {

struct PeakMemory {
  c10::Device device = c10::kCPU;
  int64_t bytes = 0;
  std::string op;  ///< the call that reached it, or empty if none did

  // What was alive then. They add up to `bytes`.
  int64_t parameters = 0;  ///< with the buffers
  int64_t gradients = 0;
  int64_t optimizer_state = 0;
  int64_t activations = 0;  ///< with the inputs
  int64_t temporaries = 0;

  bool is_complete = true;  ///< false if a size that rests on data was left out

  /// Several lines, of which the last says what is left out.
  std::string str() const;
};

}  // namespace fakecheck::fake
