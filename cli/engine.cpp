// The server through which the Python package compares answers and reads lists. docs/architecture.md has its requests.
#include <iostream>

#include "cli/output.h"
#include "expectations/list.h"
#include "expectations/words.h"
#include "harness/judge/compare.h"
#include "results/notation.h"
#include "samples/json_reading.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

using namespace json_reading;

Json comparison(const Json& request) {
  const Sample sample = sample_from(member(request, "sample"));
  const Observation real = observation_from(member(request, "real"));
  const Observation subject = observation_from(member(request, "subject"));
  DataFacts facts;
  read(request, "data_dependent", facts.dependent, flag_from);
  Json kinds = Json::array();
  for (const Kind kind : differences(sample, real, subject, {}, facts)) kinds.push_back(name_of(kind));
  return {{"kinds", kinds},
          {"real", notation(real, sample.tensors.size())},
          {"subject", notation(subject, sample.tensors.size())},
          {"call", notation(sample)}};
}

Json lines_of_list(const std::string& path) {
  if (path == "-") throw BadInput("the engine's standard input holds its requests, so a list needs a file's name");
  const List list(read_text(path), path, /*known_ops=*/{}, UnknownOps::kKeep);
  Json lines = Json::array();
  for (const Line& line : list.lines()) {
    if (!line.expectation) continue;
    const std::string_view comment = line.expectation->comment;
    lines.push_back({{"number", line.number},
                     {"action", name_of(line.expectation->action)},
                     // Which of its words is a namespace only the caller's torch can tell.
                     {"op", split(line.text.substr(0, line.text.find_first_of("{#"))).at(1)},
                     {"dtypes", sorted_names(line.expectation->dtypes)},
                     {"kinds", sorted_names(line.expectation->kinds)},
                     {"comment", trimmed(comment.substr(comment.empty() ? 0 : 1))}});
  }
  return {{"lines", lines}};
}

Json reply_to(std::string_view line) try {
  const Json request = parse_json(line);
  if (const Json* answers = find(request, "compare")) return comparison(*answers);
  if (const Json* path = find(request, "list")) return lines_of_list(text_from(*path));
  reject(R"(an object with "compare" or "list")", request);
} catch (const std::exception& error) {
  return {{"error", error.what()}};
}

}  // namespace

ExitCode engine(const Flags& /*flags*/) {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) print(dump(reply_to(line)) + "\n");
  return kPassed;
}

}  // namespace fakecheck::cli
