// Quantized fake tensors: LibTorch's QTensorImpl, over a fake storage. Internal.
#pragma once

#include <ATen/quantized/Quantizer.h>

#include "fake/tensor/tensor.h"

namespace fakecheck::fake {

/// A quantized tensor over `storage`. It is fake if that is.
at::Tensor make_quantized(c10::Storage storage, const at::QuantizerPtr& quantizer, const Geometry& geometry);

/// Gives a fake quantized tensor another geometry, which may have symbols. Its storage grows if it must.
void restride_quantized(const at::Tensor& quantized, const Geometry& geometry);
void set_quantizer(const at::Tensor& quantized, const at::QuantizerPtr& quantizer);

/// The quantizer of a quantized tensor. It makes no call.
at::QuantizerPtr quantizer_of(const at::Tensor& quantized);

/// `quantizer` if it holds no tensors, and otherwise a copy with `change` applied to them.
at::QuantizerPtr with_parameters(const at::QuantizerPtr& quantizer,
                                 const std::function<at::Tensor(const at::Tensor&)>& change);

/// Null for a per-tensor or an unknown quantizer.
const at::PerChannelAffineQuantizer* per_channel(const at::QuantizerPtr& quantizer);
/// Null for a per-channel or an unknown quantizer.
const at::PerTensorAffineQuantizer* per_tensor(const at::QuantizerPtr& quantizer);

}  // namespace fakecheck::fake
