// The tensors of a mode that has a ShapeEnv. Internal.
#pragma once

#include "fake/tensor/tensor.h"

namespace fakecheck::fake::symbolic {

/// The key that strided ones have beside kFakeKeys. No other key above autograd is free of PyTorch's own kernels.
constexpr c10::DispatchKey kSymbolicKey = c10::DispatchKey::TESTING_ONLY_GenericWrapper;

/// Each with a guard.
c10::DimVector specialised(c10::SymIntArrayRef numbers);
/// `numbers`, with a plain one for each whose value is known.
c10::SymDimVector plain_if_known(c10::SymIntArrayRef numbers);
/// LibTorch can't resize a storage of symbolic size. One that rests on a larger tensor's sizes is left as it is.
void settle(c10::StorageImpl& storage);

/// Code that knows no SymInt would throw on a `Base` with symbolic sizes. On this one it specialises what it reads.
/// Once it has read all sizes or strides the tensor is static, so that such code may also change it.
template <typename Base>
class Specialising : public Base {
 public:
  using Base::Base;

  /// Static if every number is known.
  void assign(const Geometry& geometry) {
    const c10::SymDimVector sizes = plain_if_known(geometry.sizes);
    const c10::SymDimVector strides = plain_if_known(geometry.strides);
    const Geometry known{sizes, strides, plain_if_known(geometry.offset).front()};
    if (is_static(known)) return assign_static(known);
    this->set_sizes_and_strides(known.sizes, known.strides, known.offset);
    // LibTorch hands out the null pointer to the data where this plain count is 0.
    this->numel_ = std::ranges::any_of(sizes, [](const c10::SymInt& size) { return size.maybe_as_int() == 0; }) ? 0 : 1;
  }

  /// Claims a device other than its storage's.
  void claim(c10::Device device) { this->device_opt_ = device; }

  // The copy is a plain `Base`.
  c10::intrusive_ptr<c10::TensorImpl> shallow_copy_and_detach(const c10::VariableVersion& version,
                                                              bool allow_metadata_change) const override {
    return shallow_copy_and_detach(c10::VariableVersion(version), allow_metadata_change);
  }
  c10::intrusive_ptr<c10::TensorImpl> shallow_copy_and_detach(c10::VariableVersion&& version,
                                                              bool allow_metadata_change) const override {
    return made_static().Base::shallow_copy_and_detach(std::move(version), allow_metadata_change);
  }

 protected:
  c10::IntArrayRef sizes_custom() const override { return made_static().sizes_default(); }
  c10::IntArrayRef strides_custom() const override { return made_static().Base::strides_custom(); }
  int64_t size_custom(int64_t dim) const override { return this->sym_size_custom(dim).guard_int(__FILE__, __LINE__); }
  int64_t numel_custom() const override { return this->sym_numel_default().guard_int(__FILE__, __LINE__); }
  int64_t storage_offset_custom() const override {
    return this->sym_storage_offset_default().guard_int(__FILE__, __LINE__);
  }

 private:
  const Specialising& made_static() const {
    if (this->has_symbolic_sizes_strides_) {
      const_cast<Specialising*>(this)->assign_static(
          {this->sym_sizes_default(), this->sym_strides_default(), this->sym_storage_offset_default()});
    }
    return *this;
  }

  // The symbolic sizes stay in memory, as a caller may hold a reference to them.
  void assign_static(const Geometry& geometry) {
    const c10::DimVector sizes = specialised(geometry.sizes);
    const c10::DimVector strides = specialised(geometry.strides);
    const int64_t offset = geometry.offset.guard_int(__FILE__, __LINE__);
    const bool had_symbols = this->has_symbolic_sizes_strides_;
    const bool allowed = this->allow_tensor_metadata_change_;
    this->allow_tensor_metadata_change_ = true;
    this->has_symbolic_sizes_strides_ = false;
    this->refresh_sizes_strides_policy();
    this->set_sizes_and_strides(sizes, strides, offset);
    this->allow_tensor_metadata_change_ = allowed;
    // A new view leaves the storage to the tensors that share it.
    if (this->storage_ && (had_symbols || this->storage_.sym_nbytes().maybe_as_int()))
      settle(*this->storage_.unsafeGetStorageImpl());
  }
};

/// A strided tensor, whose copies keep their symbols.
class SymbolicImpl final : public Specialising<c10::TensorImpl> {
 public:
  using Specialising::Specialising;

  /// Drops what it remembers of being contiguous and the like.
  void forget_layout() { refresh_contiguous(); }

  using Specialising::shallow_copy_and_detach;
  c10::intrusive_ptr<TensorImpl> shallow_copy_and_detach(c10::VariableVersion&& version,
                                                         bool allow_metadata_change) const override;

 protected:
  /// Where only an unbacked size of 0 or 1 would make it so, it is not: the strides that this decides don't matter
  /// then.
  c10::SymBool sym_is_non_overlapping_and_dense_custom() const override;
};

/// Has `tensor` work out anew whether it is contiguous and the like, if it has symbols.
void forget_layout(const at::Tensor& tensor);

/// Gives `tensor` the values of `geometry`, with a guard for each symbol.
void set_specialised(c10::TensorImpl& tensor, const Geometry& geometry);

}  // namespace fakecheck::fake::symbolic
