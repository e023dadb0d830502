// The causes of a run, as each report opens with them.
#pragma once

#include "results/causes.h"
#include "samples/codec.h"

namespace fakecheck {

/// Such as `12 causes, 7 with a wrong answer to a valid call, 2 shown to break torch.compile`.
std::string causes_summary(const std::vector<Cause>& causes);

/// Those that fail the gate.
std::vector<Cause> failing_causes(const Results& results);

/// Indented lines: its overloads, its consequence, and whether it is a quirk.
std::string cause_details(const Cause& cause);

/// The summary, and a numbered entry for each. Empty if there are none.
std::string causes_text(const std::vector<Cause>& causes);

Json to_json(const Cause& cause);

}  // namespace fakecheck
