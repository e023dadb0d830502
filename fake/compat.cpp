#include "fake/compat.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
#include <torch/version.h>

#if __has_include(<ATen/FakeTensor.h>)
#include <ATen/FakeTensor.h>
#define FAKECHECK_TORCH_HAS_FAKE
#endif

#include "fake/steps.h"

namespace fakecheck::fake {

static_assert(std::string_view(TORCH_VERSION).starts_with(FAKECHECK_TORCH_VERSION "."),
              "the compiler finds the headers of another LibTorch before those that CMake found");

bool shares_fake_key() {
  static const bool shared = c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(kFakeKey);
  return shared;
}

void record_fake_device([[maybe_unused]] c10::TensorImpl& tensor) {
#ifdef FAKECHECK_TORCH_HAS_FAKE
  tensor.set_fake_device(tensor.device());
#endif
}

TORCH_LIBRARY_IMPL(_, Fake, library) {
#ifdef FAKECHECK_TORCH_HAS_FAKE
  if (shares_fake_key()) {
    // PyTorch's kernel hands on each call for which it finds no mode of its own.
    at::impl::setModelessFakeFallback(&dispatch);
    return;
  }
#endif
  TORCH_CHECK(!shares_fake_key(), "another library has taken the Fake dispatch key, so fakecheck can't be loaded");
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&dispatch>());
}

}  // namespace fakecheck::fake
