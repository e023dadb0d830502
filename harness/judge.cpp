#include "harness/judge.h"

#include <algorithm>

#include "harness/libtorch.h"
#include "harness/other_data.h"
#include "harness/schema_check.h"
#include "samples/notation.h"

namespace fakecheck {

namespace {

constexpr double kDetectorSeconds = 60;

/// `sample` as a backward one, where its first `most` tensors require gradients if they can. Sparse gradients are not
/// checked.
std::optional<Sample> with_gradients(Sample sample, size_t most) {
  for (size_t i = 0; i < most; ++i) {
    TensorSpec& tensor = sample.tensors[i];
    if (!tensor.parts.empty()) return std::nullopt;
    tensor.requires_grad = is_floating(tensor.dtype) || is_complex(tensor.dtype);
    sample.backward = sample.backward || tensor.requires_grad;
  }
  return sample.backward ? std::optional(std::move(sample)) : std::nullopt;
}

}  // namespace

bool Judge::is_data_error(const Sample& sample, const Observation& real) {
  if (real.answer != Observation::Answer::kError) return false;
  return any_with_other_data(sample, [&](const Sample& other) { return experiments_->observe(other).succeeded(); });
}

bool Judge::reads_values(const Sample& sample) {
  if (!read_detector_) read_detector_ = isolated(value_read_detector(), kDetectorSeconds);
  return read_detector_->observe(sample).outputs == std::vector<Output>{Value(true)};
}

bool Judge::is_data_dependent(const Sample& sample, const Observation& real) {
  return real.succeeded() && any_with_other_data(sample, [&](const Sample& other) {
           const Observation answer = experiments_->observe(other);
           // All that a validator does is raise.
           return answer.succeeded() ? compare(sample, real, answer).has_value()
                                     : real.outputs.empty() && sample.op.find("_validate") != std::string::npos;
         });
}

std::string Judge::schema_lie(Sample& sample) {
  // Aten has ops that break their schemas on purpose, such as _unsafe_view.
  if (options_.schemas == nullptr || sample.op.starts_with("aten::") ||
      std::ranges::count(options_.ignored, Kind::kSchema) > 0)
    return {};
  const Schema& schema = options_.schemas->at(sample.op);
  // Many writes leave a 1 as it is. Integers keep theirs, as they may be indices.
  Sample watched = sample;
  watched.watch_writes = true;
  for (TensorSpec& tensor : watched.tensors) {
    const bool inexact = is_floating(tensor.dtype) || is_complex(tensor.dtype);
    if (!inexact || !tensor.data.empty() || tensor.storage || !tensor.parts.empty()) continue;
    for (int64_t i = 0; i < tensor.extent(); ++i) tensor.data.emplace_back(i % 2 == 0 ? -0.75 : 0.5);
  }
  Observation answer = real_->observe(watched);
  if (!answer.succeeded()) {
    watched.tensors = sample.tensors;
    answer = real_->observe(watched);
  }
  std::string lie = schema_violation(schema, watched, answer);
  if (!lie.empty()) sample.tensors = std::move(watched.tensors);
  return lie;
}

Verdict Judge::judge(Sample& sample, Observation real) {
  Verdict verdict = judge_as_given(sample, std::move(real));
  if (std::string lie = verdict.real.succeeded() && !sample.backward ? schema_lie(sample) : ""; !lie.empty()) {
    verdict.mismatch = Kind::kSchema;
    verdict.note = std::move(lie);
  }
  if (verdict.mismatch == Kind::kCache)
    verdict.note = "from the cache: " + notation(verdict.subject.cached.front(), sample.tensors.size());
  const bool goes_on = options_.backward && !sample.backward && !verdict.mismatch && verdict.real.succeeded() &&
                       verdict.subject.succeeded();
  // An op may have no derivative for some of its tensors, such as running statistics.
  for (size_t most = goes_on ? sample.tensors.size() : 0; most > 0; most = std::min<size_t>(most - 1, 3)) {
    std::optional<Sample> backward = with_gradients(sample, most);
    if (!backward) break;
    Observation gradients = real_->observe(*backward);
    if (gradients.answer == Observation::Answer::kError) continue;
    sample = *std::move(backward);
    verdict = judge_as_given(sample, std::move(gradients));
    break;
  }
  if (sample.backward && verdict.mismatch && verdict.mismatch != Kind::kCrash)
    verdict.note = first_departure(sample, subject_->unwrapped());
  return verdict;
}

Verdict Judge::judge_as_given(const Sample& sample, Observation real) {
  Verdict verdict{std::move(real), subject_->observe(sample)};
  // Python can't express some calls, such as a number for most tensors. Neither side ran a kernel.
  if (verdict.real.text.starts_with(kMalformed)) return verdict;
  const auto mismatch_given = [&](DataFacts facts) {
    return compare(sample, verdict.real, verdict.subject, options_, facts);
  };
  verdict.mismatch = mismatch_given({});
  if (!verdict.mismatch || verdict.mismatch == Kind::kCrash) return verdict;

  // Experiments are costly, so each is made only if its outcome could change the verdict.
  // A kernel that selects by a mask or by sparse indices may look at the dtype only once it has selected something.
  const bool masks = std::ranges::any_of(sample.tensors, [&](const TensorSpec& tensor) {
    return !tensor.parts.empty() || (tensor.dtype == Dtype::b8 && sample.filed_dtype() != Dtype::b8);
  });
  if ((masks || !lacks_dtype(verdict.real)) && is_data_error(sample, verdict.real)) {
    verdict.mismatch = mismatch_given({.error = true});
    return verdict;
  }
  const std::optional<Kind> if_dependent = mismatch_given({.dependent = true});
  if (if_dependent == verdict.mismatch) return verdict;
  if (reads_values(sample)) {
    verdict.note = kReadsValues;
  } else if (!is_data_dependent(sample, verdict.real)) {
    return verdict;
  }
  verdict.mismatch = if_dependent;
  return verdict;
}

}  // namespace fakecheck
