#include "cli/setup.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "harness/libtorch.h"
#include "reports/progress.h"
#include "samples/bad_input.h"
#include "samples/files.h"
#include "samples/nearest.h"

namespace fakecheck::cli {
namespace {

void load_library(const std::string& path) {
  // dlopen would look for a bare name on the library path alone.
  const std::string name = std::filesystem::exists(path) ? std::filesystem::absolute(path).string() : path;
  if (dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw BadInput(fmt::format("can't load {}: {}", path, dlerror()));
}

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

Setup::Setup(const Flags& flags, Cpu cpu)
    : flags_(flags), instruction_set_(cpu == Cpu::kCapped ? cap_instruction_set() : "native") {
  quieten_libtorch();
  if (flags.device != "cpu") throw BadInput(fmt::format("this LibTorch has no device '{}'", flags.device));
  for (const std::string& path : flags.load) load_library(path);
}

const Schemas& Setup::schemas() const {
  if (!schemas_) schemas_ = dispatcher_schemas(flags_.device);
  return *schemas_;
}

std::vector<std::string> Setup::known_ops() const {
  std::vector<std::string> names;
  for (const auto& [name, schema] : schemas()) names.push_back(name);
  return names;
}

std::vector<const Schema*> Setup::selected_ops() const {
  const std::vector<std::string> known = known_ops();
  const std::vector<std::string> namespaces = namespaces_of(known);
  std::set<std::string> selected;
  for (const std::string& given : globs_of(flags_.ops)) {
    const std::string glob = canonical_op_name(given, namespaces);
    bool matched = false;
    for (const std::string& name : known) {
      if (fnmatch(glob.c_str(), name.c_str(), 0) != 0) continue;
      selected.insert(name);
      matched = true;
    }
    if (!matched) reject_unknown("op", glob, known);
  }
  std::vector<const Schema*> ops;
  ops.reserve(selected.size());
  for (const std::string& name : selected) ops.push_back(&schemas().at(name));
  return ops;
}

Sampling Setup::sampling() const {
  Sampling sampling{.seed = flags_.seed, .count = flags_.samples.value_or(Sampling::kDefaultCount)};
  if (!flags_.dtypes.empty()) sampling.dtypes = sorted_set(flags_.dtypes, dtype_named);
  return sampling;
}

PoolOptions Setup::pool() const { return {flags_.jobs.value_or(usable_cores()), flags_.timeout}; }

CompareOptions Setup::compare_options() const {
  return {.exact_strides = flags_.strides == "exact",
          .devices = !flags_.subject.ends_with("meta"),
          .ignored = sorted_set(flags_.ignored_kinds, kind_named),
          .backward = flags_.backward};
}

RunInfo Setup::run_info() const {
  const Sampling chosen = sampling();
  std::string settings =
      fmt::format("generator={} seed={} samples={}", gen::kGeneratorVersion, chosen.seed, chosen.count);
  if (compare_options().exact_strides) settings += " strides=exact";
  for (const Kind kind : compare_options().ignored) settings += fmt::format(" ignore={}", name_of(kind));
  return {.subject = flags_.subject,
          .device = flags_.device,
          .mode = flags_.backward ? "backward" : "",
          .settings = settings,
          .torch_version = libtorch_version(),
          .instruction_set = instruction_set_,
          .op_globs = flags_.ops,
          .dtypes = chosen.dtypes};
}

std::shared_ptr<Subject> Setup::make_subject(const std::string& name, bool careful) const {
  const SubjectOptions options{.device = flags_.device};
  std::shared_ptr<Subject> local = name == "real"   ? real_subject(options)
                                   : name == "meta" ? meta_subject(options)
                                                    : fake_subject(options);
  return careful ? isolated(std::move(local), flags_.timeout) : local;
}

std::shared_ptr<Subject> Setup::subject(bool careful) const { return make_subject(flags_.subject, careful); }
std::shared_ptr<Subject> Setup::real(bool careful) const { return make_subject("real", careful); }

MakeJudge Setup::judges() const {
  return [this, options = compare_options()](bool careful) {
    return std::make_unique<Judge>(real(careful), subject(careful), real(true), options);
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

void print(std::string_view text) { write_file("-", text); }

}  // namespace fakecheck::cli
