// Turns the flags into what the harness needs: which samples, judged how.
#pragma once

#include "cli/selection.h"
#include "cli/subjects.h"
#include "results/results.h"

namespace fakecheck::cli {

class Setup {
 public:
  /// `observe` alone leaves the instruction set as it is.
  enum class Cpu : uint8_t { kCapped, kNative };

  explicit Setup(const Flags& flags, Cpu cpu = Cpu::kCapped);
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;
  ~Setup() = default;

  const Flags& flags() const { return flags_; }
  const Target& target() const { return target_; }
  const Torch& torch() const { return torch_; }
  const Subjects& subjects() const { return subjects_; }
  MakeJudge judges() const { return subjects_.judges(compare_options()); }

  const Schemas& schemas() const { return torch_.schemas(); }
  std::vector<std::string> known_ops() const;
  /// Throws BadInput if the file has no sample, or has a program or an unknown op.
  void each_sample_in(const std::string& path, const std::function<void(const Sample&)>& visit) const;
  /// Of all shards. Throws BadInput.
  const Selection& selection() const { return selection_ ? *selection_ : select({&torch_}); }
  /// The same, where --changed is to look for kernels in other torches too.
  const Selection& select(const std::vector<const Torch*>& torches) const;
  /// Whether it must have a valid sample. With generator 1 no overload must.
  bool is_required(const std::string& op) const;
  /// In this shard.
  std::vector<const Schema*> selected_ops() const;

  Sampling sampling() const;
  RunInfo run_info() const;
  Provenance provenance() const;

 private:
  int generator() const;
  CompareOptions compare_options() const;
  void add_examples();

  const Flags& flags_;
  std::shared_ptr<const Recording> recording_;
  Target target_;
  Shard shard_;
  std::string instruction_set_;
  Torch torch_;
  Subjects subjects_;
  mutable std::optional<Selection> selection_;
  std::vector<std::string> example_ops_;
};

}  // namespace fakecheck::cli
