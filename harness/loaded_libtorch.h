// How the engine, which links no LibTorch, calls the part of the harness that does.
#pragma once

#include "harness/libtorch.h"
#include "harness/process/openmp_file.h"
#include "harness/propagation.h"
#include "harness/run/facts.h"

namespace fakecheck {

/// Each member is the function of that name in harness/torch/.
struct LibTorch {
  decltype(&fakecheck::require_device_name) require_device_name;
  decltype(&fakecheck::dispatcher_schemas) dispatcher_schemas;
  decltype(&fakecheck::is_cuda_build) is_cuda_build;
  decltype(&fakecheck::libtorch_version) version;
  decltype(&fakecheck::libtorch_build) build;
  decltype(&fakecheck::facts_version) facts_version;
  decltype(&fakecheck::quieten_libtorch) quieten;
  decltype(&fakecheck::value_read_detector) value_read_detector;
  decltype(&fakecheck::first_departure) first_departure;
  decltype(&fakecheck::real_subject) real_subject;
  decltype(&fakecheck::fake_subject) fake_subject;
  decltype(&fakecheck::meta_subject) meta_subject;
  decltype(&fakecheck::traced_subject) traced_subject;
  decltype(&fakecheck::remove_own_openmp_file) remove_own_openmp_file;
  decltype(&fakecheck::exported_json_in) exported_json_in;
  decltype(&fakecheck::propagate) propagate;
  decltype(&fakecheck::has_op) has_op;
  decltype(&fakecheck::define_remote_op) define_remote_op;
  decltype(&fakecheck::facts_of) facts_of;
};

/// The harness library calls this when it is loaded. `functions` must last.
void provide_libtorch(const LibTorch& functions);

bool has_libtorch();
/// Throws std::logic_error unless `has_libtorch()`.
const LibTorch& libtorch();

}  // namespace fakecheck
