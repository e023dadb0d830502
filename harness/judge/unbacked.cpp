// Judges a call on tensors with sizes that the subject is not told.
#include <algorithm>

#include "harness/judge/checks.h"
#include "harness/judge/forks.h"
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
bool forks(const Sample& sample, Subject& experiments) {
  const auto unbacked =
      std::ranges::find_if(sample.tensors, [](const auto& tensor) { return !tensor.unbacked.empty(); });
  const int64_t own_size = unbacked->sizes[unbacked->unbacked.front()];
  const RealCall own(sample, experiments);
  std::set<int64_t> sizes{0, 1, 2, own_size - 1, own_size + 1, 8 * own_size};
  // An `out=` tensor that is resized may fit at one of its own sizes.
  for (const auto& [position, info] : own.answer.changed)
    sizes.insert(sample.tensors[position].sizes.begin(), sample.tensors[position].sizes.end());
  // The size may be compared with an argument, or with the size of another storage.
  constexpr int64_t kLargestCompared = 64;
  for (const TensorSpec& tensor : sample.tensors) sizes.insert(std::min(tensor.extent(), kLargestCompared));
  for (const Value& argument : sample.args) {
    if (const auto* number = argument.as<int64_t>()) sizes.insert(std::min(*number, kLargestCompared));
  }
  return std::ranges::any_of(sizes, [&](int64_t size) {
    if (size < 0 || size == own_size) return false;
    const RealCall other(at_size(sample, size), experiments);
    if (other.answer == Observation::refused(Observation::kReadsDevice)) return true;
    // An `out=` tensor keeps its strides if it fits, and gets others if it is resized.
    return other.answer.succeeded() && (!have_one_form(own, other) || (size > 0 && !have_same_effects(own, other)));
  });
}

}  // namespace

Verdict judge_unbacked(Referee& referee, const Sample& sample, Observation real) {
  Verdict verdict{std::move(real), referee.sides().ask_subject(sample)};
  const Observation& answer = verdict.subject;
  const bool lacks_size = answer.answer == Observation::Answer::kRefused && answer.text != Observation::kUnsupported;
  verdict.by_data = lacks_size && verdict.real.succeeded() && forks(sample, referee.sides().experiments());
  // A check that is put off until run time fails after the inputs have changed, so their state tells nothing.
  if (answer.answer == Observation::Answer::kError && verdict.real.answer == Observation::Answer::kError) {
    verdict.real.changed.clear();
    verdict.subject.changed.clear();
  }
  if (!verdict.by_data) referee.decide(sample, verdict);
  return verdict;
}

}  // namespace fakecheck
