#include "cli/start/unwind_cache.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace fakecheck::cli {
namespace {

struct Segment {
  uintptr_t start;
  uintptr_t size;
};

/// Never freed, as an exception may be thrown while the process exits.
std::vector<Segment>* lasting_code = nullptr;

bool lasts(uintptr_t address) {
  return lasting_code != nullptr &&
         std::ranges::any_of(*lasting_code, [&](const Segment& code) { return address - code.start < code.size; });
}

int add_code_of(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  for (const auto& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
      lasting_code->push_back({library->dlpi_addr + header.p_vaddr, header.p_memsz});
  }
  return 0;
}

}  // namespace

void cache_frames_of_loaded_code() {
  lasting_code = new std::vector<Segment>();
  dl_iterate_phdr(add_code_of, nullptr);
}

/// The addresses that a frame's description is relative to: libgcc's `dwarf_eh_bases`.
using Bases = std::array<void*, 3>;

// libgcc calls this for each frame, twice for each throw. Its own takes the loader's lock, and searches a table that is
// megabytes long for LibTorch. An executable's definition precedes it.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const void* _Unwind_Find_FDE(void* code, Bases* bases) {
  struct Found {
    void* code;
    const void* description;
    Bases bases;
  };
  static const auto search = reinterpret_cast<decltype(&_Unwind_Find_FDE)>(dlsym(RTLD_NEXT, "_Unwind_Find_FDE"));
  thread_local std::array<Found, 1021> recent{};
  const auto address = reinterpret_cast<uintptr_t>(code);
  Found& found = recent[address % recent.size()];
  if (found.code == code) {
    *bases = found.bases;
    return found.description;
  }
  const void* description = search(code, bases);
  if (description != nullptr && lasts(address)) found = {code, description, *bases};
  return description;
}

}  // namespace fakecheck::cli
