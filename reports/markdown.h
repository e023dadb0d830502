// Results as Markdown, for a CI job's summary.
#pragma once

#include "reports/history.h"

namespace fakecheck {

/// GitHub drops a job summary above 1 MiB.
constexpr size_t kMarkdownBytes = 1'000'000;

/// What is new comes first, and what doesn't fit in kMarkdownBytes is counted. `history` may be null.
std::string results_markdown(const Results& results, const History* history);

/// A heading, and as much of `text` as fits, as a block of code.
std::string text_markdown(std::string_view heading, std::string_view text);

}  // namespace fakecheck
