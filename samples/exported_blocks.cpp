// Spells out the nodes of an archive that are no call of an op: higher-order ops, and those that are unknown.
#include "samples/exported_reader.h"

namespace fakecheck {
namespace {

using namespace json_reading;

const Json& graph_in(const Json& argument) { return member(member(argument, "as_graph"), "graph"); }

void append_flat(Values& all, const Value& value) {
  if (const Values* list = value.as<Values>()) {
    all.insert(all.end(), list->begin(), list->end());
  } else {
    all.push_back(value);
  }
}

Values joined(std::initializer_list<Values> lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace

Values ExportedReader::operands(std::span<const Json* const> inputs) const {
  Values flat;
  for (const Json* input : inputs) {
    const auto [key, items] = alternative(*input);
    if (key == "as_tuple" && items.is_array()) {
      for (const Json& item : items) flat.push_back(argument(item));
      continue;
    }
    append_flat(flat, argument(*input));
  }
  return flat;
}

Values ExportedReader::inlined(const Json& graph_argument, const Values& operands) {
  const Json& inner = graph_in(graph_argument);
  const auto names = names_in(member(inner, "inputs"));
  if (names.size() != operands.size())
    throw Unknown(fmt::format("its graph takes {} inputs, and it has {}", names.size(), operands.size()));
  std::unordered_map<std::string, Value> parameters;
  for (size_t i = 0; i < names.size(); ++i) parameters[names[i].second] = operands[i];
  std::swap(values_, parameters);
  add_nodes(inner);
  Values results;
  for (const Json& output : member(inner, "outputs")) append_flat(results, argument(output));
  std::swap(values_, parameters);
  return results;
}

/// `graph_argument` gave `b`, and says which of the values are tensors.
Values ExportedReader::either(const Values& a, const Values& b, const Json& graph_argument) {
  const auto kinds = names_in(member(graph_in(graph_argument), "outputs"));
  if (a.size() > b.size() || a.size() > kinds.size()) throw Unknown("its graphs differ in their number of outputs");
  Values results;
  for (size_t i = 0; i < a.size(); ++i) {
    results.push_back(kinds[i].first == "as_tensor" ? helper("sym::either", {a[i], b[i]})
                      : a[i] == b[i]                ? a[i]
                                                    : helper("sym::unbacked", {false}));
  }
  return results;
}

/// One step stands for all. Returns what is carried, and then the steps' other results, stacked.
Values ExportedReader::scanned(const Json& body, const Values& carried, const Values& rows, const Values& others) {
  if (rows.empty()) throw Unknown("it has nothing to step through");
  Values firsts;
  for (const Value& each : rows) firsts.push_back(helper("aten::select_copy.int", {each, int64_t{0}, int64_t{0}}));
  const Values step = inlined(body, joined({carried, firsts, others}));
  Values results = either(carried, step, body);
  for (size_t i = carried.size(); i < step.size(); ++i)
    results.push_back(step[i].is<None>() ? Value() : helper("sym::stacked", {step[i], rows.front()}));
  return results;
}

Values ExportedReader::block(const std::string& name, const Inputs& inputs) {
  const std::span<const Json* const> all(inputs);
  const auto list = [&](size_t position) { return operands(all.subspan(position, 1)); };
  const auto within = [&](ExportedBlocks blocks, size_t graph) {
    const Values given = operands(all.subspan(graph + 1));
    if (names_in(member(graph_in(*inputs[graph]), "inputs")).size() > given.size())
      reject("an argument for each input of the graph", *inputs[graph]);
    std::swap(blocks_, blocks);
    const auto restore = [&] { blocks_ = std::move(blocks); };
    try {
      Values results = inlined(*inputs[graph], given);
      restore();
      return results;
    } catch (const Unknown&) {
      restore();
      throw;
    }
  };
  if (name == "wrap_with_set_grad_enabled" && inputs.size() >= 2)
    return within({blocks_.autocasts, flag_from(member(*inputs[0], "as_bool"))}, /*graph=*/1);
  out_.has_blocks = true;
  if (name == "wrap_with_autocast" && inputs.size() >= 5) {
    const Json* dtype = find(*inputs[1], "as_scalar_type");
    ExportedBlocks blocks = blocks_;
    blocks.autocasts.push_back({text_from(member(*inputs[0], "as_string")),
                                dtype != nullptr ? std::optional(exported_dtype(*dtype)) : std::nullopt,
                                flag_from(member(*inputs[2], "as_bool"))});
    return within(std::move(blocks), /*graph=*/4);
  }
  if (name == "cond" && inputs.size() == 4) {
    const Values first = inlined(*inputs[1], list(3));
    return either(first, inlined(*inputs[2], list(3)), *inputs[2]);
  }
  if (name == "while_loop" && inputs.size() == 4) {
    inlined(*inputs[0], joined({list(2), list(3)}));
    return either(list(2), inlined(*inputs[1], joined({list(2), list(3)})), *inputs[1]);
  }
  if (name == "scan" && inputs.size() == 4) return scanned(*inputs[0], list(1), list(2), list(3));
  if (name == "map_impl" && inputs.size() == 3) return scanned(*inputs[0], {}, list(1), list(2));
  if (name == "invoke_subgraph" && inputs.size() >= 2) return inlined(*inputs[0], operands(all.subspan(2)));
  throw Unknown(fmt::format("the higher-order op {} is not supported", name));
}

Value ExportedReader::stored_size(const SizeFormula& formula, bool is_size) {
  if (formula.op.empty() && formula.symbol.empty()) return formula.integer;
  if (formula.op.empty()) {
    if (!symbols_.contains(formula.symbol)) symbols_[formula.symbol] = {helper("sym::unbacked", {is_size})};
    const Origin origin = symbols_.at(formula.symbol);
    return origin.dim ? helper("aten::sym_size.int", {origin.value, *origin.dim}) : origin.value;
  }
  Value result = stored_size(formula.operands.front(), is_size);
  for (const SizeFormula& operand : std::span(formula.operands).subspan(1))
    result = helper("sym::" + formula.op, {result, stored_size(operand, is_size)});
  return result;
}

Value ExportedReader::stored_size(const Json& size, bool is_size) {
  const auto [key, value] = alternative(size);
  if (key == "as_int") return integer_from(value);
  const std::optional<SizeFormula> formula = SizeFormula::parse(text_from(member(value, "expr_str")));
  return formula ? stored_size(*formula, is_size) : helper("sym::unbacked", {is_size});
}

void ExportedReader::add_stored(const Json& graph, const Json& node, const std::string& why) {
  helper("sym::unknown", {text_from(member(node, "target"))});
  out_.calls.back().unknown = why;
  out_.has_blocks = true;
  const size_t first = out_.calls.size();
  const auto sizes = [&](const Json& list) {
    return Value(list_of([&](const Json& size) { return stored_size(size, true); })(list));
  };
  for (const auto& [kind, name] : names_in(member(node, "outputs"))) {
    Value value;
    if (kind == "as_sym_int" && !name.empty())
      value = stored_size(entry(graph, "sym_int_values", name), /*is_size=*/false);
    if (kind == "as_tensor" && find(member(graph, "tensor_values"), name.c_str()) != nullptr) {
      const Json& meta = entry(graph, "tensor_values", name);
      const TensorInfo info = exported_tensor(meta);
      value = helper("aten::empty_strided", {sizes(meta["sizes"]), sizes(meta["strides"])});
      out_.program.calls.back().kwargs = {{"dtype", info.dtype}, {"device", DeviceName{info.device}}};
      out_.calls.back().name = name;
    }
    values_[name] = value;
  }
  for (ExportedCall& call : std::span(out_.calls).subspan(first)) call.makes_stored = true;
}

}  // namespace fakecheck
