#include "harness/sampler.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "generators/devices.h"
#include "generators/lazy_writes.h"
#include "harness/compare.h"
#include "harness/recording.h"
#include "opinfo/opinfo.h"
#include "samples/bad_input.h"
#include "samples/codec.h"

namespace fakecheck {
namespace {

/// How many samples decide whether the real kernel takes a dtype.
constexpr int64_t kProbes = 4;
constexpr int64_t kSparsePeriod = 4;
constexpr int kShrinkAttempts = 400;

gen::Oracle oracle_of(const Sampling& sampling, Subject& real) {
  return [&kernels = sampling.host ? *sampling.host : real](const Sample& sample) { return kernels.observe(sample); };
}

bool blames_dtype(const Drawn& drawn) {
  constexpr std::array kSigns{"not implemented for", "type", "Type", "loat", "omplex", "nteg", "ool", "Half", "real"};
  return drawn.real.answer == Observation::Answer::kError &&
         std::ranges::any_of(kSigns, [&](const char* sign) { return drawn.real.text.find(sign) != std::string::npos; });
}

}  // namespace

Sampler::Sampler(const Schema& schema, const Schemas& schemas, const Sampling& sampling, Subject& real)
    : schema_(schema),
      sampling_(sampling),
      real_(real),
      generator_(gen::generator_for(schema, schemas, oracle_of(sampling, real))),
      sparse_generator_(gen::sparse_generator_for(schema, schemas, oracle_of(sampling, real))) {}

const gen::Generator* Sampler::generator_of(Dtype dtype, int64_t index) const {
  const bool on_cpu = sampling_.device == "cpu";
  const bool strided =
      generator_.why_no_samples().empty() && generator_.samples_dtype(dtype) && (on_cpu || !is_quantized(dtype));
  const bool sparse = sparse_generator_ && sparse_generator_->samples_dtype(dtype);
  if (sparse && (!strided || index % kSparsePeriod == kSparsePeriod - 1)) return on_cpu ? &*sparse_generator_ : nullptr;
  return strided ? &generator_ : nullptr;
}

Sample Sampler::placed(Sample sample, int64_t index) const {
  if (sampling_.device == "cpu" || index < kProbes) return sample;
  return gen::with_mixed_devices(sample, sampling_.device, sampling_.seed).value_or(std::move(sample));
}

bool Sampler::host_takes(Dtype dtype) const {
  for (int64_t index = 0; index < kProbes; ++index) {
    gen::Choices choices(sampling_.seed, schema_.name, dtype, index);
    try {
      if (sampling_.host->observe(generator_.generate(choices, dtype, index)).succeeded()) return true;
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
  const bool cpu_lacks_it = drawn.index < kProbes ? lacks_kernel(sampling_.host->observe(drawn.sample))
                                                  : !host_takes(drawn.sample.filed_dtype());
  if (sampling_.device != "cpu" && cpu_lacks_it) return false;
  throw BadInput(
      fmt::format("{} doesn't fit this run: it has no answer to the sample {}. Give the --op, --dtype, --seed and "
                  "--samples that it was recorded with, by the same version of fakecheck",
                  sampling_.recording->path(), drawn.sample.id));
}

std::vector<Dtype> Sampler::dtypes() const {
  std::vector<Dtype> sampled;

  std::ranges::copy_if(sampling_.dtypes, std::back_inserter(sampled),
                       [&](Dtype dtype) { return generator_of(dtype, 0) != nullptr; });
  return sampled;
}

std::optional<Drawn> Sampler::draw(Dtype dtype, int64_t index) {
  const auto note_rejection = [&](const std::string& why) {
    if (rejection_.empty() || (dtype == Dtype::f32 && index == 0)) rejection_ = why;
  };
  const gen::Generator* generator = generator_of(dtype, index);
  if (generator == nullptr) return std::nullopt;
  gen::Choices choices(sampling_.seed, schema_.name, dtype, index);
  try {
    Drawn drawn{.sample = generator->generate(choices, dtype, index), .tape = choices.tape(), .index = index};
    if (!sampling_.recording) {
      drawn.sample = placed(std::move(drawn.sample), index);
      drawn.real = real_.observe(drawn.sample);
    } else if (!recall(drawn)) {
      note_rejection("none was recorded. Give `samples` the device too");
      return std::nullopt;
    }
    any_valid_ = any_valid_ || drawn.real.succeeded();
    if (!drawn.real.succeeded()) note_rejection(drawn.real.text);
    return drawn;
  } catch (const gen::Draw::Rejected& rejected) {
    note_rejection(rejected.what());
    return std::nullopt;
  }
}

void Sampler::each(Dtype dtype, const std::function<void(Drawn&)>& visit) {
  std::vector<Drawn> probes;
  for (int64_t index = 0; index < std::min(kProbes, sampling_.count); ++index) {
    if (auto drawn = draw(dtype, index)) probes.push_back(*std::move(drawn));
  }
  const bool lacking = std::ranges::none_of(probes, [](const Drawn& drawn) { return drawn.real.succeeded(); }) &&
                       (probes.empty() || blames_dtype(probes.front()));
  for (Drawn& drawn : probes) {
    drawn.dtype_lacking = lacking;
    visit(drawn);
  }
  for (int64_t index = kProbes; index < sampling_.count && !lacking; ++index) {
    if (auto drawn = draw(dtype, index)) visit(*drawn);
  }
}

Sample Sampler::shrunk(const Drawn& drawn, const std::function<bool(Sample&)>& fails) const {
  Sample smallest = drawn.sample;
  // Many tapes make the same sample, and a subject may take milliseconds over each.
  std::set<std::string> tried;
  std::string latest;
  gen::shrink(drawn.tape, kShrinkAttempts, [&](const gen::Tape& tape) {
    gen::Choices choices(tape);
    try {
      const Dtype dtype = drawn.sample.filed_dtype();
      Sample candidate = placed(generator_of(dtype, drawn.index)->generate(choices, dtype, drawn.index), drawn.index);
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
  for (const auto& [fault, applies] : generator_.entry().undefined) faults.push_back(fault);
  if (gen::writes_without_results(schema_)) faults.emplace_back(gen::kFreesTwice);
  for (const std::string& parameter : generator_.entry().trusted) {
    faults.push_back(parameter == "*" ? "invalid arguments, which the real kernel doesn't check"
                                      : "an invalid `" + parameter + "`, which the real kernel doesn't check");
  }
  return faults;
}

std::string Sampler::why_none_valid() const {
  if (any_valid_) return {};
  if (!schema_.runnable() && rejection_.empty()) return "it has no kernel for strided tensors on this device";
  if (std::string why = generator_.why_no_samples(); !why.empty()) return why;
  return rejection_.empty() ? "it is sampled in none of the selected dtypes"
                            : "the real kernel rejects every sample: " + rejection_;
}

}  // namespace fakecheck
