#include <fmt/format.h>

#include <charconv>
#include <fstream>

#include "cli/options.h"
#include "cli/output.h"
#include "cli/setup.h"
#include "cli/start/libtorch.h"
#include "cli/start/places.h"
#include "harness/loaded_libtorch.h"
#include "harness/process/child.h"
#include "reports/propagation.h"
#include "samples/codec.h"
#include "support/bad_input.h"
#include "support/files.h"
#include "support/nearest.h"

namespace fakecheck::cli {
namespace {

/// Tells whether there is an op, and first brings it in if only the modules of --import have it.
class PythonOps {
 public:
  explicit PythonOps(const Flags& flags) {
    if (flags.imports.empty()) {
      reject_options(flags, {"--python"}, "without --import");
      return;
    }
    const PythonOptions options{.interpreter = interpreter(flags),
                                .worker = resource("python/fakecheck/worker.py"),
                                .imports = flags.imports,
                                .subject = "python"};
    schemas_ = ask_python(options).schemas;
    subject_ = python_subject("python", options);
  }

  bool operator()(const std::string& op) {
    if (!libtorch().has_op(op) && schemas_.contains(op)) libtorch().define_remote_op(schemas_.at(op), *subject_);
    return libtorch().has_op(op);
  }

 private:
  Schemas schemas_;
  std::unique_ptr<Subject> subject_;
};

bool is_archive(const std::string& path) {
  if (path == "-" || !std::filesystem::is_regular_file(path)) return false;
  std::string start(2, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), 2);
  return start == "PK" || path.ends_with(".pt2");
}

std::vector<Exported> programs_in(const std::string& path, PythonOps& python) {
  std::vector<Exported> programs;
  if (is_archive(path)) {
    try {
      programs.push_back(read_exported(libtorch().exported_json_in(path), std::ref(python)));
    } catch (const BadInput& error) {
      throw BadInput(path + ": " + error.what());
    }
    return programs;
  }
  each_record_line(path, [&](std::string_view line, size_t number) {
    Record record = decode_record(line, std::to_string(number));
    if (const auto* sample = std::get_if<Sample>(&record)) record = Program{sample->id, sample->tensors, {*sample}};
    for (const OpCall& call : std::get<Program>(record).calls) python(call.op);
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
  return {position, *dim < 0 ? *dim + rank : *dim};
}

/// Those that one --dynamic names. It may give one of them another size.
std::vector<std::pair<size_t, int64_t>> dynamic_dimensions(const std::string& text, Exported& source) {
  std::vector<std::pair<size_t, int64_t>> found;
  if (text == "archive") {
    for (size_t input = 0; input < source.input_symbols.size(); ++input) {
      for (int64_t d = 0; d < std::ssize(source.input_symbols[input]); ++d) {
        if (!source.input_symbols[input][d].empty()) found.emplace_back(input, d);
      }
    }
    if (found.empty()) throw BadInput("--dynamic archive: it declares no dynamic dimension. Name one as INPUT:DIM");
    return found;
  }
  const size_t equals = text.find('=', std::min(text.rfind(':'), text.size()));
  const auto [input, dim] = dimension_named(text.substr(0, equals), source.program);
  if (equals != std::string::npos) {
    const int64_t size = number_in(std::string_view(text).substr(equals + 1)).value_or(-1);
    if (size < 0) throw BadInput(fmt::format("--dynamic {}: expected a size of 0 or more after the =", text));
    resize(source, input, dim, size);
  }
  if (source.program.tensors[input].sizes[dim] < 2)
    fmt::print(stderr, "fakecheck: --dynamic {}: a size of 0 or 1 stays static\n", text);
  return {{input, dim}};
}

/// Of the first dynamic dimension. Each size is propagated anew, as a larger one may take another path.
std::string largest_that_fits(const Exported& source, PropagationRequest request, int64_t bytes) {
  constexpr int64_t kMostSize = int64_t{1} << 32;
  request.rounds = 1;
  const auto [input, dim] = request.dynamic.front();
  std::string limit;
  const auto fits = [&](int64_t size) {
    Exported resized = source;
    resize(resized, input, dim, size);
    const Propagated report = libtorch().propagate(resized, request);
    const bool is_known = report.peak_is_complete;
    if (is_known && report.peak_bytes <= bytes) return true;
    limit = is_known ? "" : fmt::format("; at {} the peak is not known, or a node fails", size);
    return false;
  };
  // A graph that was exported for sizes from 2 on need not hold for 1.
  int64_t low = fits(2) ? 2 : fits(1) ? 1 : 0;
  int64_t high = low + 1;
  if (low == 2) {
    for (high = 4; high <= kMostSize && fits(high); high *= 2) low = high;
  }
  while (high - low > 1 && high <= kMostSize) {
    const int64_t middle = (low + high) / 2;
    (fits(middle) ? low : high) = middle;
  }
  const std::string name = source.program.names.empty() ? fmt::format("t{}", input) : source.program.names[input];
  return fmt::format("largest {}.size({}) that fits in {} bytes: {}{}{}", name, dim, bytes,
                     high > kMostSize ? "at least " : "", low > 0 ? std::to_string(low) : "none", limit);
}

}  // namespace

ExitCode propagate(const Flags& flags) try {
  load_libtorch();
  limit_memory();
  std::ranges::for_each(flags.load, load_library);
  std::optional<Propagated> total;
  ExitCode code = kPassed;
  if (flags.fit && flags.dynamic.empty()) throw BadInput("--fit needs --dynamic, to say which dimension is the batch");
  PythonOps python(flags);
  for (Exported& source : programs_in(flags.file, python)) {
    PropagationRequest request{.device = flags.given.contains("--device") ? flags.device : "",
                               .rounds = flags.repeat,
                               .gpu = Target{.gpu = flags.gpu}.capability(),
                               .training = flags.train};
    for (const std::string& text : flags.dynamic)
      std::ranges::copy(dynamic_dimensions(text, source), std::back_inserter(request.dynamic));
    Propagated report = libtorch().propagate(source, request);
    if (flags.fit) report.fit = largest_that_fits(source, request, *flags.fit);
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
