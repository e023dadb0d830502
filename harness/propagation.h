// The `propagate` command's work, without LibTorch's headers.
#pragma once

#include <string>
#include <vector>

#include "harness/subjects/subject.h"
#include "results/propagated.h"
#include "samples/exported.h"

namespace fakecheck {

/// The JSON of the program in a `.pt2` archive. Throws BadInput, also for a bad checksum in any member.
std::string exported_json(std::string_view archive);
/// The same for a file, of which it keeps only that part in memory.
std::string exported_json_in(const std::string& path);

struct PropagationRequest {
  std::string device;  ///< empty to leave the tensors where they are
  std::vector<std::pair<size_t, int64_t>> dynamic;
  int64_t rounds = 1;
  int gpu = 0;           ///< as in SubjectOptions
  std::string training;  ///< `sgd`, `momentum` or `adamw`, or empty for inference
};

bool has_op(const std::string& overload);

/// Defines an op that only another process has, whose answers `subject` gives. It must outlive every call of it.
void define_remote_op(const Schema& schema, Subject& subject);

/// A plain program is an Exported with nothing but `program`. Throws BadInput.
Propagated propagate(const Exported& source, const PropagationRequest& request);

}  // namespace fakecheck
