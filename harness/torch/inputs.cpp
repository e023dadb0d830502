#include "harness/torch/inputs.h"

#include <c10/core/CPUAllocator.h>
#include <c10/util/TypeCast.h>
#include <fmt/format.h>

#include <cstring>

#include "fake/quantized.h"
#include "fake/sparse.h"
#include "harness/torch/convert.h"
#include "samples/bad_input.h"
#include "samples/limits.h"

namespace fakecheck {
namespace {

/// Makes the memory that `owner` brings in.
using MakeStorage = std::function<c10::Storage(const TensorSpec& owner, int64_t bytes)>;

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

void fill(void* memory, int64_t bytes, const TensorSpec& owner) {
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

at::Tensor plain_tensor(c10::Storage storage, at::ScalarType dtype, const fake::Geometry& geometry) {
  const c10::DispatchKeySet keys(c10::computeDispatchKey(std::nullopt, at::kStrided, storage.device()));
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, c10::scalarTypeToTypeMeta(dtype));
  fake::set_geometry(tensor, geometry);
  return tensor;
}

c10::Device device_of(const TensorSpec& spec, c10::Device otherwise) {
  return spec.device.empty() ? otherwise : c10::Device(spec.device);
}

c10::Storage real_storage(const TensorSpec& owner, int64_t bytes, c10::Device device) {
  c10::Storage host(c10::Storage::use_byte_size_t{}, bytes, c10::GetCPUAllocator(), /*resizable=*/true);
  if (bytes > 0) fill(host.mutable_data(), bytes, owner);
  if (device.is_cpu()) return host;
  return plain_tensor(std::move(host), at::kByte, {{bytes}, {1}}).to(device).storage();
}

using MakeTensor = decltype(&plain_tensor);

Tensors make_inputs(const std::vector<TensorSpec>& specs, const MakeStorage& make_storage, MakeTensor make_tensor);

at::QuantizerPtr make_quantizer(const TensorSpec& spec, const MakeStorage& make_storage, MakeTensor make_tensor) {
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
  const Tensors parameters =
      make_inputs({vector_of(Dtype::f64, scale), vector_of(Dtype::i64, zero_point)}, make_storage, make_tensor);
  return at::make_per_channel_affine_quantizer(parameters[0], parameters[1], *axis, to_torch(spec.dtype));
}

Tensors make_inputs(const std::vector<TensorSpec>& specs, const MakeStorage& make_storage, MakeTensor make_tensor) {
  const std::vector<int64_t> bytes = storage_bytes_of(specs);
  Tensors tensors;
  tensors.reserve(specs.size());
  const auto make = [&](const TensorSpec& spec) {
    if (!spec.parts.empty())
      return fake::sparse_from(to_torch(spec.layout), spec.sizes, make_inputs(spec.parts, make_storage, make_tensor),
                               spec.coalesced);
    c10::Storage storage = spec.storage ? tensors[*spec.storage].storage() : make_storage(spec, bytes[tensors.size()]);
    const fake::Geometry geometry{c10::fromIntArrayRefKnownNonNegative(spec.sizes),
                                  c10::fromIntArrayRefKnownNonNegative(spec.strides), spec.offset};
    if (is_quantized(spec.dtype))
      return fake::make_quantized(std::move(storage), make_quantizer(spec, make_storage, make_tensor), geometry);
    return make_tensor(std::move(storage), to_torch(spec.dtype), geometry);
  };
  for (const TensorSpec& spec : specs) {
    const at::Tensor& tensor = tensors.emplace_back(make(spec));
    if (spec.conj) tensor._set_conj(true);
    if (spec.neg) tensor._set_neg(true);
    if (spec.requires_grad) tensor.set_requires_grad(true);
  }
  return tensors;
}

}  // namespace

Tensors real_inputs(const std::vector<TensorSpec>& specs, c10::Device device) {
  int64_t left = limits::kRealBytes;
  const auto make_storage = [&](const TensorSpec& owner, int64_t bytes) {
    if (bytes > left)
      throw BadInput(fmt::format("the tensors are over the limit on real memory, {} bytes", limits::kRealBytes));
    left -= bytes;
    return real_storage(owner, bytes, device_of(owner, device));
  };
  return make_inputs(specs, make_storage, plain_tensor);
}

Tensors meta_inputs(const std::vector<TensorSpec>& specs) {
  const auto make_storage = [](const TensorSpec& /*owner*/, int64_t bytes) {
    return c10::Storage(c10::Storage::use_byte_size_t{}, bytes, c10::GetAllocator(c10::kMeta), /*resizable=*/true);
  };
  return make_inputs(specs, make_storage, plain_tensor);
}

Tensors fake_inputs(const std::vector<TensorSpec>& specs, c10::Device device, const fake::Mode& mode) {
  const auto make_storage = [&](const TensorSpec& owner, int64_t bytes) {
    return fake::make_storage(mode.state(), device_of(owner, device), bytes);
  };
  return make_inputs(specs, make_storage, fake::make_tensor);
}

}  // namespace fakecheck
