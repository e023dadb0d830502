// The state of torch that a call is made in.
#pragma once

#include <optional>

#include "samples/dtype.h"

namespace fakecheck {

struct Settings {
  std::optional<Dtype> autocast;  ///< for the run's device
  std::optional<Dtype> default_dtype;
  bool inference_mode = false;
  bool no_grad = false;
  bool deterministic = false;
  bool mkldnn = true;
  bool cudnn = true;

  bool operator==(const Settings&) const = default;
};

}  // namespace fakecheck
