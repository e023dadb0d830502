#include <fmt/format.h>

#include <algorithm>

#include "cli/lists.h"
#include "cli/setup.h"
#include "cli/start/places.h"
#include "harness/loaded_libtorch.h"
#include "reports/progress.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

// Not the gate's samples, so that the gate tests the table.
constexpr uint64_t kSeed = 1000;
constexpr int64_t kSamples = 300;

/// The lines of each overload.
using Table = std::map<std::string, std::string>;

Table read_table(const std::filesystem::path& path) {
  Table table;
  each_line(std::filesystem::exists(path) ? read_text(path) : "", path.string(),
            [&](std::string_view line, size_t /*number*/) {
              if (!line.empty() && !line.starts_with('#'))
                table[std::string(line.substr(0, line.find(' ')))].append(line).append("\n");
            });
  return table;
}

void add_lines(std::string_view prefix, const std::string& lines, const std::string& except,
               std::vector<std::string>& changes) {
  each_line(lines, "", [&](std::string_view line, size_t /*number*/) {
    if (!line.empty() && except.find(std::string(line) + "\n") == std::string::npos)
      changes.push_back(fmt::format("{} {}", prefix, line));
  });
}

}  // namespace

ExitCode facts(const Flags& flags) {
  const Setup setup(flags);
  if (!setup.target().on_cpu() && !flags.dry) throw BadInput("facts are kept for the CPU, and for --device cuda --dry");
  const RunInfo run = setup.run_info();
  const std::filesystem::path folder = resource("fake/facts");
  if (!std::filesystem::exists(folder)) throw BadInput("the facts are compiled in, so `facts` needs a checkout");
  const auto path = folder / ("torch-" + minor_version(run.torch_version)) / (run.device + ".txt");
  if (!flags.check) std::filesystem::create_directories(path.parent_path());

  Check check{setup.schemas(), setup.sampling()};
  check.sampling.dtypes = {all_dtypes().begin(), all_dtypes().end()};
  check.sampling.seed = kSeed;
  check.sampling.count = flags.samples.value_or(kSamples);
  // Only such samples show which dtypes a second tensor may have, where the first can't have them.
  check.sampling.searches = {&*std::ranges::find(gen::searches(), "other-dtype", &gen::Search::name)};
  const std::vector<const Schema*> ops = setup.selected_ops();
  Table found;
  Progress progress(ops.size());
  // A worker answers with one line.
  const auto swapped = [](std::string text, char from, char to) {
    std::ranges::replace(text, from, to);
    return text;
  };
  for_each_op(
      ops, setup.subjects().pool(), setup.judges(),
      [&](const Schema& schema, Judge& judge, const Task& task) {
        return swapped(libtorch().facts_of(schema, check, judge, task.heartbeat), '\n', '\t');
      },
      [&](size_t index, const std::string& line) {
        found[ops[index]->name] = swapped(line, '\t', '\n');
        progress.advance(ops[index]->name);
      });

  // A version without a table starts from the one that it has been using.
  const auto nearest = folder / ("torch-" + libtorch().facts_version(run.device)) / path.filename();
  Table table = read_table(std::filesystem::exists(path) ? path : nearest);
  std::vector<std::string> changes;
  for (const auto& [op, lines] : found) {
    add_lines("-", table[op], lines, changes);
    add_lines("+", lines, table[op], changes);
    table[op] = lines;
  }
  std::string text =
      fmt::format("# Written by `fakecheck facts{}` from the kernels of torch {}. docs/rules.md explains the lines.\n",
                  flags.dry ? " --device cuda --dry" : "", minor_version(run.torch_version));
  for (const auto& [op, lines] : table) text += lines;
  return save_list(flags, path, text, changes);
}

}  // namespace fakecheck::cli
