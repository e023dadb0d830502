#include "results/codec.h"

#include <fmt/ranges.h>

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
  for (const auto& [kind, samples] : cell.samples_of) json["which"][name_of(kind)] = samples.digits();
  if (!cell.valid_mismatches.digits().empty()) json["which_valid"] = cell.valid_mismatches.digits();
  return json;
}

Json strays_json(const StrayCrashes& strays) {
  return {{"side", strays.of_subject ? "subject" : "real"},
          {"shared", strays.shared},
          {"cause", strays.cause},
          {"count", strays.count}};
}

template <typename Enum>
Enum named_in(std::span<const std::string_view> names, const Json& json) {
  const auto found = std::ranges::find(names, text_from(json));
  if (found == names.end()) reject(fmt::format("one of {}", fmt::join(names, ", ")), json);
  return static_cast<Enum>(found - names.begin());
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
  if (const Json* which = find(json, "which")) {
    for (const auto& item : which->items())
      cell.samples_of[kind_from(item.key())] = SampleSet(digest_from(item.value()));
  }
  read(json, "which_valid", cell.valid_mismatches, [](const Json& digits) { return SampleSet(digest_from(digits)); });
  return cell;
}

std::map<std::string, int64_t> counts_from(const Json& json) {
  std::map<std::string, int64_t> counts;
  for (const auto& item : json.items()) counts[item.key()] = count_from(item.value());
  return counts;
}

}  // namespace

Kind kind_from(const Json& json) {
  const auto kind = parse_kind(text_from(json));
  if (!kind) reject("a kind of mismatch", json);
  return *kind;
}

Json to_json(const Place& place) {
  Json json = {{"what", place.what}, {"name", place.name}};
  if (!place.where.empty()) json["where"] = place.where;
  if (!place.inner.empty()) json["inner"] = place.inner;
  return json;
}

Place place_from(const Json& json) {
  Place place{text_from(member(json, "what")), text_from(member(json, "name"))};
  read(json, "where", place.where, text_from);
  read(json, "inner", place.inner, text_from);
  return place;
}

Json to_json(const Consequence& consequence) {
  return {{"aot_eager", name_of(consequence.aot_eager)},
          {"inductor", name_of(consequence.inductor)},
          {"access", name_of(consequence.access)},
          {"function", consequence.function},
          {"detail", consequence.detail},
          {"repro", consequence.repro}};
}

Consequence consequence_from(const Json& json) {
  return {named_in<Effect>(effect_names(), member(json, "aot_eager")),
          named_in<Effect>(effect_names(), member(json, "inductor")),
          named_in<Access>(access_names(), member(json, "access")),
          text_from(member(json, "function")),
          text_from(member(json, "detail")),
          text_from(member(json, "repro"))};
}

Json to_json(const Failure& failure) {
  Json json = {{"sample", to_json(failure.sample)}};
  if (failure.verdict.mismatch) json["kind"] = name_of(*failure.verdict.mismatch);
  json["real"] = to_json(failure.verdict.real);
  json["subject"] = to_json(failure.verdict.subject);
  if (!failure.verdict.note.empty()) json["note"] = failure.verdict.note;
  if (failure.place) json["place"] = to_json(*failure.place);
  if (failure.consequence) json["consequence"] = to_json(*failure.consequence);
  if (failure.only_if_empty) json["only_if_empty"] = true;
  if (failure.shrunk) json["shrunk"] = true;
  return json;
}

Failure failure_from(const Json& json) {
  Failure failure{sample_from(member(json, "sample")),
                  {observation_from(member(json, "real")), observation_from(member(json, "subject"))}};
  read(json, "kind", failure.verdict.mismatch, kind_from);
  read(json, "note", failure.verdict.note, text_from);
  read(json, "place", failure.place, place_from);
  read(json, "consequence", failure.consequence, consequence_from);
  read(json, "only_if_empty", failure.only_if_empty, flag_from);
  read(json, "shrunk", failure.shrunk, flag_from);
  return failure;
}

Json to_json(const Change& change) {
  Json json = {{"type", kChangeTypes.at(static_cast<size_t>(change.type))},
               {"by", kChangedBy.at(static_cast<size_t>(change.by))},
               {"op", change.op},
               {"dtypes", array_of(change.dtypes, [](Dtype dtype) { return name_of(dtype); })},
               {"samples", change.samples}};
  if (change.kind) json["kind"] = name_of(*change.kind);
  if (change.before) json["before"] = to_json(*change.before);
  if (change.after) json["after"] = to_json(*change.after);
  return json;
}

Change change_from(const Json& json) {
  const std::vector<Dtype> dtypes = list_of(dtype_from)(member(json, "dtypes"));
  Change change{.type = named_in<Change::Type>(kChangeTypes, member(json, "type")),
                .by = named_in<Change::By>(kChangedBy, member(json, "by")),
                .op = text_from(member(json, "op")),
                .dtypes = {dtypes.begin(), dtypes.end()},
                .samples = count_from(member(json, "samples"))};
  read(json, "kind", change.kind, kind_from);
  read(json, "before", change.before, failure_from);
  read(json, "after", change.after, failure_from);
  return change;
}

Json to_json(const OpResult& result) {
  Json json = {{"op", result.op}};
  json["kernel"] = result.kernel;
  json["cells"] = array_of(result.cells, cell_json);
  if (!result.failures.empty())
    json["failures"] = array_of(result.failures, [](const Failure& each) { return to_json(each); });
  if (!result.layouts.empty()) json["layouts"] = result.layouts;
  if (!result.why_no_samples.empty()) json["why_no_samples"] = result.why_no_samples;
  if (!result.not_sampled.empty()) json["not_sampled"] = result.not_sampled;
  if (!result.not_compared.empty()) json["not_compared"] = result.not_compared;
  if (result.reads_values) json["reads_values"] = true;
  if (!result.strays.empty()) json["stray_crashes"] = array_of(result.strays, strays_json);
  for (const Kind kind : result.flaky) json["flaky"].push_back(name_of(kind));
  if (result.required) json["required"] = true;
  if (result.generated) json["generated"] = true;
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
  read(json, "generated", result.generated, flag_from);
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

}  // namespace fakecheck
