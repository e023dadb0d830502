#include "harness/judge/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/lists.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "expectations/audit_list.h"
#include "reports/audit.h"
#include "reports/html.h"
#include "reports/markdown.h"
#include "reports/progress.h"
#include "results/notation.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

struct Audit {
  std::vector<std::string> ops;
  AuditFindings findings;
  bool tested_any = false;
};

Audit run_audit(const Flags& flags, const Setup& setup) {
  if (flags.dry) throw BadInput("the audit experiments with values, and a dry run computes none");
  reject_options(flags,
                 {"--symbolic", "--backward", "--trace", "--thorough", "--strides", "--ignore-kind", "--valid-only"},
                 "on the audit");
  const std::vector<const Schema*> ops = setup.selected_ops();
  const Check check{setup.schemas(), setup.sampling()};
  std::vector<AuditFindings> by_op(ops.size());
  Progress progress(ops.size());
  // Invalid data may corrupt a worker so that it hangs. A worker that was only slow costs a second, careful try.
  constexpr double kPatienceSeconds = 3;
  PoolOptions pool = setup.subjects().pool();
  if (pool.timeout_seconds == flags.timeout) pool.timeout_seconds = std::min(flags.timeout, kPatienceSeconds);
  for_each_op(
      ops, pool, setup.judges(),
      [&](const Schema& schema, Judge& judge, const Task& task) {
        return encode(audit_op(schema, check, judge, task.heartbeat));
      },
      [&](size_t index, const std::string& line) {
        by_op[index] = decode_audit(line);
        progress.advance(ops[index]->name);
      });
  Audit audit;
  for (size_t i = 0; i < ops.size(); ++i) {
    audit.ops.push_back(ops[i]->name);
    for (AuditFinding& finding : by_op[i]) finding.required = setup.is_required(finding.op);
    audit.tested_any = audit.tested_any || (ops[i]->runnable() && std::ranges::count(by_op[i], verdicts::kUntested,
                                                                                     &AuditFinding::verdict) == 0);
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
AuditFindings changed_since(const AuditFindings& earlier, const Audit& audit) {
  const auto same_topic = [](const AuditFinding& a, const AuditFinding& b) {
    return a.op == b.op && a.tag == b.tag &&
           (a.verdict == b.verdict || !(a.is_about_subject() || b.is_about_subject()));
  };
  for (const AuditFinding& old : earlier) {
    const bool gone = std::ranges::binary_search(audit.ops, old.op) &&
                      std::ranges::none_of(audit.findings, [&](const auto& now) { return same_topic(old, now); });
    if (gone && (old.tagged || old.is_notable()))
      fmt::print(stderr, "{}\n", printable(fmt::format("no longer {}: {} {}", old.verdict, old.op, old.tag)));
  }
  AuditFindings changed = audit.findings;
  std::erase_if(changed, [&](const AuditFinding& now) {
    return std::ranges::any_of(earlier, [&](const AuditFinding& old) {
      return same_topic(old, now) && old.verdict == now.verdict && old.tagged == now.tagged;
    });
  });
  return changed;
}

RunInfo audit_info(const Setup& setup) {
  RunInfo run = setup.run_info();
  run.mode = "audit";
  return run;
}

}  // namespace

ExitCode audit(const Flags& given) {
  Flags flags = given;
  require_reports_writable(flags);
  const AuditFindings earlier = earlier_findings(flags.since);
  const Setup setup(flags);
  const auto path = list_path(flags, audit_info(setup));
  const AuditList list(gate_list_text(flags, path), path.string(), setup.known_ops());
  adopt_samples(list.header(), flags);
  const RunInfo run = audit_info(setup);
  require_same_target(path.string(), list.header(), Header::of(run));

  const Audit audit = run_audit(flags, setup);
  const AuditReport report{
      .findings = flags.since.empty() ? audit.findings : changed_since(earlier, audit),
      .fails = [&](const AuditFinding& finding) { return finding.is_notable() && !list.has(finding); },
      .stale_lines = list.stale_lines(audit.findings, audit.ops),
      .stale_lines_fail = list.holds_for(Header::of(run)) && flags.dtypes.empty(),
      .tested_any = audit.tested_any};
  const auto replay_command = [&](const AuditFinding& finding) {
    return save_for_replay(flags, run.replay_options, finding.witness, finding.tag + "." + finding.verdict);
  };
  const Render text = [&] { return audit_text(report, /*witnesses=*/!flags.since.empty(), replay_command); };
  write_reports(flags, {.json = [&] { return encode(report.findings) + "\n"; },
                        .junit = [&] { return audit_junit(report); },
                        .html = [&] { return text_html("fakecheck audit", text()); },
                        .markdown = [&] { return text_markdown("fakecheck audit", text()); },
                        .text = text});
  return report.passes() ? kPassed : kFailed;
}

ExitCode regen_audit(const Flags& given) {
  if (given.prune && !given.dtypes.empty())
    throw BadInput("the audit's lines are about all dtypes, so a run with --dtype can't tell which to prune");
  Flags flags = given;
  const Setup setup(flags);
  const auto path = list_path(flags, audit_info(setup));
  const auto read = [&] {
    return AuditList(regen_list_text(flags, path), path.string(), setup.known_ops(), UnknownOps::kKeep);
  };
  const std::optional<Header> header = read().header();
  adopt_samples(header, flags);
  if (!flags.prune && !flags.check && flags.ops.empty()) flags.generator.reset();
  const Header run = Header::of(audit_info(setup));
  require_same_target(path.string(), header, run);
  const Audit audit = run_audit(flags, setup);
  return update_list(flags, path, [&] { return read().regenerate(audit.findings, audit.ops, run, flags.prune); });
}

}  // namespace fakecheck::cli
