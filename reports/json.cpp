#include "reports/json.h"

#include <algorithm>

#include "reports/causes.h"
#include "results/codec.h"
#include "samples/json_reading.h"

namespace fakecheck {

using namespace json_reading;

namespace {

Json names_json(const std::vector<Dtype>& dtypes) {
  Json names = Json::array();
  for (const Dtype dtype : dtypes) names.push_back(name_of(dtype));
  return names;
}

Json run_json(const RunInfo& run) {
  Json json{{"subject", run.subject},
            {"device", run.device},
            {"dry", run.dry},
            {"gpu", run.gpu},
            {"mode", run.mode},
            {"settings", run.settings},
            {"torch", run.torch_version},
            {"instruction_set", run.instruction_set},
            {"fakecheck", run.fakecheck_version},
            {"ops", run.op_globs},
            {"dtypes", names_json(run.dtypes)},
            {"selected", run.selected},
            {"shard", run.shard.text()},
            {"list", run.list_digest},
            {"replay_options", run.replay_options}};
  if (!run.origin.empty()) json["origin"] = run.origin;
  if (run.started > 0) json["started"] = run.started;
  return json;
}

RunInfo run_from(const Json& json) {
  const auto text = [&](const char* key) { return text_from(member(json, key)); };
  RunInfo run{.subject = text("subject"),
              .device = text("device"),
              .mode = text("mode"),
              .settings = text("settings"),
              .torch_version = text("torch"),
              .instruction_set = text("instruction_set"),
              .op_globs = list_of(text_from)(member(json, "ops")),
              .dtypes = list_of(dtype_from)(member(json, "dtypes")),
              .fakecheck_version = text("fakecheck"),
              .replay_options = text("replay_options"),
              .list_digest = text("list"),
              .shard = Shard::parse(text("shard")),
              .selected = count_from(member(json, "selected"))};
  read(json, "dry", run.dry, flag_from);
  read(json, "gpu", run.gpu, text_from);
  read(json, "started", run.started, count_from);
  if (const Json* origin = find(json, "origin")) {
    for (const auto& item : origin->items()) run.origin[item.key()] = text_from(item.value());
  }
  return run;
}

Json finding_json(const Finding& finding) {
  Json json{{"type", name_of(finding.type)}, {"op", finding.op},       {"dtypes", names_json(finding.dtypes)},
            {"message", finding.message},    {"fails", finding.fails}, {"accept", finding.accept}};
  if (finding.kind) json["kind"] = name_of(*finding.kind);
  return json;
}

Finding::Type type_from(const Json& json) {
  const std::optional<Finding::Type> type = parse_finding_type(text_from(json));
  if (!type) reject("a type of finding", json);
  return *type;
}

Finding finding_from(const Json& json) {
  Finding finding{.type = type_from(member(json, "type")),
                  .op = text_from(member(json, "op")),
                  .dtypes = list_of(dtype_from)(member(json, "dtypes")),
                  .message = text_from(member(json, "message")),
                  .fails = flag_from(member(json, "fails"))};
  read(json, "kind", finding.kind, kind_from);
  read(json, "accept", finding.accept, list_of(text_from));
  return finding;
}

Json history_json(const History& history) {
  Json json = Json::object();
  for (const Age age : kAges) json[name_of(age)] = Json::array();
  for (const Dated& dated : history.findings) {
    Json entry = finding_json(dated.finding);
    if (!dated.remark.empty()) entry["remark"] = dated.remark;
    json[name_of(dated.age)].push_back(std::move(entry));
  }
  json["appeared"] = history.appeared;
  json["vanished"] = history.vanished;
  return json;
}

Json totals_json(const Results& results) {
  return {{"samples", results.total(&Cell::samples)},
          {"valid", results.total(&Cell::valid)},
          {"mismatched", results.total(&Cell::mismatched)},
          {"overloads", results.overloads()}};
}

/// No sum of counts may overflow.
void require_plausible(const OpResult& op) {
  constexpr int64_t kMostSamples = 1'000'000'000;
  for (const Cell& cell : op.cells) {
    if (cell.samples > kMostSamples || std::max({cell.valid, cell.mismatched, cell.valid_mismatched, cell.by_data,
                                                 cell.with_gradients}) > cell.samples)
      throw BadInput(fmt::format("the counts of {} are impossible", op.op));
  }
  const auto& [sizes, pinned, needlessly] = op.specialisation;
  const auto is_too_many = [](const auto& counted) { return counted.second > kMostSamples * 1000; };
  if (std::max({sizes, pinned, needlessly}) > kMostSamples * 1000 ||
      std::ranges::any_of(op.not_compared, is_too_many) ||
      std::ranges::any_of(op.strays, [](const StrayCrashes& strays) { return strays.count > kMostSamples; }))
    throw BadInput(fmt::format("the counts of {} are impossible", op.op));
}

/// A list with an item a line, so that the file is small and still reads and compares well.
template <typename Items, typename Convert>
std::string lines_json(const Items& items, const Convert& convert) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? ",\n" : "\n").append(dump(convert(item)));
  return text + "]";
}

}  // namespace

std::string results_json(const Results& results, const History* history) {
  std::string text = dump({{"version", kFormatVersion},
                           {"passed", results.passes()},
                           {"finished", results.finished},
                           {"totals", totals_json(results)},
                           {"run", run_json(results.run)}});
  text.pop_back();
  if (const auto counts = results.not_compared(); !counts.empty()) text += ",\n\"not_compared\":" + dump(counts);
  if (const int64_t count = results.total(&Cell::by_data); count > 0) text += fmt::format(",\n\"by_data\":{}", count);
  if (history != nullptr) text += ",\n\"baseline\":" + dump(history_json(*history));
  text += ",\n\"causes\":" + lines_json(causes_of(results), [](const Cause& cause) { return to_json(cause); });
  return text + ",\n\"findings\":" + lines_json(results.findings, finding_json) +
         ",\n\"ops\":" + lines_json(results.ops, [](const OpResult& op) { return to_json(op); }) +
         ",\n\"unselected\":" + dump(results.unselected) + "}\n";
}

Results decode_results(std::string_view text) {
  const Json json = parse_json(text);
  require_known_version(json);
  if (!json.contains("run") || !json.contains("ops")) throw BadInput("this is not the results file of a `run`");
  Results results{run_from(json["run"]), list_of(op_result_from)(json["ops"]),
                  list_of(finding_from)(member(json, "findings"))};
  read(json, "unselected", results.unselected, list_of(text_from));
  read(json, "finished", results.finished, flag_from);
  std::ranges::for_each(results.ops, require_plausible);
  std::ranges::sort(results.ops, {}, &OpResult::op);
  const Json totals = totals_json(results);
  for (const auto& total : totals.items()) {
    if (member(member(json, "totals"), total.key().c_str()) != total.value())
      throw BadInput(fmt::format("its overloads don't add up to its total of {}", total.key()));
  }
  for (const Finding& finding : results.findings) {
    if (results.find(finding.op) == nullptr)
      throw BadInput(fmt::format("it has a finding on {}, but no result", finding.op));
  }
  return results;
}

}  // namespace fakecheck
