#include "harness/process/openmp_file.h"

#include <ATen/Parallel.h>
#include <unistd.h>

namespace fakecheck {

void remove_own_openmp_file() {
  at::get_num_threads();
  remove_openmp_file_of(getpid());
}

}  // namespace fakecheck
