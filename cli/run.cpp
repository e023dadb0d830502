#include "cli/setup.h"
#include "expectations/gate.h"
#include "reports/terminal.h"

namespace fakecheck::cli {

ExitCode run(const Flags& flags) {
  const Setup setup(flags);
  Results results = setup.check({});
  results.findings = findings_of(results, List());
  print(findings_text(results, [](const Failure&) { return ""; }) + summary_text(results));
  return results.passes() ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
