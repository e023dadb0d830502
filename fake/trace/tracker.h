// Knows which value of a graph each tensor of the traced program is. Internal.
#pragma once

#include <deque>

#include "fake/trace/builder.h"

namespace fakecheck::fake {

/// LibTorch copies, resizes and fills some tensors without the dispatcher. The graph catches up when one is next used.
/// References are weak, so tracing keeps no data alive.
class Tracker {
 public:
  explicit Tracker(Builder& builder) : builder_(builder) {}

  void track(const at::Tensor& tensor, Ref ref);
  /// `tensor` came from an `empty` that is not in the graph, and is a constant once its values are written.
  void track_literal(const at::Tensor& tensor);

  /// Nothing for a tensor whose memory the graph has never seen.
  std::optional<Ref> find(const at::Tensor& tensor);
  /// Makes the present values of `tensor` a constant, and returns the call that copies it.
  Ref add_constant(const at::Tensor& tensor);

 private:
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

  struct Tracked {
    WeakTensor tensor;
    std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> storage;
    std::optional<Ref> ref;  ///< none for a literal
    TensorMeta meta;         ///< of that value
  };

  Ref add_literal(const at::Tensor& tensor);
  Ref alias_of(const std::vector<Tracked*>& sharers, const at::Tensor& tensor);
  Ref caught_up(const Tracked& tracked, const TensorMeta& now);
  Ref with_lazy_bits(Ref ref, TensorMeta has, const TensorMeta& wanted);
  bool same_geometry(const TensorMeta& a, const TensorMeta& b) const;

  Builder& builder_;
  std::deque<Tracked> all_;
  std::unordered_map<const c10::TensorImpl*, Tracked*> by_tensor_;
  std::unordered_map<const c10::StorageImpl*, std::vector<Tracked*>> by_storage_;
  size_t constants_ = 0;
};

}  // namespace fakecheck::fake
