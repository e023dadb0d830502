#include "cli/results.h"

#include <fmt/format.h>

#include "cli/output.h"
#include "expectations/narrow.h"
#include "reports/causes.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/merge.h"
#include "reports/terminal.h"
#include "results/names.h"
#include "results/notation.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {

Results read_results(const std::string& path) {
  const std::string text = read_text(path);
  try {
    return decode_results(text);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{} is unfinished or can't be read: {}", path, error.what()));
  }
}

Results narrowed(Results results, const Flags& flags) {
  std::set<Kind> ignored;
  for (const std::string& word : flags.ignored_kinds) ignored.insert(kind_named(trimmed(word)));
  narrow(results, flags.valid_only, ignored);
  return results;
}

Results merged_results(const std::vector<std::string>& paths) {
  std::vector<ResultsFile> shards;
  for (const std::string& path : paths) shards.push_back({path, read_results(path)});
  return merge(std::move(shards));
}

std::optional<Results> read_baseline(const Flags& flags) {
  if (flags.baseline.empty()) return std::nullopt;
  return read_results(flags.baseline);
}

ExitCode publish(const Flags& flags, const Results& results, const std::optional<Results>& baseline) {
  const std::optional<History> changes = baseline ? std::optional(history_of(results, *baseline)) : std::nullopt;
  const History* history = changes ? &*changes : nullptr;
  if (baseline && baseline->run.list_name() != results.run.list_name())
    fmt::print(stderr, "fakecheck: the baseline is of {}, and these results of {}\n",
               printable(baseline->run.list_name()), printable(results.run.list_name()));
  const auto replay_command = [&](const Failure& failure) {
    return save_for_replay(flags, results.run.replay_options, {failure.sample},
                           name_of(failure.verdict.mismatch.value_or(Kind::kValue)));
  };
  write_reports(flags, {.json = [&] { return results_json(results, history); },
                        .junit = [&] { return results_junit(results); },
                        .html = [&] { return results_html(results, history); },
                        .markdown = [&] { return results_markdown(results, history); },
                        .text =
                            [&] {
                              return causes_text(failing_causes(results)) + findings_text(results, replay_command) +
                                     (changes ? history_text(*changes) : "") + summary_text(results);
                            }});
  return results.passes() ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
