#include "fake/tensor/sparse.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>

#include "fake/libtorch/compat.h"
#include "fake/results.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

const at::SparseTensorImpl& coo(const Tensor& tensor) {
  return *static_cast<at::SparseTensorImpl*>(tensor.unsafeGetTensorImpl());
}

/// TensorImpl has no setter for its keys.
struct KeyAccess : c10::TensorImpl {
  static c10::DispatchKeySet& keys(c10::TensorImpl& impl) { return impl.*(&KeyAccess::key_set_); }
};

/// LibTorch's own keeps its parts while a weak reference lasts. The converter's would then keep its own mode alive.
struct CompressedImpl final : symbolic::Specialising<at::SparseCsrTensorImpl> {
  using Specialising::Specialising;

  void release_resources() override {
    SparseCsrTensorImpl::release_resources();
    for (const Tensor* part : {&compressed_indices(), &plain_indices(), &values()}) const_cast<Tensor*>(part)->reset();
  }
};

}  // namespace

Tensors parts_of(const Tensor& sparse) {
  if (sparse.is_sparse()) return {coo(sparse).indices(), coo(sparse).values()};
  const auto& impl = *static_cast<at::SparseCsrTensorImpl*>(sparse.unsafeGetTensorImpl());
  return {impl.compressed_indices(), impl.plain_indices(), impl.values()};
}

SymInt stored_count(const Tensor& sparse) { return parts_of(sparse)[sparse.is_sparse() ? 0 : 1].sym_size(-1); }

bool is_coalesced(const Tensor& sparse) { return sparse.is_sparse() && coo(sparse).coalesced(); }

Tensor sparse_from(at::Layout layout, c10::IntArrayRef sizes, const Tensors& parts, bool coalesced) {
  const at::TensorOptions options = parts.back().options().layout(layout);
  Tensor sparse = layout == at::kSparse
                      ? at::_sparse_coo_tensor_unsafe(parts.at(0), parts.at(1), sizes, options, coalesced)
                      : at::_sparse_compressed_tensor_unsafe(parts.at(0), parts.at(1), parts.at(2), sizes, options);
  if (layout != at::kSparse && mode_of(sparse) != nullptr) {
    const Tensors checked = parts_of(sparse);
    const c10::DispatchKeySet keys(options.computeDispatchKey());
    sparse = at::detail::make_tensor<CompressedImpl>(keys, sparse.device(), layout, sparse.dtype());
    static_cast<CompressedImpl*>(sparse.unsafeGetTensorImpl())
        ->set_member_tensors(checked[0], checked[1], checked[2], sizes);
  }
  mark_fake(sparse);
  return sparse;
}

Tensor sparse_with_symbols(at::Layout layout, SizesRef sizes, const Tensors& parts, bool coalesced) {
  const Tensor& values = parts.back();
  const c10::DispatchKeySet keys(values.options().layout(layout).computeDispatchKey());
  const Sizes strides(sizes.size(), 0);
  Tensor sparse;
  if (layout == at::kSparse) {
    auto impl = c10::make_intrusive<symbolic::Specialising<at::SparseTensorImpl>>(keys, values.dtype());
    impl->claim(values.device());
    impl->indices_ = parts.front();
    impl->values_ = values;
    impl->dense_dim_ = values.dim() - 1;
    impl->sparse_dim_ = std::ssize(sizes) - impl->dense_dim_;
    impl->coalesced_ = coalesced;
    impl->assign({sizes, strides});
    sparse = Tensor(std::move(impl));
  } else {
    auto impl = c10::make_intrusive<CompressedImpl>(keys, values.device(), layout, values.dtype());
    impl->crow_indices_ = parts[0];
    impl->col_indices_ = parts[1];
    impl->values_ = values;
    impl->assign({sizes, strides});
    sparse = Tensor(std::move(impl));
  }
  mark_fake(sparse);
  return sparse;
}

Tensor with_structure_of(const Tensor& model, ScalarType dtype) {
  Tensors parts = parts_of(model);
  for (Tensor& part : parts) part = dense(part.sym_sizes(), &part == &parts.back() ? dtype : part.scalar_type());
  return sparse_from(model.layout(), model.sizes(), parts, is_coalesced(model));
}

void mark_fake(const Tensor& sparse) {
  if (!is_sparse(sparse) || mode_of(sparse) == nullptr) return;
  c10::DispatchKeySet& keys = KeyAccess::keys(*sparse.unsafeGetTensorImpl());
  keys = keys | kFakeKeys;
}

}  // namespace fakecheck::fake
