#include "fake/tensor/symbolic_impl.h"

#include "fake/shapes.h"
#include "fake/symbolic/node.h"

namespace fakecheck::fake::symbolic {
namespace {

c10::DimVector specialised(SizesRef numbers) { return C10_AS_INTARRAYREF_SLOW_ALLOC(numbers); }

SymInt plain_if_known(const SymInt& number) {
  const auto known = number.maybe_as_int();
  return known ? SymInt(*known) : number;
}

/// LibTorch can't resize a storage of symbolic size. One that rests on a larger tensor's sizes is left as it is.
void settle(c10::StorageImpl& storage) {
  const SymInt bytes = storage.sym_nbytes();
  if (!bytes.is_heap_allocated()) return;
  Env* env = env_of(bytes);
  Expr expr = env != nullptr ? expr_of(*env, bytes) : nullptr;
  const auto source = expr != nullptr && expr->kind == Kind::kSymbol ? env->symbols[expr->value].source : std::nullopt;
  if (bytes.maybe_as_int() || (source && source->property == Source::Property::kStorageBytes)) {
    storage.set_nbytes(static_cast<size_t>(bytes.guard_int(__FILE__, __LINE__)));
  }
}

}  // namespace

void forget_layout(const at::Tensor& tensor) {
  if (auto* impl = dynamic_cast<SymbolicImpl*>(tensor.unsafeGetTensorImpl())) impl->forget_layout();
}

void set_specialised(c10::TensorImpl& tensor, const Geometry& geometry) {
  tensor.set_sizes_and_strides(specialised(geometry.sizes), specialised(geometry.strides),
                               geometry.offset.guard_int(__FILE__, __LINE__));
}

void SymbolicImpl::assign(const Geometry& geometry) {
  Sizes sizes;
  Sizes strides;
  std::ranges::transform(geometry.sizes, std::back_inserter(sizes), plain_if_known);
  std::ranges::transform(geometry.strides, std::back_inserter(strides), plain_if_known);
  const Geometry known{sizes, strides, plain_if_known(geometry.offset)};
  if (is_static(known)) {
    assign_static(known);
  } else {
    set_sizes_and_strides(known.sizes, known.strides, known.offset);
    // LibTorch hands out the null pointer to the data where this plain count is 0.
    numel_ = std::ranges::any_of(sizes, [](const SymInt& size) { return size.maybe_as_int() == 0; }) ? 0 : 1;
  }
}

// The symbolic sizes stay in memory, as a caller may hold a reference to them.
void SymbolicImpl::assign_static(const Geometry& geometry) {
  const c10::DimVector sizes = specialised(geometry.sizes);
  const c10::DimVector strides = specialised(geometry.strides);
  const int64_t offset = geometry.offset.guard_int(__FILE__, __LINE__);
  const bool allowed = allow_tensor_metadata_change_;
  allow_tensor_metadata_change_ = true;
  has_symbolic_sizes_strides_ = false;
  refresh_sizes_strides_policy();
  set_sizes_and_strides(sizes, strides, offset);
  allow_tensor_metadata_change_ = allowed;
  settle(*storage_.unsafeGetStorageImpl());
}

c10::SymBool SymbolicImpl::sym_is_non_overlapping_and_dense_custom() const {
  c10::SymBool dense = sym_is_non_overlapping_and_dense_default();
  return dense.has_hint() ? dense : dense.guard_or_false(__FILE__, __LINE__);
}

const SymbolicImpl& SymbolicImpl::made_static() const {
  const_cast<SymbolicImpl*>(this)->assign_static(
      {sym_sizes_default(), sym_strides_default(), sym_storage_offset_default()});
  return *this;
}

c10::intrusive_ptr<c10::TensorImpl> SymbolicImpl::shallow_copy_and_detach(const c10::VariableVersion& version,
                                                                          bool allow_metadata_change) const {
  return shallow_copy_and_detach(c10::VariableVersion(version), allow_metadata_change);
}

c10::intrusive_ptr<c10::TensorImpl> SymbolicImpl::shallow_copy_and_detach(c10::VariableVersion&& version,
                                                                          bool allow_metadata_change) const {
  auto copy = c10::make_intrusive<SymbolicImpl>(key_set_, data_type_, device_opt_);
  copy_tensor_metadata(this, copy.get(), std::move(version), allow_metadata_change);
  return copy;
}

}  // namespace fakecheck::fake::symbolic
