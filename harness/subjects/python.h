// Subjects that a Python process answers for.
#pragma once

#include "harness/subjects/subject.h"

namespace fakecheck {

struct PythonOptions {
  std::string interpreter;
  std::string worker;  ///< the path of worker.py
  std::string device = "cpu";
  std::vector<std::string> libraries;
  std::vector<std::string> imports;
  double timeout_seconds = 20;
  std::string null_driver;  ///< its folder, for a dry run
  int gpu = 0;              ///< as in SubjectOptions
};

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

/// Runs a script that reads `lines` and then an empty one on its channel. Throws BadInput if it replies that it failed.
void feed_script(const std::string& interpreter, const std::vector<std::string>& arguments, const std::string& lines);

/// `name` is `real`, `python`, `python-meta` or `python-cpp`. The process starts at the first sample, and again after a
/// crash.
std::unique_ptr<Subject> python_subject(const std::string& name, const PythonOptions& options);

/// As `value_read_detector`, for a process without LibTorch. `real` is a Python subject, which must outlive it.
std::unique_ptr<Subject> python_value_read_detector(Subject& real);

}  // namespace fakecheck
