// Holds a symbolic answer against the real kernel, at the sample's sizes and at others.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/judge/checks.h"
#include "harness/judge/other_sizes.h"
#include "results/notation.h"

namespace fakecheck {
namespace {

/// Lengths on the host, as those of a packed sequence, fit the other tensors only at the sample's own sizes. The real
/// kernels don't check that, and take the sizes of their results from them.
bool has_lengths(const Sample& sample) {
  return std::ranges::any_of(sample.tensors, [](const TensorSpec& tensor) {
    return tensor.device == "cpu" && tensor.dtype == Dtype::i64 && tensor.sizes.size() == 1 && !tensor.data.empty();
  });
}

}  // namespace

Verdict judge_symbolic(Referee& referee, Sample& sample, Observation real) {
  sample.symbolic = true;
  sample.resized.clear();
  OtherSizes others(real.succeeded() ? sample : Sample());
  if (referee.options().thorough) others.add_multiples();
  Sample asked = sample;
  asked.resized = others.tensors();
  Verdict verdict{std::move(real), referee.sides().ask_subject(asked)};
  const std::vector<Observation> claims = std::exchange(verdict.subject.resized, {});
  referee.decide(sample, verdict);
  const bool both_succeeded = verdict.real.succeeded() && verdict.subject.succeeded();
  if (!both_succeeded || (referee.options().as_generator_1 && verdict.mismatch)) return verdict;
  if (const std::string symbol =
          referee.is_news(verdict, Kind::kUnbacked) ? referee.data().needless_symbol(sample, verdict) : "";
      !symbol.empty()) {
    referee.add(sample, verdict, Kind::kUnbacked, "no data changes the size that is " + symbol);
    if (referee.options().as_generator_1) return verdict;
  }
  if (!verdict.mismatch) verdict.specialisation = others.specialisation(claims, referee.sides());
  if (referee.options().symbolic_samples && verdict.specialisation.needlessly > 0)
    referee.add(sample, verdict, Kind::kSpecialised, "the guards pin a size that the real kernel leaves free");
  for (const Failure& other : others.compared(claims, referee.sides().experiments())) {
    // The answer at the sample's own sizes has shown which symbols rest on data.
    std::vector<Kind> kinds =
        differences(other.sample, other.verdict.real, other.verdict.subject, referee.options(), {.dependent = true});
    std::erase_if(kinds, [&](Kind kind) {
      const bool is_about_sizes = kind == Kind::kSizes || (kind == Kind::kRange && !referee.options().as_generator_1);
      return !referee.is_news(verdict, kind) || (is_about_sizes && has_lengths(sample));
    });
    if (kinds.empty() || referee.data().decides_error(other.sample, other.verdict.real)) continue;
    Sample shown = sample;
    shown.resized = {other.sample.tensors};  // for a repro
    const std::string note =
        fmt::format("the guards admit {}, where real is {} and subject {}", notation(other.sample),
                    notation(other.verdict.real, sample.tensors.size()),
                    notation(Observation{.outputs = other.verdict.subject.outputs}, sample.tensors.size()));
    for (const Kind kind : kinds) referee.add_shown_by(shown, sample, verdict, kind, note);
  }
  return verdict;
}

}  // namespace fakecheck
