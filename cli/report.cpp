#include "cli/compiling.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/results.h"
#include "support/bad_input.h"

namespace fakecheck::cli {

ExitCode report(const Flags& flags) {
  require_reports_writable(flags);
  if (flags.results.size() > 1) {
    for (const std::string& shard : flags.results) require_spared(flags, shard);
  }
  // Narrower results must not replace the whole ones.
  if (flags.valid_only || !flags.ignored_kinds.empty()) require_spared(flags, flags.results.front());
  Results results = narrowed(merged_results(flags.results), flags);
  std::optional<Results> baseline = read_baseline(flags);
  if (baseline) baseline = narrowed(*std::move(baseline), flags);
  if (flags.compile) {
    const Flags of_run = flags_of_run(flags, results.run);
    const Setup setup(of_run);
    compile_causes(setup, results, setup.subjects().pool());
  } else {
    reject_options(flags, {"--python", "--import", "--load", "--jobs"}, "without --compile");
  }
  const ExitCode code = publish(flags, results, baseline);
  if (results.has_no_samples()) throw BadInput("the selection has no samples, so nothing was checked");
  return code;
}

}  // namespace fakecheck::cli
