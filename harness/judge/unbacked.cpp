// Judges a call on tensors with sizes that the subject is not told.
#include <algorithm>

#include "harness/judge/checks.h"
#include "harness/judge/other_sizes.h"

namespace fakecheck {
namespace {

/// The call with `size` for each unbacked size. Data is repeated or cut off.
Sample at_size(Sample sample, int64_t size) {
  for (TensorSpec& tensor : sample.tensors) {
    if (tensor.unbacked.empty()) continue;
    const TensorSpec old = tensor;
    for (const int64_t d : tensor.unbacked) tensor.sizes[d] = size;
    tensor.strides = row_major_strides(tensor.sizes);
    tensor.storage_size.reset();
    tensor.data.clear();
    if (!old.data.empty()) tile_data(old, tensor);
  }
  return sample;
}

/// A size at which the call is invalid is no fork, as that can be checked at run time.
bool forks(const Sample& sample, const Observation& real, Subject& experiments) {
  const auto unbacked =
      std::ranges::find_if(sample.tensors, [](const auto& tensor) { return !tensor.unbacked.empty(); });
  const int64_t own = unbacked->sizes[unbacked->unbacked.front()];
  std::set<int64_t> sizes{1, 0, own - 1, own + 1, 8 * own};
  // An `out=` tensor that is resized may fit at one of its own sizes.
  for (const auto& [position, info] : real.changed)
    sizes.insert(sample.tensors[position].sizes.begin(), sample.tensors[position].sizes.end());
  return std::ranges::any_of(sizes, [&](int64_t size) {
    const Observation other = size >= 0 ? experiments.observe(at_size(sample, size)) : real;
    // An `out=` tensor keeps its strides if it fits, and gets others if it is resized.
    if (other.succeeded() && size > 0 && other.changed.size() != real.changed.size()) return true;
    return other.succeeded() && !have_one_form(sample, real, other);
  });
}

}  // namespace

Verdict judge_unbacked(Referee& referee, const Sample& sample, Observation real) {
  Verdict verdict{std::move(real), referee.sides().ask_subject(sample)};
  const Observation& answer = verdict.subject;
  const bool lacks_size = answer.answer == Observation::Answer::kRefused && answer.text != Observation::kUnsupported;
  verdict.by_data =
      lacks_size && verdict.real.succeeded() && forks(sample, verdict.real, referee.sides().experiments());
  // A check that is put off until run time fails after the inputs have changed, so their state tells nothing.
  if (answer.answer == Observation::Answer::kError && verdict.real.answer == Observation::Answer::kError) {
    verdict.real.changed.clear();
    verdict.subject.changed.clear();
  }
  if (!verdict.by_data) referee.decide(sample, verdict);
  return verdict;
}

}  // namespace fakecheck
