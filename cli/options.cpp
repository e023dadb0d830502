#include "cli/options.h"

#include <fmt/format.h>

#include "support/bad_input.h"

namespace fakecheck::cli {

void reject_options(const Flags& flags, const std::vector<std::string>& options, const std::string& where) {
  for (const std::string& option : options) {
    if (flags.given.contains(option))
      throw BadInput(fmt::format("{} has no effect {}, so leave it out", option, where));
  }
}

void require_fitting_options(const Flags& flags) {
  if (flags.thorough) reject_options(flags, {"--symbolic", "--backward"}, "beside --thorough, which includes it");
  if (flags.thorough && (flags.trace || !flags.reference.empty()))
    throw BadInput("--thorough goes with neither --trace nor --reference");
  if (flags.symbolic && flags.subject == "real") throw BadInput("--symbolic needs a subject without data, not real");
  if (flags.trace && flags.subject != "fake")
    throw BadInput(fmt::format("--trace needs the subject fake, not {}", flags.subject));
  if (!flags.reference.empty() && (flags.trace || flags.symbolic || flags.backward))
    throw BadInput("--symbolic, --trace and --backward need the real kernels, so they don't go with --reference");
  if (flags.device == "meta") throw BadInput("meta is a subject and no device: use --subject meta");
  if (flags.trace && (flags.symbolic || flags.backward))
    throw BadInput("--trace goes with neither --symbolic nor --backward");
  if (flags.subject != "fake" && flags.subject != "meta") return;
  if (!flags.imports.empty())
    throw BadInput(fmt::format("--import needs a Python subject, and `{}` runs without Python", flags.subject));
  if (!flags.python.empty())
    throw BadInput(fmt::format("--python needs a Python subject, such as {}, and `{}` runs without Python",
                               flags.subject == "meta" ? "python-meta" : "python", flags.subject));
}

std::vector<std::string> input_files(const Flags& flags) {
  std::vector<std::string> files = flags.examples;
  files.insert(files.end(), flags.load.begin(), flags.load.end());
  files.insert(files.end(), flags.imports.begin(), flags.imports.end());
  if (!flags.reference.empty()) files.push_back(flags.reference);
  if (!flags.changed.empty()) files.push_back(flags.changed);
  for (const std::string& glob : flags.ops) {
    if (glob.starts_with('@')) files.push_back(glob.substr(1));
  }
  return files;
}

}  // namespace fakecheck::cli
