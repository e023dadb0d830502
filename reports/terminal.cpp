#include "reports/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "expectations/header.h"
#include "reports/escape.h"
#include "results/notation.h"

namespace fakecheck {
namespace {

std::string_view prefix_of(const Finding& finding) {
  return !finding.fails ? "NOTE" : finding.type == Finding::Type::kUnexpectedPass ? "XPASS" : "FAIL";
}

/// Such as `12 samples of a, b and 3 more overloads`, or nothing if `count_in` finds none.
std::string samples_text(const Results& results, const std::function<int64_t(const OpResult&)>& count_in) {
  std::vector<std::string> ops;
  int64_t count = 0;
  for (const OpResult& op : results.ops) {
    count += count_in(op);
    if (count_in(op) > 0) ops.push_back(op.op);
  }
  return count == 0 ? "" : fmt::format("{} samples of {}", count, names_text(ops));
}

/// A line for each way in which samples were checked less than in full.
std::string limits_text(const Results& results) {
  std::string text;
  const auto add = [&](const std::string& label, const std::function<int64_t(const OpResult&)>& count_in) {
    if (const std::string samples = samples_text(results, count_in); !samples.empty())
      text += printable(label + ": " + samples) + "\n";
  };
  for (const auto& counted : results.not_compared()) {
    const std::string& reason = counted.first;
    add("not compared, as " + reason,
        [&](const OpResult& op) { return op.not_compared.contains(reason) ? op.not_compared.at(reason) : 0; });
  }
  if (Header::of(results.run).valid_only)
    add("left out by --valid-only, as the real kernel doesn't accept the call",
        [](const OpResult& op) { return op.total(&Cell::samples) - op.total(&Cell::valid); });
  add("refusals and symbols that agree, as the answer depends on data",
      [](const OpResult& op) { return op.total(&Cell::by_data); });
  if (results.run.mode.ends_with("backward"))
    add("valid, but with no gradients to compare",
        [](const OpResult& op) { return op.total(&Cell::valid) - op.total(&Cell::with_gradients); });
  for (const OpResult& op : results.ops) text += strays_text(op);
  return text;
}

}  // namespace

std::string names_text(const std::vector<std::string>& ops) {
  constexpr size_t kMostNamed = 4;
  const size_t named = std::min(ops.size(), kMostNamed);
  const std::string others = ops.size() > named ? fmt::format(" and {} more overloads", ops.size() - named) : "";
  return fmt::format("{}{}", fmt::join(std::span(ops).first(named), ", "), others);
}

std::string headline(const Finding& finding) {
  std::vector<std::string_view> dtypes;
  dtypes.reserve(finding.dtypes.size());
  for (const Dtype dtype : finding.dtypes) dtypes.push_back(name_of(dtype));
  const std::string braces = dtypes.empty() ? "" : fmt::format(" {{{}}}", fmt::join(dtypes, ", "));
  return printable(fmt::format("{}{}: {}", finding.op, braces, finding.message));
}

std::string strays_text(const OpResult& op) {
  std::string text;
  for (const StrayCrashes& strays : op.strays) {
    text += printable(fmt::format("stray crashes of {}, which no sample repeated alone: {} {} in the {}{}", op.op,
                                  strays.count, strays.cause, strays.of_subject ? "subject" : "real kernel",
                                  strays.shared ? ", in a process that ran both sides" : "")) +
            "\n";
  }
  return text;
}

std::string findings_text(const Results& results, const std::function<std::string(const Failure&)>& replay_command) {
  std::string text;
  for (const Finding& finding : results.findings) {
    text += fmt::format("{} {}\n", prefix_of(finding), headline(finding));
    const Failure* example = finding.fails ? results.example_of(finding) : nullptr;
    if (finding.fails && finding.type == Finding::Type::kNoValidSample) {
      for (const std::string& line : finding.accept) text += labelled("accept", line);
    }
    if (example == nullptr) continue;
    text += explanation(*example, finding.kind ? "smallest" : "example") +
            labelled("kernel", results.find(finding.op)->kernel);
    if (const std::optional<Place>& place = example->place)
      text += labelled("place", place->text() + (place->inner.empty() ? "" : ", through " + place->inner));
    if (const std::string command = replay_command(*example); !command.empty()) text += labelled("replay", command);
  }
  return text;
}

std::string history_text(const History& history) {
  std::string text;
  for (const Dated& dated : history.findings) {
    if (dated.age == Age::kSame) continue;
    text += fmt::format("{:8} {}{}\n", name_of(dated.age), headline(dated.finding),
                        dated.remark.empty() ? "" : "; " + dated.remark);
  }
  for (const std::string& op : history.appeared) text += fmt::format("appeared {}\n", printable(op));
  for (const std::string& op : history.vanished) text += fmt::format("vanished {}\n", printable(op));
  return text + fmt::format("since the baseline: {}\n", history.counts_text());
}

std::string_view gap_in(const Results& results) {
  if (!results.finished) return "the run was stopped, and the rest of the selection was not checked";
  return results.overloads() == 0 ? "no sample was valid, so nothing was checked" : "";
}

std::string totals_text(const Results& results) {
  const auto failing = std::ranges::count_if(results.findings, &Finding::fails);
  int64_t not_compared = 0;
  for (const auto& [reason, count] : results.not_compared()) not_compared += count;
  int64_t strays = 0;
  for (const OpResult& op : results.ops) {
    for (const StrayCrashes& each : op.strays) strays += each.count;
  }
  std::string text = fmt::format("{} overloads, {} samples, {} valid, {} mismatched, {} unexpected {}",
                                 results.overloads(), results.total(&Cell::samples), results.total(&Cell::valid),
                                 results.total(&Cell::mismatched), failing, failing == 1 ? "finding" : "findings");
  if (const int64_t count = results.total(&Cell::by_data); count > 0)
    text += fmt::format(", {} refusals accepted", count);
  if (not_compared > 0) text += fmt::format(", {} more samples not compared", not_compared);
  if (strays > 0) text += fmt::format(", {} stray {}", strays, strays == 1 ? "crash" : "crashes");
  if (results.run.dry) text += " (a dry run, on no GPU)";
  const std::string_view gap = gap_in(results);
  return gap.empty() ? text : fmt::format("{}; {}", text, gap);
}

std::string summary_text(const Results& results) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> unchecked;
  bool needs_examples = false;
  for (const OpResult& op : results.ops) {
    if (!op.why_no_samples.empty())
      unchecked.push_back(printable(fmt::format("no valid sample of {}: {}", op.op, op.why_no_samples)));
    needs_examples = needs_examples || (!op.why_no_samples.empty() && !op.op.starts_with("aten::"));
  }
  std::string text;
  if (unchecked.size() > kMostNamed) {
    text =
        fmt::format("{} overloads have no valid sample; --json and `fakecheck coverage` name them\n", unchecked.size());
  } else if (!unchecked.empty()) {
    text = fmt::format("{}\n", fmt::join(unchecked, "\n"));
  }
  if (needs_examples) text += "--examples FILE supplies valid calls; docs/custom-ops.md shows how to record some\n";
  text += limits_text(results);
  Specialisation all;
  for (const OpResult& op : results.ops) all += op.specialisation;
  if (all.sizes > 0)
    text += fmt::format("guards pin {} of {} sizes ({:.1f}%), {} of them where the real kernel takes others\n",
                        all.pinned, all.sizes, 100.0 * static_cast<double>(all.pinned) / static_cast<double>(all.sizes),
                        all.needlessly);
  return text + fmt::format("{}: {}\n", results.outcome(), totals_text(results));
}

}  // namespace fakecheck
