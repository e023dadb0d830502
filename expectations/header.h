// The first line of a list: what run it is about. docs/lists.md has the keys.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "results/results.h"

namespace fakecheck {

struct Header {
  /// That of a list made from this run.
  static Header of(const RunInfo& run);
  /// Nothing unless `line` is a header. Its words may come in any order. Throws BadInput.
  static std::optional<Header> in(std::string_view line);

  /// Such as `generator=2 seed=0 samples=20`.
  std::string settings() const;
  std::string line() const;
  /// Such as `fake.cpu.backward`, as a shipped list is named.
  std::string list_name() const;

  bool is_generator_1() const { return generator == 1; }
  /// Whether both stand for the same samples. What one leaves out may be anything.
  bool draws_as(const Header& other) const;
  /// Whether all that is a mismatch to `other` is one to this.
  bool checks_all_of(const Header& other) const;
  bool counts_as(const Header& other) const {
    return draws_as(other) && checks_all_of(other) && other.checks_all_of(*this);
  }

  std::optional<int> generator;
  std::optional<uint64_t> seed;
  std::optional<int64_t> samples;
  bool dry = false;
  std::string gpu;
  bool exact_strides = false;
  std::set<Kind> ignored;
  bool valid_only = false;
  std::string subject;  ///< empty in an older header, which has no device and no mode either
  std::string device;
  std::string mode;
};

/// Throws BadInput if the list called `name` is for another subject, device or mode than `run`.
void require_same_target(const std::string& name, const std::optional<Header>& header, const Header& run);

/// Throws BadInput if `run` can't tell which of the list's lines are stale. Where the header names no subject, the
/// file's name stands in for it.
void require_prunable(const std::string& name, const std::optional<Header>& header, const Header& run);

/// Throws BadInput if the header names no subject: the likeliest reason to lose all selected lines is the wrong one.
void require_may_empty_selection(const std::string& name, const std::optional<Header>& header);

}  // namespace fakecheck
