#include "results/codec.h"

#include "samples/json_reading.h"
#include "samples/json_writing.h"

namespace fakecheck {
namespace {

using namespace json_reading;

Json cell_json(const Cell& cell) {
  Json json = {{"dtype", name_of(cell.dtype)}};
  json["samples"] = cell.samples;
  json["valid"] = cell.valid;
  if (cell.by_data > 0) json["by_data"] = cell.by_data;
  if (cell.with_gradients > 0) json["with_gradients"] = cell.with_gradients;
  if (!cell.real_digest.empty()) json["real"] = cell.real_digest;
  if (cell.mismatched == 0) return json;
  json["mismatched"] = cell.mismatched;
  json["valid_mismatched"] = cell.valid_mismatched;
  for (const auto& [kind, count] : cell.kinds) json["kinds"][name_of(kind)] = count;
  return json;
}

Json strays_json(const StrayCrashes& strays) {
  return {{"side", strays.of_subject ? "subject" : "real"},
          {"shared", strays.shared},
          {"cause", strays.cause},
          {"count", strays.count}};
}

Json failure_json(const Failure& failure) {
  Json json = {{"sample", to_json(failure.sample)}};
  if (failure.verdict.mismatch) json["kind"] = name_of(*failure.verdict.mismatch);
  json["real"] = to_json(failure.verdict.real);
  json["subject"] = to_json(failure.verdict.subject);
  if (!failure.verdict.note.empty()) json["note"] = failure.verdict.note;
  return json;
}

/// It goes into lists as a word.
std::string digest_from(const Json& json) {
  std::string digest = text_from(json);
  if (digest.find_first_not_of("0123456789abcdef") != std::string::npos) reject("hexadecimal digits", json);
  return digest;
}

StrayCrashes strays_from(const Json& json) {
  return {text_from(member(json, "side")) == "subject", flag_from(member(json, "shared")),
          text_from(member(json, "cause")), count_from(member(json, "count"))};
}

Cell cell_from(const Json& json) {
  Cell cell{.dtype = dtype_from(member(json, "dtype"))};
  read(json, "samples", cell.samples, count_from);
  read(json, "valid", cell.valid, count_from);
  read(json, "mismatched", cell.mismatched, count_from);
  read(json, "valid_mismatched", cell.valid_mismatched, count_from);
  read(json, "by_data", cell.by_data, count_from);
  read(json, "with_gradients", cell.with_gradients, count_from);
  read(json, "real", cell.real_digest, digest_from);
  if (const Json* kinds = find(json, "kinds")) {
    for (const auto& item : kinds->items()) cell.kinds[kind_from(item.key())] = count_from(item.value());
  }
  return cell;
}

std::map<std::string, int64_t> counts_from(const Json& json) {
  std::map<std::string, int64_t> counts;
  for (const auto& item : json.items()) counts[item.key()] = count_from(item.value());
  return counts;
}

Failure failure_from(const Json& json) {
  Failure failure{sample_from(member(json, "sample")),
                  {observation_from(member(json, "real")), observation_from(member(json, "subject"))}};
  read(json, "kind", failure.verdict.mismatch, kind_from);
  read(json, "note", failure.verdict.note, text_from);
  return failure;
}

}  // namespace

Kind kind_from(const Json& json) {
  const auto kind = parse_kind(text_from(json));
  if (!kind) reject("a kind of mismatch", json);
  return *kind;
}

Json to_json(const OpResult& result) {
  Json json = {{"op", result.op}};
  json["kernel"] = result.kernel;
  json["cells"] = array_of(result.cells, cell_json);
  if (!result.failures.empty()) json["failures"] = array_of(result.failures, failure_json);
  if (!result.layouts.empty()) json["layouts"] = result.layouts;
  if (!result.why_no_samples.empty()) json["why_no_samples"] = result.why_no_samples;
  if (!result.not_sampled.empty()) json["not_sampled"] = result.not_sampled;
  if (!result.not_compared.empty()) json["not_compared"] = result.not_compared;
  if (result.reads_values) json["reads_values"] = true;
  if (!result.strays.empty()) json["stray_crashes"] = array_of(result.strays, strays_json);
  for (const Kind kind : result.flaky) json["flaky"].push_back(name_of(kind));
  if (result.required) json["required"] = true;
  if (result.vanished) json["vanished"] = true;
  if (const auto& [sizes, pinned, needlessly] = result.specialisation; sizes > 0) {
    json["specialisation"] = {{"sizes", sizes}, {"pinned", pinned}, {"needlessly", needlessly}};
  }
  return json;
}

OpResult op_result_from(const Json& json) {
  OpResult result{.op = text_from(member(json, "op"))};
  read(json, "kernel", result.kernel, text_from);
  read(json, "cells", result.cells, list_of(cell_from));
  read(json, "failures", result.failures, list_of(failure_from));
  read(json, "why_no_samples", result.why_no_samples, text_from);
  read(json, "not_sampled", result.not_sampled, list_of(text_from));
  read(json, "reads_values", result.reads_values, flag_from);
  read(json, "stray_crashes", result.strays, list_of(strays_from));
  read(json, "required", result.required, flag_from);
  read(json, "vanished", result.vanished, flag_from);
  if (const Json* kinds = find(json, "flaky")) {
    for (const Kind kind : list_of(kind_from)(*kinds)) result.flaky.insert(kind);
  }
  if (const Json* counts = find(json, "specialisation")) {
    result.specialisation = {count_from(member(*counts, "sizes")), count_from(member(*counts, "pinned")),
                             count_from(member(*counts, "needlessly"))};
  }
  read(json, "layouts", result.layouts, counts_from);
  read(json, "not_compared", result.not_compared, counts_from);
  return result;
}

std::string encode(const OpResult& result) { return dump(to_json(result)); }
OpResult decode_op_result(std::string_view line) { return op_result_from(parse_json(line)); }

}  // namespace fakecheck
