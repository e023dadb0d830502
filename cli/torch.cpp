#include "cli/torch.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "cli/lists.h"
#include "cli/start/libtorch.h"
#include "cli/start/places.h"
#include "harness/loaded_libtorch.h"
#include "harness/subjects/devices.h"
#include "harness/subjects/dry.h"
#include "opinfo/version.h"
#include "results/results.h"
#include "support/bad_input.h"

namespace fakecheck::cli {

std::string interpreter(const Flags& flags) {
  const char* usual = std::getenv("FAKECHECK_PYTHON");
  return !flags.python.empty() ? flags.python : usual != nullptr ? usual : "python3";
}

void load_library(const std::string& path) {
  // dlopen would look for a bare name on the library path alone.
  const std::string name = std::filesystem::exists(path) ? std::filesystem::absolute(path).string() : path;
  if (dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw BadInput(fmt::format("can't load {}: {}", path, dlerror()));
}

Torch::Torch(const Flags& flags, const Target& target, const Recording* recording) : flags_(flags), target_(target) {
  // An error on a GPU then belongs to the call that raises it.
  setenv("CUDA_LAUNCH_BLOCKING", "1", /*replace=*/0);
  if (flags_.dry && NullDriver::is_loaded()) NullDriver().choose(target_.capability());
  const bool wants_python = !flags_.imports.empty() || !flags_.python.empty();
  if (flags_.subject.starts_with("python") || (flags_.subject == "real" && (wants_python || !try_to_load_libtorch()))) {
    start_python();
  } else {
    start_libtorch();
  }
  if (recording != nullptr) adopt(*recording);
}

void Torch::start_python() {
  python_ = {interpreter(flags_),
             resource("python/fakecheck/worker.py"),
             target_.device,
             flags_.load,
             flags_.imports,
             flags_.timeout,
             flags_.dry ? null_driver_folder().string() : "",
             target_.capability(),
             flags_.subject};
  PythonTorch torch = ask_python(*python_);
  version_ = std::move(torch.version);
  build_ = std::move(torch.build);
  schemas_ = std::move(torch.schemas);
  // With the same kernels in this process, experiments are quicker, and --backward names the inner op that departs.
  if (minor_version(version_) == minor_version(built_with_torch())) try_to_load_libtorch();
  gen::use_torch_version(version_);
}

void Torch::start_libtorch() {
  load_libtorch();
  if (flags_.dry && !libtorch().is_cuda_build())
    throw BadInput(
        fmt::format("--dry needs a CUDA build of torch, and this one is for the CPU. Install PyPI's with `pip install "
                    "torch=={}`, or set FAKECHECK_LIBTORCH to the `lib` folder of one",
                    libtorch().version()));
  version_ = libtorch().version();
  build_ = libtorch().build();
  for (const std::string& path : flags_.load) load_library(path);
  libtorch().require_device_name(target_.device);
}

void Torch::adopt(const Recording& recording) {
  const Provenance& made = recording.provenance();
  if (minor_version(made.torch_version) != minor_version(version_) && !flags_.any_torch)
    throw BadInput(fmt::format("{} doesn't fit this run: it was recorded with torch {}, and the run is with {}",
                               flags_.reference, made.torch_version, version_));
  if (target_.on_cpu()) return;
  if (!schemas_) schemas_ = libtorch().dispatcher_schemas(target_.device);
  const std::set<std::string> kernels(made.kernels.begin(), made.kernels.end());
  for (auto& [name, schema] : *schemas_) schema.has_kernel = kernels.contains(name);
}

const Schemas& Torch::schemas() const {
  if (!schemas_) schemas_ = libtorch().dispatcher_schemas(target_.device);
  return *schemas_;
}

ChangedOps Torch::ops_changed_by(const std::string& change) const {
  return fakecheck::ops_changed_by(
      change, python_.value_or(PythonOptions{interpreter(flags_), resource("python/fakecheck/worker.py")}));
}

std::string Torch::lacking_facts() const {
  if (flags_.subject != "fake") return {};
  const std::string device = device_type(target_.device);
  const std::string known = libtorch().facts_version(device);
  if (known.empty() || known == minor_version(version_)) return {};
  return fmt::format(
      "there are no kernel facts for {} on torch {}, so those of {} are used. In a checkout, `fakecheck facts{}` "
      "writes them",
      device, minor_version(version_), known, device == "cuda" ? " --device cuda --dry" : "");
}

}  // namespace fakecheck::cli
