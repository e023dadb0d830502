#include "harness/process/openmp_file.h"

#include <fmt/format.h>
#include <unistd.h>

namespace fakecheck {

void remove_openmp_file_of(pid_t child) {
  unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", child, getuid()).c_str());
}

}  // namespace fakecheck
