// Results as JUnit XML, which CI systems display.
#pragma once

#include "samples/results.h"

namespace fakecheck {

/// A test case for each overload. One without valid samples is skipped, with the reason.
std::string results_junit(const Results& results);

}  // namespace fakecheck
