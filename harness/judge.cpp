#include "harness/judge.h"

#include "harness/libtorch.h"
#include "harness/other_data.h"

namespace fakecheck {

bool Judge::is_data_error(const Sample& sample, const Observation& real) {
  if (real.answer != Observation::Answer::kError || lacks_dtype(real)) return false;
  return any_with_other_data(sample, [&](const Sample& other) { return experiments_->observe(other).succeeded(); });
}

bool Judge::is_data_dependent(const Sample& sample, const Observation& real) {
  return real.succeeded() && any_with_other_data(sample, [&](const Sample& other) {
           const Observation answer = experiments_->observe(other);
           return answer.succeeded() && compare(sample, real, answer).has_value();
         });
}

Verdict Judge::judge(const Sample& sample, Observation real) {
  Verdict verdict{std::move(real), subject_->observe(sample)};
  const auto mismatch_given = [&](DataFacts facts) {
    return compare(sample, verdict.real, verdict.subject, options_, facts);
  };
  verdict.mismatch = mismatch_given({});
  if (!verdict.mismatch || verdict.mismatch == Kind::kCrash) return verdict;

  // Experiments are costly, so each is made only if its outcome could change the verdict.
  if (is_data_error(sample, verdict.real)) {
    verdict.mismatch = mismatch_given({.error = true});
    return verdict;
  }
  const std::optional<Kind> if_dependent = mismatch_given({.dependent = true});
  if (if_dependent == verdict.mismatch) return verdict;
  if (composite_reads_values(sample)) {
    verdict.note = kReadsValues;
  } else if (!is_data_dependent(sample, verdict.real)) {
    return verdict;
  }
  verdict.mismatch = if_dependent;
  return verdict;
}

}  // namespace fakecheck
