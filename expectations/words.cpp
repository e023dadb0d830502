#include "expectations/words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "samples/bad_input.h"
#include "samples/files.h"

namespace fakecheck {
namespace {

constexpr std::string_view kHeader = "# fakecheck:";

}  // namespace

std::vector<std::string> split(std::string_view given) {
  const std::string plain = with_plain_spaces(given);
  const std::string_view text = plain;
  constexpr std::string_view kSeparators = " \t,";
  std::vector<std::string> words;
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != std::string_view::npos;) {
    start += words.emplace_back(text.substr(start, text.find_first_of(kSeparators, start) - start)).size();
  }
  return words;
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain(text);
  for (size_t at = 0; (at = plain.find("\xC2\xA0", at)) != std::string::npos;) plain.replace(at, 2, " ");
  return plain;
}

std::string header_for(const std::string& settings) { return fmt::format("{} {}", kHeader, settings); }

std::optional<std::string> settings_in(std::string_view line) {
  if (!trimmed(line).starts_with(kHeader)) return std::nullopt;
  return fmt::format("{}", fmt::join(split(trimmed(line).substr(kHeader.size())), " "));
}

bool has_vanished(const std::string& op, const std::vector<std::string>& known_ops,
                  const std::vector<std::string>& namespaces) {
  return !std::ranges::binary_search(known_ops, op) &&
         std::ranges::binary_search(namespaces, op.substr(0, op.find("::")));
}

void reject_pruning(const std::string& list, const std::string& list_settings, const std::string& run_settings) {
  throw BadInput(fmt::format("{} was made with '{}', so a run with '{}' can't tell which lines to prune", list,
                             list_settings, run_settings));
}

}  // namespace fakecheck
