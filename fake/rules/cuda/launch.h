// The limits of a kernel launch that PyTorch's host code runs into.
#pragma once

#include "fake/rules/support/target.h"

namespace fakecheck::fake {

/// For a kernel that has a block for each of `count` things, along the second or third dimension of its grid.
inline void require_fits_grid(const SymInt& count, std::string_view name) {
  constexpr int64_t kMostBlocks = 65535;
  require(count.sym_le(kMostBlocks), "{} is {}, but a grid has at most {} blocks", name, count, kMostBlocks);
}

inline void require_fits_shared_memory(const SymInt& bytes) {
  constexpr int64_t kMostBytes = 49152;
  require(bytes.sym_le(kMostBytes), "a block needs {} bytes of shared memory, but has {}", bytes, kMostBytes);
}

}  // namespace fakecheck::fake
