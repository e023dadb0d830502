// Makes the subjects that the flags name, and says how workers run them.
#pragma once

#include "cli/torch.h"
#include "harness/run/check.h"

namespace fakecheck::cli {

class Subjects {
 public:
  /// With `recorded`, the real answers come from a file.
  Subjects(const Flags& flags, const Target& target, const Torch& torch, bool recorded)
      : flags_(flags), target_(target), torch_(torch), recorded_(recorded) {}

  /// Throws BadInput if the real kernels are needed on a device that is not there.
  void require_real_device() const;
  /// That of --subject. A `careful` one survives a crash or a hang.
  std::shared_ptr<Subject> subject(bool careful) const;
  MakeJudge judges(const CompareOptions& options) const;
  PoolOptions pool() const;

 private:
  bool python_has_our_kernels() const;
  std::shared_ptr<Subject> make_subject(const std::string& name, const std::string& device, bool careful,
                                        bool without_python = false) const;

  const Flags& flags_;
  const Target& target_;
  const Torch& torch_;
  bool recorded_;
  mutable bool device_found_ = false;
};

}  // namespace fakecheck::cli
