#include "reports/html.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "page_files.h"
#include "reports/causes.h"
#include "reports/escape.h"
#include "reports/terminal.h"
#include "samples/json_writing.h"

namespace fakecheck {
namespace {

Json failure_data(const Failure& failure, const RunInfo& run) {
  const size_t inputs = failure.sample.tensors.size();
  return {{"kind", failure.verdict.mismatch ? name_of(*failure.verdict.mismatch) : ""},
          {"call", notation(failure.sample)},
          {"real", notation(failure.verdict.real, inputs)},
          {"subject", notation(failure.verdict.subject, inputs)},
          {"note", failure.verdict.note},
          {"place", failure.place ? failure.place->text() : ""},
          {"repro", fmt::format("printf '%s\\n' {} | fakecheck replay{} -", shell_quoted(encode(failure.sample)),
                                run.replay_options)}};
}

Json op_data(const OpResult& op, const RunInfo& run) {
  Json data{{"op", op.op},
            {"kernel", op.kernel},
            {"why", op.why_no_samples},
            {"cells", Json::object()},
            {"failures", Json::array()},
            {"findings", Json::array()}};
  for (const Cell& cell : op.cells) data["cells"][name_of(cell.dtype)] = {cell.samples, cell.valid, cell.mismatched};
  for (const Failure& failure : op.failures) data["failures"].push_back(failure_data(failure, run));
  return data;
}

Json cause_data(const Cause& cause, const RunInfo& run) {
  Json data = to_json(cause);
  data["example"] = failure_data(cause.example(), run);
  return data;
}

Json finding_data(const Dated& dated, bool has_history) {
  const Finding& finding = dated.finding;
  Json dtypes = Json::array();
  for (const Dtype dtype : finding.dtypes) dtypes.push_back(name_of(dtype));
  return {{"type", name_of(finding.type)},
          {"kind", finding.kind ? name_of(*finding.kind) : ""},
          {"dtypes", std::move(dtypes)},
          {"message", finding.message},
          {"fails", finding.fails && dated.current},
          {"current", dated.current},
          {"accept", finding.accept},
          {"age", has_history ? name_of(dated.age) : ""},
          {"remark", dated.remark}};
}

Json page_data(const Results& results, const History* history) {
  const RunInfo& run = results.run;
  Json ops = Json::array();
  for (const OpResult& op : results.ops) ops.push_back(op_data(op, run));
  const auto add = [&](const Dated& dated) {
    ops[results.find(dated.finding.op) - results.ops.data()]["findings"].push_back(
        finding_data(dated, history != nullptr));
  };
  Json data{{"name", run.list_name()},
            {"passed", results.passes()},
            {"outcome", results.outcome()},
            {"totals", totals_text(results)},
            {"build", fmt::format("torch {}, {}, {}", run.torch_version, run.instruction_set, run.settings)},
            {"dtypes", Json::array()}};
  for (const Dtype dtype : run.dtypes) data["dtypes"].push_back(name_of(dtype));
  if (history != nullptr) {
    for (const Dated& dated : history->findings) add(dated);
    data["history"] = {{"appeared", history->appeared}, {"vanished", history->vanished}};
  } else {
    for (const Finding& finding : results.findings) add({.finding = finding});
  }
  data["ops"] = std::move(ops);
  const std::vector<Cause> causes = causes_of(results);
  data["causes"] = array_of(causes, [&](const Cause& cause) { return cause_data(cause, run); });
  data["summary"] = causes_summary(causes);
  return data;
}

/// Without a `<`, nothing in the JSON can end its script element.
std::string inert(const std::string& json) {
  std::string text;
  for (const char c : json) text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return text;
}

std::string document(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}
</body>
</html>
)",
                     xml_escaped(title), page::kStyle, body);
}

}  // namespace

std::string results_html(const Results& results, const History* history) {
  return document("fakecheck " + results.run.list_name(),
                  fmt::format(R"({}<script type="application/json" id="data">{}</script><script>{}</script>)",
                              page::kBody, inert(dump(page_data(results, history))), page::kScript));
}

std::string text_html(std::string_view heading, std::string_view text) {
  return document(heading, fmt::format("<h1>{}</h1><pre>{}</pre>", xml_escaped(heading), xml_escaped(text)));
}

}  // namespace fakecheck
