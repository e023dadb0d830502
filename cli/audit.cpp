#include "harness/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/lists.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "expectations/audit_list.h"
#include "reports/audit.h"
#include "reports/progress.h"
#include "samples/bad_input.h"
#include "samples/files.h"

namespace fakecheck::cli {
namespace {

struct Audit {
  std::vector<std::string> ops;
  AuditFindings findings;
};

Audit run_audit(const Setup& setup) {
  const std::vector<const Schema*> ops = setup.selected_ops();
  const Check check{setup.schemas(), setup.sampling()};
  std::vector<AuditFindings> by_op(ops.size());
  Progress progress(ops.size());
  for_each_op(
      ops, setup.pool(), setup.judges(),
      [&](const Schema& schema, Judge& judge, const Task& task) {
        return encode(audit_op(schema, check, judge, task.heartbeat));
      },
      [&](size_t index, const std::string& line) {
        by_op[index] = decode_audit(line);
        { static auto last=std::chrono::steady_clock::now(); auto now=std::chrono::steady_clock::now(); fmt::print(stderr,"T {} {}\n", std::chrono::duration<double>(now-last).count(), ops[index]->name); last=now; } //TEMP
        progress.advance(ops[index]->name);
      });
  Audit audit;
  for (size_t i = 0; i < ops.size(); ++i) {
    audit.ops.push_back(ops[i]->name);
    std::ranges::move(by_op[i], std::back_inserter(audit.findings));
  }
  return audit;
}

AuditFindings earlier_findings(const std::string& path) try {
  return path.empty() ? AuditFindings() : decode_audit(read_text(path));
} catch (const BadInput& error) {
  throw BadInput("--since " + path + ": " + error.what());
}

/// Keeps the findings that `earlier` lacks. Those of `earlier` that have gone are named on standard error.
AuditFindings changed_since(const AuditFindings& earlier, Audit audit) {
  const auto keys_of = [](const AuditFindings& findings, bool with_verdict) {
    std::set<std::string> keys;
    for (const AuditFinding& finding : findings)
      keys.insert(finding.op + " " + finding.tag +
                  (with_verdict || finding.is_about_subject() ? " " + finding.verdict : ""));
    return keys;
  };
  const std::set<std::string> before = keys_of(earlier, /*with_verdict=*/true);
  const std::set<std::string> now = keys_of(audit.findings, /*with_verdict=*/false);
  std::erase_if(audit.findings,
                [&](const AuditFinding& finding) { return before.contains(*keys_of({finding}, true).begin()); });
  for (const AuditFinding& old : earlier) {
    const bool gone = std::ranges::binary_search(audit.ops, old.op) && !now.contains(*keys_of({old}, false).begin());
    if (gone && (old.tagged || old.is_notable()))
      fmt::print(stderr, "no longer {}: {} {}\n", old.verdict, old.op, old.tag);
  }
  return std::move(audit.findings);
}

std::filesystem::path audit_list_path(const Flags& flags, const RunInfo& run) {
  return list_path(flags, run.torch_version, run.list_name() + ".audit");
}

}  // namespace

ExitCode audit(const Flags& flags) {
  require_reports_writable(flags);
  const AuditFindings earlier = earlier_findings(flags.since);
  const Setup setup(flags);
  const RunInfo run = setup.run_info();
  const auto path = audit_list_path(flags, run);
  const AuditList list(gate_list_text(flags, path), path.string(), setup.known_ops());

  const Audit audit = run_audit(setup);
  const AuditReport report{
      .findings = flags.since.empty() ? audit.findings : changed_since(earlier, audit),
      .fails = [&](const AuditFinding& finding) { return finding.is_notable() && !list.has(finding); },
      .stale_lines = list.stale_lines(audit.findings, audit.ops),
      .stale_lines_fail = list.holds_for(run.settings) && flags.dtypes.empty()};
  const auto replay_command = [&](const AuditFinding& finding) {
    return save_for_replay(flags, finding.witness, finding.tag + "." + finding.verdict);
  };
  write_reports(
      flags, [&] { return encode(report.findings) + "\n"; }, [&] { return audit_junit(report); },
      [&] { return audit_text(report, /*witnesses=*/!flags.since.empty(), replay_command); });
  return report.passes() ? kPassed : kFailed;
}

ExitCode regen_audit(const Flags& flags) {
  const Setup setup(flags);
  const RunInfo run = setup.run_info();
  const auto path = audit_list_path(flags, run);
  const AuditList list(regen_list_text(flags, path), path.string(), setup.known_ops(), UnknownOps::kKeep);
  const Audit audit = run_audit(setup);
  const Regenerated regenerated = list.regenerate(audit.findings, audit.ops, run.settings, flags.prune);
  return save_list(flags, path, regenerated.text, regenerated.changes);
}

}  // namespace fakecheck::cli
