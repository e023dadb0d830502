#include "fake/libtorch/stand_in_devices.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <mutex>

#include "fake/libtorch/cuda_hooks.h"

namespace fakecheck::fake {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::DeviceType;
using c10::Stream;

constexpr size_t kDeviceTypes = static_cast<size_t>(DeviceType::COMPILE_TIME_MAX_DEVICE_TYPES);

std::array<std::atomic<bool>, kDeviceTypes> in_use;

/// A device guard whose streams and events do nothing.
class StandInGuard final : public c10::impl::DeviceGuardImplInterface {
 public:
  explicit StandInGuard(DeviceType type) : type_(type) {}

  DeviceType type() const override { return type_; }
  Device getDevice() const override { return {type_, current()}; }
  void setDevice(Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index()) current() = device.index();
  }
  Device exchangeDevice(Device device) const override {
    const Device before = getDevice();
    setDevice(device);
    return before;
  }
  DeviceIndex deviceCount() const noexcept override {
    return in_use[static_cast<size_t>(type_)] ? kStandInDevices : DeviceIndex{0};
  }

  Stream getStream(Device device) const noexcept override { return Stream(Stream::DEFAULT, device); }
  Stream getDefaultStream(Device device) const override { return getStream(device); }
  Stream getNewStream(Device device, int /*priority*/) const override { return getStream(device); }
  Stream exchangeStream(Stream stream) const noexcept override { return stream; }
  bool queryStream(const Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const Stream& /*stream*/) const override {}

  void record(void** /*event*/, const Stream& /*stream*/, DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void destroyEvent(void* /*event*/, DeviceIndex /*index*/) const noexcept override {}

 private:
  DeviceIndex& current() const {
    thread_local std::array<DeviceIndex, kDeviceTypes> indices{};
    return indices[static_cast<size_t>(type_)];
  }

  DeviceType type_;
};

/// A CUDA build has a guard even with no GPU, where no real tensor can need it, and every use of it fails.
bool is_usable(DeviceType type, bool may_start_driver) {
  if (!c10::impl::hasDeviceGuardImpl(type)) return false;
  const auto* guard = c10::impl::getDeviceGuardImpl(type);
  if (type != DeviceType::CUDA || typeid(*guard) == typeid(StandInGuard)) return true;
  return (!may_start_driver && may_have_gpu()) || guard->deviceCount() > 0;
}

const c10::impl::DeviceGuardImplInterface* guard_for(DeviceType type, bool may_start_driver = true) {
  static std::mutex mutex;
  if (!is_usable(type, may_start_driver)) {
    const std::scoped_lock lock(mutex);
    if (!is_usable(type, may_start_driver)) c10::impl::DeviceGuardImplRegistrar(type, new StandInGuard(type));
  }
  return c10::impl::getDeviceGuardImpl(type);
}

}  // namespace

Device prepare_device(Device device) {
  if (device.is_cpu() || device.is_meta()) return device.type();
  const auto* guard = guard_for(device.type());
  if (typeid(*guard) == typeid(StandInGuard)) {
    TORCH_CHECK(device.index() < kStandInDevices, "a fake device's index must be below ", int{kStandInDevices},
                ", but it is ", device);
    in_use[static_cast<size_t>(device.type())].store(true, std::memory_order_relaxed);
  }
  if (device.has_index()) return device;
  return guard->deviceCount() > 0 ? guard->getDevice() : Device(device.type(), 0);
}

void prepare_common_devices() {
  for (const DeviceType type : {DeviceType::CUDA, DeviceType::XPU, DeviceType::MPS})
    guard_for(type, /*may_start_driver=*/false);
}

}  // namespace fakecheck::fake
