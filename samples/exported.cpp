#include "samples/exported_reader.h"

namespace fakecheck {
namespace {

using namespace json_reading;

constexpr int64_t kSchemaVersion = 8;
constexpr std::string_view kHigherOrder = "torch.ops.higher_order.";

std::span<const Json> items_of(const Json& list) {
  if (!list.is_array()) reject("a list", list);
  return list.get_ref<const Json::array_t&>();
}

}  // namespace

ExportedReader::ExportedReader(const Json& module, const std::function<bool(const std::string&)>& has_op)
    : graph_(member(module, "graph")), specs_(member(member(module, "signature"), "input_specs")), has_op_(has_op) {}

Exported ExportedReader::read() && try {
  const std::span<const Json> inputs = items_of(member(graph_, "inputs"));
  if (inputs.size() != items_of(specs_).size()) reject("a spec for each input", specs_);
  for (const bool users : {true, false}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if ((alternative(specs_[i]).first == "user_input") == users) add_input(inputs[i]);
    }
    if (users) out_.user_inputs = out_.program.tensors.size();
  }
  add_nodes(graph_);
  out_.program.outputs = list_of([this](const Json& json) { return argument(json); })(member(graph_, "outputs"));
  return std::move(out_);
} catch (const Unknown& error) {
  throw BadInput(error.what());
}

const Json& ExportedReader::entry(const Json& graph, const char* table, const std::string& name) {
  return member(member(graph, table), name.c_str());
}

std::vector<std::pair<std::string, std::string>> ExportedReader::names_in(const Json& outputs) {
  std::vector<std::pair<std::string, std::string>> names;
  for (const Json& output : items_of(outputs)) {
    const auto [key, value] = alternative(output);
    if (key == "as_tensors") {
      for (const Json& item : items_of(value)) names.emplace_back("as_tensor", text_from(member(item, "name")));
    } else {
      const Json* name = value.is_object() ? find(value, value.contains("name") ? "name" : "as_name") : nullptr;
      names.emplace_back(key, name != nullptr ? text_from(*name) : "");
    }
  }
  return names;
}

void ExportedReader::add_input(const Json& json) {
  const auto [key, value] = alternative(json);
  if (key == "as_sym_int" && find(value, "as_name") != nullptr) {
    const std::string name = text_from(value["as_name"]);
    values_[name] = std::visit([](const auto& held) { return Value(held); },
                               exported_extent(entry(graph_, "sym_int_values", name)));
  }
  if (key == "as_token") values_[text_from(member(value, "name"))] = Value();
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
  spec.requires_grad = meta.contains("requires_grad") && flag_from(meta["requires_grad"]) &&
                       (is_floating(spec.dtype) || is_complex(spec.dtype));
  values_[name] = TensorRef{out_.program.tensors.size()};
  note_symbols(meta["sizes"], values_[name], /*is_tensor=*/true);
  out_.program.tensors.push_back(std::move(spec));
  out_.program.names.push_back(name);
  out_.input_symbols.push_back(list_of([](const Json& size) {
    return size.contains("as_expr") ? text_from(member(size["as_expr"], "expr_str")) : "";
  })(meta["sizes"]));
}

void ExportedReader::note_symbols(const Json& sizes, const Value& value, bool is_tensor) {
  int64_t dim = 0;
  for (const Json& size : items_of(sizes)) {
    const Json* expr = find(size, "as_expr");
    const auto formula = expr != nullptr ? SizeFormula::parse(text_from(member(*expr, "expr_str"))) : std::nullopt;
    if (formula && !formula->symbol.empty())
      symbols_.emplace(formula->symbol, Origin{value, is_tensor ? std::optional(dim) : std::nullopt});
    ++dim;
  }
}

Value ExportedReader::argument(const Json& json) const {
  const auto [key, value] = alternative(json);
  return converted(key, value);
}

Value ExportedReader::converted(const std::string& key, const Json& value) const {
  const auto named = [&](const Json& name) {
    const auto found = values_.find(text_from(name));
    if (found == values_.end()) reject("the name of an input or of an earlier result", name);
    return found->second;
  };
  if (key == "as_none" || key == "as_token") return {};
  if (key == "as_tensor") return named(member(value, "name"));
  if (key == "as_name") return named(value);
  if (key == "as_int") return integer_from(value);
  if (key == "as_float") return exported_float(value);
  if (key == "as_bool") return flag_from(value);
  if (key == "as_string") return text_from(value);
  if (key == "as_complex") return Complex(exported_float(member(value, "real")), exported_float(member(value, "imag")));
  if (key == "as_scalar_type") return exported_dtype(value);
  if (key == "as_layout") return exported_layout(value);
  if (key == "as_memory_format") return exported_format(value);
  if (key == "as_device") return DeviceName{exported_device(value)};
  if (key == "as_sym_int" || key == "as_sym_bool" || key == "as_sym_float" || key == "as_optional_tensor")
    return argument(value);
  if (!key.ends_with('s') || !value.is_array())
    throw Unknown(fmt::format("an argument of kind {:?} is not supported", key));
  return list_of([&](const Json& item) { return converted(key.substr(0, key.size() - 1), item); })(value);
}

Value ExportedReader::helper(const std::string& op, Values args) {
  out_.program.calls.push_back({op, std::move(args)});
  out_.calls.push_back({.blocks = {.grad_mode = blocks_.grad_mode}});
  return ResultRef{out_.calls.size() - 1, 0};
}

void ExportedReader::bind(const Json& graph, const Json& node, const Values& results, size_t first_call) {
  size_t next = 0;
  for (const auto& [kind, name] : names_in(member(node, "outputs"))) {
    const Value& value = values_[name] = next < results.size() ? results[next] : Value();
    ++next;
    std::optional<Output> stored;
    if (kind == "as_tensor" && find(member(graph, "tensor_values"), name.c_str()) != nullptr) {
      const Json& meta = entry(graph, "tensor_values", name);
      stored = exported_tensor(meta);
      note_symbols(meta["sizes"], value, /*is_tensor=*/true);
    } else if (kind == "as_sym_int" && !name.empty()) {
      const Json& meta = entry(graph, "sym_int_values", name);
      stored = std::visit([](const auto& held) { return Value(held); }, exported_extent(meta));
      note_symbols(Json::array({meta}), value, /*is_tensor=*/false);
    }
    const auto* result = value.as<ResultRef>();
    if (result == nullptr || result->call < first_call) continue;
    ExportedCall& call = out_.calls[result->call];
    if (call.name.empty()) call.name = name;
    call.stored.resize(std::max(call.stored.size(), result->output + 1));
    call.stored[result->output] = std::move(stored);
  }
}

void ExportedReader::add_call(const Json& graph, const Json& node, const std::string& target,
                              std::span<const Json> inputs) {
  const size_t first = out_.calls.size();
  const auto outputs = names_in(member(node, "outputs"));
  OpCall call{.op = op_named(target)};
  // On integers, Python's `&` and `|` work on the bits.
  if ((call.op == "sym::and_" || call.op == "sym::or_") && !outputs.empty() && outputs.front().first == "as_sym_int")
    call.op = call.op == "sym::and_" ? "sym::bitwise_and" : "sym::bitwise_or";
  for (const Json& input : inputs) {
    Value value = argument(member(input, "arg"));
    if (const std::string name = text_from(member(input, "name")); name.empty() || call.op.starts_with("sym::")) {
      call.args.push_back(std::move(value));
    } else {
      call.kwargs.emplace_back(name, std::move(value));
    }
  }
  if (const Values& args = call.args; call.op == "sym::ite" && args.size() == 3) {
    const Value difference = helper("sym::sub", {args[1], args[2]});
    return bind(graph, node, {helper("sym::add", {args[2], helper("sym::if_true", {args[0], difference})})}, first);
  }
  if (!has_op_(call.op)) throw Unknown(fmt::format("there is no op {}", call.op));
  out_.program.calls.push_back(std::move(call));
  const Json* own_name = find(node, "name");
  out_.calls.push_back({.name = own_name != nullptr ? text_from(*own_name) : "", .blocks = blocks_});
  // An op with an effect passes a token on before its results.
  Values results(inputs.size() < member(node, "inputs").size() ? 1 : 0);
  for (size_t i = 0; results.size() < outputs.size(); ++i) results.emplace_back(ResultRef{first, i});
  bind(graph, node, results, first);
}

void ExportedReader::add_nodes(const Json& graph) {
  for (const Json& node : items_of(member(graph, "nodes"))) {
    const std::string target = text_from(member(node, "target"));
    const std::span<const Json> inputs = items_of(member(node, "inputs"));
    const size_t first = out_.calls.size();
    try {
      if (!target.starts_with(kHigherOrder)) {
        add_call(graph, node, target, inputs);
      } else if (target.ends_with(".with_effects") && inputs.size() >= 2) {
        add_call(graph, node, text_from(member(member(inputs[1], "arg"), "as_operator")), inputs.subspan(2));
      } else {
        Inputs arguments;
        for (const Json& input : inputs) arguments.push_back(&member(input, "arg"));
        bind(graph, node, block(target.substr(kHigherOrder.size()), arguments), first);
      }
    } catch (const Unknown& unknown) {
      add_stored(graph, node, unknown.what());
    }
  }
}

Exported read_exported(std::string_view text, const std::function<bool(const std::string&)>& has_op) {
  const Json json = parse_json(text);
  const int64_t version = integer_from(member(member(json, "schema_version"), "major"));
  if (version != kSchemaVersion)
    throw BadInput(
        fmt::format("the export schema has version {}, and this fakecheck reads version {}", version, kSchemaVersion));
  return ExportedReader(member(json, "graph_module"), has_op).read();
}

}  // namespace fakecheck
