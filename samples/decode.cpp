#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "samples/codec.h"
#include "samples/json_reading.h"
#include "samples/schema.h"
#include "samples/sparse.h"
#include "support/bad_input.h"
#include "support/limits.h"

namespace fakecheck {

using namespace json_reading;

namespace {

template <typename Enum>
Enum enum_from(const Json& json, Enum last, std::string_view expected) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == text_from(json)) return static_cast<Enum>(i);
  }
  reject(expected, json);
}

Layout layout_from(const Json& json) { return enum_from(json, Layout::jagged, "a layout such as \"strided\""); }

double real_from(const Json& json) {
  if (json.is_number()) return json.get<double>();
  const Json& name = json.is_object() ? member(json, "float") : json;
  if (name == "inf") return std::numeric_limits<double>::infinity();
  if (name == "-inf") return -std::numeric_limits<double>::infinity();
  if (name == "nan") return std::numeric_limits<double>::quiet_NaN();
  reject("a number", json);
}

Complex complex_from(const Json& json) {
  if (!json.is_array() || json.size() != 2) reject("[real, imaginary]", json);
  return {real_from(json[0]), real_from(json[1])};
}

Number number_from(const Json& json) {
  if (json.is_boolean()) return int64_t{json.get<bool>() ? 1 : 0};
  if (json.is_number_integer()) return json.get<int64_t>();  // a large u64 keeps its bits
  if (json.is_object() && json.contains("complex")) return complex_from(json["complex"]);
  return real_from(json);
}

Value tagged_value_from(const Json& json) {
  const std::string tag = json.size() == 1 ? json.begin().key() : "";
  if (tag == "t") return TensorRef{position_from(json.front())};
  if (tag == "dtype") return dtype_from(json.front());
  if (tag == "device") return DeviceName{text_from(json.front())};
  if (tag == "layout") return layout_from(json.front());
  if (tag == "memory_format")
    return enum_from(json.front(), Format::channels_last_3d, "a memory format such as \"contiguous\"");
  if (tag == "float") return real_from(json);
  if (tag == "complex") return complex_from(json.front());
  if (tag == "r" && json.front().is_array() && json.front().size() == 2) {
    return ResultRef{position_from(json.front()[0]), position_from(json.front()[1])};
  }
  reject("an argument", json);
}

void read_history(const Json& json, TensorSpec& tensor) {
  read(json, "view", tensor.view, flag_from);
  read(json, "unbacked", tensor.unbacked, list_of(count_from, limits::kRank, "rank"));
  if (tensor.view && !tensor.is_ordinary()) reject("a strided tensor without lazy bits where \"view\" is set", json);
  if (tensor.unbacked.empty()) return;
  if (std::ranges::max(tensor.unbacked) >= std::ssize(tensor.sizes))
    reject("\"unbacked\" dimensions that the tensor has", json);
  const bool is_fresh = tensor.offset == 0 && !tensor.storage && !tensor.view && !tensor.requires_grad;
  if (!tensor.is_ordinary() || !is_fresh || tensor.strides != row_major_strides(tensor.sizes))
    reject("a contiguous tensor with memory of its own and no history where \"unbacked\" is set", json);
}

TensorSpec spec_from(const Json& json) {
  const auto shape_from = list_of(count_from, limits::kRank, "rank");
  TensorSpec tensor{.dtype = dtype_from(member(json, "dtype")), .sizes = shape_from(member(json, "sizes"))};
  const Json* strides = find(json, "strides");
  tensor.strides = strides != nullptr ? shape_from(*strides) : row_major_strides(tensor.sizes);
  if (tensor.strides.size() != tensor.sizes.size()) reject("as many strides as sizes", json);
  read(json, "offset", tensor.offset, count_from);
  read(json, "storage", tensor.storage, position_from);
  read(json, "storage_size", tensor.storage_size, count_from);
  read(json, "data", tensor.data, list_of(number_from, limits::kLineBytes));
  read(json, "conj", tensor.conj, flag_from);
  read(json, "neg", tensor.neg, flag_from);
  read(json, "requires_grad", tensor.requires_grad, flag_from);
  read(json, "scale", tensor.quantization.scale, real_from);
  read(json, "zero_point", tensor.quantization.zero_point, integer_from);
  read(json, "axis", tensor.quantization.axis, count_from);
  read(json, "layout", tensor.layout, layout_from);
  read(json, "parts", tensor.parts, list_of(spec_from));
  read(json, "coalesced", tensor.coalesced, flag_from);
  if (tensor.quantization.axis >= std::ssize(tensor.sizes)) reject("an \"axis\" that the tensor has", json);
  const auto is_part = [](const TensorSpec& part) {
    return part.layout == Layout::strided && !part.sizes.empty() && !part.storage;
  };
  if (tensor.parts.size() != count_parts(tensor.layout) || tensor.parts.empty() != (tensor.layout == Layout::strided) ||
      !std::ranges::all_of(tensor.parts, is_part)) {
    reject("a strided tensor, or a sparse one with the \"parts\" of its layout", json);
  }
  read(json, "device", tensor.device, text_from);
  if (tensor.conj && !is_complex(tensor.dtype)) reject("a complex dtype where \"conj\" is set", json);
  if (tensor.storage_size && *tensor.storage_size < tensor.extent())
    reject("a \"storage_size\" that holds the tensor", json);
  if (!tensor.data.empty() && std::ssize(tensor.data) < tensor.extent()) reject("\"data\" for the whole storage", json);
  read_history(json, tensor);
  return tensor;
}

std::vector<TensorSpec> specs_from(const Json& list) {
  std::vector<TensorSpec> tensors = list_of(spec_from)(list);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].storage == i) tensors[i].storage.reset();
    if (tensors[i].storage > i) throw BadInput(fmt::format("tensor {} can share only an earlier tensor's memory", i));
  }
  return tensors;
}

std::vector<TensorSpec> tensors_from(const Json& record) {
  const Json* list = find(record, "tensors");
  return list != nullptr ? specs_from(*list) : std::vector<TensorSpec>();
}

void require_resolvable(const Value& value, size_t tensors, size_t earlier_calls) {
  if (const auto* ref = value.as<TensorRef>(); ref != nullptr && ref->index >= tensors) {
    throw BadInput(fmt::format("an argument names tensor {}, but there are {}", ref->index, tensors));
  }
  if (const auto* ref = value.as<ResultRef>(); ref != nullptr && ref->call >= earlier_calls) {
    throw BadInput(fmt::format("an argument names call {}, which is not an earlier one", ref->call));
  }
  if (const auto* items = value.as<Values>()) {
    for (const Value& item : *items) require_resolvable(item, tensors, earlier_calls);
  }
}

OpCall call_from(const Json& json, size_t tensors, size_t earlier_calls) {
  OpCall call{.op = canonical_op_name(text_from(member(json, "op")))};
  read(json, "args", call.args, list_of(value_from));
  if (const Json* kwargs = find(json, "kwargs")) {
    if (!kwargs->is_object()) reject("an object for \"kwargs\"", *kwargs);
    for (const auto& item : kwargs->items()) call.kwargs.emplace_back(item.key(), value_from(item.value()));
  }
  for (const Value& value : call.args) require_resolvable(value, tensors, earlier_calls);
  for (const auto& [name, value] : call.kwargs) require_resolvable(value, tensors, earlier_calls);
  return call;
}

/// A setting that is not known can't be ignored, as the call would then be another.
Settings settings_from(const Json& json) {
  if (!json.is_object()) reject("an object for \"settings\"", json);
  const auto floating_from = [](const Json& name) {
    const Dtype dtype = dtype_from(name);
    if (!is_floating(dtype) || size_in_bytes(dtype) < 2) reject("f16, bf16, f32 or f64", name);
    return dtype;
  };
  constexpr std::array kNames{"autocast",      "default_dtype", "inference_mode", "no_grad",
                              "deterministic", "mkldnn",        "cudnn"};
  for (const auto& item : json.items()) {
    if (std::ranges::count(kNames, item.key()) == 0)
      reject(fmt::format("one of the settings {}", fmt::join(kNames, ", ")), item.key());
  }
  Settings settings;
  read(json, "autocast", settings.autocast, floating_from);
  read(json, "default_dtype", settings.default_dtype, floating_from);
  read(json, "inference_mode", settings.inference_mode, flag_from);
  read(json, "no_grad", settings.no_grad, flag_from);
  read(json, "deterministic", settings.deterministic, flag_from);
  read(json, "mkldnn", settings.mkldnn, flag_from);
  read(json, "cudnn", settings.cudnn, flag_from);
  return settings;
}

Extent extent_from(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  return integer_from(json);
}

void read_special(const Json& json, TensorInfo& tensor) {
  read(json, "layout", tensor.layout, layout_from);
  if (json.contains("nnz")) {
    SparseInfo& sparse = tensor.sparse.emplace();
    read(json, "sparse_dim", sparse.sparse_dim, integer_from);
    read(json, "dense_dim", sparse.dense_dim, integer_from);
    read(json, "block", sparse.block, list_of(count_from));
    read(json, "index_dtype", sparse.index_dtype, dtype_from);
    read(json, "nnz", sparse.nnz, extent_from);
    read(json, "coalesced", sparse.coalesced, flag_from);
  }
  if (json.contains("qscheme")) {
    QuantizedInfo& quantized = tensor.quantized.emplace(QuantizedInfo{text_from(json["qscheme"])});
    read(json, "scale", quantized.scale, real_from);
    read(json, "zero_point", quantized.zero_point, integer_from);
    read(json, "axis", quantized.axis, integer_from);
  }
}

TensorInfo info_from(const Json& json) {
  TensorInfo tensor{.dtype = dtype_from(member(json, "dtype")), .sizes = list_of(extent_from)(member(json, "sizes"))};
  read(json, "strides", tensor.strides, list_of(extent_from));
  read(json, "offset", tensor.offset, extent_from);
  read(json, "device", tensor.device, text_from);
  read(json, "conj", tensor.conj, flag_from);
  read(json, "neg", tensor.neg, flag_from);
  read(json, "storage", tensor.storage, count_from);
  read(json, "is", tensor.is, count_from);
  read_special(json, tensor);
  return tensor;
}

std::map<size_t, TensorInfo> changed_from(const Json& json) {
  std::map<size_t, TensorInfo> changed;
  for (const auto& item : json.items()) {
    size_t input = 0;
    const std::string& key = item.key();
    if (std::from_chars(key.data(), key.data() + key.size(), input).ec != std::errc())
      reject("a tensor's position", key);
    changed[input] = info_from(item.value());
  }
  return changed;
}

Output output_from(const Json& json) {
  if (json.is_object() && json.contains("sizes")) return info_from(json);
  return value_from(json);
}

SymbolRange range_from(const Json& json) {
  if (!json.is_array() || json.size() != 2) reject("[lowest, highest]", json);
  const auto bound = [](const Json& item) { return item.is_null() ? std::nullopt : std::optional(integer_from(item)); };
  return {bound(json[0]), bound(json[1])};
}

std::string id_from(const Json& json) { return json.is_number_integer() ? json.dump() : text_from(json); }

void require_shallow(std::string_view text) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string && c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if ((c == '[' || c == '{') && ++depth > limits::kNesting) {
      throw BadInput(fmt::format("the JSON is over the limit on nesting, {} levels", limits::kNesting));
    }
  }
}

}  // namespace

Value value_from(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (is_beyond_int64(json)) return json.get<uint64_t>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) return list_of(value_from)(json);
  return tagged_value_from(json);
}

void require_known_version(const Json& json) {
  const Json* version = find(json, "version");
  if (version != nullptr && count_from(*version) > kFormatVersion) {
    throw BadInput(fmt::format("this is format version {}, and this fakecheck reads up to version {}",
                               count_from(*version), kFormatVersion));
  }
}

Sample sample_from(const Json& json) {
  Sample sample;
  sample.tensors = tensors_from(json);
  size_t earlier = 0;
  const auto next_call = [&](const Json& call) { return call_from(call, sample.tensors.size(), earlier++); };
  read(json, "before", sample.before, list_of(next_call));
  static_cast<OpCall&>(sample) = next_call(json);
  read(json, "after", sample.after, list_of(next_call));
  read(json, "settings", sample.settings, settings_from);
  read(json, "converted", sample.converted, flag_from);
  read(json, "watch_versions", sample.watch_versions, flag_from);
  read(json, "id", sample.id, id_from);
  read(json, "dtype", sample.dtype, dtype_from);
  read(json, "origin", sample.origin, text_from);
  read(json, "backward", sample.backward, flag_from);
  read(json, "watch_writes", sample.watch_writes, flag_from);
  read(json, "watch_values", sample.watch_values, flag_from);
  read(json, "symbolic", sample.symbolic, flag_from);
  read(json, "constants", sample.constants, list_of(position_from));
  for (const size_t position : sample.constants) require_resolvable(TensorRef{position}, sample.tensors.size(), 0);
  read(json, "resized", sample.resized, list_of([&](const Json& list) {
         std::vector<TensorSpec> tensors = specs_from(list);
         if (tensors.size() != sample.tensors.size()) reject("as many resized tensors as the sample has", list);
         return tensors;
       }));
  return sample;
}

Record record_from(const Json& json, const std::string& default_id) {
  require_known_version(json);
  std::string id = default_id;
  read(json, "id", id, id_from);
  const Json* calls = find(json, "calls");
  if (calls == nullptr) {
    Sample sample = sample_from(json);
    sample.id = id;
    return sample;
  }
  Program program{id, tensors_from(json)};
  size_t earlier = 0;
  program.calls = list_of([&](const Json& call) { return call_from(call, program.tensors.size(), earlier++); })(*calls);
  read(json, "symbolic", program.symbolic, flag_from);
  read(json, "names", program.names, list_of(text_from));
  read(json, "constants", program.constants, list_of(position_from));
  read(json, "outputs", program.outputs, list_of(value_from));
  read(json, "guards", program.guards, list_of(text_from));
  if (!program.names.empty() && program.names.size() != program.tensors.size())
    reject("a name for each tensor", json["names"]);
  for (const size_t position : program.constants) require_resolvable(TensorRef{position}, program.tensors.size(), 0);
  require_resolvable(program.outputs.value_or(Values()), program.tensors.size(), program.calls.size());
  return program;
}

Observation observation_from(const Json& json) {
  if (const Json* text = find(json, "error")) {
    Observation error = Observation::error(text_from(*text));
    read(json, "changed", error.changed, changed_from);
    return error;
  }
  if (const Json* text = find(json, "refused")) return Observation::refused(text_from(*text));
  if (const Json* text = find(json, "crash")) return Observation::crash(text_from(*text));
  Observation observation{.outputs = list_of(output_from)(member(json, "outputs"))};
  read(json, "written", observation.written, list_of(position_from));
  read(json, "bumped", observation.bumped, list_of(position_from));
  if (const Json* cached = find(json, "cached")) observation.cached.push_back(observation_from(*cached));
  read(json, "digest", observation.digest, text_from);
  read(json, "library", observation.library, text_from);
  read(json, "guards", observation.guards, list_of(text_from));
  read(json, "resized", observation.resized, list_of(observation_from));
  if (const Json* ranges = find(json, "ranges")) {
    for (const auto& item : ranges->items()) observation.ranges[item.key()] = range_from(item.value());
  }
  read(json, "changed", observation.changed, changed_from);
  return observation;
}

Json parse_json(std::string_view text) {
  require_shallow(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw BadInput(fmt::format("not JSON: {}", message.substr(message.find(']') + 2)));
  }
}

Record decode_record(std::string_view line, const std::string& default_id) {
  return record_from(parse_json(line), default_id);
}
std::vector<Record> decode_request(std::string_view line) {
  const Json json = parse_json(line);
  const auto record = [](const Json& item) { return record_from(item, ""); };
  return json.contains("batch") ? list_of(record)(json["batch"]) : std::vector{record(json)};
}

Observation decode_observation(std::string_view line) { return observation_from(parse_json(line)); }

}  // namespace fakecheck
