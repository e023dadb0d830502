// When each storage of a mode was made and freed, to find the peak of memory afterwards. Internal.
#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <mutex>
#include <unordered_map>

#include "fake/peak_memory.h"

namespace fakecheck::fake {

class Ledger {
 public:
  using Part = int64_t PeakMemory::*;

  /// For a new storage, or one that has grown. Symbols count at their hints.
  void allocate(const c10::StorageImpl& storage);
  void free(const c10::StorageImpl& storage);

  /// Says what the tensor's memory is for. Without that it is an activation, or a temporary if it was made by a
  /// backward or an optimizer, or lasted only for one call.
  void label(const at::Tensor& tensor, Part part);
  void set_in_optimizer(bool inside) { in_optimizer_ = inside; }

  /// The number of the next allocation.
  size_t mark() const;
  /// What was made since `mark` and is gone was a temporary.
  void end_call(size_t mark);
  /// Or it was nothing at all: a rule's own tensors say nothing of the real kernel's.
  void end_rule(size_t mark);
  /// Names the call that made everything since `mark`. `op` must last.
  void attribute(size_t mark, const std::string& op);

  /// Forgets all that has been freed.
  void reset_peak();
  /// Without `device`, on the accelerator with the highest peak, or else on the CPU.
  PeakMemory peak(std::optional<c10::Device> device = std::nullopt) const;

 private:
  static constexpr size_t kAlive = SIZE_MAX;

  struct Block {
    int64_t bytes;  ///< negative if that rests on data
    c10::Device device;
    Part part;
    const std::string* op;
    size_t freed_before = kAlive;  ///< the allocation that came next
  };

  PeakMemory peak_on(c10::Device device) const;

  mutable std::recursive_mutex mutex_;  ///< the last owner of a tensor may be on any thread
  std::deque<Block> blocks_;
  std::unordered_map<const c10::StorageImpl*, size_t> alive_;
  bool in_optimizer_ = false;
};

}  // namespace fakecheck::fake
