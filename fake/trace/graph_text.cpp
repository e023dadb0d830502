// Graphs and metadata as text.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fake/dtypes.h"
#include "fake/trace/graph.h"

namespace fakecheck::fake {
namespace {

template <typename Items, typename Show>
std::string joined(const Items& items, std::string_view separator, const Show& show) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(show(item));
  return fmt::format("{}", fmt::join(texts, separator));
}

std::string literal_text(const c10::IValue& value, c10::TypeKind kind = c10::TypeKind::AnyType) {
  if (value.isTensor()) {
    const Suspend suspend;
    return value.toTensor().defined() ? literal_text(value.toTensor().item()) : "None";
  }
  if (value.isList())
    return "[" + joined(value.toListRef(), ", ", [](const c10::IValue& item) { return literal_text(item); }) + "]";
  if (value.isDouble()) return fmt::format("{:#}", value.toDouble());
  if (value.isString()) return fmt::format("{:?}", value.toStringRef());
  if (value.isInt() && kind == c10::TypeKind::ScalarTypeType) return std::string(short_name(value.toScalarType()));
  if (value.isInt() && kind == c10::TypeKind::LayoutType) return c10::str(value.toLayout());
  if (value.isInt() && kind == c10::TypeKind::MemoryFormatType) return c10::str(value.toMemoryFormat());
  return c10::str(value);
}

std::string argument_text(const Graph& graph, const Argument& argument, c10::TypeKind kind = c10::TypeKind::AnyType) {
  if (argument.ref) return graph.name_of(*argument.ref);
  if (argument.items.empty()) return literal_text(argument.literal, kind);
  return "[" + joined(argument.items, ", ", [&](const Argument& item) { return argument_text(graph, item); }) + "]";
}

}  // namespace

Meta meta_of(const c10::IValue& value) {
  if (!value.isTensor()) return value;
  return value.toTensor().defined() ? Meta(TensorMeta::of(value.toTensor())) : Meta(c10::IValue());
}

std::string describe(const Meta& meta) {
  const auto* tensor = std::get_if<TensorMeta>(&meta);
  return tensor != nullptr ? tensor->str() : literal_text(std::get<c10::IValue>(meta));
}

std::string Graph::name_of(Ref ref) const {
  if (ref.node == Ref::kInput) return inputs.at(ref.index).name;
  const Node& node = nodes.at(ref.node);
  const std::string name = "%" + (node.name.empty() ? std::to_string(ref.node) : node.name);
  return ref.index > 0 || node.outputs.size() > 1 ? fmt::format("{}[{}]", name, ref.index) : name;
}

std::string Graph::call_text(size_t node) const {
  const Node& call = nodes.at(node);
  std::vector<std::string> texts;
  bool named = false;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const c10::Argument& parameter = call.op.schema().arguments()[i];
    const auto optional = parameter.real_type()->cast<c10::OptionalType>();
    const c10::TypeKind kind = (optional ? optional->getElementType() : parameter.real_type())->kind();
    const std::string text = argument_text(*this, call.args[i], kind);
    const bool is_default = parameter.default_value() && literal_text(*parameter.default_value(), kind) == text;
    named = named || is_default || parameter.kwarg_only();
    if (!is_default) texts.push_back(named ? parameter.name() + "=" + text : text);
  }
  return fmt::format("%{} = {}({})", call.name.empty() ? std::to_string(node) : call.name,
                     c10::toString(call.op.operator_name()), fmt::join(texts, ", "));
}

std::string Graph::str() const {
  constexpr std::array kRoles{"input", "parameter", "constant"};
  std::string text;
  for (const GraphInput& input : inputs)
    text += fmt::format("{} {}: {}\n", kRoles.at(static_cast<size_t>(input.role)), input.name, input.meta.str());
  for (size_t i = 0; i < nodes.size(); ++i) {
    text += call_text(i) + (nodes[i].outputs.empty() ? "" : ": ") +
            joined(nodes[i].outputs, ", ", [](const Meta& meta) { return describe(meta); }) + "\n";
  }
  text +=
      "return " + joined(outputs, ", ", [this](const Argument& output) { return argument_text(*this, output); }) + "\n";
  for (const std::string& guard : shape_env ? shape_env->guards() : std::vector<std::string>())
    text += "guard " + guard + "\n";
  return text;
}

}  // namespace fakecheck::fake
