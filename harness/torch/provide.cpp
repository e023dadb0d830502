// Hands the engine this folder's functions, as the library is loaded.
#include "harness/loaded_libtorch.h"
#include "opinfo/version.h"

namespace fakecheck {
namespace {

constexpr LibTorch kFunctions{.require_device_name = require_device_name,
                              .dispatcher_schemas = dispatcher_schemas,
                              .is_cuda_build = is_cuda_build,
                              .version = libtorch_version,
                              .build = libtorch_build,
                              .facts_version = facts_version,
                              .quieten = quieten_libtorch,
                              .value_read_detector = value_read_detector,
                              .first_departure = first_departure,
                              .real_subject = real_subject,
                              .fake_subject = fake_subject,
                              .meta_subject = meta_subject,
                              .traced_subject = traced_subject,
                              .remove_own_openmp_file = remove_own_openmp_file,
                              .exported_json_in = exported_json_in,
                              .propagate = propagate,
                              .has_op = has_op,
                              .define_remote_op = define_remote_op,
                              .facts_of = facts_of};

[[gnu::constructor]] void provide() {
  provide_libtorch(kFunctions);
  gen::use_torch_version(libtorch_version());
}

}  // namespace
}  // namespace fakecheck
