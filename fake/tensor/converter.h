// Real tensors to fake ones. Internal.
#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <vector>

namespace fakecheck::fake {

struct ModeState;

/// Remembers its answers through weak references. Those keep no data alive, and they do keep an address from being
/// used again while it is a key here.
class Converter {
 public:
  explicit Converter(ModeState& mode) : mode_(mode) {}

  /// The mode must be active.
  at::Tensor convert(const at::Tensor& real);
  c10::Storage convert(const c10::Storage& real, c10::Device device);
  /// Whether `convert` would give a fake that someone may have used already.
  bool was_handed_out(const at::Tensor& real) const;

 private:
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

  struct TensorEntry {
    WeakTensor real;
    WeakTensor fake;
    std::vector<int64_t> fingerprint;  ///< of the real tensor, when it was converted
    bool handed_out = false;           ///< false while it is only the base of a view
  };
  struct StorageEntry {
    WeakStorage real;
    WeakStorage fake;
  };

  at::Tensor find_or_build(const at::Tensor& real);
  at::Tensor build(const at::Tensor& real);
  at::Tensor build_plain(const at::Tensor& real);
  at::Tensor build_view(const at::Tensor& real);
  void drop_dead_entries();

  ModeState& mode_;
  std::unordered_map<const c10::TensorImpl*, TensorEntry> tensors_;
  std::unordered_map<const c10::StorageImpl*, StorageEntry> storages_;
  size_t next_sweep_ = 0;
};

}  // namespace fakecheck::fake
