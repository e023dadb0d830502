// Turns the flags into what the harness needs.
#pragma once

#include "cli/flags.h"
#include "expectations/list.h"
#include "harness/check.h"
#include "samples/results.h"

namespace fakecheck::cli {

class Setup {
 public:
  /// `observe` alone leaves the instruction set as it is.
  enum class Cpu : uint8_t { kCapped, kNative };

  explicit Setup(const Flags& flags, Cpu cpu = Cpu::kCapped);

  const Schemas& schemas() const;
  std::vector<std::string> known_ops() const;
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

  const Flags& flags_;
  std::string instruction_set_;
  mutable std::optional<Schemas> schemas_;
};

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);

}  // namespace fakecheck::cli
