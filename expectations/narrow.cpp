#include "expectations/narrow.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "expectations/gate.h"
#include "expectations/header.h"

namespace fakecheck {
namespace {

/// An older results file has only counts, so these become the most that they can be.
void narrow_counts(Cell& cell, bool valid_only) {
  int64_t sum = 0;
  for (auto& [kind, count] : cell.kinds) {
    const bool needs_invalid_call = kind == Kind::kMissingError || kind == Kind::kUnsupportedDtype;
    if (valid_only) count = needs_invalid_call ? 0 : std::min(count, cell.valid_mismatched);
    sum += std::min(count, cell.samples);
  }
  cell.valid_mismatched = std::min(cell.valid_mismatched, sum);
  cell.mismatched = valid_only ? cell.valid_mismatched : std::min(cell.mismatched, sum);
}

void narrow_samples(Cell& cell, bool valid_only) {
  SampleSet mismatched;
  for (auto& [kind, samples] : cell.samples_of) {
    if (valid_only) samples = samples & cell.valid_mismatches;
    cell.kinds[kind] = samples.size();
    mismatched = mismatched | samples;
  }
  cell.valid_mismatches = cell.valid_mismatches & mismatched;
  cell.mismatched = mismatched.size();
  cell.valid_mismatched = cell.valid_mismatches.size();
}

void narrow(OpResult& op, bool valid_only, const std::set<Kind>& ignored) {
  for (Cell& cell : op.cells) {
    const bool knows_samples = !cell.samples_of.empty();
    for (const Kind kind : ignored) {
      cell.kinds.erase(kind);
      cell.samples_of.erase(kind);
    }
    (knows_samples ? narrow_samples : narrow_counts)(cell, valid_only);
    std::erase_if(cell.kinds, [](const auto& counted) { return counted.second == 0; });
    std::erase_if(cell.samples_of, [&](const auto& each) { return !cell.kinds.contains(each.first); });
  }
  std::erase_if(op.failures, [&](const Failure& failure) {
    const std::optional<Kind> kind = failure.verdict.mismatch;
    return (kind && ignored.contains(*kind)) || (valid_only && !failure.verdict.real.succeeded());
  });
}

}  // namespace

void narrow(Results& results, bool valid_only, const std::set<Kind>& ignored) {
  if (!valid_only && ignored.empty()) return;
  for (OpResult& op : results.ops) narrow(op, valid_only, ignored);
  for (Finding& finding : results.findings) {
    if (!finding.kind) continue;
    const OpResult& op = *results.find(finding.op);
    const Kind kind = *finding.kind;
    std::erase_if(finding.dtypes, [&](Dtype dtype) { return op.cell(dtype).count(kind) == 0; });
    finding.message = mismatch_text(op, finding.dtypes, kind);
  }
  std::erase_if(results.findings, [&](const Finding& finding) {
    const bool is_ignored_crash = finding.type == Finding::Type::kRecurringCrash && ignored.contains(Kind::kCrash);
    return is_ignored_crash || (finding.kind && finding.dtypes.empty());
  });
  Header header = Header::of(results.run);
  if (valid_only && !std::exchange(header.valid_only, true)) results.run.replay_options += " --valid-only";
  for (const Kind kind : ignored) {
    if (header.ignored.insert(kind).second)
      results.run.replay_options += fmt::format(" --ignore-kind {}", name_of(kind));
  }
  results.run.settings = header.settings();
}

}  // namespace fakecheck
