// Puts torch into the state that a sample names.
#pragma once

#include <c10/core/Device.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <functional>
#include <vector>

#include "samples/settings.h"

namespace fakecheck {

/// While one lives, the settings hold. Some are the whole process's, and all are put back afterwards.
class AppliedSettings {
 public:
  AppliedSettings(const Settings& settings, c10::Device device);
  AppliedSettings(const AppliedSettings&) = delete;
  AppliedSettings& operator=(const AppliedSettings&) = delete;
  ~AppliedSettings();

 private:
  std::vector<std::function<void()>> undo_;
  std::optional<c10::InferenceMode> inference_mode_;
  std::optional<c10::NoGradGuard> no_grad_;
};

}  // namespace fakecheck
