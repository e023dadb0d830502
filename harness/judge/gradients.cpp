// Compares the gradients of a valid call.
#include <algorithm>
#include <array>

#include "harness/judge/checks.h"
#include "harness/loaded_libtorch.h"
#include "support/hash.h"

namespace fakecheck {
namespace {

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

/// Whether autograd itself says that there is nothing to differentiate, so that no backward kernel ran.
bool lacks_derivative(const Observation& error) {
  constexpr std::array kSigns{
      "no output is differentiable",           "no autograd formula was registered", "derivative for ",
      "is not differentiable with respect to", "support automatic differentiation",  "Cannot backpropagate through"};
  return std::ranges::any_of(kSigns, [&](const char* sign) { return error.text.find(sign) != std::string::npos; });
}

}  // namespace

Verdict judge_backward(Referee& referee, const Sample& backward, Observation real) {
  Verdict verdict = referee.verdict_on(backward, std::move(real));
  verdict.has_gradients = verdict.real.succeeded() && verdict.not_compared.empty();
  if (verdict.mismatch && verdict.mismatch != Kind::kCrash && has_libtorch()) {
    if (std::string inner =
            libtorch().first_departure(backward, referee.sides().subject().unwrapped(), referee.watched_side());
        !inner.empty())
      verdict.note = std::move(inner);
  }
  const bool is_bug = verdict.real.answer == Observation::Answer::kError && !backward.op.starts_with("aten::") &&
                      !lacks_derivative(verdict.real) && !lacks_dtype(verdict.real) &&
                      !verdict.real.text.starts_with(kMalformed);
  if (is_bug && !referee.options().as_generator_1 && referee.is_news(verdict, Kind::kBackwardError)) {
    Sample forward = backward;
    forward.backward = false;
    for (TensorSpec& tensor : forward.tensors) tensor.requires_grad = false;
    if (referee.sides().real().observe(forward).succeeded() && !referee.data().decides_error(backward, verdict.real))
      referee.add(backward, verdict, Kind::kBackwardError, "the call is valid, and its real backward raises");
  }
  return verdict;
}

void check_gradients(Referee& referee, Sample& sample, Verdict& verdict) {
  if (referee.options().as_generator_1 && (verdict.mismatch || !verdict.subject.succeeded())) return;
  // An op may have no derivative for some of its tensors, such as running statistics.
  for (size_t most = sample.tensors.size(); most > 0; most = std::min<size_t>(most - 1, 3)) {
    std::optional<Sample> backward = with_gradients(sample, most);
    if (!backward) return;
    Observation real = referee.sides().real().observe(*backward);
    const bool raises = real.answer == Observation::Answer::kError;
    verdict.real_digest = mixed(verdict.real_digest + digest_of(real));
    if (verdict.subject.succeeded() && !(raises && referee.options().as_generator_1)) {
      Verdict other = judge_backward(referee, *backward, std::move(real));
      verdict.has_gradients = other.has_gradients;
      if (referee.options().as_generator_1 || (other.has_gradients && verdict.kinds().empty())) {
        other.real_digest = verdict.real_digest;
        other.specialisation = verdict.specialisation;
        other.by_data = other.by_data || verdict.by_data;
        sample = *std::move(backward);
        verdict = std::move(other);
        return;
      }
      verdict.provisional = verdict.provisional || other.provisional;
      for (Failure& failure : failures_of(*backward, std::move(other))) {
        if (referee.is_news(verdict, failure.verdict.kinds().front())) verdict.also.push_back(std::move(failure));
      }
    }
    if (!raises) return;
  }
}

}  // namespace fakecheck
