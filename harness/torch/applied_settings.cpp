#include "harness/torch/applied_settings.h"

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>
#include <c10/core/DefaultDtype.h>

#include "harness/torch/convert.h"

namespace fakecheck {

AppliedSettings::AppliedSettings(const Settings& settings, c10::Device device) {
  at::Context& context = at::globalContext();
  if (settings.inference_mode) inference_mode_.emplace();
  if (settings.no_grad) no_grad_.emplace();
  if (const c10::DeviceType type = device.type(); settings.autocast && at::autocast::is_autocast_available(type)) {
    undo_.emplace_back(
        [type, on = at::autocast::is_autocast_enabled(type), dtype = at::autocast::get_autocast_dtype(type)] {
          at::autocast::clear_cache();
          at::autocast::set_autocast_enabled(type, on);
          at::autocast::set_autocast_dtype(type, dtype);
        });
    at::autocast::set_autocast_enabled(type, true);
    at::autocast::set_autocast_dtype(type, to_torch(*settings.autocast));
  }
  if (settings.default_dtype) {
    undo_.emplace_back([dtype = c10::get_default_dtype()] { c10::set_default_dtype(dtype); });
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(to_torch(*settings.default_dtype)));
  }
  if (settings.deterministic) {
    undo_.emplace_back(
        [&context, on = context.deterministicAlgorithms(), warns = context.deterministicAlgorithmsWarnOnly()] {
          context.setDeterministicAlgorithms(on, warns);
        });
    context.setDeterministicAlgorithms(true, false);
  }
  if (!settings.mkldnn) {
    undo_.emplace_back([&context, on = context.userEnabledMkldnn()] { context.setUserEnabledMkldnn(on); });
    context.setUserEnabledMkldnn(false);
  }
  if (!settings.cudnn) {
    undo_.emplace_back([&context, on = context.userEnabledCuDNN()] { context.setUserEnabledCuDNN(on); });
    context.setUserEnabledCuDNN(false);
  }
}

AppliedSettings::~AppliedSettings() {
  for (const std::function<void()>& undo : undo_) undo();
}

}  // namespace fakecheck
