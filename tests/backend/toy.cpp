// `toy`, a small out-of-tree back end. Its memory is the host's, and it borrows the CPU's kernels, but it behaves as an
// accelerator: it takes no mix of devices, doesn't survive a fork, and stays broken after a device-side assert.
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>
#include <unistd.h>

namespace {

using at::Tensor;

constexpr auto kToy = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kToyKeys(c10::DispatchKey::PrivateUse1);

bool asserted = false;

void use_device() {
  static const pid_t started_in = getpid();
  if (getpid() != started_in) std::abort();
  TORCH_CHECK(!asserted, "toy error: device-side assert triggered");
}

struct Allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    use_device();
    void* memory = std::calloc(bytes + 1, 1);
    return {memory, memory, &std::free, c10::Device(kToy, 0)};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
} allocator;

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kToy; }
  c10::Device getDevice() const override { return {kToy, 0}; }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return getDevice(); }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

/// A CPU tensor over the same memory.
Tensor on_host(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  const c10::Storage memory(c10::Storage::use_byte_size_t{}, tensor.storage().nbytes(),
                            c10::DataPtr(tensor.storage().mutable_data(), c10::kCPU));
  Tensor host = at::empty({0}, tensor.dtype()).set_(memory, tensor.storage_offset(), tensor.sizes(), tensor.strides());
  host._set_conj(tensor.is_conj());
  host._set_neg(tensor.is_neg());
  return host;
}

Tensor new_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                   std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                   std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, kToyKeys, c10::dtype_or_default(dtype));
}

Tensor new_dense(c10::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/,
                 std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, kToyKeys, c10::dtype_or_default(dtype), format);
}

Tensor copy_from(const Tensor& source, const Tensor& target, bool /*non_blocking*/) {
  on_host(target).copy_(on_host(source));
  return target;
}

Tensor on_toy(const Tensor& host) {
  return copy_from(host, at::empty_strided(host.sizes(), host.strides(), host.options().device(kToy)), false);
}

Tensor multiply(const Tensor& self, const Tensor& other) {
  for (const Tensor& operand : {self, other})
    TORCH_CHECK(!operand.is_cpu() || operand.dim() == 0, "expected all tensors on one device");
  return on_toy(on_host(self).mul(on_host(other)));
}

Tensor index_with(const Tensor& self, const c10::List<std::optional<Tensor>>& indices) {
  c10::List<std::optional<Tensor>> host_indices;
  for (const std::optional<Tensor> each : indices) {
    const bool given = each && each->defined();
    TORCH_CHECK(!given || each->is_cpu() || !self.is_cpu(), "indices must be on the CPU or on the device of self");
    host_indices.push_back(given ? std::optional(on_host(*each)) : std::nullopt);
  }
  return on_toy(on_host(self).index(host_indices));
}

/// The odd kernel: its result is column-major.
Tensor odd_relu(const Tensor& self) {
  const Tensor values = on_host(self).relu();
  return on_toy(values.dim() < 2 ? values : values.mT().clone(at::MemoryFormat::Contiguous).mT());
}

Tensor asserts_on_three_rows(const Tensor& self) {
  asserted = asserted || (self.dim() > 0 && self.size(0) == 3);
  use_device();
  return at::empty(self.sizes(), self.options());
}

const bool kRegistered = [] {
  static Guard guard;
  static Hooks hooks;
  c10::register_privateuse1_backend("toy");
  c10::SetAllocator(kToy, &allocator);
  c10::impl::DeviceGuardImplRegistrar(kToy, &guard);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  return true;
}();

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", new_dense);
  library.impl("empty_strided", new_strided);
  library.impl("_copy_from", copy_from);
  library.impl("mul.Tensor", multiply);
  library.impl("index.Tensor", index_with);
  library.impl("relu", odd_relu);
}

// The fallbacks for the lazy bits would copy, and so come back here for ever.
TORCH_LIBRARY_IMPL(aten, Negative, library) { library.impl("_copy_from", torch::CppFunction::makeFallthrough()); }
TORCH_LIBRARY_IMPL(aten, Conjugate, library) { library.impl("_copy_from", torch::CppFunction::makeFallthrough()); }

TORCH_LIBRARY(toy, library) {
  library.def("asserts(Tensor x) -> Tensor");
  library.impl("asserts", c10::DispatchKey::PrivateUse1, asserts_on_three_rows);
  library.impl("asserts", c10::DispatchKey::Meta, [](const Tensor& x) { return at::empty(x.sizes(), x.options()); });
}
