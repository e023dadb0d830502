// The command's start: what must be settled before LibTorch is loaded, if a command loads it at all.
#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>

#include "cli/lists.h"
#include "cli/python_commands.h"
#include "cli/start/cuda_torch.h"
#include "cli/start/libtorch.h"
#include "cli/start/places.h"

namespace fakecheck::cli {
namespace {

#ifdef FAKECHECK_CUDA_BUILD
constexpr bool kBuiltWithCuda = true;
#else
constexpr bool kBuiltWithCuda = false;
#endif

/// Keeps kernels' scratch memory at hand, as taking it anew costs a fault for each page.
void keep_freed_memory() {
  constexpr int kMebibyte = 1 << 20;
  mallopt(M_TRIM_THRESHOLD, 64 * kMebibyte);
  mallopt(M_MMAP_THRESHOLD, 16 * kMebibyte);
  mallopt(M_TOP_PAD, 4 * kMebibyte);
}

/// LibTorch takes a tenth of a second to deregister its kernels at exit, which only a sanitizer has any use for.
int leave(int code) {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr) return code;
  std::cout.flush();
  std::fflush(nullptr);
  std::quick_exit(code);
}

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool asks_for_dry_run(std::span<char*> words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  const bool makes_kit = words.size() > 1 && std::string_view(words[1]) == "kit";
  return (has("--dry") || makes_kit) && !has("--help") && !has("-h");
}

/// The null driver must be there before LibTorch looks for NVIDIA's libraries.
void prepare_dry_run() {
  unsetenv("CUDA_VISIBLE_DEVICES");
  for (const auto& library : std::filesystem::directory_iterator(null_driver_folder())) {
    if (dlopen(library.path().c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) throw std::runtime_error(dlerror());
  }
  if (kBuiltWithCuda || !from_environment("FAKECHECK_LIBTORCH").empty()) return;
  if (const auto torch = fetch_cuda_torch(minor_version(built_with_torch()))) {
    setenv("FAKECHECK_LIBTORCH", torch->libraries.c_str(), /*replace=*/1);
    setenv("FAKECHECK_PYTHON", torch->python.c_str(), /*replace=*/1);
  }
}

}  // namespace
}  // namespace fakecheck::cli

int main(int argc, char** argv) {
  using namespace fakecheck::cli;
  const std::span<char*> words(argv, argv + argc);
  if (is_python_command(words)) return run_python_command(words);
  keep_freed_memory();
  // Thread pools read these when they are loaded, and again after each fork.
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}) setenv(name, "1", /*replace=*/1);

  try {
    if (asks_for_dry_run(words)) prepare_dry_run();
  } catch (const std::exception& error) {
    std::cerr << "fakecheck: can't prepare a dry run: " << error.what() << '\n';
    return kIncomplete;
  }
  return leave(run_command(argc, argv));
}
