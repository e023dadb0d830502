// Keeps two processes that take turns on one core.
#pragma once

#include <sched.h>
#include <sys/types.h>

namespace fakecheck {

/// While this lives, the calling thread stays on its core, and `other` is moved there. Waking an idle core for each
/// turn costs several times as much as a small kernel. Where the system refuses, both run as before.
class SameCore {
 public:
  explicit SameCore(pid_t other) {
    const int core = sched_getcpu();
    restores_ = core >= 0 && sched_getaffinity(0, sizeof(allowed_), &allowed_) == 0;
    if (!restores_) return;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    for (const pid_t process : {0, other}) sched_setaffinity(process, sizeof(only), &only);
  }
  SameCore(const SameCore&) = delete;
  SameCore& operator=(const SameCore&) = delete;
  ~SameCore() {
    if (restores_) sched_setaffinity(0, sizeof(allowed_), &allowed_);
  }

 private:
  cpu_set_t allowed_{};
  bool restores_ = false;
};

}  // namespace fakecheck
