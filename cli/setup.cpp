#include "cli/setup.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "cli/lists.h"
#include "generators/from_examples.h"
#include "harness/libtorch.h"
#include "opinfo/opinfo.h"
#include "reports/progress.h"
#include "samples/bad_input.h"
#include "samples/codec.h"
#include "samples/files.h"
#include "samples/nearest.h"

namespace fakecheck::cli {
namespace {

/// The values of --op, with each `@FILE` replaced by the words in that file.
std::vector<std::string> globs_of(const std::vector<std::string>& values) {
  if (values.empty()) return {"aten::*"};
  std::vector<std::string> globs;
  for (const std::string& value : values) {
    if (!value.starts_with('@')) {
      globs.push_back(value);
      continue;
    }
    each_line(read_text(value.substr(1)), value.substr(1), [&](std::string_view line, size_t /*number*/) {
      std::ranges::move(gen::words_of(trimmed(line.substr(0, line.find('#')))), std::back_inserter(globs));
    });
  }
  if (globs.empty()) throw BadInput("the selection is empty");
  return globs;
}

/// The launcher names the toolchain's Python in the environment.
std::string interpreter(const Flags& flags) {
  const char* usual = std::getenv("FAKECHECK_PYTHON");
  return !flags.python.empty() ? flags.python : usual != nullptr ? usual : "python3";
}

void require_fitting_checks(const Flags& flags) {
  if (flags.symbolic && flags.subject != "fake" && flags.subject != "python")
    throw BadInput(fmt::format("--symbolic needs the subject fake or python, not {}", flags.subject));
  if (flags.trace && flags.subject != "fake")
    throw BadInput(fmt::format("--trace needs the subject fake, not {}", flags.subject));
  if (flags.trace && (flags.symbolic || flags.backward))
    throw BadInput("--trace goes with neither --symbolic nor --backward");
}

/// Such as `symbolic`, and empty for the plain gate.
std::string mode_of(const Flags& flags) {
  std::string mode = flags.symbolic ? "symbolic" : flags.trace ? "trace" : "";
  return flags.backward ? mode.append(mode.empty() ? "" : ".").append("backward") : mode;
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

template <typename T>
std::vector<T> sorted_set(const std::vector<std::string>& words, T (*parse)(std::string_view)) {
  std::set<T> items;
  for (const std::string& word : words) items.insert(parse(trimmed(word)));
  return {items.begin(), items.end()};
}

}  // namespace

void load_library(const std::string& path) {
  // dlopen would look for a bare name on the library path alone.
  const std::string name = std::filesystem::exists(path) ? std::filesystem::absolute(path).string() : path;
  if (dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw BadInput(fmt::format("can't load {}: {}", path, dlerror()));
}

Setup::Setup(const Flags& flags, Cpu cpu)
    : flags_(flags), instruction_set_(cpu == Cpu::kCapped ? cap_instruction_set() : "native") {
  quieten_libtorch();
  require_fitting_checks(flags);
  if (flags.device != "cpu") throw BadInput(fmt::format("this LibTorch has no device '{}'", flags.device));
  const bool wants_python = !flags.imports.empty() || !flags.python.empty();
  if (flags.subject.starts_with("python") || (wants_python && flags.subject == "real")) {
    python_ = {interpreter(flags), resource("python/fakecheck/worker.py"), flags.device, flags.load, flags.imports,
               flags.timeout};
    PythonTorch torch = ask_python(*python_);
    torch_version_ = std::move(torch.version);
    schemas_ = std::move(torch.schemas);
  } else if (!flags.imports.empty()) {
    throw BadInput(fmt::format("--import needs a Python subject, and `{}` runs without Python", flags.subject));
  } else {
    torch_version_ = libtorch_version();
    for (const std::string& path : flags.load) load_library(path);
  }
  add_examples();
}

const Schemas& Setup::schemas() const {
  if (!schemas_) schemas_ = dispatcher_schemas(flags_.device);
  return *schemas_;
}

std::vector<std::string> Setup::known_ops() const { return names_of(schemas()); }

void Setup::each_sample_in(const std::string& path, const std::function<void(const Sample&)>& visit) const {
  bool any = false;
  each_record_line(path, [&](std::string_view line, size_t number) {
    const Record record = decode_record(line, std::to_string(number));
    const auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) throw BadInput("this is a program, which only `observe` takes");
    if (!schemas().contains(sample->op)) reject_unknown("op", sample->op, known_ops());
    visit(*sample);
    any = true;
  });
  if (!any) throw BadInput(path + " holds no sample");
}

void Setup::add_examples() {
  std::map<std::string, std::vector<Sample>> by_op;
  for (const std::string& path : flags_.examples)
    each_sample_in(path, [&](const Sample& sample) { by_op[sample.op].push_back(sample); });
  for (auto& [op, samples] : by_op) {
    gen::op(op, nullptr) = gen::from_examples(schemas().at(op), std::move(samples));
    example_ops_.push_back(op);
  }
}

std::vector<const Schema*> Setup::selected_ops() const {
  return select_ops(schemas(), flags_.ops.empty() && !example_ops_.empty() ? example_ops_ : globs_of(flags_.ops));
}

Sampling Setup::sampling() const {
  Sampling sampling{.seed = flags_.seed, .count = flags_.samples.value_or(Sampling::kDefaultCount)};
  if (!flags_.dtypes.empty()) sampling.dtypes = sorted_set(flags_.dtypes, dtype_named);
  return sampling;
}

PoolOptions Setup::pool() const {  // A Python subject keeps its own time, and may take minutes to start.
  return {flags_.jobs.value_or(usable_cores()), python_ ? std::numeric_limits<double>::max() : flags_.timeout};
}

CompareOptions Setup::compare_options() const {
  return {.exact_strides = flags_.strides == "exact",
          .devices = !flags_.subject.ends_with("meta"),
          .ignored = sorted_set(flags_.ignored_kinds, kind_named),
          .symbolic = flags_.symbolic,
          .values = flags_.trace,
          .backward = flags_.backward,
          .schemas = &schemas()};
}

RunInfo Setup::run_info() const {
  const Sampling chosen = sampling();
  std::string settings =
      fmt::format("generator={} seed={} samples={}", gen::kGeneratorVersion, chosen.seed, chosen.count);
  if (compare_options().exact_strides) settings += " strides=exact";
  for (const Kind kind : compare_options().ignored) settings += fmt::format(" ignore={}", name_of(kind));
  return {.subject = flags_.subject,
          .device = flags_.device,
          .mode = mode_of(flags_),
          .settings = settings,
          .torch_version = torch_version_,
          .instruction_set = instruction_set_,
          .op_globs = flags_.ops,
          .dtypes = chosen.dtypes};
}

std::shared_ptr<Subject> Setup::make_subject(const std::string& name, bool careful) const {
  if (python_) return python_subject(name, *python_);
  const SubjectOptions options{.device = flags_.device};
  std::shared_ptr<Subject> local = name == "real"   ? real_subject(options)
                                   : name == "meta" ? meta_subject(options)
                                   : flags_.trace   ? traced_subject(options)
                                                    : fake_subject(options);
  return careful ? isolated(std::move(local), flags_.timeout) : local;
}

std::shared_ptr<Subject> Setup::subject(bool careful) const { return make_subject(flags_.subject, careful); }
std::shared_ptr<Subject> Setup::real(bool careful) const { return make_subject("real", careful); }

MakeJudge Setup::judges() const {
  // Experiments are many. Where Python has our very kernels, they are quicker without it.
  const bool same_kernels =
      python_ && torch_version_ == libtorch_version() && flags_.load.empty() && flags_.imports.empty();
  return [this, same_kernels, options = compare_options()](bool careful) {
    const std::shared_ptr<Subject> real_side = real(careful);
    const std::shared_ptr<Subject> experiments =
        same_kernels ? isolated(real_subject({flags_.device}), flags_.timeout) : real(/*careful=*/true);
    return std::make_unique<Judge>(real_side, subject(careful), experiments, options);
  };
}

Results Setup::check(const List& list, Shrink shrink) const {
  const Foreknowledge known{.never =
                                [&](const std::string& op, Dtype dtype) {
                                  const Line* line = list.find(op, dtype);
                                  return line != nullptr && line->expectation->action == Action::kNever;
                                },
                            .expected =
                                [&](const std::string& op, Dtype dtype, Kind kind) {
                                  const Line* line = list.find(op, dtype);
                                  return shrink == Shrink::kNothing ||
                                         (line != nullptr && line->expectation->kinds.contains(kind));
                                }};
  const std::vector<const Schema*> ops = selected_ops();
  Progress progress(ops.size());
  return {run_info(), check_ops(ops, {schemas(), sampling(), known}, pool(), judges(),
                                [&](const OpResult& result) { progress.advance(result.op); })};
}

}  // namespace fakecheck::cli
