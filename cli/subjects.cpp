#include "cli/subjects.h"

#include <sched.h>

#include "harness/loaded_libtorch.h"
#include "harness/subjects/devices.h"
#include "harness/subjects/dry.h"

namespace fakecheck::cli {
namespace {

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

std::shared_ptr<Subject> Subjects::make_subject(const std::string& name, const std::string& device, bool careful,
                                                bool without_python) const {
  const bool dry = flags_.dry && device != "cpu";
  std::shared_ptr<Subject> subject;
  if (torch_.python() && !without_python) {
    PythonOptions options = *torch_.python();
    options.device = device;
    subject = python_subject(name, options);
  } else {
    const SubjectOptions options{device, target_.capability(), dry};
    subject = name == "real"   ? libtorch().real_subject(options)
              : name == "meta" ? libtorch().meta_subject(options)
              : flags_.trace   ? libtorch().traced_subject(options)
                               : libtorch().fake_subject(options);
    // Whatever may start a device runs in a process that never forks. Even a fake tensor asks which GPU is current.
    if (careful || (device != "cpu" && !dry)) subject = isolated(std::move(subject), flags_.timeout);
  }
  return name == "real" && dry && target_.gpu.empty() ? on_any_gpu(std::move(subject)) : subject;
}

void Subjects::require_real_device() const {
  if (target_.on_cpu() || recorded_ || device_found_) return;
  require_device(*make_subject("real", target_.device, /*careful=*/true), target_.device);
  device_found_ = true;
}

std::shared_ptr<Subject> Subjects::subject(bool careful) const {
  if (flags_.subject == "real") require_real_device();
  return make_subject(flags_.subject, target_.device, careful);
}

bool Subjects::python_has_our_kernels() const {
  if (!torch_.python() || !has_libtorch() || !flags_.load.empty() || !flags_.imports.empty()) return false;
  if (!flags_.dry) return target_.on_cpu() && torch_.version() == libtorch().version();
  return flags_.python.empty() && NullDriver::is_loaded() && libtorch().is_cuda_build() &&
         torch_.version().starts_with(libtorch().version() + "+cu");
}

MakeJudge Subjects::judges(const CompareOptions& options) const {
  require_real_device();
  // Experiments are many. Where Python has our very kernels, they are quicker without it.
  const bool same_kernels = python_has_our_kernels();
  return [this, same_kernels, options](bool careful) {
    const std::string real_device = recorded_ ? "cpu" : target_.device;
    const std::shared_ptr<Subject> experiments = make_subject("real", real_device, /*careful=*/true, same_kernels);
    // Without the pool's timeout, a kernel that hangs must be in a process of its own.
    const auto host = target_.on_cpu() && !recorded_ ? nullptr : make_subject("real", "cpu", careful || !flags_.dry);
    return std::make_unique<Judge>(Sides(make_subject("real", real_device, careful),
                                         make_subject(flags_.subject, target_.device, careful), experiments, host),
                                   options);
  };
}

PoolOptions Subjects::pool() const {
  // A subject in another process keeps its own time, and may take minutes to start.
  const bool remote = torch_.python() || (!target_.on_cpu() && !flags_.dry);
  PoolOptions pool{flags_.jobs.value_or(usable_cores()), remote ? std::numeric_limits<double>::max() : flags_.timeout};
  if (target_.device != "cuda" || recorded_ || target_.dry) return pool;
  pool.prepare = [gpus = gpus_of(*make_subject("real", target_.device, /*careful=*/true),
                                 std::getenv("CUDA_VISIBLE_DEVICES"))](size_t slot) {
    if (!gpus.empty()) setenv("CUDA_VISIBLE_DEVICES", gpus[slot % gpus.size()].c_str(), /*replace=*/1);
  };
  return pool;
}

}  // namespace fakecheck::cli
