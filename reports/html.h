// Results as one HTML page that needs no other file. Its markup, style and script are in reports/page/.
#pragma once

#include "reports/history.h"

namespace fakecheck {

/// `history` may be null.
std::string results_html(const Results& results, const History* history);

/// A heading, and `text` as it would stand in a terminal.
std::string text_html(std::string_view heading, std::string_view text);

}  // namespace fakecheck
