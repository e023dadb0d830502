#include "reports/causes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reports/terminal.h"
#include "results/codec.h"
#include "results/notation.h"

namespace fakecheck {

std::string causes_summary(const std::vector<Cause>& causes) {
  const auto wrong = std::ranges::count_if(causes, &Cause::is_wrong_answer);
  const auto quirks = std::ranges::count_if(causes, &Cause::is_quirk);
  int64_t tried = 0;
  int64_t breaking = 0;
  for (const Cause& cause : causes) {
    const std::optional<Consequence>& consequence = cause.example().consequence;
    tried += consequence ? 1 : 0;
    breaking += consequence && consequence->breaks_compile() ? 1 : 0;
  }
  std::string text = fmt::format("{} {}, {} with a wrong answer to a valid call", causes.size(),
                                 causes.size() == 1 ? "cause" : "causes", wrong);
  if (tried > 0) text += fmt::format(", {} shown to break torch.compile", breaking);
  return quirks > 0 ? fmt::format("{}, {} from a quirk of the real kernel", text, quirks) : text;
}

std::vector<Cause> failing_causes(const Results& results) {
  std::vector<Cause> causes = causes_of(results);
  std::erase_if(causes, [](const Cause& cause) { return !cause.fails; });
  return causes;
}

std::string cause_details(const Cause& cause) {
  std::string text = labelled("affects", fmt::format("{} samples of {}", cause.samples, names_text(cause.ops())));
  if (cause.is_quirk()) text += labelled("quirk", "the call is invalid, and the real kernel doesn't check");
  if (const std::optional<Consequence>& consequence = cause.example().consequence) {
    text += labelled("compile", consequence->text());
    if (!consequence->detail.empty()) text += labelled("", consequence->detail);
  }
  return text;
}

std::string causes_text(const std::vector<Cause>& causes) {
  if (causes.empty()) return {};
  std::string text = causes_summary(causes) + "\n";
  for (size_t i = 0; i < causes.size(); ++i)
    text += printable(fmt::format("{}. {}", i + 1, causes[i].title())) + "\n" + cause_details(causes[i]);
  return text + "\n";
}

Json to_json(const Cause& cause) {
  const Failure& example = cause.example();
  const size_t inputs = example.sample.tensors.size();
  Json json{{"kind", name_of(cause.kind)},
            {"place", to_json(cause.place)},
            {"fails", cause.fails},
            {"wrong_answer", cause.is_wrong_answer()},
            {"quirk", cause.is_quirk()},
            {"samples", cause.samples},
            {"ops", cause.ops()},
            {"call", notation(example.sample)},
            {"real", notation(example.verdict.real, inputs)},
            {"subject", notation(example.verdict.subject, inputs)},
            {"note", example.verdict.note}};
  if (example.consequence) json["consequence"] = to_json(*example.consequence);
  return json;
}

}  // namespace fakecheck
