// The tensors of a mode that has a ShapeEnv. Internal.
#pragma once

#include "fake/tensor/tensor.h"

namespace fakecheck::fake::symbolic {

/// The key that these tensors have beside kFakeKeys. No other key above autograd is free of PyTorch's own kernels.
constexpr c10::DispatchKey kSymbolicKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;

/// Code that knows no SymInt would throw on a plain TensorImpl with symbolic sizes. On this one it specialises what it
/// reads. Once it has read all sizes or strides the tensor is static, so that such code may also change it.
class SymbolicImpl final : public c10::TensorImpl {
 public:
  using TensorImpl::TensorImpl;

  /// Claims a device other than its storage's.
  void claim(c10::Device device) { device_opt_ = device; }
  /// Static if every number is known.
  void assign(const Geometry& geometry);
  /// Drops what it remembers of being contiguous and the like.
  void forget_layout() { refresh_contiguous(); }

  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(const c10::VariableVersion& version,
                                                         bool allow_metadata_change) const override;
  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(c10::VariableVersion&& version,
                                                         bool allow_metadata_change) const override;

 protected:
  c10::IntArrayRef sizes_custom() const override { return made_static().sizes_default(); }
  c10::IntArrayRef strides_custom() const override { return made_static().strides_default(); }
  int64_t size_custom(int64_t dim) const override { return sym_size_custom(dim).guard_int(__FILE__, __LINE__); }
  int64_t numel_custom() const override { return sym_numel_default().guard_int(__FILE__, __LINE__); }
  int64_t storage_offset_custom() const override { return sym_storage_offset_default().guard_int(__FILE__, __LINE__); }
  /// Where only an unbacked size of 0 or 1 would make it so, it is not: the strides that this decides don't matter
  /// then.
  c10::SymBool sym_is_non_overlapping_and_dense_custom() const override;

 private:
  const SymbolicImpl& made_static() const;
  void assign_static(const Geometry& geometry);
};

/// Has `tensor` work out anew whether it is contiguous and the like, if it has symbols.
void forget_layout(const at::Tensor& tensor);

/// Gives `tensor` the values of `geometry`, with a guard for each symbol.
void set_specialised(c10::TensorImpl& tensor, const Geometry& geometry);

}  // namespace fakecheck::fake::symbolic
