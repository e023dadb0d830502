#include "harness/judge/judge.h"

#include "harness/judge/checks.h"

namespace fakecheck {

Verdict Judge::judge(Sample& sample, Observation real) {
  const CompareOptions& wanted = options();
  if (std::string why = why_unknown(real, wanted); !why.empty())
    return {.real = std::move(real), .not_compared = std::move(why)};
  if (wanted.valid_only && !real.succeeded() && !sample.backward) return {.real = real, .real_digest = digest_of(real)};
  if (!sample.constants.empty()) return judge_constants(referee_, sample, std::move(real));
  if (sample.backward && !wanted.symbolic && !wanted.values) return judge_backward(referee_, sample, std::move(real));
  const uint64_t real_digest = digest_of(real);
  Verdict verdict = wanted.symbolic ? judge_symbolic(referee_, sample, std::move(real))
                    : wanted.values ? judge_values(referee_, sample, std::move(real))
                                    : referee_.verdict_on(sample, std::move(real));
  verdict.real_digest = real_digest;
  if (!verdict.real.succeeded() || sample.backward || !verdict.not_compared.empty()) return verdict;
  if (!wanted.recorded) check_schema(referee_, sample, verdict);
  if (wanted.backward) check_gradients(referee_, sample, verdict);
  if (wanted.constants) check_constants(referee_, sample, verdict);
  return verdict;
}

}  // namespace fakecheck
