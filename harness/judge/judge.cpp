#include "harness/judge/judge.h"

#include <algorithm>

#include "harness/judge/checks.h"
#include "support/hash.h"

namespace fakecheck {
namespace {

/// In a thorough run, the samples that are free to have a backward: all in f32, and one in three of the others.
bool gets_gradients(const Sample& sample) {
  const bool is_free =
      sample.is_single_call() && !sample.has_unbacked_sizes() && !sample.converted && !sample.symbolic &&
      !sample.settings.inference_mode && !sample.settings.no_grad &&
      std::ranges::none_of(sample.tensors, [](const auto& each) { return each.requires_grad || each.view; });
  return is_free && (sample.filed_dtype() == Dtype::f32 || mixed(stable_hash(sample.id)) % 3 == 0);
}

}  // namespace

void Judge::expect(const Sample& sample, const Observation& real) {
  const CompareOptions& wanted = options();
  const bool is_plain = !wanted.symbolic && !wanted.values && !sample.symbolic && !sample.backward &&
                        sample.constants.empty() && !sample.has_unbacked_sizes();
  const bool is_compared = real.succeeded() || (real.answer == Observation::Answer::kError && !wanted.valid_only);
  if (is_plain && is_compared && why_unknown(real, wanted).empty()) subject().expect(sample);
}

Verdict Judge::judge(Sample& sample, Observation real) {
  const CompareOptions& wanted = options();
  if (std::string why = why_unknown(real, wanted); !why.empty())
    return {.real = std::move(real), .not_compared = std::move(why)};
  if (wanted.valid_only && !real.succeeded() && !sample.backward) return {.real = real, .real_digest = digest_of(real)};
  if (!sample.constants.empty()) return judge_constants(referee_, sample, std::move(real));
  const bool symbolic = wanted.symbolic || (wanted.symbolic_samples && sample.symbolic);
  if (sample.backward && !symbolic && !wanted.values) return judge_backward(referee_, sample, std::move(real));
  const uint64_t real_digest = digest_of(real);
  Verdict verdict = sample.has_unbacked_sizes() ? judge_unbacked(referee_, sample, std::move(real))
                    : symbolic                  ? judge_symbolic(referee_, sample, std::move(real))
                    : wanted.values             ? judge_values(referee_, sample, std::move(real))
                                                : referee_.verdict_on(sample, std::move(real));
  if (verdict.mismatch && !sample.is_single_call() && !symbolic) blame_first_departure(referee_, sample, verdict);
  verdict.real_digest = real_digest;
  if (!verdict.real.succeeded() || sample.backward || !verdict.not_compared.empty() || !sample.is_single_call())
    return verdict;
  if (!wanted.recorded) check_schema(referee_, sample, verdict);
  if (wanted.backward || (wanted.thorough && gets_gradients(sample))) check_gradients(referee_, sample, verdict);
  if (wanted.constants) check_constants(referee_, sample, verdict);
  return verdict;
}

}  // namespace fakecheck
