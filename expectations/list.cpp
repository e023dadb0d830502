#include "expectations/list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "expectations/words.h"
#include "samples/bad_input.h"
#include "samples/files.h"
#include "samples/nearest.h"
#include "samples/schema.h"

namespace fakecheck {
namespace {

constexpr std::array kActions{"xfail", "skip", "flaky", "never"};

Action action_named(std::string word) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const auto* const found = std::ranges::find(kActions, word);
  if (found == kActions.end()) reject_unknown("action", word, {kActions.begin(), kActions.end()});
  return static_cast<Action>(found - kActions.begin());
}

/// Reads `max=N` off the end of `text`.
std::optional<int64_t> take_max(std::string_view& text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return std::nullopt;
  const std::string_view before = trimmed(text.substr(0, equals));
  const std::string_view number = trimmed(text.substr(equals + 1));
  int64_t max = 0;
  const auto parsed = std::from_chars(number.data(), number.data() + number.size(), max);
  if (!before.ends_with("max") || parsed.ec != std::errc() || parsed.ptr != number.data() + number.size() || max < 1) {
    throw BadInput(fmt::format("expected the kinds and then 'max=N', with N above 0, but found '{}'", trimmed(text)));
  }
  text = before.substr(0, before.size() - std::string_view("max").size());
  return max;
}

std::optional<Expectation> parse_line(std::string_view line, const std::vector<std::string>& namespaces) {
  const size_t hash = std::min(line.find('#'), line.size());
  const std::string body = with_plain_spaces(line.substr(0, hash));
  if (trimmed(body).empty()) return std::nullopt;
  const size_t open = body.find('{');
  const size_t close = body.find('}', open);
  const std::vector<std::string> head = split(std::string_view(body).substr(0, open));
  if (close == std::string::npos || head.size() != 2)
    throw BadInput("expected a line such as 'xfail aten::flip {f32, f64} strides'");

  Expectation expectation{action_named(head[0]), canonical_op_name(head[1], namespaces)};
  for (const std::string& word : split(std::string_view(body).substr(open + 1, close - open - 1)))
    expectation.dtypes.insert(dtype_named(word));
  std::string_view tail = std::string_view(body).substr(close + 1);
  expectation.max = take_max(tail);
  for (const std::string& word : split(tail)) expectation.kinds.insert(kind_named(word));
  if (expectation.dtypes.empty()) throw BadInput("expected at least one dtype between the braces");
  if (expectation.kinds.empty() && expectation.action != Action::kNever)
    throw BadInput("expected at least one kind of mismatch, such as 'strides', after the dtypes");
  expectation.comment = trimmed(line.substr(hash));
  return expectation;
}

template <typename Items>
std::string sorted_names(const Items& items) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const auto item : items) names.push_back(name_of(item));
  std::ranges::sort(names);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

std::string_view name_of(Action action) { return kActions.at(static_cast<size_t>(action)); }

std::string format(const Expectation& expectation) {
  std::string text = fmt::format("{:5} {} {{{}}} {}", name_of(expectation.action), expectation.op,
                                 sorted_names(expectation.dtypes), sorted_names(expectation.kinds));
  if (expectation.max) text += fmt::format(" max={}", *expectation.max);
  return expectation.comment.empty() ? text : text + "  " + expectation.comment;
}

List::List(std::string_view text, std::string name, const std::vector<std::string>& known_ops, UnknownOps unknown)
    : name_(std::move(name)) {
  if (text.substr(0, text.find('\n')).ends_with('\r')) line_ending_ = "\r\n";
  const std::vector<std::string> namespaces = namespaces_of(known_ops);
  each_line(text, name_, [&](std::string_view raw, size_t number) {
    const Line& line = lines_.emplace_back(Line{std::string(raw), parse_line(raw, namespaces), number});
    if (!settings_) settings_ = settings_in(raw);
    if (!line.expectation) return;
    const std::string& op = line.expectation->op;
    if (unknown == UnknownOps::kReject && has_vanished(op, known_ops, namespaces)) reject_unknown("op", op, known_ops);
    for (const Dtype dtype : line.expectation->dtypes) {
      const auto [entry, added] = index_.emplace(std::pair(op, dtype), lines_.size() - 1);
      if (!added)
        throw BadInput(
            fmt::format("{} {{{}}} is on line {} already", op, name_of(dtype), lines_[entry->second].number));
    }
  });
}

const Line* List::find(const std::string& op, Dtype dtype) const {
  const auto found = index_.find({op, dtype});
  return found != index_.end() ? &lines_[found->second] : nullptr;
}

}  // namespace fakecheck
