#include <cmath>
#include <nlohmann/json.hpp>

#include "samples/codec.h"
#include "samples/json_writing.h"

namespace fakecheck {
namespace {

Json tagged(const char* key, Json value) {
  Json json = Json::object();
  json[key] = std::move(value);
  return json;
}

Json number_json(double number) {
  if (std::isfinite(number)) return number;
  return tagged("float", std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf");
}

Json number_json(Complex number) {
  return tagged("complex", Json::array({number_json(number.real()), number_json(number.imag())}));
}
Json number_json(int64_t number) { return number; }

Json extent_json(const Extent& extent) {
  return std::visit([](const auto& held) { return Json(held); }, extent);
}

Json spec_json(const TensorSpec& tensor) {
  Json json = tagged("dtype", name_of(tensor.dtype));
  json["sizes"] = tensor.sizes;
  if (tensor.strides != row_major_strides(tensor.sizes)) json["strides"] = tensor.strides;
  if (tensor.offset != 0) json["offset"] = tensor.offset;
  if (tensor.storage) json["storage"] = *tensor.storage;
  if (tensor.storage_size) json["storage_size"] = *tensor.storage_size;
  if (tensor.conj) json["conj"] = true;
  if (tensor.neg) json["neg"] = true;
  if (tensor.requires_grad) json["requires_grad"] = true;
  if (tensor.view) json["view"] = true;
  if (!tensor.unbacked.empty()) json["unbacked"] = tensor.unbacked;
  if (!tensor.device.empty()) json["device"] = tensor.device;
  if (is_quantized(tensor.dtype)) {
    json["scale"] = tensor.quantization.scale;
    json["zero_point"] = tensor.quantization.zero_point;
    if (tensor.quantization.axis) json["axis"] = *tensor.quantization.axis;
  }
  if (tensor.layout != Layout::strided) {
    json["layout"] = name_of(tensor.layout);
    json["parts"] = array_of(tensor.parts, spec_json);
    if (tensor.coalesced) json["coalesced"] = true;
  }
  if (!tensor.data.empty()) {
    json["data"] = array_of(tensor.data, [](const Number& number) {
      return std::visit([](auto held) { return number_json(held); }, number);
    });
  }
  return json;
}

void add_special(Json& json, const TensorInfo& tensor) {
  if (tensor.layout != Layout::strided) json["layout"] = name_of(tensor.layout);
  if (const auto& sparse = tensor.sparse) {
    json["sparse_dim"] = sparse->sparse_dim;
    json["dense_dim"] = sparse->dense_dim;
    if (!sparse->block.empty()) json["block"] = sparse->block;
    json["index_dtype"] = name_of(sparse->index_dtype);
    json["nnz"] = extent_json(sparse->nnz);
    if (sparse->coalesced) json["coalesced"] = true;
  }
  if (const auto& quantized = tensor.quantized) {
    json["qscheme"] = quantized->qscheme;
    if (quantized->scale) json["scale"] = number_json(*quantized->scale);
    if (quantized->zero_point) json["zero_point"] = *quantized->zero_point;
    if (quantized->axis) json["axis"] = *quantized->axis;
  }
}

Json info_json(const TensorInfo& tensor) {
  Json json = tagged("dtype", name_of(tensor.dtype));
  json["sizes"] = array_of(tensor.sizes, extent_json);
  json["strides"] = array_of(tensor.strides, extent_json);
  json["offset"] = extent_json(tensor.offset);
  json["device"] = tensor.device;
  if (tensor.conj) json["conj"] = true;
  if (tensor.neg) json["neg"] = true;
  add_special(json, tensor);
  if (tensor.storage) json["storage"] = *tensor.storage;
  if (tensor.is) json["is"] = *tensor.is;
  return json;
}

void add_arguments(Json& json, const OpCall& call) {
  json["args"] = to_json(Value(call.args));
  for (const auto& [name, value] : call.kwargs) json["kwargs"][name] = to_json(value);
}

Json call_json(const OpCall& call) {
  Json json = tagged("op", call.op);
  add_arguments(json, call);
  return json;
}

Json settings_json(const Settings& settings) {
  Json json = Json::object();
  if (settings.autocast) json["autocast"] = name_of(*settings.autocast);
  if (settings.default_dtype) json["default_dtype"] = name_of(*settings.default_dtype);
  if (settings.inference_mode) json["inference_mode"] = true;
  if (settings.no_grad) json["no_grad"] = true;
  if (settings.deterministic) json["deterministic"] = true;
  if (!settings.mkldnn) json["mkldnn"] = false;
  if (!settings.cudnn) json["cudnn"] = false;
  return json;
}

void add_changed(Json& json, const Observation& observation) {
  for (const auto& [input, tensor] : observation.changed) json["changed"][std::to_string(input)] = info_json(tensor);
}

void add_answer(Json& json, const Observation& observation) {
  using Answer = Observation::Answer;
  if (!observation.succeeded()) {
    json[observation.answer == Answer::kError     ? "error"
         : observation.answer == Answer::kRefused ? "refused"
                                                  : "crash"] = observation.text;
    add_changed(json, observation);
    return;
  }
  json["outputs"] = array_of(observation.outputs, [](const Output& output) {
    const auto* tensor = std::get_if<TensorInfo>(&output);
    return tensor != nullptr ? info_json(*tensor) : to_json(std::get<Value>(output));
  });
  add_changed(json, observation);
  if (!observation.written.empty()) json["written"] = observation.written;
  if (!observation.bumped.empty()) json["bumped"] = observation.bumped;
  if (!observation.cached.empty()) add_answer(json["cached"], observation.cached.front());
  if (!observation.digest.empty()) json["digest"] = observation.digest;
  if (!observation.library.empty()) json["library"] = observation.library;
  if (!observation.guards.empty()) json["guards"] = observation.guards;
  const auto bound = [](std::optional<int64_t> value) { return value ? Json(*value) : Json(nullptr); };
  for (const auto& [name, range] : observation.ranges)
    json["ranges"][name] = Json::array({bound(range.first), bound(range.second)});
  for (const Observation& resized : observation.resized) json["resized"].push_back(to_json(resized));
}

}  // namespace

Json to_json(const Value& value) {
  return std::visit(
      Overloaded{
          [](None) { return Json(nullptr); },
          [](double number) { return number_json(number); },
          [](Complex number) { return number_json(number); },
          [](const Values& items) { return array_of(items, [](const Value& item) { return to_json(item); }); },
          [](TensorRef ref) { return tagged("t", ref.index); },
          [](ResultRef ref) { return tagged("r", Json::array({ref.call, ref.output})); },
          [](Dtype dtype) { return tagged("dtype", name_of(dtype)); },
          [](const DeviceName& device) { return tagged("device", device.name); },
          [](Layout layout) { return tagged("layout", name_of(layout)); },
          [](Format format) { return tagged("memory_format", name_of(format)); },
          [](const auto& plain) { return Json(plain); },
      },
      value.variant);
}

Json to_json(const Sample& sample) {
  Json json = Json::object();
  if (!sample.id.empty()) json["id"] = sample.id;
  json["op"] = sample.op;
  if (sample.dtype) json["dtype"] = name_of(*sample.dtype);
  if (!sample.origin.empty()) json["origin"] = sample.origin;
  if (sample.backward) json["backward"] = true;
  if (sample.watch_writes) json["watch_writes"] = true;
  if (sample.watch_values) json["watch_values"] = true;
  if (sample.symbolic) json["symbolic"] = true;
  if (!sample.constants.empty()) json["constants"] = sample.constants;
  if (sample.converted) json["converted"] = true;
  if (sample.watch_versions) json["watch_versions"] = true;
  if (sample.settings != Settings()) json["settings"] = settings_json(sample.settings);
  json["tensors"] = array_of(sample.tensors, spec_json);
  if (!sample.before.empty()) json["before"] = array_of(sample.before, call_json);
  add_arguments(json, sample);
  if (!sample.after.empty()) json["after"] = array_of(sample.after, call_json);
  for (const std::vector<TensorSpec>& tensors : sample.resized) json["resized"].push_back(array_of(tensors, spec_json));
  return json;
}

Json to_json(const Program& program) {
  Json json = tagged("id", program.id);
  json["tensors"] = array_of(program.tensors, spec_json);
  json["calls"] = array_of(program.calls, call_json);
  if (program.symbolic) json["symbolic"] = true;
  if (!program.names.empty()) json["names"] = program.names;
  if (!program.constants.empty()) json["constants"] = program.constants;
  if (program.outputs) json["outputs"] = to_json(Value(*program.outputs));
  if (!program.guards.empty()) json["guards"] = program.guards;
  return json;
}

Json to_json(const Observation& observation) {
  Json json = Json::object();
  add_answer(json, observation);
  return json;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string encode(const Sample& sample) { return dump(to_json(sample)); }
std::string encode(const Program& program) { return dump(to_json(program)); }

std::string encode(const Observation& observation, const std::string& id) {
  Json json = tagged("id", id);
  add_answer(json, observation);
  return dump(json);
}

}  // namespace fakecheck
