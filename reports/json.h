// The results file. docs/formats.md describes it.
#pragma once

#include "reports/history.h"

namespace fakecheck {

/// `history` may be null.
std::string results_json(const Results& results, const History* history = nullptr);

/// Throws BadInput if the text is not a whole results file.
Results decode_results(std::string_view text);

}  // namespace fakecheck
