// The command itself. It links no LibTorch, so that it can say so when that is missing or of another version, and then
// loads the rest.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

namespace {

constexpr int kBadSetup = 2;

/// The minor version of the loaded library, such as `2.14`.
std::string version_of(void* torch) {
  const auto packed = reinterpret_cast<uint64_t (*)()>(dlsym(torch, "aoti_torch_abi_version"));
  if (packed == nullptr) return "older than 2.9";
  return std::to_string(packed() >> 56U) + "." + std::to_string((packed() >> 48U) & 0xFFU);
}

int fail(const std::string& message) {
  std::cerr << "fakecheck: " << message << '\n';
  return kBadSetup;
}

}  // namespace

int main(int argc, char** argv) {
  const char* folder = std::getenv("FAKECHECK_LIBTORCH");
  const std::string prefix = folder != nullptr && *folder != '\0' ? std::string(folder) + "/" : "";
  const auto load = [](const std::string& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_GLOBAL); };

  // A wheel's libraries find their own dependencies through this one.
  if (!prefix.empty()) load(prefix + "libtorch_global_deps.so");
  void* const torch = load(prefix + "libtorch.so");
  if (torch == nullptr)
    return fail(std::string("can't load LibTorch: ") + dlerror() +
                ". Set FAKECHECK_LIBTORCH to the `lib` folder of LibTorch " FAKECHECK_TORCH_VERSION);
  if (const std::string found = version_of(torch); found != FAKECHECK_TORCH_VERSION) {
    return fail("this copy was built for torch " FAKECHECK_TORCH_VERSION ", and the one that it found is " + found +
                ". Build it again against that one, or set FAKECHECK_LIBTORCH to the `lib` folder of the right one");
  }
  void* const commands = load("libfakecheck_cli.so");
  if (commands == nullptr) return fail(std::string("this copy doesn't fit the torch that it found: ") + dlerror());
  return reinterpret_cast<int (*)(int, char**)>(dlsym(commands, "fakecheck_main"))(argc, argv);
}
