#include "cli/start/libtorch.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <iosfwd>

#include "cli/lists.h"
#include "harness/loaded_libtorch.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

constexpr std::string_view kRemedy =
    "The subjects python and python-meta work with any torch. For the others, build fakecheck with the torch that you "
    "use; pip needs --force-reinstall --no-cache-dir for that";

void* harness = nullptr;

void* load(const std::string& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_GLOBAL); }

/// The minor version of the loaded library, such as `2.14`.
std::string version_of(void* torch) {
  const auto packed = reinterpret_cast<uint64_t (*)()>(dlsym(torch, "aoti_torch_abi_version"));
  if (packed == nullptr) return "older than 2.9";
  return fmt::format("{}.{}", packed() >> 56U, (packed() >> 48U) & 0xFFU);
}

}  // namespace

std::string built_with_torch() { return FAKECHECK_TORCH_VERSION; }

void load_libtorch() {
  if (harness != nullptr) return;
  const std::string wanted = minor_version(built_with_torch());
  if (wanted.empty())
    throw BadInput(
        fmt::format("this needs our own fake tensors or LibTorch's Meta kernels, and this copy was built "
                    "without torch 2.10 or later. {}",
                    kRemedy));
  const char* folder = std::getenv("FAKECHECK_LIBTORCH");
  const std::string prefix = folder == nullptr || *folder == '\0' ? "" : std::string(folder) + "/";

  // A wheel's libraries find their own dependencies through this one.
  if (!prefix.empty()) load(prefix + "libtorch_global_deps.so");
  void* const torch = load(prefix + "libtorch.so");
  if (torch == nullptr)
    throw BadInput(fmt::format(
        "can't load LibTorch: {}. Install torch {}, or set FAKECHECK_LIBTORCH to its `lib` folder", dlerror(), wanted));
  if (const std::string found = version_of(torch); found != wanted)
    throw BadInput(
        fmt::format("this copy's fake tensors were built for torch {}, and the one that it found is {}. {}. "
                    "Or set FAKECHECK_LIBTORCH to the `lib` folder of torch {}",
                    wanted, found, kRemedy, wanted));
  harness = load("libfakecheck_harness.so");
  if (harness == nullptr)
    throw BadInput(fmt::format("this copy doesn't fit the torch that it found: {}. {}", dlerror(), kRemedy));
  libtorch().quieten();
}

bool try_to_load_libtorch() try {
  load_libtorch();
  return true;
} catch (const BadInput&) {
  return false;
}

}  // namespace fakecheck::cli

// fake/interpose/print.cpp replaces at::print by preceding LibTorch, but here LibTorch is loaded first. This precedes
// both, and hands the call to the definition that the harness's own link order gives.
namespace at {
class Tensor;
std::ostream& print(std::ostream& stream, const Tensor& tensor, int64_t width) {
  void* const replacement = dlsym(fakecheck::cli::harness, "_ZN2at5printERSoRKNS_6TensorEl");
  return reinterpret_cast<decltype(&print)>(replacement)(stream, tensor, width);
}
}  // namespace at
