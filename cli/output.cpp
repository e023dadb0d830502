#include "cli/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "cli/options.h"
#include "reports/escape.h"
#include "samples/codec.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

namespace fs = std::filesystem;

/// Such as `add.Tensor.f32.strides.jsonl`.
std::string file_name_for(const Sample& sample, std::string_view label) {
  std::string op = sample.op.starts_with("aten::") ? sample.op.substr(sample.op.find("::") + 2) : sample.op;
  std::ranges::replace_if(op, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  return fmt::format("{}.{}.{}.jsonl", op, name_of(sample.filed_dtype()), label);
}

/// Each under its option. The path is empty if it was not asked for.
std::array<std::pair<std::string_view, std::string>, 4> report_files(const Flags& flags) {
  return {{{"--json", flags.json}, {"--junit", flags.junit}, {"--html", flags.html}, {"--markdown", flags.markdown}}};
}

bool is_list(const fs::path& path) {
  std::error_code ignored;
  std::string line;
  return fs::is_regular_file(path, ignored) && std::getline(std::ifstream(path), line) &&
         line.substr(0, line.find('{')).find("# fakecheck:") != std::string::npos;
}

}  // namespace

std::string replay_options(const Flags& flags, const std::string& device) {
  std::string options;
  const auto add = [&](std::string_view name, const std::string& value, std::string_view usual = "") {
    if (value != usual) options += fmt::format(" {} {}", name, shell_quoted(value));
  };
  add("--subject", flags.subject, "fake");
  add("--device", device, "cpu");
  if (flags.dry) options += " --dry";
  add("--gpu", flags.gpu);
  add("--python", flags.python);
  add("--strides", flags.strides, "significant");
  for (const std::string& library : flags.load) add("--load", library);
  for (const std::string& module : flags.imports) add("--import", module);
  for (const std::string& kind : flags.ignored_kinds) add("--ignore-kind", kind);
  if (flags.valid_only) options += " --valid-only";
  if (flags.symbolic) options += " --symbolic";
  if (flags.thorough) options += " --thorough";
  if (flags.trace) options += " --trace";
  return options;
}

void print(std::string_view text) { write_file("-", text); }

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (a.empty() || b.empty() || a == "-" || b == "-" || fs::is_other(a, ignored)) return false;
  return fs::weakly_canonical(fs::absolute(a), ignored) == fs::weakly_canonical(fs::absolute(b), ignored);
}

void require_spared(const Flags& flags, const fs::path& input) {
  for (const auto& [option, path] : report_files(flags)) {
    if (is_same_file(path, input))
      throw BadInput(fmt::format("{} {} would overwrite {}, which is an input", option, path, input.string()));
  }
}

void require_reports_writable(const Flags& flags) {
  const auto reports = report_files(flags);
  for (const auto& [option, path] : reports) {
    if (path.empty()) continue;
    require_writable(path);
    if (is_list(path)) throw BadInput(fmt::format("{} {} would overwrite a list", option, path));
    for (const auto& [other, other_path] : reports) {
      if (other != option && is_same_file(path, other_path))
        throw BadInput(fmt::format("{} and {} both name {}", option, other, path));
    }
  }
  for (const std::string& input : input_files(flags)) require_spared(flags, input);
  require_spared(flags, flags.expect);
  // Results may replace the earlier ones that they were held against, or were read from.
  Flags other_formats = flags;
  other_formats.json.clear();
  for (const std::string& earlier : {flags.baseline, flags.since}) require_spared(other_formats, earlier);
  for (const std::string& results : flags.results) require_spared(other_formats, results);
}

void write_reports(const Flags& flags, const Renderers& render) {
  bool took_stdout = false;
  for (const auto& [path, content] : {std::pair(flags.json, render.json), std::pair(flags.junit, render.junit),
                                      std::pair(flags.html, render.html), std::pair(flags.markdown, render.markdown)}) {
    if (!path.empty()) write_file(path, content());
    took_stdout = took_stdout || path == "-";
  }
  if (took_stdout) {
    fmt::print(stderr, "{}", render.text());
  } else {
    print(render.text());
  }
}

std::string save_for_replay(const Flags& flags, const std::string& options, const std::vector<Sample>& samples,
                            std::string_view label) {
  if (flags.failures.empty()) return {};
  const std::filesystem::path path = std::filesystem::path(flags.failures) / file_name_for(samples.front(), label);
  std::string lines;
  for (const Sample& sample : samples) lines += encode(sample) + "\n";
  // A folder that can't be written must not cost the report.
  try {
    std::filesystem::create_directories(path.parent_path());
    write_file(path, lines);
  } catch (const std::runtime_error& error) {
    return fmt::format("(not saved: {})", error.what());
  }
  return fmt::format("fakecheck replay{} {}", options, shell_quoted(path.string()));
}

}  // namespace fakecheck::cli
