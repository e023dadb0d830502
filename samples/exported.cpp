#include "samples/exported.h"

#include <unordered_map>

#include "samples/json_reading.h"
#include "samples/schema.h"

namespace fakecheck {
namespace {

using namespace json_reading;

constexpr int64_t kSchemaVersion = 8;

template <typename Value, size_t kCount>
Value numbered(const std::array<std::pair<int64_t, Value>, kCount>& table, const Json& json,
               std::string_view expected) {
  const auto* found = std::ranges::find(table, integer_from(json), &std::pair<int64_t, Value>::first);
  if (found == table.end()) reject(expected, json);
  return found->second;
}

Dtype exported_dtype(const Json& json) {
  using enum Dtype;
  constexpr auto kTable = std::to_array<std::pair<int64_t, Dtype>>(
      {{1, u8},        {2, i8},      {3, i16},         {4, i32},         {5, i64},        {6, f16},   {7, f32},
       {8, f64},       {9, c32},     {10, c64},        {11, c128},       {12, b8},        {13, bf16}, {28, u16},
       {29, f8e4m3fn}, {30, f8e5m2}, {31, f8e4m3fnuz}, {32, f8e5m2fnuz}, {33, f8e8m0fnu}, {34, u32},  {35, u64}});
  return numbered(kTable, json, "the number of a dtype");
}

Layout exported_layout(const Json& json) {
  using enum Layout;
  return numbered(std::to_array<std::pair<int64_t, Layout>>({{1, sparse_coo},
                                                             {2, sparse_csr},
                                                             {3, sparse_csc},
                                                             {4, sparse_bsr},
                                                             {5, sparse_bsc},
                                                             {6, mkldnn},
                                                             {7, strided}}),
                  json, "the number of a layout");
}

Format exported_format(const Json& json) {
  using enum Format;
  return numbered(std::to_array<std::pair<int64_t, Format>>(
                      {{1, contiguous}, {2, channels_last}, {3, channels_last_3d}, {4, preserve}}),
                  json, "the number of a memory format");
}

std::string exported_device(const Json& json) {
  const Json* index = find(json, "index");
  return text_from(member(json, "type")) + (index != nullptr ? fmt::format(":{}", count_from(*index)) : "");
}

double exported_float(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (json != "Infinity" && json != "-Infinity") reject("a number", json);
  return (json == "Infinity" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

/// A union is an object with one key.
std::pair<std::string, const Json&> alternative(const Json& json) {
  if (!json.is_object() || json.size() != 1) reject("an object with one key", json);
  return {json.begin().key(), json.front()};
}

/// A symbolic size counts at its hint.
Extent exported_extent(const Json& json) {
  const auto [key, value] = alternative(json);
  if (key == "as_int") return integer_from(value);
  const Json* hint = find(value, "hint");
  const bool rests_on_data =
      hint == nullptr || text_from(member(value, "expr_str")).find("Symbol('u") != std::string::npos;
  return rests_on_data ? Extent("unbacked") : Extent(integer_from(member(*hint, "as_int")));
}

TensorInfo exported_tensor(const Json& json) {
  const auto extents = list_of(exported_extent, limits::kRank, "rank");
  TensorInfo tensor{exported_dtype(member(json, "dtype")), extents(member(json, "sizes")),
                    extents(member(json, "strides")), exported_extent(member(json, "storage_offset")),
                    exported_device(member(json, "device"))};
  tensor.layout = exported_layout(member(json, "layout"));
  if (tensor.layout == Layout::strided && tensor.sizes.size() != tensor.strides.size())
    reject("as many strides as sizes", json);
  return tensor;
}

/// Python's functions on sizes become the ops of namespace `sym`.
std::string op_named(const std::string& target) {
  constexpr std::string_view kOps = "torch.ops.";
  if (target.starts_with(kOps))
    return canonical_op_name(target, {target.substr(kOps.size(), target.find('.', kOps.size()) - kOps.size())});
  static const std::unordered_map<std::string, std::string> kRenamed{
      {"sym_not", "not_"}, {"sym_int", "trunc"}, {"sym_float", "to_float"}, {"sym_max", "max"},
      {"sym_min", "min"},  {"sym_sqrt", "sqrt"}, {"_sym_sqrt", "sqrt"}};
  const std::string name = target.substr(target.rfind('.') + 1);
  if (const auto renamed = kRenamed.find(name); renamed != kRenamed.end()) return "sym::" + renamed->second;
  return target.starts_with("_operator.") || target.starts_with("math.") ? "sym::" + name : target;
}

class Reader {
 public:
  explicit Reader(const Json& module)
      : graph_(member(module, "graph")), specs_(member(member(module, "signature"), "input_specs")) {}

  Exported read() && {
    const Json& inputs = member(graph_, "inputs");
    if (!inputs.is_array() || !specs_.is_array() || inputs.size() != specs_.size())
      reject("a spec for each input", specs_);
    for (const bool users : {true, false}) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        if ((alternative(specs_[i]).first == "user_input") == users) add_input(inputs[i]);
      }
    }
    add_nodes(graph_);
    out_.program.outputs = list_of([this](const Json& json) { return argument(json); })(member(graph_, "outputs"));
    return std::move(out_);
  }

 private:
  static const Json& entry(const Json& graph, const char* table, const std::string& name) {
    return member(member(graph, table), name.c_str());
  }

  void add_input(const Json& json) {
    const auto [key, value] = alternative(json);
    if (key == "as_sym_int" && find(value, "as_name") != nullptr) {
      const std::string name = text_from(value["as_name"]);
      values_[name] = std::visit([](const auto& held) { return Value(held); },
                                 exported_extent(entry(graph_, "sym_int_values", name)));
    }
    if (key != "as_tensor") return;
    const std::string name = text_from(member(value, "name"));
    const Json& meta = entry(graph_, "tensor_values", name);
    const TensorInfo info = exported_tensor(meta);
    const auto number = [&](const Extent& extent) {
      const auto* known = std::get_if<int64_t>(&extent);
      if (known == nullptr || *known < 0 || info.layout != Layout::strided)
        reject(fmt::format("a strided tensor of known sizes for the input `{}`", name), meta);
      return *known;
    };
    TensorSpec spec{
        .dtype = info.dtype, .offset = number(info.offset), .device = info.device == "cpu" ? "" : info.device};
    std::ranges::transform(info.sizes, std::back_inserter(spec.sizes), number);
    std::ranges::transform(info.strides, std::back_inserter(spec.strides), number);
    values_[name] = TensorRef{out_.program.tensors.size()};
    out_.program.tensors.push_back(std::move(spec));
    out_.program.names.push_back(name);
    out_.input_symbols.push_back(list_of([](const Json& size) {
      return size.contains("as_expr") ? text_from(member(size["as_expr"], "expr_str")) : "";
    })(meta["sizes"]));
  }

  Value named(const Json& name) const {
    const auto found = values_.find(text_from(name));
    if (found == values_.end()) reject("the name of an input or of an earlier result", name);
    return found->second;
  }

  Value argument(const Json& json) const {
    const auto [key, value] = alternative(json);
    return converted(key, value);
  }

  Value converted(const std::string& key, const Json& value) const {
    if (key == "as_none") return {};
    if (key == "as_tensor") return named(member(value, "name"));
    if (key == "as_name") return named(value);
    if (key == "as_int") return integer_from(value);
    if (key == "as_float") return exported_float(value);
    if (key == "as_bool") return flag_from(value);
    if (key == "as_string") return text_from(value);
    if (key == "as_complex")
      return Complex(exported_float(member(value, "real")), exported_float(member(value, "imag")));
    if (key == "as_scalar_type") return exported_dtype(value);
    if (key == "as_layout") return exported_layout(value);
    if (key == "as_memory_format") return exported_format(value);
    if (key == "as_device") return DeviceName{exported_device(value)};
    if (key == "as_sym_int" || key == "as_sym_bool" || key == "as_sym_float" || key == "as_optional_tensor")
      return argument(value);
    if (!key.ends_with('s') || !value.is_array())
      throw BadInput(fmt::format("an argument of kind {:?} is not supported", key));
    return list_of([&](const Json& item) { return converted(key.substr(0, key.size() - 1), item); })(value);
  }

  /// Calls `visit` with the kind and the name of each value in a list of outputs.
  static void each_name(const Json& outputs, const std::function<void(const std::string&, const std::string&)>& visit) {
    if (!outputs.is_array()) reject("a list", outputs);
    for (const Json& output : outputs) {
      const auto [key, value] = alternative(output);
      if (key == "as_tensors" && value.is_array()) {
        for (const Json& item : value) visit("as_tensor", text_from(member(item, "name")));
      } else {
        const Json* name = value.is_object() ? find(value, key == "as_tensor" ? "name" : "as_name") : nullptr;
        visit(key, name != nullptr ? text_from(*name) : "");
      }
    }
  }

  /// A block under `no_grad` is a call of a graph, and has the same metadata without it.
  void inline_block(const Json& node) {
    const Json& inputs = member(node, "inputs");
    if (!inputs.is_array() || inputs.size() < 2) reject("a flag and a graph", inputs);
    const Json& inner = member(member(member(inputs[1], "arg"), "as_graph"), "graph");
    std::unordered_map<std::string, Value> parameters;
    size_t next = 2;
    each_name(member(inner, "inputs"), [&](const std::string& /*kind*/, const std::string& name) {
      if (next == inputs.size()) reject("an argument for each input of the graph", inputs);
      parameters[name] = argument(member(inputs[next++], "arg"));
    });
    std::swap(values_, parameters);
    add_nodes(inner);
    const Values results = list_of([this](const Json& json) { return argument(json); })(member(inner, "outputs"));
    std::swap(values_, parameters);
    next = 0;
    each_name(member(node, "outputs"), [&](const std::string& /*kind*/, const std::string& name) {
      values_[name] = next < results.size() ? results[next++] : Value();
    });
  }

  void add_call(const Json& graph, const Json& node, const std::string& target) {
    OpCall call{.op = op_named(target)};
    if (call.op.find("::") == std::string::npos || call.op.starts_with("higher_order::"))
      throw BadInput(fmt::format("there is no op {}", target));
    list_of([&](const Json& input) {
      Value value = argument(member(input, "arg"));
      if (call.op.starts_with("sym::")) return call.args.emplace_back(std::move(value));
      return call.kwargs.emplace_back(text_from(member(input, "name")), std::move(value)).second;
    })(member(node, "inputs"));
    auto& stored = out_.stored.emplace_back();
    const Json* own_name = find(node, "name");
    std::string node_name = own_name != nullptr ? text_from(*own_name) : "";
    each_name(member(node, "outputs"), [&](const std::string& kind, const std::string& name) {
      values_[name] = ResultRef{out_.program.calls.size(), stored.size()};
      if (node_name.empty()) node_name = name;
      std::optional<Output>& output = stored.emplace_back();
      if (kind == "as_tensor" && find(member(graph, "tensor_values"), name.c_str()) != nullptr)
        output = exported_tensor(entry(graph, "tensor_values", name));
      if (kind == "as_sym_int" && !name.empty())
        output = std::visit([](const auto& held) { return Value(held); },
                            exported_extent(entry(graph, "sym_int_values", name)));
    });
    out_.program.calls.push_back(std::move(call));
    out_.node_names.push_back(node_name);
  }

  void add_nodes(const Json& graph) {
    const Json& nodes = member(graph, "nodes");
    if (!nodes.is_array()) reject("a list of nodes", nodes);
    for (const Json& node : nodes) {
      const std::string target = text_from(member(node, "target"));
      if (target == "torch.ops.higher_order.wrap_with_set_grad_enabled") {
        inline_block(node);
      } else {
        add_call(graph, node, target);
      }
    }
  }

  const Json& graph_;
  const Json& specs_;
  std::unordered_map<std::string, Value> values_;
  Exported out_;
};

}  // namespace

Exported read_exported(std::string_view text) {
  const Json json = parse_json(text);
  const int64_t version = integer_from(member(member(json, "schema_version"), "major"));
  if (version != kSchemaVersion)
    throw BadInput(
        fmt::format("the export schema has version {}, and this fakecheck reads version {}", version, kSchemaVersion));
  return Reader(member(json, "graph_module")).read();
}

}  // namespace fakecheck
