// The list of known audit findings: a line such as `missing aten::one_hot dynamic_output_shape  # a reason` for each.
#pragma once

#include <set>

#include "expectations/regen.h"
#include "samples/audit.h"

namespace fakecheck {

class AuditList {
 public:
  /// As for a List.
  AuditList(std::string_view text, std::string name, const std::vector<std::string>& known_ops,
            UnknownOps unknown = UnknownOps::kReject);

  bool has(const AuditFinding& finding) const { return keys_.contains(key_of(finding)); }

  /// `file:line: text` of each line for one of the sorted `audited` ops that no finding bears out.
  std::vector<std::string> stale_lines(const AuditFindings& findings, const std::vector<std::string>& audited) const;
  bool holds_for(const std::string& run_settings) const { return settings_.value_or(run_settings) == run_settings; }

  /// The list with the stale lines gone, and unless `prune` with a line for each new finding.
  Regenerated regenerate(const AuditFindings& findings, const std::vector<std::string>& audited,
                         const std::string& run_settings, bool prune) const;

 private:
  /// The op, the tag and the verdict.
  using Key = std::tuple<std::string, std::string, std::string>;
  struct Row {
    std::string text;
    std::optional<Key> key;
    bool op_vanished = false;
  };

  static Key key_of(const AuditFinding& finding) { return {finding.op, finding.tag, finding.verdict}; }
  static std::set<Key> notable(const AuditFindings& findings);

  std::string name_;
  std::vector<Row> rows_;
  std::set<Key> keys_;
  std::optional<std::string> settings_;
};

}  // namespace fakecheck
