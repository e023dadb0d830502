#include "reports/changes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/terminal.h"
#include "results/codec.h"
#include "results/notation.h"
#include "samples/json_writing.h"

namespace fakecheck {
namespace {

using Type = Change::Type;

/// Changes with one title are one cause.
std::string title_of(const Change& change) {
  constexpr std::array kBy{"", ", where the real kernel changed", ", where the real kernel and the subject changed"};
  const Failure* example = change.mismatching();
  const std::string place = example != nullptr && example->place ? example->place->text() : change.op;
  if (!change.kind)
    return change.op +
           (change.by == Change::By::kBoth ? ": the real kernel and the subject changed" : ": the real kernel changed");
  const bool has_symbols = example != nullptr && example->sample.symbolic;
  return fmt::format("{} in {}{}{}", name_of(*change.kind), place, has_symbols ? ", with symbols" : "",
                     kBy.at(static_cast<size_t>(change.by)));
}

std::string overload_line(const Change& change) {
  std::vector<std::string_view> dtypes;
  for (const Dtype dtype : change.dtypes) dtypes.push_back(name_of(dtype));
  return labelled("overload", fmt::format("{} {{{}}}{}", change.op, fmt::join(dtypes, ", "),
                                          change.samples > 0 ? fmt::format(", {} samples", change.samples) : ""));
}

std::string example_text(const Change& change) {
  const Failure* example = change.mismatching();
  if (example == nullptr) return {};
  if (!change.before || !change.after) return explanation(*example, "example");
  const auto shown = [&](const Observation& answer) { return notation(answer, example->sample.tensors.size()); };
  const Verdict& before = change.before->verdict;
  const Verdict& after = change.after->verdict;
  const std::string real = change.by == Change::By::kSubject
                               ? labelled("real", shown(after.real))
                               : labelled("real was", shown(before.real)) + labelled("real is", shown(after.real));
  return labelled("smallest", notation(example->sample)) + real + labelled("before", shown(before.subject)) +
         labelled("after", shown(after.subject)) +
         (example->verdict.note.empty() ? "" : labelled("note", example->verdict.note));
}

}  // namespace

std::string_view outcome_of(const Changes& changes) {
  return changes.count(Type::kBroke) > 0 ? "FAILED" : changes.overloads > 0 ? "PASSED" : "EMPTY";
}

std::string changes_text(const Changes& changes, const std::function<std::string(const Failure&)>& replay_command) {
  constexpr std::array kPrefixes{"BROKE", "FIXED", "NOTE"};
  std::map<std::pair<Type, std::string>, std::vector<const Change*>> causes;
  for (const Change& change : changes.changes) causes[{change.type, title_of(change)}].push_back(&change);
  std::string text = printable("before: " + changes.before) + "\n" + printable("after:  " + changes.after) + "\n";
  for (const auto& [key, members] : causes) {
    text += printable(fmt::format("{} {}", kPrefixes.at(static_cast<size_t>(key.first)), key.second)) + "\n";
    for (const Change* change : members) text += overload_line(*change);
    const Change* best = std::ranges::min(members, {}, [](const Change* change) {
      const Failure* example = change->mismatching();
      return example != nullptr ? notation(example->sample).size() : SIZE_MAX;
    });
    text += example_text(*best);
    const bool replays = key.first == Type::kBroke && best->after;
    if (const std::string command = replays ? replay_command(*best->after) : ""; !command.empty())
      text += labelled("replay", command);
  }
  for (const auto& [side, ops] : {std::pair("before", changes.only_before), std::pair("after", changes.only_after)}) {
    if (!ops.empty()) text += printable(fmt::format("only {}, so not compared: {}", side, names_text(ops))) + "\n";
  }
  return text + fmt::format("{}: {} overloads, {} samples; {} overloads broke, {} were fixed, {} changed otherwise{}\n",
                            outcome_of(changes), changes.overloads, changes.samples, changes.count(Type::kBroke),
                            changes.count(Type::kFixed), changes.count(Type::kOther),
                            changes.not_compared > 0
                                ? fmt::format("; {} more samples not compared", changes.not_compared)
                                : "");
}

std::string changes_json(const Changes& changes) {
  std::vector<Change> ordered = changes.changes;
  std::ranges::stable_sort(ordered, {}, &Change::type);
  return dump({{"version", kFormatVersion},
               {"passed", outcome_of(changes) == "PASSED"},
               {"before", changes.before},
               {"after", changes.after},
               {"totals",
                {{"overloads", changes.overloads},
                 {"samples", changes.samples},
                 {"not_compared", changes.not_compared}}},
               {"changes", array_of(ordered, [](const Change& change) { return to_json(change); })},
               {"only_before", changes.only_before},
               {"only_after", changes.only_after}}) +
         "\n";
}

}  // namespace fakecheck
