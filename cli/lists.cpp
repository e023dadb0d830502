#include "cli/lists.h"

#include <fmt/format.h>

#include <charconv>

#include "cli/output.h"
#include "reports/escape.h"
#include "samples/bad_input.h"
#include "samples/files.h"

namespace fakecheck::cli {

namespace fs = std::filesystem;

fs::path resource(const std::string& name) {
  const fs::path installed = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "share/fakecheck";
  return (fs::exists(installed) ? installed : fs::path(FAKECHECK_SOURCE_DIR)) / name;
}

std::string minor_version(const std::string& version) {
  return version.substr(0, version.find('.', version.find('.') + 1));
}

fs::path list_path(const Flags& flags, const std::string& torch_version, const std::string& name) {
  if (!flags.expect.empty()) return flags.expect;
  const std::string folder = "torch-" + minor_version(torch_version);
  // The names may come from a results file.
  if ((folder + name).find('/') != std::string::npos)
    throw BadInput(fmt::format("no list can be named '{}' in '{}'", name, folder));
  const fs::path shipped = resource("expectations/lists") / folder / (name + ".txt");
  const fs::path relative = fs::proximate(shipped);
  return relative.string().starts_with("..") ? shipped : relative;
}

std::string gate_list_text(const Flags& flags, const fs::path& path) {
  if (flags.no_expect || (flags.expect.empty() && flags.subject == "real")) return {};
  if (flags.expect.empty() && !fs::exists(path)) {
    // A shipped list would say nothing of the user's own ops.
    if (!flags.load.empty() || !flags.imports.empty()) return {};
    throw BadInput(
        fmt::format("there is no list {}. Make it with `fakecheck regen` and the same options, or pass --expect FILE "
                    "or --no-expect",
                    path.string()));
  }
  return read_text(path);
}

void adopt_sample_count(const List& list, Flags& flags) {
  if (flags.samples || !flags.expect.empty() || !flags.reference.empty()) return;
  constexpr std::string_view kKey = "samples=";
  const std::string settings = list.settings().value_or("");
  const size_t place = settings.find(kKey);
  if (place == std::string::npos) return;
  int64_t count = 0;
  std::from_chars(settings.data() + place + kKey.size(), settings.data() + settings.size(), count);
  if (count > 0) flags.samples = count;
}

std::string regen_list_text(const Flags& flags, const fs::path& path) {
  if (flags.no_expect || path == "-")
    throw BadInput("`regen` needs a file to write: name one with --expect, or leave that out for the shipped list");
  if (!flags.check) {
    if (flags.expect.empty()) fs::create_directories(path.parent_path());
    require_writable(path);
  }
  return fs::exists(path) ? read_text(path) : "";
}

ExitCode save_list(const Flags& flags, const fs::path& path, const std::string& text,
                   const std::vector<std::string>& changes) {
  // The file comes first: if nobody reads what is printed, the run is still not lost.
  if (!changes.empty() && !flags.check) write_file(path, text);
  std::string report;
  for (const std::string& change : changes) report += printable(change) + "\n";
  print(report + fmt::format("{} {}\n", path.string(),
                             changes.empty() ? "is up to date"
                             : flags.check   ? "is out of date"
                                             : "was rewritten"));
  return flags.check && !changes.empty() ? kFailed : kPassed;
}

}  // namespace fakecheck::cli
