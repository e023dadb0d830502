// The results file. docs/formats.md describes it.
#pragma once

#include "samples/results.h"

namespace fakecheck {

std::string results_json(const Results& results);

}  // namespace fakecheck
