#include "fake/tensor/quantized.h"

#include <ATen/quantized/QTensorImpl.h>

#include "fake/libtorch/compat.h"
#include "fake/tensor/symbolic_impl.h"

namespace fakecheck::fake {
namespace {

/// LibTorch's own keeps its quantizer's tensors while a weak reference lasts. The converter's would then keep its own
/// mode alive.
struct QuantizedImpl final : symbolic::Specialising<at::QTensorImpl> {
  using Specialising::Specialising;

  void release_resources() override {
    QTensorImpl::release_resources();
    set_quantizer_(nullptr);
  }
};

}  // namespace

at::Tensor make_quantized(c10::Storage storage, const at::QuantizerPtr& quantizer, const Geometry& geometry) {
  c10::DispatchKeySet keys(c10::computeDispatchKey(quantizer->scalar_type(), at::kStrided, storage.device()));
  if (FakeStorage::from(storage) != nullptr) keys = keys | kFakeKeys;
  auto tensor = at::detail::make_tensor<QuantizedImpl>(std::move(storage), keys,
                                                       c10::scalarTypeToTypeMeta(quantizer->scalar_type()), quantizer);
  static_cast<QuantizedImpl*>(tensor.unsafeGetTensorImpl())->assign(geometry);
  if (keys.has(kFakeKey)) record_fake_device(*tensor.unsafeGetTensorImpl());
  return tensor;
}

void restride_quantized(const at::Tensor& quantized, const Geometry& geometry) {
  storage_of(quantized).grow_to(bytes_needed(geometry, quantized.scalar_type()));
  if (auto* impl = dynamic_cast<QuantizedImpl*>(quantized.unsafeGetTensorImpl())) return impl->assign(geometry);
  set_geometry(quantized, geometry);
}

void set_quantizer(const at::Tensor& quantized, const at::QuantizerPtr& quantizer) {
  static_cast<at::QTensorImpl*>(quantized.unsafeGetTensorImpl())->set_quantizer_(quantizer);
}

at::QuantizerPtr quantizer_of(const at::Tensor& quantized) {
  return static_cast<at::QTensorImpl*>(quantized.unsafeGetTensorImpl())->quantizer();
}

const at::PerChannelAffineQuantizer* per_channel(const at::QuantizerPtr& quantizer) {
  return dynamic_cast<const at::PerChannelAffineQuantizer*>(quantizer.get());
}

const at::PerTensorAffineQuantizer* per_tensor(const at::QuantizerPtr& quantizer) {
  return dynamic_cast<const at::PerTensorAffineQuantizer*>(quantizer.get());
}

at::QuantizerPtr with_parameters(const at::QuantizerPtr& quantizer,
                                 const std::function<at::Tensor(const at::Tensor&)>& change) {
  const auto* channels = per_channel(quantizer);
  if (channels == nullptr) return quantizer;
  return at::make_per_channel_affine_quantizer(change(channels->scales()), change(channels->zero_points()),
                                               channels->axis(), quantizer->scalar_type());
}

}  // namespace fakecheck::fake
