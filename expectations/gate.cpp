#include "expectations/gate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "expectations/wanted.h"

namespace fakecheck {
namespace {

using Type = Finding::Type;

void add(std::vector<Finding>& findings, Finding finding) {
  const auto alike = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.type == finding.type && other.kind == finding.kind && other.message == finding.message;
  });
  if (alike == findings.end()) {
    findings.push_back(std::move(finding));
  } else {
    alike->dtypes.push_back(finding.dtypes.front());
  }
}

std::vector<Dtype> dtypes_of(const OpResult& result) {
  std::vector<Dtype> dtypes;
  for (const Cell& cell : result.cells) dtypes.push_back(cell.dtype);
  return dtypes;
}

class Gate {
 public:
  Gate(const Results& results, const List& list) : results_(results), list_(list), wanted_(list, results) {
    const Header run = Header::of(results.run);
    const Header listed = list.header().value_or(run);
    same_samples_ = listed.draws_as(run);
    rises_fail_ = same_samples_ && listed.checks_all_of(run);
    passes_fail_ = same_samples_ && run.checks_all_of(listed);
  }

  std::vector<Finding> findings_of(const OpResult& result) const {
    std::vector<Finding> findings;
    for (const Dtype dtype : results_.run.dtypes) add_those_of_cell(result, result.cell(dtype), findings);
    for (Finding& finding : findings) {
      finding.accept = wanted_.lines_for(result, finding.dtypes);
      if (finding.kind) finding.message = mismatch_text(result, finding.dtypes, *finding.kind);
      if (finding.type == Type::kLostCoverage && result.total(&Cell::valid) == 0 && !result.vanished)
        finding.accept.push_back(format(Wanted::unchecked_line(result)));
    }
    add_unchecked(result, findings);
    if (crashes_recur(result, results_) && !list_.mentions(result.op, Kind::kCrash))
      findings.push_back(crashes_of(result));
    return findings;
  }

 private:
  void add_those_of_cell(const OpResult& result, const Cell& cell, std::vector<Finding>& findings) const {
    const Line* line = list_.find(result.op, cell.dtype);
    if (line != nullptr && line->expectation->action == Action::kNever) return;
    for (const auto& [kind, count] : cell.kinds) {
      if (line == nullptr || !line->expectation->kinds.contains(kind))
        add(findings, {Type::kMismatch, result.op, {cell.dtype}, kind});
    }
    const bool is_excused = result.total(&Cell::valid) == 0 && list_.find_unchecked(result.op) != nullptr;
    if (cell.valid == 0 && list_.had_valid_samples(result.op, cell.dtype)) {
      const std::string why = result.why_no_samples.empty() ? "" : ": " + result.why_no_samples;
      if (!is_excused)
        add(findings, {Type::kLostCoverage,
                       result.op,
                       {cell.dtype},
                       std::nullopt,
                       "had valid samples, and has none now" + why,
                       same_samples_});
    } else if (auto finding = line != nullptr ? departure(cell, *line->expectation) : std::nullopt) {
      if (finding->type == Type::kUnexpectedPass && same_samples_ && list_.memory().real_has_changed(result.op, cell))
        finding->message += ", but it is the real kernel that changed";
      finding->message += fmt::format(" ({}:{})", list_.name(), line->number);
      add(findings, *std::move(finding));
    }
  }

  /// Where a cell departs from its line other than by a new kind.
  std::optional<Finding> departure(const Cell& cell, const Expectation& line) const {
    const auto found = [&](Type type, std::string message, bool fails) {
      return Finding{type, line.op, {cell.dtype}, std::nullopt, std::move(message), fails};
    };
    // This takes no count, so it holds on any samples.
    const bool became_xfail = line.action == Action::kSkip && cell.mismatched > 0 && action_for(cell) == Action::kXfail;
    if (line.max && cell.mismatched > *line.max && (rises_fail_ || !became_xfail))
      return found(Type::kMoreOften, fmt::format("{} samples mismatch, above max={}", cell.mismatched, *line.max),
                   rises_fail_);
    if (became_xfail) return found(Type::kMoreOften, "every valid sample mismatches, so it is an xfail", true);
    for (const auto& [kind, most] : line.kind_max) {
      if (cell.count(kind) > most)
        return found(Type::kMoreOften,
                     fmt::format("{} samples mismatch in {}, above {}", cell.count(kind), name_of(kind), most),
                     rises_fail_);
    }
    if (line.action == Action::kFlaky) return std::nullopt;
    if (cell.mismatched == 0) return found(Type::kUnexpectedPass, "no sample mismatches", passes_fail_);
    if (line.action != action_for(cell))
      return found(Type::kUnexpectedPass, "some valid samples pass, so it is a skip", passes_fail_);
    for (const Kind kind : line.kinds) {
      if (cell.count(kind) == 0)
        return found(Type::kUnexpectedPass, fmt::format("no sample mismatches in {}", name_of(kind)), passes_fail_);
    }
    return std::nullopt;
  }

  void add_unchecked(const OpResult& result, std::vector<Finding>& findings) const {
    const Line* line = list_.find_unchecked(result.op);
    const auto is_failing_loss = [](const Finding& each) { return each.type == Type::kLostCoverage && each.fails; };
    if (line != nullptr && result.total(&Cell::valid) > 0) {
      findings.push_back(
          {Type::kUnexpectedPass, result.op, dtypes_of(result), std::nullopt,
           fmt::format("it has valid samples, so it is not unchecked ({}:{})", list_.name(), line->number),
           same_samples_});
    } else if (line == nullptr && is_unchecked(result) && std::ranges::none_of(findings, is_failing_loss)) {
      findings.push_back({Type::kNoValidSample,
                          result.op,
                          dtypes_of(result),
                          std::nullopt,
                          "no valid sample: " + result.why_no_samples,
                          /*fails=*/true,
                          {format(Wanted::unchecked_line(result))}});
    }
  }

  Finding crashes_of(const OpResult& result) const {
    std::map<std::string, int64_t> by_cause;
    for (const StrayCrashes& strays : result.strays) {
      if (strays.of_subject) by_cause[strays.cause] += strays.count;
    }
    std::vector<std::string> counts;
    for (const auto& [cause, count] : by_cause) counts.push_back(fmt::format("{} {}", count, cause));
    return {Type::kRecurringCrash,
            result.op,
            dtypes_of(result),
            std::nullopt,
            fmt::format("the subject keeps crashing or hanging, on no one sample: {}", fmt::join(counts, ", ")),
            /*fails=*/true,
            wanted_.lines_for(result, dtypes_of(result))};
  }

  const Results& results_;
  const List& list_;
  Wanted wanted_;
  bool same_samples_;
  bool rises_fail_;   ///< the run finds nothing that the list's run didn't look for
  bool passes_fail_;  ///< the run looks for all that the list's did
};

}  // namespace

std::string mismatch_text(const OpResult& result, const std::vector<Dtype>& dtypes, Kind kind) {
  int64_t mismatched = 0;
  int64_t samples = 0;
  for (const Dtype dtype : dtypes) {
    const Cell cell = result.cell(dtype);
    mismatched += cell.count(kind);
    samples += cell.samples;
  }
  return fmt::format("{}, {} of {} samples{}", name_of(kind), mismatched, samples,
                     result.flaky.contains(kind) ? ", flaky: one passed when it was run again" : "");
}

std::vector<Finding> findings_of(const Results& results, const List& list) {
  const Gate gate(results, list);
  std::vector<Finding> findings;
  for (const OpResult& result : results.ops) std::ranges::move(gate.findings_of(result), std::back_inserter(findings));
  return findings;
}

}  // namespace fakecheck
