// Turns the flags into what the harness needs.
#pragma once

#include "cli/flags.h"
#include "expectations/list.h"
#include "harness/check.h"
#include "harness/python.h"
#include "samples/results.h"

namespace fakecheck::cli {

/// Throws BadInput.
void load_library(const std::string& path);

class Setup {
 public:
  /// `observe` alone leaves the instruction set as it is.
  enum class Cpu : uint8_t { kCapped, kNative };

  explicit Setup(const Flags& flags, Cpu cpu = Cpu::kCapped);

  const Schemas& schemas() const;
  std::vector<std::string> known_ops() const;
  /// Throws BadInput if the file has no sample, or has a program or an unknown op.
  void each_sample_in(const std::string& path, const std::function<void(const Sample&)>& visit) const;
  /// Throws BadInput if a glob matches nothing.
  std::vector<const Schema*> selected_ops() const;

  Sampling sampling() const;
  PoolOptions pool() const;
  RunInfo run_info() const;

  /// A `careful` one survives a crash or a hang.
  std::shared_ptr<Subject> subject(bool careful) const;
  std::shared_ptr<Subject> real(bool careful) const;
  MakeJudge judges() const;

  enum class Shrink : uint8_t { kNothing, kUnexpected };

  /// Runs the selection, but for what `list` says never to run, with a progress bar. The results have no findings yet.
  Results check(const List& list, Shrink shrink) const;

 private:
  std::shared_ptr<Subject> make_subject(const std::string& name, bool careful) const;
  CompareOptions compare_options() const;
  void add_examples();

  const Flags& flags_;
  std::string instruction_set_;
  mutable std::optional<Schemas> schemas_;
  std::optional<PythonOptions> python_;  ///< set if a Python process supplies the real side
  std::string torch_version_;
  std::vector<std::string> example_ops_;
};

}  // namespace fakecheck::cli
