// Counts the bytes that a set of fake tensors would hold. Internal.
#pragma once

#include <unordered_map>

#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake {

class LiveMemory {
 public:
  /// Each is called once for every holder of a tensor. A storage counts once, at its latest size.
  void add(const at::Tensor& tensor) {
    Held& held = storages_[tensor.storage().unsafeGetStorageImpl()];
    const auto bytes = hint_of(tensor.storage().sym_nbytes());
    complete_ = complete_ && bytes;
    held.storage = tensor.storage();
    ++held.holders;
    now_ += bytes.value_or(0) - std::exchange(held.bytes, bytes.value_or(0));
    peak_ = std::max(peak_, now_);
  }
  void remove(const at::Tensor& tensor) {
    const auto held = storages_.find(tensor.storage().unsafeGetStorageImpl());
    if (held == storages_.end() || --held->second.holders > 0) return;
    now_ -= held->second.bytes;
    storages_.erase(held);
  }

  int64_t peak() const { return static_cast<int64_t>(std::min<__int128>(peak_, INT64_MAX)); }
  /// Whether every size was known.
  bool complete() const { return complete_; }

 private:
  struct Held {
    c10::Storage storage;
    int64_t bytes = 0;
    int64_t holders = 0;
  };

  std::unordered_map<const c10::StorageImpl*, Held> storages_;
  __int128 now_ = 0;
  __int128 peak_ = 0;
  bool complete_ = true;
};

}  // namespace fakecheck::fake
