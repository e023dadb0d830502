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

/// Whether one expression for each size and stride could give both. A number can always be an expression.
bool have_one_form(const Output& a, const Output& b) {
  const auto* first = std::get_if<TensorInfo>(&a);
  const auto* second = std::get_if<TensorInfo>(&b);
  if (first == nullptr || second == nullptr)
    return a == b || (a.index() == b.index() && std::get<Value>(a).is<int64_t>());
  return first->sizes.size() == second->sizes.size() && first->dtype == second->dtype &&
         first->storage == second->storage && first->is == second->is && first->layout == second->layout;
}

/// A size at which the call is invalid is no fork, as that can be checked at run time.
bool forks(const Sample& sample, const Observation& real, Subject& experiments) {
  const auto unbacked =
      std::ranges::find_if(sample.tensors, [](const auto& tensor) { return !tensor.unbacked.empty(); });
  const int64_t own = unbacked->sizes[unbacked->unbacked.front()];
  return std::ranges::any_of(Shape{1, 0, own - 1, own + 1, 8 * own}, [&](int64_t size) {
    const Observation other = size >= 0 ? experiments.observe(at_size(sample, size)) : real;
    // An `out=` tensor keeps its strides if it fits, and gets others if it is resized.
    if (other.succeeded() && size > 0 && other.changed.size() != real.changed.size()) return true;
    return other.succeeded() && !std::ranges::equal(real.outputs, other.outputs, have_one_form);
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
