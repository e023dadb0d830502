#include <fmt/format.h>

#include <algorithm>

#include "cli/lists.h"
#include "cli/setup.h"
#include "expectations/gate.h"
#include "reports/escape.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/terminal.h"
#include "samples/bad_input.h"
#include "samples/codec.h"
#include "samples/files.h"

namespace fakecheck::cli {
namespace {

namespace fs = std::filesystem;

/// Such as `add.Tensor.f32.strides.jsonl`.
std::string file_name_for(const Failure& failure) {
  std::string op = failure.sample.op.starts_with("aten::") ? failure.sample.op.substr(failure.sample.op.find("::") + 2)
                                                           : failure.sample.op;
  std::ranges::replace_if(op, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  return fmt::format("{}.{}.{}.jsonl", op, name_of(failure.sample.filed_dtype()), name_of(*failure.verdict.mismatch));
}

/// The options that `replay` needs to see what this run saw.
std::string replay_options(const Flags& flags) {
  std::string options;
  const auto add = [&](std::string_view name, const std::string& value, std::string_view usual = "") {
    if (value != usual) options += fmt::format(" {} {}", name, shell_quoted(value));
  };
  add("--subject", flags.subject, "fake");
  add("--device", flags.device, "cpu");
  add("--strides", flags.strides, "significant");
  for (const std::string& library : flags.load) add("--load", library);
  for (const std::string& kind : flags.ignored_kinds) add("--ignore-kind", kind);
  return options;
}

/// Saves the sample, and returns the command that replays it. A folder that can't be written must not cost the report.
std::string save_for_replay(const Flags& flags, const Failure& failure) {
  if (flags.failures.empty()) return {};
  const fs::path path = fs::path(flags.failures) / file_name_for(failure);
  try {
    fs::create_directories(path.parent_path());
    write_file(path, encode(failure.sample) + "\n");
  } catch (const std::runtime_error& error) {
    return fmt::format("(not saved: {})", error.what());
  }
  return fmt::format("fakecheck replay{} {}", replay_options(flags), shell_quoted(path.string()));
}

}  // namespace

ExitCode run(const Flags& flags) {
  const std::vector<std::pair<std::string, std::string (*)(const Results&)>> reports{{flags.json, results_json},
                                                                                     {flags.junit, results_junit}};
  for (const auto& [path, render] : reports) {
    if (!path.empty()) require_writable(path);
  }
  const Setup setup(flags);
  const RunInfo run = setup.run_info();
  const fs::path path = list_path(flags, run.torch_version, run.list_name());
  const List list(gate_list_text(flags, path), path.string(), setup.known_ops());

  Results results = setup.check(list, Setup::Shrink::kUnexpected);
  results.findings = findings_of(results, list);
  bool stdout_is_taken = false;
  for (const auto& [file, render] : reports) {
    if (!file.empty()) write_file(file, render(results));
    stdout_is_taken = stdout_is_taken || file == "-";
  }
  const std::string text =
      findings_text(results, [&](const Failure& failure) { return save_for_replay(flags, failure); }) +
      summary_text(results);
  if (stdout_is_taken) {
    fmt::print(stderr, "{}", text);
  } else {
    print(text);
  }
  const auto was_left_out = [&](const OpResult& op) {
    return std::ranges::any_of(run.dtypes, [&](Dtype dtype) { return list.find(op.op, dtype) != nullptr; });
  };
  if (results.total(&Cell::samples) == 0 && std::ranges::none_of(results.ops, was_left_out))
    throw BadInput("the selection has no samples, so nothing was checked");
  return results.passes() ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
