#include "harness/run/diff.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/options.h"
#include "cli/output.h"
#include "cli/results.h"
#include "cli/setup.h"
#include "opinfo/version.h"
#include "reports/changes.h"
#include "reports/markdown.h"
#include "reports/progress.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

bool is_results_file(const std::string& side) {
  return side.ends_with(".json") && (side.find(' ') == std::string::npos || std::filesystem::exists(side));
}

std::string name_of_side(const std::string& side, const RunInfo& run) {
  return fmt::format("{} ({}, torch {})", side, run.list_name(), run.torch_version);
}

/// `replay_options` are those of the second side.
ExitCode publish(const Flags& flags, const Changes& changes, const std::string& replay_options) {
  const std::string text = changes_text(changes, [&](const Failure& failure) {
    const bool lacks_symbols = failure.sample.symbolic && !flags.symbolic && !flags.thorough && flags.results.empty();
    return save_for_replay(flags, replay_options + (lacks_symbols ? " --thorough" : ""), {failure.sample},
                           name_of(failure.verdict.mismatch.value_or(Kind::kValue)));
  });
  const std::string heading = fmt::format("fakecheck diff: {}", outcome_of(changes));
  write_reports(flags, {.json = [&] { return changes_json(changes); },
                        .markdown = [&] { return text_markdown(heading, text); },
                        .text = [&] { return std::string(text); }});
  if (changes.count(Change::Type::kBroke) > 0) return kFailed;
  // A shard may be empty where the others are not.
  if (changes.overloads == 0 && flags.shard.empty())
    throw BadInput("the sides have no valid sample in common, so nothing was compared");
  return kPassed;
}

ExitCode diff_of_files(Flags flags) {
  const std::set<std::string> allowed{"SIDES", "--json", "--markdown", "--failures", "--valid-only", "--ignore-kind"};
  for (const std::string& option : flags.given) {
    if (!allowed.contains(option)) reject_options(flags, {option}, "on results files");
  }
  flags.results = flags.sides;
  for (const std::string& path : flags.sides) require_spared(flags, path);
  const Results before = narrowed(read_results(flags.sides.front()), flags);
  const Results after = narrowed(read_results(flags.sides.back()), flags);
  Changes changes = changes_between(before, after);
  changes.before = name_of_side(flags.sides.front(), before.run);
  changes.after = name_of_side(flags.sides.back(), after.run);
  return publish(flags, changes, after.run.replay_options);
}

void require_two_sides(const Flags& before, const Flags& after) {
  const auto side_of = [](const Flags& flags) {
    return std::tie(flags.subject, flags.python, flags.imports, flags.load);
  };
  if (side_of(before) == side_of(after))
    throw BadInput("both sides are the same. An option for one side goes inside it, as in 'python --import patch.py'");
  const auto is_here = [](const Flags& flags) {
    return !flags.subject.starts_with("python") && flags.python.empty() && flags.imports.empty();
  };
  if (is_here(before) && is_here(after) && before.load != after.load)
    throw BadInput(
        "both sides run in one process, so a --load can't be for one alone. Run each with --json, and diff those "
        "files");
}

ExitCode diff_of_subjects(const Flags& flags) {
  const Flags first = flags_of_side(flags, flags.sides.front());
  const Flags second = flags_of_side(flags, flags.sides.back());
  require_two_sides(first, second);
  for (const Flags* side : {&first, &second}) require_reports_writable(*side);
  const Setup after(second);
  const Setup before(first);
  gen::use_torch_version(before.torch().version());
  const Selection& selection = before.select({&before.torch(), &after.torch()});

  std::vector<const Schema*> ops;
  std::vector<std::string> only_before;
  for (const Schema* op : before.selected_ops()) {
    if (after.schemas().contains(op->name)) {
      ops.push_back(op);
    } else {
      only_before.push_back(op->name);
    }
  }
  Sampling sampling = before.sampling();
  const std::vector<const gen::Search*> theirs = after.sampling().searches;
  std::erase_if(sampling.searches, [&](const gen::Search* search) { return std::ranges::count(theirs, search) == 0; });
  const bool adds_symbolic = !flags.symbolic && !flags.thorough && !flags.trace && !flags.backward &&
                             first.subject != "real" && second.subject != "real";
  PoolOptions pool = before.subjects().pool();
  // A side in this process relies on the pool to end a hang, and the other may take as long again.
  pool.timeout_seconds = std::min(pool.timeout_seconds, after.subjects().pool().timeout_seconds);
  if (pool.timeout_seconds == flags.timeout) pool.timeout_seconds *= 2;

  Changes changes;
  {
    Progress progress(ops.size());
    changes = diff_ops(ops, {before.schemas(), sampling}, pool, {before.judges(), after.judges(), adds_symbolic},
                       [&](const std::string& op) { progress.advance(op); });
  }
  changes.before = name_of_side(flags.sides.front(), before.run_info());
  changes.after = name_of_side(flags.sides.back(), after.run_info());
  changes.only_before = std::move(only_before);
  for (const auto& [name, schema] : after.schemas()) {
    if (!before.schemas().contains(name) && selection.matches(name)) changes.only_after.push_back(name);
  }
  return publish(flags, changes, after.run_info().replay_options);
}

}  // namespace

ExitCode diff(const Flags& flags) {
  require_reports_writable(flags);
  const auto files = std::ranges::count_if(flags.sides, is_results_file);
  if (files == 1) throw BadInput("a results file can only be compared with another. `run --json FILE` makes one");
  return files == 0 ? diff_of_subjects(flags) : diff_of_files(flags);
}

}  // namespace fakecheck::cli
