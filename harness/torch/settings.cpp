// Process-wide settings of LibTorch.
#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/util/Logging.h>
#include <caffe2/core/common.h>
#include <torch/version.h>

#include <cstdlib>

#include "fake/facts.h"
#include "harness/libtorch.h"
#include "harness/process/openmp_file.h"
#include "support/hash.h"

namespace fakecheck {

std::string libtorch_build() {
  std::string options;
  for (const auto& [name, value] : caffe2::GetBuildOptions()) options.append(name).append(value);
  return std::to_string(stable_hash(options));
}

std::string libtorch_version() { return TORCH_VERSION; }

void quieten_libtorch() {
  struct Silence final : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  static Silence silence;
  c10::WarningUtils::set_warning_handler(&silence);
  // Samples are invalid on purpose, and a stack trace costs more than the call.
  c10::SetStackTraceFetcher(std::function<std::string()>([] { return std::string(); }));
  // OpenMP starts afresh in a forked process, and then goes by the environment.
  setenv("OMP_NUM_THREADS", "1", /*replace=*/1);
  at::set_num_threads(1);
  remove_own_openmp_file();
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

std::string facts_version(const std::string& device_type) {
  if (device_type != "cpu" && device_type != "cuda") return {};
  return std::string(fake::facts_version(c10::Device(device_type).type()));
}

}  // namespace fakecheck
