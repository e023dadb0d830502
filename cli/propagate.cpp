#include <fmt/format.h>

#include <charconv>
#include <fstream>

#include "cli/output.h"
#include "cli/setup.h"
#include "cli/start/libtorch.h"
#include "harness/loaded_libtorch.h"
#include "harness/process/child.h"
#include "reports/propagation.h"
#include "samples/codec.h"
#include "support/bad_input.h"
#include "support/files.h"
#include "support/nearest.h"

namespace fakecheck::cli {
namespace {

bool is_archive(const std::string& path) {
  if (path == "-" || !std::filesystem::is_regular_file(path)) return false;
  std::string start(2, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), 2);
  return start == "PK" || path.ends_with(".pt2");
}

std::vector<Exported> programs_in(const std::string& path) {
  std::vector<Exported> programs;
  if (is_archive(path)) {
    try {
      programs.push_back(read_exported(libtorch().exported_json_in(path)));
    } catch (const BadInput& error) {
      throw BadInput(path + ": " + error.what());
    }
    return programs;
  }
  each_record_line(path, [&](std::string_view line, size_t number) {
    Record record = decode_record(line, std::to_string(number));
    if (const auto* sample = std::get_if<Sample>(&record)) record = Program{sample->id, sample->tensors, {*sample}};
    programs.push_back({std::get<Program>(std::move(record))});
  });
  if (programs.empty()) throw BadInput(path + " holds no program");
  return programs;
}

std::optional<int64_t> number_in(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::pair<size_t, int64_t> dimension_named(const std::string& text, const Program& program) {
  const size_t colon = text.rfind(':');
  const auto dim = colon != std::string::npos ? number_in(std::string_view(text).substr(colon + 1)) : std::nullopt;
  if (!dim) throw BadInput(fmt::format("--dynamic takes INPUT:DIM, such as 0:0, but got {:?}", text));
  const std::string input = text.substr(0, colon);
  const auto named = std::ranges::find(program.names, input);
  if (named == program.names.end() && !number_in(input)) reject_unknown("input", input, program.names);
  const int64_t position = named != program.names.end() ? named - program.names.begin() : number_in(input).value_or(0);
  if (position < 0 || position >= std::ssize(program.tensors))
    throw BadInput(
        fmt::format("--dynamic {}: the program has {} inputs, counted from 0", text, program.tensors.size()));
  const int64_t rank = std::ssize(program.tensors[position].sizes);
  if (*dim < -rank || *dim >= rank)
    throw BadInput(fmt::format("--dynamic {}: that input has {} dimensions", text, rank));
  const int64_t wrapped = *dim < 0 ? *dim + rank : *dim;
  if (program.tensors[position].sizes[wrapped] < 2)
    fmt::print(stderr, "fakecheck: --dynamic {}: a size of 0 or 1 stays static\n", text);
  return {position, wrapped};
}

}  // namespace

ExitCode propagate(const Flags& flags) try {
  load_libtorch();
  limit_memory();
  std::ranges::for_each(flags.load, load_library);
  std::optional<Propagated> total;
  ExitCode code = kPassed;
  for (const Exported& source : programs_in(flags.file)) {
    PropagationRequest request{.device = flags.given.contains("--device") ? flags.device : "",
                               .rounds = flags.repeat,
                               .gpu = Target{.gpu = flags.gpu}.capability()};
    for (const std::string& text : flags.dynamic) request.dynamic.push_back(dimension_named(text, source.program));
    Propagated report = libtorch().propagate(source, request);
    print(propagation_text(report));
    code = std::max(code, report.passes() ? kPassed : report.ran_out_of_memory() ? kIncomplete : kFailed);
    if (total) {
      report.answered += total->answered;
      report.seconds += total->seconds;
      for (const auto& [name, count] : total->calls) report.calls[name] += count;
    }
    total = std::move(report);
  }
  if (flags.stats && total) print(propagation_stats(*total, flags.repeat));
  return code;
} catch (const std::bad_alloc&) {
  throw std::runtime_error(flags.file + ": out of memory");
}

}  // namespace fakecheck::cli
