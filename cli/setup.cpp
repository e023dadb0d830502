#include "cli/setup.h"

#include <algorithm>

#include "cli/lists.h"
#include "cli/options.h"
#include "cli/origin.h"
#include "cli/output.h"
#include "cli/version.h"
#include "expectations/words.h"
#include "generators/from_examples.h"
#include "harness/subjects/devices.h"
#include "opinfo/opinfo.h"
#include "results/names.h"
#include "samples/codec.h"
#include "samples/file_ops.h"
#include "support/bad_input.h"
#include "support/files.h"
#include "support/nearest.h"

namespace fakecheck::cli {
namespace {

/// Such as `symbolic`, and empty for the plain gate.
std::string mode_of(const Flags& flags) {
  if (flags.thorough) return "thorough";
  std::string mode = flags.symbolic ? "symbolic" : flags.trace ? "trace" : "";
  return flags.backward ? mode.append(mode.empty() ? "" : ".").append("backward") : mode;
}

bool meets(gen::Need need, const std::string& subject, const Target& target) {
  const bool has_device = !subject.ends_with("meta");
  switch (need) {
    case gen::Need::kNothing:
      return true;
    case gen::Need::kDevice:
      return has_device;
    case gen::Need::kSymbols:
      return subject != "real";
    case gen::Need::kCpu:
      return has_device && target.on_cpu();
    case gen::Need::kCuda:
      return has_device && device_type(target.device) == "cuda";
  }
  return false;
}

template <typename T>
std::vector<T> sorted_set(const std::vector<std::string>& words, T (*parse)(std::string_view)) {
  std::set<T> items;
  for (const std::string& word : words) items.insert(parse(trimmed(word)));
  return {items.begin(), items.end()};
}

/// Caps the instruction set at AVX2 unless the environment says otherwise, so that a list holds on any x86-64 machine.
/// Returns the cap in force.
std::string cap_instruction_set() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    setenv("ONEDNN_MAX_CPU_ISA", "AVX2", /*replace=*/0);
    setenv("ATEN_CPU_CAPABILITY", "avx2", /*replace=*/0);
  }
#endif
  const char* cap = std::getenv("ONEDNN_MAX_CPU_ISA");
  return cap != nullptr ? cap : "native";
}

/// Checks the options, and settles the environment before torch starts. Returns the instruction set in force.
std::string prepare(const Flags& flags, bool caps_instruction_set) {
  std::string instruction_set = caps_instruction_set ? cap_instruction_set() : "native";
  require_fitting_options(flags);
  return instruction_set;
}

}  // namespace

Setup::Setup(const Flags& flags, Cpu cpu)
    : flags_(flags),
      recording_(flags.reference.empty() ? nullptr : std::make_shared<Recording>(flags.reference)),
      target_(Target::of(flags, recording_.get())),
      shard_(flags.given.contains("--shard") ? Shard::parse(flags.shard) : Shard()),
      instruction_set_(prepare(flags, cpu == Cpu::kCapped && !recording_)),
      torch_(flags, target_, recording_.get()),
      subjects_(flags, target_, torch_, recording_ != nullptr) {
  add_examples();
}

Provenance Setup::provenance() const {
  Provenance provenance{target_.device, torch_.version(), {}, target_.dry, target_.gpu, generator()};
  if (target_.on_cpu()) return provenance;
  for (const auto& [name, schema] : schemas()) {
    if (schema.has_kernel) provenance.kernels.push_back(name);
  }
  return provenance;
}

std::vector<std::string> Setup::known_ops() const { return names_of(schemas()); }

void Setup::each_sample_in(const std::string& path, const std::function<void(const Sample&)>& visit) const {
  bool any = false;
  each_record_line(path, [&](std::string_view line, size_t number) {
    const Record record = decode_record(line, std::to_string(number));
    const auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) throw BadInput("this is a program, which only `observe` takes");
    for (const OpCall* call : sample->calls()) {
      require_no_files(call->op);
      if (!schemas().contains(call->op)) reject_unknown("op", call->op, known_ops());
    }
    visit(*sample);
    any = true;
  });
  if (!any) throw BadInput(path + " holds no sample");
}

void Setup::add_examples() {
  std::map<std::string, std::vector<Sample>> by_op;
  for (const std::string& path : flags_.examples)
    each_sample_in(path, [&](const Sample& sample) {
      if (!sample.is_single_call()) throw BadInput("an example is one call, so it can't have `before` or `after`");
      by_op[sample.op].push_back(sample);
    });
  for (auto& [op, samples] : by_op) {
    gen::op(op, nullptr) = gen::from_examples(schemas().at(op), std::move(samples));
    example_ops_.push_back(op);
  }
}

const Selection& Setup::select(const std::vector<const Torch*>& torches) const {
  Selection selection(flags_, schemas(), example_ops_);
  if (!flags_.changed.empty()) selection.keep_changed(flags_.changed, torches);
  return selection_.emplace(std::move(selection));
}

std::vector<const Schema*> Setup::selected_ops() const {
  std::vector<const Schema*> ops = selection().ops();
  std::erase_if(ops, [&](const Schema* op) { return !shard_.has(op->name); });
  return ops;
}

bool Setup::is_required(const std::string& op) const { return generator() > 1 && selection().is_required(op); }

int Setup::generator() const {
  const int wanted = flags_.generator.value_or(gen::kGeneratorVersion);
  return recording_ ? std::min(wanted, recording_->provenance().generator) : wanted;
}

Sampling Setup::sampling() const {
  Sampling sampling{.seed = flags_.seed, .device = target_.device, .generator = generator(), .recording = recording_};
  const bool replays = recording_ && sampling.has_cuda_samples();
  if (replays) reject_options(flags_, {"--seed", "--examples"}, "on a recording that carries its samples");
  sampling.count = flags_.samples.value_or(replays ? recording_->sample_count() : Sampling::kDefaultCount);
  if (!flags_.dtypes.empty()) sampling.dtypes = sorted_set(flags_.dtypes, dtype_named);
  for (const gen::Search& search : gen::searches()) {
    if (flags_.thorough && meets(search.need, flags_.subject, target_)) sampling.searches.push_back(&search);
  }
  return sampling;
}

CompareOptions Setup::compare_options() const {
  return {.exact_strides = flags_.strides == "exact",
          .devices = !flags_.subject.ends_with("meta"),
          .ignored = sorted_set(flags_.ignored_kinds, kind_named),
          .valid_only = flags_.valid_only,
          .symbolic = flags_.symbolic,
          .values = flags_.trace,
          .recorded = recording_ != nullptr,
          .dry = target_.dry,
          .dry_subject = flags_.dry && flags_.subject == "real",
          .complete_device = target_.on_cpu() || sampling().has_cuda_samples(),
          .backward = flags_.backward,
          .constants =
              flags_.subject == "fake" && target_.on_cpu() && !recording_ && mode_of(flags_).empty() && generator() > 1,
          .as_generator_1 = generator() == 1,
          .schemas = &schemas(),
          .thorough = flags_.thorough,
          .symbolic_samples = flags_.thorough || !flags_.sides.empty()};
}

RunInfo Setup::run_info() const {
  const Sampling chosen = sampling();
  const CompareOptions checks = compare_options();
  const Header header{.generator = chosen.generator,
                      .seed = chosen.seed,
                      .samples = chosen.count,
                      .dry = target_.dry,
                      .gpu = target_.gpu,
                      .exact_strides = checks.exact_strides,
                      .ignored = {checks.ignored.begin(), checks.ignored.end()},
                      .valid_only = checks.valid_only};
  return {.subject = flags_.subject,
          .device = device_type(target_.device),
          .mode = mode_of(flags_),
          .settings = header.settings(),
          .torch_version = torch_.version(),
          .instruction_set = instruction_set_,
          .op_globs = flags_.ops,
          .dtypes = chosen.dtypes,
          .fakecheck_version = std::string(kVersion),
          .replay_options = replay_options(flags_, target_.device),
          .shard = shard_,
          .dry = target_.dry,
          .gpu = target_.gpu};
}

}  // namespace fakecheck::cli
