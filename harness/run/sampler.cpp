#include "harness/run/sampler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "generators/devices.h"
#include "generators/lazy_writes.h"
#include "generators/simpler.h"
#include "harness/judge/compare.h"
#include "harness/subjects/recording.h"
#include "opinfo/opinfo.h"
#include "samples/codec.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// The first samples of a dtype stay on one device. With generator 1 they alone decide whether a kernel takes it.
constexpr int64_t kProbes = 4;
/// After so many samples without a valid one, the kernel is said to lack the dtype. The others are run all the same.
constexpr int64_t kMostProbes = 64;
constexpr int64_t kSparsePeriod = 4;
constexpr int kShrinkAttempts = 400;

constexpr std::array kStreams{Stream::kCommon, Stream::kCuda, Stream::kExtra};

/// It goes into the seed and the id of the stream's samples.
std::string name_of(Stream stream) {
  return stream == Stream::kCuda ? "cuda" : stream == Stream::kExtra ? "extra" : "";
}

gen::Oracle oracle_of(Subject& kernels) {
  return [&kernels](const Sample& sample) { return kernels.observe(sample); };
}

/// Asks the device about the dtypes and the ops that only it has.
gen::Oracle oracle_of(Subject& host, Subject& device) {
  return [&host, &device](const Sample& sample) {
    Observation answer = host.observe(sample);
    if (!lacks_dtype(answer) && !lacks_kernel(answer)) return answer;
    Observation on_device = device.observe(sample);
    return on_device.succeeded() ? on_device : answer;
  };
}

bool blames_dtype(const Drawn& drawn) {
  constexpr std::array kSigns{"not implemented for", "type", "Type", "loat", "omplex", "nteg", "ool", "Half", "real"};
  return drawn.real.answer == Observation::Answer::kError &&
         std::ranges::any_of(kSigns, [&](const char* sign) { return drawn.real.text.find(sign) != std::string::npos; });
}

bool may_be_valid(const Drawn& drawn) {
  return drawn.real.succeeded() || (drawn.real.answer == Observation::Answer::kRefused && !drawn.is_undefined);
}

bool shows_dtype_lacking(const std::vector<Drawn>& probes) {
  return std::ranges::none_of(probes, may_be_valid) && (probes.empty() || blames_dtype(probes.front()));
}

/// Takes one simplifying step after another, as long as `fails` holds.
Sample simplified(Sample sample, const std::function<bool(Sample&)>& fails) {
  std::set<std::string> tried;
  const auto still_fails = [&](Sample candidate) {
    return std::ssize(tried) < kShrinkAttempts && tried.insert(encode(candidate)).second && fails(candidate);
  };
  for (;;) {
    std::vector<Sample> candidates = gen::simpler_samples(sample);
    const auto found = std::ranges::find_if(candidates, still_fails);
    if (found == candidates.end()) return sample;
    sample = std::move(*found);
  }
}

}  // namespace

Sampler::Sampler(const Schema& schema, const Schemas& schemas, const Sampling& sampling, Subject& real, Subject& host)
    : schema_(schema),
      sampling_(sampling),
      real_(real),
      host_(host),
      generator_(gen::generator_for(schema, schemas, adds_cuda_samples() ? oracle_of(host, real) : oracle_of(host))),
      sparse_generator_(gen::sparse_generator_for(schema, schemas, oracle_of(host))),
      cuda_generator_(adds_cuda_samples() ? gen::cuda_generator_for(schema, schemas, oracle_of(real)) : std::nullopt),
      extra_generator_(sampling.generator > 1 ? gen::extra_generator_for(schema, schemas, oracle_of(host))
                                              : std::nullopt),
      has_common_samples_(!cuda_generator_ || gen::has_entry(schema, schemas)) {}

const gen::Generator* Sampler::generator_of(Stream stream) const {
  if (stream == Stream::kCommon) return &generator_;
  const std::optional<gen::Generator>& added = stream == Stream::kCuda ? cuda_generator_ : extra_generator_;
  return added ? &*added : nullptr;
}

const gen::Generator* Sampler::generator_of(Stream stream, Dtype dtype, int64_t index) const {
  const bool on_cpu = sampling_.device == "cpu";
  const auto samples_strided = [&](const gen::Generator& generator) {
    return generator.why_no_samples().empty() && generator.samples_dtype(dtype) && (on_cpu || !is_quantized(dtype));
  };
  if (stream != Stream::kCommon) {
    const gen::Generator* added = generator_of(stream);
    return added != nullptr && samples_strided(*added) ? added : nullptr;
  }
  const bool strided = has_common_samples_ && samples_strided(generator_);
  const bool sparse = sparse_generator_ && sparse_generator_->samples_dtype(dtype);
  if (sparse && (!strided || index % kSparsePeriod == kSparsePeriod - 1)) return on_cpu ? &*sparse_generator_ : nullptr;
  return strided ? &generator_ : nullptr;
}

Sample Sampler::generate(Stream stream, gen::Choices& choices, Dtype dtype, int64_t index) const {
  Sample sample = generator_of(stream, dtype, index)->generate(choices, dtype, index);
  if (stream != Stream::kCommon) sample.id.insert(sample.id.rfind('/') + 1, name_of(stream) + "-");
  return sample;
}

Sample Sampler::placed(Sample sample, int64_t index) const {
  if (sampling_.device == "cpu" || index < kProbes) return sample;
  return gen::with_mixed_devices(sample, sampling_.device, sampling_.seed).value_or(std::move(sample));
}

bool Sampler::host_takes(Dtype dtype) const {
  for (int64_t index = 0; index < kProbes; ++index) {
    gen::Choices choices(sampling_.seed, schema_.name, dtype, index);
    try {
      if (host_.observe(generator_.generate(choices, dtype, index)).succeeded()) return true;
    } catch (const gen::Draw::Rejected&) {
      continue;
    }
  }
  return false;
}

bool Sampler::recall(Drawn& drawn) const {
  // The recording's samples may have been made without a device, and then none has mixed ones.
  for (const Sample& sample : {placed(drawn.sample, drawn.index), drawn.sample}) {
    if (auto answer = sampling_.recording->answer_to(sample)) {
      drawn.sample = sample;
      drawn.real = *std::move(answer);
      return true;
    }
  }
  const Recording& recording = *sampling_.recording;
  if (drawn.index >= kProbes && drawn.index < recording.sample_count() &&
      recording.has_samples(schema_.name, drawn.sample.filed_dtype())) {
    drawn.is_undefined = true;
    drawn.real = Observation::refused("the recording lacks the sample");
    return true;
  }
  const bool cpu_lacks_it =
      drawn.index < kProbes ? lacks_kernel(host_.observe(drawn.sample)) : !host_takes(drawn.sample.filed_dtype());
  if (sampling_.device != "cpu" && cpu_lacks_it) return false;
  throw BadInput(
      fmt::format("{} doesn't fit this run: it has no answer to the sample {}. Give the --op, --dtype, --seed and "
                  "--samples that it was recorded with, by the same version of fakecheck",
                  sampling_.recording->path(), drawn.sample.id));
}

std::vector<Dtype> Sampler::dtypes() const {
  std::vector<Dtype> sampled;
  std::ranges::copy_if(sampling_.dtypes, std::back_inserter(sampled), [&](Dtype dtype) {
    if (replays_recording()) return sampling_.recording->has_samples(schema_.name, dtype);
    return std::ranges::any_of(kStreams, [&](Stream stream) { return generator_of(stream, dtype, 0) != nullptr; });
  });
  return sampled;
}

void Sampler::note_rejection(const std::string& why, Dtype dtype, int64_t index) {
  if (rejection_.empty() || (dtype == Dtype::f32 && index == 0)) rejection_ = why;
}

void Sampler::note(const Drawn& drawn) {
  any_valid_ = any_valid_ || drawn.real.succeeded();
  if (!drawn.real.succeeded()) note_rejection(drawn.real.text, drawn.sample.filed_dtype(), drawn.index);
}

void Sampler::answer(Drawn& drawn) const {
  const gen::Entry& entry = generator_of(drawn.stream)->entry();
  for (const auto& [fault, applies] : entry.undefined_for_cuda) {
    if (!adds_cuda_samples() || !applies(drawn.sample)) continue;
    drawn.is_undefined = true;
    drawn.real = Observation::refused(fault);
    return;
  }
  drawn.real = real_.observe(drawn.sample);
}

std::optional<Drawn> Sampler::draw(Stream stream, Dtype dtype, int64_t index) {
  if (generator_of(stream, dtype, index) == nullptr) return std::nullopt;
  gen::Choices choices(sampling_.seed, stream == Stream::kCommon ? schema_.name : schema_.name + " " + name_of(stream),
                       dtype, index);
  try {
    Drawn drawn{
        .sample = generate(stream, choices, dtype, index), .tape = choices.tape(), .index = index, .stream = stream};
    if (!sampling_.recording) {
      drawn.sample = placed(std::move(drawn.sample), index);
      answer(drawn);
    } else if (!recall(drawn)) {
      note_rejection("none was recorded. Give `samples` the device too", dtype, index);
      return std::nullopt;
    }
    note(drawn);
    return drawn;
  } catch (const gen::Draw::Rejected& rejected) {
    note_rejection(rejected.what(), dtype, index);
    return std::nullopt;
  }
}

void Sampler::each_in(Stream stream, Dtype dtype, const std::function<void(Drawn&)>& visit,
                      const std::function<void()>& heartbeat) {
  const bool gives_up = sampling_.generator == 1;
  std::vector<Drawn> probes;
  int64_t index = 0;
  for (; index < std::min(gives_up ? kProbes : kMostProbes, sampling_.count); ++index) {
    if (index >= kProbes && std::ranges::any_of(probes, may_be_valid)) break;
    heartbeat();
    if (auto drawn = draw(stream, dtype, index)) probes.push_back(*std::move(drawn));
  }
  bool lacking = shows_dtype_lacking(probes);
  for (Drawn& drawn : probes) {
    drawn.dtype_lacking = lacking;
    visit(drawn);
  }
  for (; index < sampling_.count && !(lacking && gives_up); ++index) {
    std::optional<Drawn> drawn = draw(stream, dtype, index);
    if (!drawn) continue;
    drawn->dtype_lacking = lacking = lacking && !may_be_valid(*drawn);
    visit(*drawn);
  }
}

void Sampler::each_recorded(Dtype dtype, const std::function<void(Drawn&)>& visit) {
  std::vector<Drawn> all;
  for (auto& [sample, answer] : sampling_.recording->samples_of(schema_.name, dtype)) {
    const int64_t index = index_of(sample);
    if (index < sampling_.count)
      all.push_back({.sample = std::move(sample), .real = std::move(answer), .index = index});
  }
  std::ranges::stable_sort(all, {}, &Drawn::index);
  const bool lacking = shows_dtype_lacking(all);
  for (Drawn& drawn : all) {
    drawn.dtype_lacking = lacking;
    note(drawn);
    visit(drawn);
  }
}

void Sampler::each(Dtype dtype, const std::function<void(Drawn&)>& visit, const std::function<void()>& heartbeat) {
  if (replays_recording()) return each_recorded(dtype, visit);
  Novelty seen;
  bool takes_dtype = false;
  const std::function<void(Drawn&)> note_and_visit = [&](Drawn& drawn) {
    takes_dtype = takes_dtype || drawn.real.succeeded();
    seen.add(drawn.sample, drawn.real);
    visit(drawn);
  };
  const bool searches = !sampling_.searches.empty() && !is_quantized(dtype);
  for (const Stream stream : kStreams) {
    if (generator_of(stream) != nullptr) each_in(stream, dtype, searches ? note_and_visit : visit, heartbeat);
  }
  if (!takes_dtype) return;
  has_searched_ = true;
  for (const gen::Search* search : sampling_.searches) each_of(*search, dtype, seen, visit, heartbeat);
}

void Sampler::each_of(const gen::Search& search, Dtype dtype, Novelty& seen, const std::function<void(Drawn&)>& visit,
                      const std::function<void()>& heartbeat) {
  std::vector<Stream> streams;
  for (const Stream stream : {Stream::kCommon, Stream::kCuda}) {
    const gen::Generator* generator = generator_of(stream, dtype, 0);
    if (generator != nullptr && !generator->entry().sparse) streams.push_back(stream);
  }
  // Most searches suit only some ops.
  constexpr int64_t kMostMisses = 3;
  int64_t made = 0;
  for (int64_t index = 0; index < search.count_for(dtype, sampling_.count); ++index) {
    if (streams.empty() || (made == 0 && index == kMostMisses)) return;
    heartbeat();
    gen::Choices choices(sampling_.seed, fmt::format("{} {}", schema_.name, search.name), dtype, index);
    Drawn drawn{.index = index, .stream = streams[index % streams.size()], .search = &search};
    try {
      drawn.sample = generator_of(drawn.stream)->generate(choices, dtype, index, search);
    } catch (const gen::Draw::Rejected&) {
      continue;
    }
    ++made;
    fruitful_.insert(&search);
    drawn.tape = choices.tape();
    drawn.real = real_.observe(drawn.sample);
    if (std::ssize(drawn.real.outputs) > gen::budget::kTensors)
      drawn.real = Observation::refused(fmt::format("the call has over {} results", gen::budget::kTensors));
    if (!search.keeps_only_news || seen.add(drawn.sample, drawn.real)) visit(drawn);
  }
}

Sample Sampler::shrunk(const Drawn& drawn, const std::function<bool(Sample&)>& fails,
                       const std::function<bool()>& gives_up) const {
  if (generator_of(drawn.stream)->entry().varies_examples)
    return simplified(drawn.sample, [&](Sample& candidate) { return !gives_up() && fails(candidate); });
  Sample smallest = drawn.sample;
  // Many tapes make the same sample, and a subject may take milliseconds over each.
  std::set<std::string> tried;
  std::string latest;
  gen::shrink(drawn.tape, kShrinkAttempts, [&](const gen::Tape& tape) {
    if (gives_up()) return false;
    gen::Choices choices(tape);
    try {
      const Dtype dtype = drawn.sample.filed_dtype();
      Sample candidate = drawn.search != nullptr
                             ? generator_of(drawn.stream)->generate(choices, dtype, drawn.index, *drawn.search)
                             : placed(generate(drawn.stream, choices, dtype, drawn.index), drawn.index);
      const auto [text, is_new] = tried.insert(encode(candidate));
      if (!is_new) return *text == latest;
      if (!fails(candidate)) return false;
      latest = *text;
      smallest = std::move(candidate);
      return true;
    } catch (const gen::Draw::Rejected&) {
      return false;
    }
  });
  return smallest;
}

std::vector<std::string> Sampler::not_sampled() const {
  std::vector<std::string> faults;
  const auto add = [&](std::string fault) {
    if (std::ranges::count(faults, fault) == 0) faults.push_back(std::move(fault));
  };
  if (gen::writes_without_results(schema_)) add(std::string(gen::kFreesTwice));
  for (const Stream stream : kStreams) {
    const gen::Generator* generator = generator_of(stream);
    if (generator == nullptr) continue;
    for (const auto& [fault, applies] : generator->entry().undefined) add(fault);
    if (generator->entry().is_slow_when_huge && !sampling_.searches.empty())
      add("a size past 65,535, on which the real kernel is too slow");
    for (const std::string& parameter : generator->entry().trusted) {
      add(parameter == "*" ? "invalid arguments, which the real kernel doesn't check"
                           : "an invalid `" + parameter + "`, which the real kernel doesn't check");
    }
    for (const std::string& parameter : generator->trusted_so_far())
      add("an invalid `" + parameter + "`, which the real kernel doesn't check");
  }
  std::vector<std::string_view> fruitless;
  for (const gen::Search* search : sampling_.searches) {
    if (has_searched_ && !fruitful_.contains(search)) fruitless.push_back(search->name);
  }
  if (!fruitless.empty()) add(fmt::format("the searches that made no call: {}", fmt::join(fruitless, ", ")));
  return faults;
}

std::string Sampler::why_none_valid() const {
  if (any_valid_) return {};
  if (!schema_.runnable() && rejection_.empty()) return "it has no kernel for strided tensors on this device";
  if (std::string why = (cuda_generator_ ? *cuda_generator_ : generator_).why_no_samples(); !why.empty()) return why;
  if (replays_recording() && rejection_.empty()) return "the recording has none in the selected dtypes";
  return rejection_.empty() ? "it is sampled in none of the selected dtypes"
                            : "the real kernel rejects every sample: " + rejection_;
}

}  // namespace fakecheck
