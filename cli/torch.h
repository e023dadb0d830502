// The torch that a command checks: LibTorch in this process, or that of a Python interpreter.
#pragma once

#include "cli/flags.h"
#include "cli/target.h"
#include "harness/subjects/python.h"
#include "harness/subjects/recording.h"

namespace fakecheck::cli {

/// That of --python, or else the one that the launcher names in the environment.
std::string interpreter(const Flags& flags);

/// Throws BadInput.
void load_library(const std::string& path);

class Torch {
 public:
  /// Starts it, and loads the user's libraries. `recording` may be null. Throws BadInput.
  Torch(const Flags& flags, const Target& target, const Recording* recording);

  const std::string& version() const { return version_; }
  const std::string& build() const { return build_; }
  /// Set if a Python process supplies the real side.
  const std::optional<PythonOptions>& python() const { return python_; }
  const Schemas& schemas() const;

  /// Python knows where the kernels are, so for a subject of LibTorch this starts one.
  ChangedOps ops_changed_by(const std::string& change) const;

  /// A line to warn with if fakecheck has no table of kernel facts for this version, and otherwise nothing.
  std::string lacking_facts() const;

 private:
  void start_python();
  void start_libtorch();
  void adopt(const Recording& recording);

  const Flags& flags_;
  const Target& target_;
  mutable std::optional<Schemas> schemas_;
  std::optional<PythonOptions> python_;
  std::string version_;
  std::string build_;
};

}  // namespace fakecheck::cli
