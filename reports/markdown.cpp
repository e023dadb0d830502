#include "reports/markdown.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/causes.h"
#include "reports/escape.h"
#include "reports/terminal.h"

namespace fakecheck {
namespace {

constexpr size_t kLongestLine = 400;
constexpr size_t kLongestExample = 2000;
constexpr int kMostExamples = 50;
/// With seven sections, and their headings, this stays within the limit.
constexpr size_t kSectionBytes = kMarkdownBytes / 8;

std::string code(std::string_view text) { return markdown_code(clipped(text, kLongestLine)); }

template <typename Items, typename Show>
std::string section(std::string_view heading, const Items& items, const Show& show) {
  if (items.empty()) return {};
  std::string text = fmt::format("\n### {} ({})\n\n", heading, items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string item = show(items[i]);
    if (text.size() + item.size() > kSectionBytes)
      return text + fmt::format("\n{} more are in the HTML and JSON reports.\n", items.size() - i);
    text += item;
  }
  return text;
}

std::string findings_section(std::string_view heading, const std::vector<Dated>& findings, const Results& results) {
  int examples = 0;
  return section(heading, findings, [&](const Dated& dated) {
    const Finding& finding = dated.finding;
    std::string text =
        fmt::format("- {}{}{}\n", code(headline(finding)), dated.remark.empty() ? "" : ", " + code(dated.remark),
                    finding.fails ? "" : " (doesn't fail the gate)");
    const Failure* example = dated.current && dated.age != Age::kSame ? results.example_of(finding) : nullptr;
    if (example == nullptr || ++examples > kMostExamples) return text;
    std::string lines = clipped(explanation(*example), kLongestExample);
    if (!lines.ends_with('\n')) lines += '\n';
    for (const std::string& line : finding.accept) lines += labelled("accept", clipped(line, kLongestLine));
    return text + "\n" + markdown_block(lines) + "\n";
  });
}

std::string causes_section(const std::vector<Cause>& causes) {
  int number = 0;
  return section("Causes", causes, [&](const Cause& cause) {
    const std::optional<Consequence>& consequence = cause.example().consequence;
    return fmt::format("{}. {}: {}{}{}\n", ++number, code(cause.title()), code(names_text(cause.ops())),
                       consequence ? "; " + code(consequence->text()) : "",
                       cause.is_quirk() ? " (a quirk of the real kernel)" : "");
  });
}

}  // namespace

std::string results_markdown(const Results& results, const History* history) {
  const RunInfo& run = results.run;
  std::string text =
      fmt::format("## fakecheck {}: {}\n\n{}.\n\n{}\n", code(run.list_name()), results.outcome(), totals_text(results),
                  code(fmt::format("torch {}, {}, {}{}", run.torch_version, run.instruction_set, run.settings,
                                   run.shard.count > 1 ? ", shard " + run.shard.text() : "")));
  text += causes_section(failing_causes(results));
  if (history == nullptr) {
    std::vector<Dated> findings;
    for (const Finding& finding : results.findings) findings.push_back({.finding = finding});
    return text + findings_section("Findings", findings, results);
  }
  const auto of_age = [&](std::string_view heading, Age age) {
    std::vector<Dated> findings;
    std::ranges::copy_if(history->findings, std::back_inserter(findings),
                         [&](const Dated& dated) { return dated.age == age; });
    return findings_section(heading, findings, results);
  };
  const auto bullet = [](const std::string& op) { return "- " + code(op) + "\n"; };
  return text + fmt::format("\nSince the baseline: {}.\n", history->counts_text()) + of_age("New", Age::kNew) +
         of_age("Changed", Age::kChanged) + of_age("Fixed", Age::kFixed) +
         section("Overloads that appeared", history->appeared, bullet) +
         section("Overloads that vanished", history->vanished, bullet) + of_age("The same", Age::kSame);
}

std::string text_markdown(std::string_view heading, std::string_view text) {
  return fmt::format("## {}\n\n{}", heading, markdown_block(clipped(text, kMarkdownBytes / 4)));
}

}  // namespace fakecheck
