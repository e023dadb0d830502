#include <fmt/format.h>

#include "cli/checking.h"
#include "cli/compiling.h"
#include "cli/lists.h"
#include "cli/output.h"
#include "cli/results.h"
#include "cli/stopping.h"
#include "expectations/gate.h"
#include "support/bad_input.h"
#include "support/hash.h"

namespace fakecheck::cli {

ExitCode run(const Flags& given) {
  Flags flags = given;
  require_reports_writable(flags);
  const std::optional<Results> baseline = read_baseline(flags);
  if (flags.compile) require_compilable(flags.subject);
  const Setup setup(flags);
  setup.subjects().require_real_device();
  const auto path = list_path(flags, setup.run_info());
  const std::string text = gate_list_text(flags, path);
  const List list(text, path.string(), setup.known_ops());
  adopt_samples(list.header(), flags);
  require_same_target(list.name(), list.header(), Header::of(setup.run_info()));

  const auto conclude = [&](Results& results) {
    results.run.list_digest = text.empty() ? "none" : fmt::format("{:016x}", stable_hash(text));
    results.findings = findings_of(results, list);
    return publish(flags, results, baseline);
  };
  const Stopping stopping;
  Results results =
      check_selection(setup, list, flags.compile ? Shrink::kAll : Shrink::kUnexpected, [&](Results& unfinished) {
        // The earlier results are worth more than a part of these.
        if (is_same_file(flags.json, flags.baseline)) flags.json += ".unfinished";
        conclude(unfinished);
        std::fflush(nullptr);
      });
  const ExitCode code = conclude(results);
  // A shard may be empty where the others are not.
  if (results.run.shard.count == 1 && results.has_no_samples())
    throw BadInput("the selection has no samples, so nothing was checked");
  return code;
}

}  // namespace fakecheck::cli
