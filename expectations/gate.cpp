#include "expectations/gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "expectations/regen.h"

namespace fakecheck {
namespace {

using Type = Finding::Type;

/// Where a cell departs from its line other than by a new kind.
std::optional<std::pair<Type, std::string>> departure(const Cell& cell, const Expectation& line) {
  if (line.action == Action::kNever) return std::nullopt;
  if (line.max && cell.mismatched > *line.max)
    return std::pair(Type::kMoreOften, fmt::format("{} samples mismatch, above max={}", cell.mismatched, *line.max));
  if (line.action == Action::kFlaky) return std::nullopt;
  if (cell.mismatched == 0) return std::pair(Type::kUnexpectedPass, "no sample mismatches");
  if (line.action != action_for(cell)) {
    return line.action == Action::kXfail
               ? std::pair(Type::kUnexpectedPass, "some valid samples pass, so it is a skip")
               : std::pair(Type::kMoreOften, "every valid sample mismatches, so it is an xfail");
  }
  for (const Kind kind : line.kinds) {
    if (!cell.kinds.contains(kind))
      return std::pair(Type::kUnexpectedPass, fmt::format("no sample mismatches in {}", name_of(kind)));
  }
  return std::nullopt;
}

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

std::vector<Finding> findings_of(const OpResult& result, const RunInfo& run, const List& list) {
  std::vector<Finding> findings;
  for (const Dtype dtype : run.dtypes) {
    const Cell cell = cell_of(result, dtype);
    const Line* line = list.find(result.op, dtype);
    for (const auto& [kind, count] : cell.kinds) {
      if (line == nullptr || !line->expectation->kinds.contains(kind))
        add(findings, {Type::kMismatch, result.op, {dtype}, kind});
    }
    if (const auto found = line != nullptr ? departure(cell, *line->expectation) : std::nullopt) {
      add(findings, {found->first,
                     result.op,
                     {dtype},
                     std::nullopt,
                     fmt::format("{} ({}:{})", found->second, list.name(), line->number),
                     list.holds_for(run.settings)});
    }
  }
  for (Finding& finding : findings) {
    finding.accept = lines_that_accept(result, finding.dtypes, list);
    if (!finding.kind) continue;
    int64_t mismatched = 0;
    int64_t samples = 0;
    for (const Dtype dtype : finding.dtypes) {
      const Cell cell = cell_of(result, dtype);
      mismatched += cell.kinds.at(*finding.kind);
      samples += cell.samples;
    }
    finding.message = fmt::format("{}, {} of {} samples", name_of(*finding.kind), mismatched, samples);
  }
  return findings;
}

}  // namespace

Action action_for(const Cell& cell) {
  const bool all = cell.valid > 0 ? cell.valid_mismatched == cell.valid : cell.mismatched == cell.samples;
  return all ? Action::kXfail : Action::kSkip;
}

Cell cell_of(const OpResult& result, Dtype dtype) {
  const auto found = std::ranges::find(result.cells, dtype, &Cell::dtype);
  return found != result.cells.end() ? *found : Cell{dtype};
}

std::vector<Finding> findings_of(const Results& results, const List& list) {
  std::vector<Finding> findings;
  for (const OpResult& result : results.ops)
    std::ranges::move(findings_of(result, results.run, list), std::back_inserter(findings));
  return findings;
}

}  // namespace fakecheck
