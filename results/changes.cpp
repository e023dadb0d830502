#include "results/changes.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// How many samples have the kind in `one` and not in `other`. An older results file has only counts.
int64_t count_only_in(const Cell& one, const Cell& other, Kind kind) {
  const bool knows_samples = one.samples_of.contains(kind) && other.samples_of.contains(kind);
  return knows_samples ? (one.samples_of.at(kind) - other.samples_of.at(kind)).size()
                       : std::min(one.count(kind) - other.count(kind), one.samples);
}

std::optional<Failure> example_in(const OpResult& op, Kind kind) {
  const auto found =
      std::ranges::find_if(op.failures, [&](const Failure& each) { return each.verdict.mismatch == kind; });
  return found != op.failures.end() ? std::optional(*found) : std::nullopt;
}

void add_changes(const OpResult& before, const OpResult& after, Dtype dtype, Changes& changes) {
  using enum Change::Type;
  const Cell old = before.cell(dtype);
  const Cell now = after.cell(dtype);
  const int64_t both = std::min(old.samples, now.samples);
  changes.samples += both;
  changes.not_compared += std::max(old.samples, now.samples) - both;
  if (both == 0) return;
  const bool has_digests = !old.real_digest.empty() && !now.real_digest.empty();
  const bool real_changed = has_digests ? old.real_digest != now.real_digest : old.valid != now.valid;
  const Change::By by = real_changed ? Change::By::kReal : Change::By::kSubject;
  bool any = false;
  for (const Kind kind : all_kinds()) {
    const int64_t broke = count_only_in(now, old, kind);
    const int64_t fixed = count_only_in(old, now, kind);
    if (broke > 0) changes.add({kBroke, by, kind, after.op, {dtype}, broke, std::nullopt, example_in(after, kind)});
    if (fixed > 0) changes.add({kFixed, by, kind, after.op, {dtype}, fixed, example_in(before, kind)});
    any = any || broke > 0 || fixed > 0;
  }
  if (real_changed && !any) changes.add({kOther, by, std::nullopt, after.op, {dtype}});
}

}  // namespace

const Failure* Change::mismatching() const {
  const std::optional<Failure>& example = type == Type::kFixed ? before : after;
  return example ? &*example : nullptr;
}

Change& Changes::add(Change change) {
  // Those of one overload come together.
  for (auto known = changes.rbegin(); known != changes.rend() && known->op == change.op; ++known) {
    if (known->type != change.type || known->by != change.by || known->kind != change.kind) continue;
    known->dtypes.merge(change.dtypes);
    known->samples += change.samples;
    return *known;
  }
  return changes.emplace_back(std::move(change));
}

int64_t Changes::count(Change::Type type) const {
  std::set<std::string_view> ops;
  for (const Change& change : changes) {
    if (change.type == type) ops.insert(change.op);
  }
  return std::ssize(ops);
}

Changes changes_between(const Results& before, const Results& after) {
  const auto way_of = [](const RunInfo& run) {
    return fmt::format("{} {}{}{}", run.target(), run.settings, run.mode.empty() ? "" : " mode=", run.mode);
  };
  if (way_of(before.run) != way_of(after.run))
    throw BadInput(fmt::format("the runs have other samples or checks: the first has '{}', and the second '{}'",
                               way_of(before.run), way_of(after.run)));
  if (!before.finished || !after.finished)
    throw BadInput(fmt::format("the {} run is unfinished", before.finished ? "second" : "first"));
  Changes changes;
  for (const OpResult& old : before.ops) {
    const OpResult* now = after.find(old.op);
    if (now == nullptr || now->vanished) {
      if (!old.vanished) changes.only_before.push_back(old.op);
      continue;
    }
    changes.overloads += old.total(&Cell::valid) + now->total(&Cell::valid) > 0 ? 1 : 0;
    std::set<Dtype> dtypes(before.run.dtypes.begin(), before.run.dtypes.end());
    dtypes.insert(after.run.dtypes.begin(), after.run.dtypes.end());
    for (const Dtype dtype : dtypes) add_changes(old, *now, dtype, changes);
  }
  for (const OpResult& now : after.ops) {
    if (before.find(now.op) == nullptr && !now.vanished) changes.only_after.push_back(now.op);
  }
  return changes;
}

}  // namespace fakecheck
