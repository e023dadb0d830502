#include "fake/tensor/symbolic_impl.h"

#include "fake/shapes.h"
#include "fake/symbolic/node.h"

namespace fakecheck::fake::symbolic {

c10::DimVector specialised(SizesRef numbers) { return C10_AS_INTARRAYREF_SLOW_ALLOC(numbers); }

c10::SymDimVector plain_if_known(SizesRef numbers) {
  c10::SymDimVector plain;
  for (const SymInt& number : numbers) {
    const auto known = number.maybe_as_int();
    plain.push_back(known ? SymInt(*known) : number);
  }
  return plain;
}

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

void forget_layout(const at::Tensor& tensor) {
  if (auto* impl = dynamic_cast<SymbolicImpl*>(tensor.unsafeGetTensorImpl())) impl->forget_layout();
}

void set_specialised(c10::TensorImpl& tensor, const Geometry& geometry) {
  tensor.set_sizes_and_strides(specialised(geometry.sizes), specialised(geometry.strides),
                               geometry.offset.guard_int(__FILE__, __LINE__));
}

c10::SymBool SymbolicImpl::sym_is_non_overlapping_and_dense_custom() const {
  c10::SymBool dense = sym_is_non_overlapping_and_dense_default();
  return dense.has_hint() ? dense : dense.guard_or_false(__FILE__, __LINE__);
}

c10::intrusive_ptr<c10::TensorImpl> SymbolicImpl::shallow_copy_and_detach(c10::VariableVersion&& version,
                                                                          bool allow_metadata_change) const {
  auto copy = c10::make_intrusive<SymbolicImpl>(key_set_, data_type_, device_opt_);
  copy_tensor_metadata(this, copy.get(), std::move(version), allow_metadata_change);
  return copy;
}

}  // namespace fakecheck::fake::symbolic
