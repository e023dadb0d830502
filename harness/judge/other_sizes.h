// The same call on tensors of other sizes, where a symbolic answer must hold too if its guards do.
#pragma once

#include "harness/subjects/sides.h"
#include "results/verdict.h"

namespace fakecheck {

/// Gives `tensor`, which has no data, the elements of `old`, repeated or cut off along each dimension.
void tile_data(const TensorSpec& old, TensorSpec& tensor);

class OtherSizes {
 public:
  /// Sizes of 0 and 1 stay, and so do sparse and quantized tensors. Strides keep their order and their gaps.
  explicit OtherSizes(Sample sample);

  /// Each set of tensors, without data.
  std::vector<std::vector<TensorSpec>> tensors() const;

  /// A few of the calls whose guards hold, with the subject's `claims` and the answers of `real`, not yet compared.
  /// Left out are those on which `real` says nothing about the metadata: it crashed, or may have rejected the data.
  std::vector<Failure> compared(const std::vector<Observation>& claims, Subject& real) const;

  /// Adds sets of tensors that are only held against the guards. They keep the order, the ratios or the parity of the
  /// sizes, so that a guard on those is not taken for a pin.
  void add_multiples();

  Specialisation specialisation(const std::vector<Observation>& claims, const Sides& sides) const;

 private:
  enum class Scope : uint8_t { kAll, kEqualSizes, kOneDimension, kMultiple };

  struct Variant {
    Scope scope;
    int64_t size;  ///< the one that is changed, unless all are
    std::vector<TensorSpec> tensors;
  };

  /// `change` gets a tensor's position, a dimension and its size.
  void add(Scope scope, int64_t size, const std::function<int64_t(size_t, size_t, int64_t)>& change);
  /// Whether it gives every dimension of this size another.
  bool changes(const Variant& variant, int64_t size) const;
  Sample sample_of(const Variant& variant) const;

  Sample sample_;
  std::vector<int64_t> sizes_;
  std::vector<Variant> variants_;
};

}  // namespace fakecheck
