// This is also a library of its own, which Python loads while it imports torch: the rest can only come afterwards.
#include "fake/libtorch/cuda_hooks.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>

#include <cstdlib>

namespace fakecheck::fake {
namespace {

bool stand_in_is_in_use() {
  return c10::impl::hasDeviceGuardImpl(c10::kCUDA) &&
         c10::impl::getDeviceGuardImpl(c10::kCUDA)->deviceCount() == kStandInDevices;
}

/// Autograd finds a node's stream through the accelerator that LibTorch was built for, and then asks about each of its
/// devices. This one claims to be built, once it is in use, and never to be available.
class StandInCudaHooks final : public at::CUDAHooksInterface {
 public:
  /// `real` is those of a CUDA build, which still describe the build, and say why CUDA can't start.
  explicit StandInCudaHooks(std::shared_ptr<at::CUDAHooksInterface> real)
      : real_(real ? std::move(real) : std::make_shared<at::CUDAHooksInterface>()) {}

  bool isBuilt() const override { return real_->isBuilt() || stand_in_is_in_use(); }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return false; }

  void init() const override { real_->init(); }
  bool hasCUDART() const override { return real_->hasCUDART(); }
  bool hasCuDNN() const override { return real_->hasCuDNN(); }
  long versionCUDART() const override { return real_->versionCUDART(); }
  long versionCuDNN() const override { return real_->versionCuDNN(); }
  std::string showConfig() const override { return real_->showConfig(); }

 private:
  std::shared_ptr<at::CUDAHooksInterface> real_;
};

// LibTorch reads the hooks once, so they are offered at load time. Those of a CUDA build stay if there may be a GPU.
const bool kHooksOffered = [] {
  const std::string key = "CUDAHooks";
  const std::string mark = "fakecheck";
  if (at::CUDAHooksRegistry()->Has(mark)) return true;
  at::CUDAHooksRegistry()->Register(mark, [](at::CUDAHooksArgs) { return nullptr; });
  auto real = std::make_shared<std::unique_ptr<at::CUDAHooksInterface>>(at::CUDAHooksRegistry()->Create(key, {}));
  const auto priority = *real ? c10::REGISTRY_PREFERRED : c10::REGISTRY_FALLBACK;
  const auto create = [real](at::CUDAHooksArgs) -> std::unique_ptr<at::CUDAHooksInterface> {
    if (*real && may_have_gpu()) return std::move(*real);
    return std::make_unique<StandInCudaHooks>(std::move(*real));
  };
  at::CUDAHooksRegistry()->Register(key, create, priority);
  return true;
}();

}  // namespace

bool may_have_gpu() {
  static const bool found = [] {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return (visible == nullptr || *visible != '\0') && dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
  }();
  return found;
}

}  // namespace fakecheck::fake
