#include "harness/torch/input_tensors.h"

#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/quantized/QTensorImpl.h>
#include <ATen/quantized/Quantizer.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/TypeCast.h>
#include <fmt/format.h>

#include <cstring>

#include "harness/torch/convert.h"
#include "support/bad_input.h"
#include "support/limits.h"

namespace fakecheck {
namespace {

template <typename Element>
Element converted(const Number& number) {
  const auto to_element = Overloaded{
      [](Complex held) { return c10::convert<Element>(c10::complex<double>(held)); },
      [](auto held) { return c10::convert<Element>(held); },
  };
  return std::visit(to_element, number);
}

template <typename Element>
void fill_as(void* memory, int64_t bytes, const std::vector<Number>& data) {
  auto* const elements = static_cast<Element*>(memory);
  std::fill_n(elements, bytes / sizeof(Element), converted<Element>(int64_t{1}));
  std::ranges::transform(data, elements, converted<Element>);
}

template <typename Impl, typename... Rest>
at::Tensor tensor_over(c10::Storage memory, const TensorSpec& spec, const Rest&... rest) {
  const at::ScalarType dtype = to_torch(spec.dtype);
  const c10::DispatchKeySet keys(c10::computeDispatchKey(dtype, at::kStrided, memory.device()));
  auto tensor = at::detail::make_tensor<Impl>(std::move(memory), keys, c10::scalarTypeToTypeMeta(dtype), rest...);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(c10::IntArrayRef(spec.sizes), spec.strides, spec.offset);
  return tensor;
}

class RealMaker final : public TensorMaker {
 public:
  explicit RealMaker(c10::Device device) : device_(device) {}

 protected:
  c10::Storage storage(const TensorSpec& owner, int64_t bytes) override {
    if (bytes > left_)
      throw BadInput(fmt::format("the tensors are over the limit on real memory, {} bytes", limits::kRealBytes));
    left_ -= bytes;
    c10::Storage host(c10::Storage::use_byte_size_t{}, bytes, c10::GetCPUAllocator(), /*resizable=*/true);
    if (bytes > 0) fill(host.mutable_data(), bytes, owner);
    const c10::Device device = device_of(owner, device_);
    if (device.is_cpu()) return host;
    return strided(std::move(host), {.dtype = Dtype::u8, .sizes = {bytes}, .strides = {1}}).to(device).storage();
  }

 private:
  c10::Device device_;
  int64_t left_ = limits::kRealBytes;
};

class MetaMaker final : public TensorMaker {
 protected:
  c10::Storage storage(const TensorSpec& /*owner*/, int64_t bytes) override {
    return {c10::Storage::use_byte_size_t{}, bytes, c10::GetAllocator(c10::kMeta), /*resizable=*/true};
  }
};

}  // namespace

void TensorMaker::fill(void* memory, int64_t bytes, const TensorSpec& owner) {
  switch (c10::toUnderlying(to_torch(owner.dtype))) {
#define FAKECHECK_FILL(Element, Name)            \
  case at::ScalarType::Name:                     \
    fill_as<Element>(memory, bytes, owner.data); \
    break;
    AT_FORALL_SCALAR_TYPES_WITH_COMPLEX(FAKECHECK_FILL)
    FAKECHECK_FILL(uint16_t, UInt16)
    FAKECHECK_FILL(uint32_t, UInt32)
    FAKECHECK_FILL(uint64_t, UInt64)
#undef FAKECHECK_FILL
    default:
      std::memset(memory, 1, bytes);
  }
}

c10::Device TensorMaker::device_of(const TensorSpec& spec, c10::Device otherwise) {
  return spec.device.empty() ? otherwise : c10::Device(spec.device);
}

at::Tensor TensorMaker::strided(c10::Storage memory, const TensorSpec& spec) {
  return tensor_over<c10::TensorImpl>(std::move(memory), spec);
}

at::Tensor TensorMaker::quantized(c10::Storage memory, const at::QuantizerPtr& quantizer, const TensorSpec& spec) {
  return tensor_over<at::QTensorImpl>(std::move(memory), spec, quantizer);
}

at::Tensor TensorMaker::sparse(const Tensors& parts, const TensorSpec& spec) {
  const at::TensorOptions options = parts.back().options().layout(to_torch(spec.layout));
  if (spec.layout == Layout::sparse_coo)
    return at::_sparse_coo_tensor_unsafe(parts.at(0), parts.at(1), spec.sizes, options, spec.coalesced);
  return at::_sparse_compressed_tensor_unsafe(parts.at(0), parts.at(1), parts.at(2), spec.sizes, options);
}

at::QuantizerPtr TensorMaker::quantizer_for(const TensorSpec& spec) {
  const auto& [scale, zero_point, axis] = spec.quantization;
  if (!axis) return at::make_per_tensor_affine_quantizer(scale, zero_point, to_torch(spec.dtype));
  const int64_t channels = spec.sizes.at(*axis);
  const auto vector_of = [&](Dtype dtype, Number value) {
    return TensorSpec{.dtype = dtype,
                      .sizes = {channels},
                      .strides = {1},
                      .data = std::vector(std::min<int64_t>(channels, limits::kListLength), value),
                      .device = spec.device};
  };
  const Tensors parameters = make({vector_of(Dtype::f64, scale), vector_of(Dtype::i64, zero_point)});
  return at::make_per_channel_affine_quantizer(parameters[0], parameters[1], *axis, to_torch(spec.dtype));
}

Tensors TensorMaker::make(const std::vector<TensorSpec>& specs) {
  const std::vector<int64_t> bytes = storage_bytes_of(specs);
  Tensors tensors;
  tensors.reserve(specs.size());
  const auto make_one = [&](const TensorSpec& spec) {
    if (!spec.parts.empty()) return sparse(make(spec.parts), spec);
    c10::Storage memory = spec.storage ? tensors[*spec.storage].storage() : storage(spec, bytes[tensors.size()]);
    if (is_quantized(spec.dtype)) return quantized(std::move(memory), quantizer_for(spec), spec);
    if (!spec.view) return strided(std::move(memory), spec);
    const int64_t length = static_cast<int64_t>(memory.nbytes()) / size_in_bytes(spec.dtype);
    const at::Tensor base = strided(std::move(memory), {.dtype = spec.dtype, .sizes = {length}, .strides = {1}});
    return base.set_requires_grad(spec.requires_grad).as_strided(spec.sizes, spec.strides, spec.offset);
  };
  for (const TensorSpec& spec : specs) {
    const at::Tensor& tensor = tensors.emplace_back(make_one(spec));
    if (spec.conj) tensor._set_conj(true);
    if (spec.neg) tensor._set_neg(true);
    if (spec.requires_grad && !spec.view) tensor.set_requires_grad(true);
  }
  return tensors;
}

Tensors real_inputs(const std::vector<TensorSpec>& specs, c10::Device device) { return RealMaker(device).make(specs); }

Tensors meta_inputs(const std::vector<TensorSpec>& specs) { return MetaMaker().make(specs); }

}  // namespace fakecheck
