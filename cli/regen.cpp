#include "expectations/regen.h"

#include "cli/lists.h"
#include "cli/setup.h"

namespace fakecheck::cli {

ExitCode regen(const Flags& flags) {
  if (flags.audit) return regen_audit(flags);
  const Setup setup(flags);
  const RunInfo run = setup.run_info();
  const auto path = list_path(flags, run.torch_version, run.list_name());
  const List list(regen_list_text(flags, path), path.string(), setup.known_ops(), UnknownOps::kKeep);
  const Results results = setup.check(list, Setup::Shrink::kNothing);
  const Regenerated regenerated = regenerate(list, results, setup.known_ops(), flags.prune);
  return save_list(flags, path, regenerated.text, regenerated.changes);
}

}  // namespace fakecheck::cli
