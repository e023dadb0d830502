// Holds a GPU's recorded answers against our rules, and against a dry run of the same torch.
#include <fmt/format.h>

#include "cli/checking.h"
#include "cli/lists.h"
#include "cli/output.h"
#include "cli/results.h"
#include "cli/start/cuda_torch.h"
#include "cli/start/libtorch.h"
#include "expectations/gate.h"
#include "reports/escape.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

ExitCode compare_with_recording(const Flags& flags, const std::string& heading) {
  print(printable(heading) + "\n");
  Results results = check_selection(Setup(flags), List(), Shrink::kNothing);
  if (results.has_no_samples())
    throw BadInput(flags.reference + " has no answer for the selection, so nothing was checked");
  results.findings = findings_of(results, List());
  return publish(flags, results, std::nullopt);
}

std::string python_with(const std::string& version, const Flags& flags) {
  if (!flags.python.empty()) return flags.python;
  const std::optional<CudaTorch> fetched = fetch_cuda_torch(version.substr(0, version.find('+')));
  return fetched ? fetched->python : interpreter(flags);
}

}  // namespace

ExitCode confirm(const Flags& flags) {
  const Provenance made = Recording(flags.reference).provenance();
  if (!Sampling{.device = made.device, .generator = made.generator}.has_cuda_samples())
    throw BadInput(flags.reference +
                   " doesn't carry samples for CUDA. Record it with `fakecheck kit`, or use it with `run --reference`");
  const std::string source = fmt::format("{} of torch {}", made.dry ? "a dry run" : "the GPU", made.torch_version);

  load_libtorch();
  Flags rules = flags;
  rules.python.clear();
  rules.any_torch = true;
  const bool same_torch = minor_version(made.torch_version) == minor_version(built_with_torch());
  const ExitCode of_rules = compare_with_recording(
      rules, fmt::format("Our rules against {}{}:", source,
                         same_torch ? ""
                                    : fmt::format(". They mirror torch {}, so some findings may be changes of torch",
                                                  minor_version(built_with_torch()))));

  Flags dry = flags;
  dry.subject = "real";
  dry.dry = true;
  dry.python = python_with(made.torch_version, flags);
  print("\n");
  const ExitCode of_dry_run = compare_with_recording(dry, fmt::format("The null driver against {}:", source));
  return std::max(of_rules, of_dry_run);
}

}  // namespace fakecheck::cli
