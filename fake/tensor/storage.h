// The memory behind fake tensors: a size, a device and a mode, and no bytes unless it is a constant. Internal.
#pragma once

#include <c10/core/Storage.h>

#include <map>

#include "fake/mode.h"

namespace fakecheck::fake {

/// The mode lives here and not in the TensorImpl, so that every alias that LibTorch makes is a whole fake tensor.
class FakeStorage final : public c10::StorageImpl {
 public:
  FakeStorage(ModeState& mode, c10::Device device, c10::SymInt bytes);
  ~FakeStorage() override;

  /// `storage` as a FakeStorage, or null if it is another kind.
  static FakeStorage* from(const c10::Storage& storage);

  ModeState& mode() const { return *mode_; }

  /// Whether the values are known. They then lie in host memory, whatever the device.
  bool is_constant() const;
  /// Whether it is a constant, or waits to become one.
  bool has_memory() const;
  /// Gives the storage zeroed host memory.
  void become_constant();
  /// Gives it host memory that holds a pattern. It is a constant once every element of that size has been overwritten.
  void await_values(size_t element_size);
  void forget_values();

  /// The unbacked symbols that stand for facts about the values, by question. They go when the values do.
  std::map<std::string, c10::Scalar>& symbols();

  bool is_pinned() const { return pinned_; }
  void pin() { pinned_ = true; }

  void grow_to(const c10::SymInt& bytes);

  void release_resources() override;

 private:
  c10::intrusive_ptr<ModeState> mode_;
  std::unique_ptr<std::map<std::string, c10::Scalar>> symbols_;
  mutable uint8_t awaited_size_ = 0;
  bool pinned_ = false;
};

c10::Storage make_storage(ModeState& mode, c10::Device device, c10::SymInt bytes);

}  // namespace fakecheck::fake
