// What the rest of the harness asks of LibTorch, without its headers. harness/torch/ defines these. The engine, which
// links no LibTorch, reaches them through harness/loaded_libtorch.h.
#pragma once

#include "harness/subjects/subject.h"

namespace fakecheck {

/// Throws BadInput unless `device` names a type of device that LibTorch, or a loaded back end, knows.
void require_device_name(const std::string& device);

/// Every overload in the dispatcher that takes part in tensor computation.
Schemas dispatcher_schemas(const std::string& device = "cpu");

/// Whether this LibTorch has CUDA kernels.
bool is_cuda_build();

/// Such as `2.14.1`.
std::string libtorch_version();
/// A digest of the commit and the options that it was built from.
std::string libtorch_build();

/// The version of torch, such as `2.14`, whose kernel facts our fake tensors use for a type of device. Empty if it has
/// none.
std::string facts_version(const std::string& device_type);

/// Sets one thread, and silences warnings. Call it before any kernel runs.
void quieten_libtorch();

/// Answers a sample with one boolean: whether a composite kernel or an autograd formula reads a value out of a tensor
/// in the real call, as `item()` does.
std::unique_ptr<Subject> value_read_detector(const SubjectOptions& options = {});

/// Names the first op, of those that the sample's formulas call, which `subject` answers otherwise than the real
/// kernels. Empty if none is seen, as for a subject in another process.
std::string first_departure(const Sample& sample, Subject& subject, const SubjectOptions& real_side = {});

}  // namespace fakecheck
