// Everything that a run found, as its results file holds it.
#pragma once

#include "samples/verdict.h"

namespace fakecheck {

/// One of `count` parts of a selection, from 1.
struct Shard {
  int64_t index = 1;
  int64_t count = 1;

  /// Whether the overload is in this part. That rests on its name alone.
  bool has(std::string_view op) const;
  bool operator==(const Shard&) const = default;
};

/// What was run. Results are comparable only where these agree.
struct RunInfo {
  std::string subject = "fake";
  std::string device = "cpu";
  std::string mode;      ///< such as `backward`; empty for the plain gate
  std::string settings;  ///< what decides the samples and verdicts, as a list's header records it
  std::string torch_version;
  std::string instruction_set;
  std::vector<std::string> op_globs;
  std::vector<Dtype> dtypes;
  std::string fakecheck_version;
  std::string replay_options;  ///< what `replay` needs to see what this run saw
  Shard shard;

  /// Such as `fake.cpu.backward`.
  std::string list_name() const { return subject + "." + device + (mode.empty() ? "" : "." + mode); }
};

/// Where a run and its list disagree, on one overload.
struct Finding {
  enum class Type : uint8_t {
    kMismatch,        ///< a kind that the list doesn't have
    kMoreOften,       ///< more samples mismatch than the line allows
    kUnexpectedPass,  ///< the line says more than is so
  };

  Type type = Type::kMismatch;
  std::string op;
  std::vector<Dtype> dtypes;
  std::optional<Kind> kind;
  std::string message;
  bool fails = true;  ///< false where the list was made with other settings
};

std::string_view name_of(Finding::Type type);

struct Results {
  RunInfo run;
  std::vector<OpResult> ops;  ///< sorted by name
  std::vector<Finding> findings;

  int64_t total(int64_t Cell::* count) const;
  /// How many overloads had a valid sample.
  int64_t overloads() const;
  bool passes() const;
  const OpResult* find(const std::string& op) const;
  /// The example of a mismatch, or null.
  const Failure* example_of(const Finding& finding) const;
};

}  // namespace fakecheck
