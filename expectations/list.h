// An expectation list: its lines as the maintainer wrote them, and what they mean. docs/lists.md has the syntax.
#pragma once

#include <map>
#include <set>

#include "samples/verdict.h"

namespace fakecheck {

enum class Action : uint8_t { kXfail, kSkip, kFlaky, kNever };

std::string_view name_of(Action action);

/// What one line says.
struct Expectation {
  Action action = Action::kXfail;
  std::string op;
  std::set<Dtype> dtypes;
  std::set<Kind> kinds;
  std::optional<int64_t> max;  ///< the most samples that may mismatch, in each dtype
  std::string comment;         ///< from its `#` on

  bool operator==(const Expectation&) const = default;
};

std::string format(const Expectation& expectation);

struct Line {
  std::string text;
  std::optional<Expectation> expectation;  ///< none for a comment or a blank line
  size_t number = 0;
};

/// What to do with a line for an op that is not among the known ones.
enum class UnknownOps : uint8_t { kReject, kKeep };

class List {
 public:
  List() = default;
  /// `name` is for messages. `known_ops` is sorted. Throws BadInput with `name:line` and the nearest valid word.
  List(std::string_view text, std::string name, const std::vector<std::string>& known_ops,
       UnknownOps unknown = UnknownOps::kReject);

  const std::string& name() const { return name_; }
  const std::vector<Line>& lines() const { return lines_; }
  std::string_view line_ending() const { return line_ending_; }

  /// How the samples were made that the list is about, such as `generator=1 seed=0 samples=20`.
  const std::optional<std::string>& settings() const { return settings_; }
  /// Whether its counts apply to a run with these settings. They do if it records none.
  bool holds_for(const std::string& run_settings) const { return settings_.value_or(run_settings) == run_settings; }

  const Line* find(const std::string& op, Dtype dtype) const;

 private:
  std::string name_;
  std::vector<Line> lines_;
  std::string_view line_ending_ = "\n";
  std::optional<std::string> settings_;
  std::map<std::pair<std::string, Dtype>, size_t> index_;
};

}  // namespace fakecheck
