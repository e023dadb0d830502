#include <algorithm>

#include "cli/lists.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "expectations/gate.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/terminal.h"
#include "samples/bad_input.h"

namespace fakecheck::cli {

ExitCode run(const Flags& flags) {
  require_reports_writable(flags);
  const Setup setup(flags);
  const RunInfo run = setup.run_info();
  const auto path = list_path(flags, run.torch_version, run.list_name());
  const List list(gate_list_text(flags, path), path.string(), setup.known_ops());

  Results results = setup.check(list, Setup::Shrink::kUnexpected);
  results.findings = findings_of(results, list);
  const auto replay_command = [&](const Failure& failure) {
    return save_for_replay(flags, {failure.sample}, name_of(*failure.verdict.mismatch));
  };
  write_reports(
      flags, [&] { return results_json(results); }, [&] { return results_junit(results); },
      [&] { return findings_text(results, replay_command) + summary_text(results); });

  const auto was_left_out = [&](const OpResult& op) {
    return std::ranges::any_of(run.dtypes, [&](Dtype dtype) { return list.find(op.op, dtype) != nullptr; });
  };
  if (results.total(&Cell::samples) == 0 && std::ranges::none_of(results.ops, was_left_out))
    throw BadInput("the selection has no samples, so nothing was checked");
  return results.passes() ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
