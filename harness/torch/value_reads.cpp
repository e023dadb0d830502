// Watches the ops that a real composite kernel calls.
#include <ATen/record_function.h>

#include "harness/libtorch.h"
#include "harness/subject.h"
#include "harness/torch/convert.h"

namespace fakecheck {
namespace {

struct Watch {
  int depth = 0;
  int kernel_depth = 0;  ///< of the outermost op in progress that is not composite, or 0
  bool read = false;
};

thread_local Watch watch;

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& function) {
  ++watch.depth;
  const auto name = function.operator_name();
  const auto op = name && watch.kernel_depth == 0 ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!op || !op->hasKernelForDispatchKey(c10::DispatchKey::CPU)) return nullptr;
  watch.kernel_depth = watch.depth;
  watch.read =
      watch.read || (watch.depth > 1 && (op->hasTag(at::Tag::data_dependent_output) || name->name == "aten::nonzero"));
  return nullptr;
}

void on_exit(const at::RecordFunction& /*function*/, at::ObserverContext* /*context*/) {
  if (watch.depth-- == watch.kernel_depth) watch.kernel_depth = 0;
}

}  // namespace

bool composite_reads_values(const Sample& sample) {
  watch = {};
  const auto callback =
      at::addThreadLocalCallback(at::RecordFunctionCallback(on_enter, on_exit).scopes({at::RecordScope::FUNCTION}));
  real_subject()->observe(sample);
  at::removeCallback(callback);
  return watch.read;
}

}  // namespace fakecheck
