#include "reports/json.h"

#include <nlohmann/json.hpp>

#include "samples/codec.h"

namespace fakecheck {
namespace {

Json names_json(const std::vector<Dtype>& dtypes) {
  Json names = Json::array();
  for (const Dtype dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

Json run_json(const RunInfo& run) {
  return {{"subject", run.subject},     {"device", run.device},
          {"mode", run.mode},           {"settings", run.settings},
          {"torch", run.torch_version}, {"instruction_set", run.instruction_set},
          {"ops", run.op_globs},        {"dtypes", names_json(run.dtypes)}};
}

Json finding_json(const Finding& finding) {
  Json json{{"type", name_of(finding.type)},
            {"op", finding.op},
            {"dtypes", names_json(finding.dtypes)},
            {"message", finding.message},
            {"fails", finding.fails}};
  if (finding.kind) json["kind"] = name_of(*finding.kind);
  return json;
}

/// A list with an item a line, so that the file is small and still reads and compares well.
template <typename Items, typename Convert>
std::string lines_json(const Items& items, const Convert& convert) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? ",\n" : "\n").append(dump(convert(item)));
  return text + "]";
}

}  // namespace

std::string results_json(const Results& results) {
  const Json totals{{"samples", results.total(&Cell::samples)},
                    {"valid", results.total(&Cell::valid)},
                    {"mismatched", results.total(&Cell::mismatched)},
                    {"overloads", results.overloads()}};
  std::string text = dump(
      {{"version", kFormatVersion}, {"passed", results.passes()}, {"totals", totals}, {"run", run_json(results.run)}});
  text.pop_back();
  return text + ",\n\"findings\":" + lines_json(results.findings, finding_json) +
         ",\n\"ops\":" + lines_json(results.ops, [](const OpResult& op) { return to_json(op); }) + "}\n";
}

}  // namespace fakecheck
