// Finds the call of a short program at which the subject first departs.
#include <fmt/format.h>

#include "harness/judge/checks.h"

namespace fakecheck {
namespace {

/// The sample's first `count` calls.
Sample first_calls(const Sample& sample, size_t count) {
  Sample shorter = sample;
  if (count > sample.before.size()) {
    shorter.after.resize(count - sample.before.size() - 1);
    return shorter;
  }
  static_cast<OpCall&>(shorter) = sample.before[count - 1];
  shorter.before.resize(count - 1);
  shorter.after.clear();
  return shorter;
}

}  // namespace

void blame_first_departure(Referee& referee, Sample& sample, Verdict& verdict) {
  size_t count = 1;
  for (; count < sample.calls().size(); ++count) {
    Sample shorter = first_calls(sample, count);
    Verdict earlier = referee.verdict_on(shorter, referee.sides().real().observe(shorter));
    // A refusal that data accounts for ends the program, whatever the later calls would make of the data.
    const bool ends_it = earlier.by_data && earlier.subject.answer == Observation::Answer::kRefused;
    if (!earlier.mismatch && !ends_it) continue;
    // A sample is filed under its own call, so it keeps that.
    if (count > sample.before.size()) {
      sample = std::move(shorter);
      verdict = std::move(earlier);
    }
    break;
  }
  if (sample.is_single_call() || !verdict.mismatch) return;
  const std::string blame =
      fmt::format("%{}, {}, is the first call to differ", count - 1, sample.calls()[count - 1]->op);
  verdict.note = verdict.note.empty() ? blame : blame + "; " + verdict.note;
}

}  // namespace fakecheck
