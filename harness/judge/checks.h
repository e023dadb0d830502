// The checks beyond the plain comparison. A `judge_` function takes its place, and a `check_` one adds to its verdict
// on a valid call. `real` is the real side's answer to `sample`.
#pragma once

#include "harness/judge/referee.h"

namespace fakecheck {

// symbolic.cpp: the answer with symbols must hold at other sizes too.
Verdict judge_symbolic(Referee& referee, Sample& sample, Observation real);

// unbacked.cpp: a size that is not known is a reason to refuse only where the answer forks on it.
Verdict judge_unbacked(Referee& referee, const Sample& sample, Observation real);

// blame.cpp: cuts a sample of several calls off after the first that departs, and names that.
void blame_first_departure(Referee& referee, Sample& sample, Verdict& verdict);

// gradients.cpp
Verdict judge_backward(Referee& referee, const Sample& backward, Observation real);
void check_gradients(Referee& referee, Sample& sample, Verdict& verdict);

// values.cpp: what a trace computes, what the real kernel writes, and what a constant claims to hold.
Verdict judge_values(Referee& referee, Sample& sample, Observation real);
void check_schema(Referee& referee, Sample& sample, Verdict& verdict);
Verdict judge_constants(Referee& referee, const Sample& sample, Observation real);
void check_constants(Referee& referee, Sample& sample, Verdict& verdict);

}  // namespace fakecheck
