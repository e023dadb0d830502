// What the two kinds of list have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fakecheck {

/// The words of `text`, which spaces, tabs or commas separate.
std::vector<std::string> split(std::string_view text);

/// Text pasted from a web page has no-break spaces.
std::string with_plain_spaces(std::string_view text);

/// The comment that records how a list's samples were made.
std::string header_for(const std::string& settings);
/// The settings in `line`, if it is such a comment.
std::optional<std::string> settings_in(std::string_view line);

/// Whether `op` is unknown although its namespace is loaded. A list may serve runs with and without a library of custom
/// ops. Both vectors are sorted.
bool has_vanished(const std::string& op, const std::vector<std::string>& known_ops,
                  const std::vector<std::string>& namespaces);

/// Throws BadInput: a run with other settings can't tell which lines are stale.
[[noreturn]] void reject_pruning(const std::string& list, const std::string& list_settings,
                                 const std::string& run_settings);

}  // namespace fakecheck
