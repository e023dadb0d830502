// Lets autograd work on fake CUDA tensors where there is no GPU. Internal.
#pragma once

#include <c10/core/Device.h>

namespace fakecheck::fake {

/// How many a stand-in device guard counts, once it is in use. Autograd keeps a slot, and starts an idle thread, for
/// each.
constexpr c10::DeviceIndex kStandInDevices = 16;

/// False where there is surely none. To find out for sure would start the driver, which doesn't survive a fork.
bool may_have_gpu();

}  // namespace fakecheck::fake
