// Subjects that a Python process answers for.
#pragma once

#include "harness/subjects/python_process.h"
#include "harness/subjects/subject.h"

namespace fakecheck {

/// What a Python's own torch is, and what it has.
struct PythonTorch {
  std::string version;
  std::string build;  ///< tells apart builds of one version, and versions of the imported modules
  Schemas schemas;
};

/// Throws BadInput with the cause if the interpreter, its torch, a library or an import fails.
PythonTorch ask_python(const PythonOptions& options);

/// Finds valid calls of a custom op by experiment, in a process that starts at the first use. It gives none if that
/// dies.
std::function<std::vector<Sample>(const std::string& op)> python_learner(const PythonOptions& options);

struct ChangedOps {
  std::vector<std::string> ops;
  std::vector<std::string> files_without;  ///< those that lead to no op
};

/// `change` is a git diff of PyTorch, or a list of its files.
ChangedOps ops_changed_by(const std::string& change, const PythonOptions& options);

/// `name` is `real`, `python`, `python-meta` or `python-cpp`. The process starts at the first sample, and again after a
/// crash.
std::unique_ptr<Subject> python_subject(const std::string& name, const PythonOptions& options);

/// As `value_read_detector`, for a process without LibTorch. `real` is a Python subject, which must outlive it.
std::unique_ptr<Subject> python_value_read_detector(Subject& real);

}  // namespace fakecheck
