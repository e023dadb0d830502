#include "reports/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/terminal.h"

namespace fakecheck {
namespace {

using Findings = std::vector<Finding>;

bool same_topic(const Finding& a, const Finding& b) { return a.type == b.type && a.kind == b.kind; }

bool share_a_dtype(const Finding& a, const Finding& b) {
  return std::ranges::find_first_of(a.dtypes, b.dtypes) != a.dtypes.end();
}

/// How many samples the finding is about.
int64_t weight_of(const Finding& finding, const Results& results) {
  int64_t count = 0;
  for (const Cell& cell : results.find(finding.op)->cells) {
    if (std::ranges::count(finding.dtypes, cell.dtype) == 0) continue;
    count += !finding.kind                        ? cell.mismatched
             : cell.kinds.contains(*finding.kind) ? std::min(cell.kinds.at(*finding.kind), cell.samples)
                                                  : 0;
  }
  return count;
}

/// The earlier findings on what `now` ran too, by op.
std::map<std::string, Findings> comparable(const Results& earlier, const Results& now) {
  std::map<std::string, Findings> by_op;
  for (Finding finding : earlier.findings) {
    std::erase_if(finding.dtypes, [&](Dtype dtype) { return std::ranges::count(now.run.dtypes, dtype) == 0; });
    if (!finding.dtypes.empty() && now.find(finding.op) != nullptr) by_op[finding.op].push_back(std::move(finding));
  }
  return by_op;
}

template <typename Fits>
std::optional<Finding> take(Findings& candidates, const Fits& fits) {
  const auto found = std::ranges::find_if(candidates, fits);
  if (found == candidates.end()) return std::nullopt;
  Finding taken = std::move(*found);
  candidates.erase(found);
  return taken;
}

}  // namespace

std::string_view name_of(Age age) {
  constexpr std::array kNames{"new", "changed", "fixed", "same"};
  return kNames.at(static_cast<size_t>(age));
}

int64_t History::count(Age age) const { return std::ranges::count(findings, age, &Dated::age); }

std::string History::counts_text() const {
  std::string text;
  for (const Age age : kAges) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count(age), name_of(age));
  return text;
}

History history_of(const Results& now, const Results& earlier) {
  History history;
  std::map<std::string, Findings> left = comparable(earlier, now);
  const bool same_samples = now.run.settings == earlier.run.settings;
  for (const Finding& finding : now.findings) history.findings.push_back({Age::kNew, finding});

  // The closest counterparts are paired off first.
  const auto pair_off = [&](const auto& fits) {
    for (Dated& dated : history.findings) {
      const Finding& finding = dated.finding;
      if (dated.age != Age::kNew) continue;
      const auto old = take(left[finding.op], [&](const Finding& other) { return fits(finding, other); });
      if (!old) continue;
      const bool same = same_topic(finding, *old) && finding.dtypes == old->dtypes &&
                        (!same_samples || weight_of(finding, now) == weight_of(*old, earlier));
      dated.age = same ? Age::kSame : Age::kChanged;
      if (!same) dated.remark = "was " + headline(*old).substr(old->op.size() + 1);
    }
  };
  pair_off([](const Finding& a, const Finding& b) { return same_topic(a, b) && a.dtypes == b.dtypes; });
  pair_off(same_topic);
  pair_off(share_a_dtype);

  for (const auto& [op, findings] : left) {
    for (const Finding& old : findings) {
      const bool listed = old.type != Finding::Type::kUnexpectedPass && old.kind && weight_of(old, now) > 0;
      history.findings.push_back(
          {listed ? Age::kChanged : Age::kFixed, old, listed ? "the list now expects it" : "", /*current=*/false});
    }
  }
  std::ranges::stable_sort(history.findings, {},
                           [](const Dated& dated) { return std::tie(dated.age, dated.finding.op); });

  // One shard doesn't know the overloads of the others.
  const auto only_in = [&](const Results& one, const Results& other) {
    std::vector<std::string> names;
    std::ranges::set_difference(one.known_ops(), other.known_ops(), std::back_inserter(names));
    std::erase_if(names, [&](const std::string& name) { return !other.run.shard.has(name); });
    return names;
  };
  history.appeared = only_in(now, earlier);
  history.vanished = only_in(earlier, now);
  return history;
}

}  // namespace fakecheck
