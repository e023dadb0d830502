#include "fake/trace/frame.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/empty.h>

#include <set>

namespace fakecheck::fake {
namespace {

using c10::IValue;
using c10::TypeKind;

const c10::Type& required(const c10::Type& type) {
  return type.kind() == TypeKind::OptionalType ? *type.containedType(0) : type;
}

/// A symbolic number has no value, so its tensor is a fake one.
at::Tensor wrapped_number(const c10::Scalar& number) {
  at::Tensor tensor = number.isSymbolic() ? at::empty({}, number.type()) : c10::scalar_to_tensor(number);
  tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
  return tensor;
}

/// An earlier result that is no tensor, as an argument of `type`.
IValue converted(const IValue& value, const c10::Type& type) {
  if (value.isNone() && type.kind() == TypeKind::TensorType) return at::Tensor();
  if (!value.isScalar()) return value;
  switch (required(type).kind()) {
    case TypeKind::TensorType:
      return wrapped_number(value.toScalar());
    case TypeKind::IntType:
      return value.toScalar().toLong();
    case TypeKind::FloatType:
      return value.toScalar().toDouble();
    case TypeKind::BoolType:
      return value.toScalar().toBool();
    default:
      return value;
  }
}

}  // namespace

Frame::Frame(const Graph& graph, std::vector<IValue> inputs)
    : graph_(graph), values_(std::move(inputs)), starts_{0, values_.size()} {
  values_.reserve(values_.size() + 2 * graph.nodes.size());
  starts_.reserve(graph.nodes.size() + 2);
}

IValue& Frame::operator[](Ref ref) {
  TORCH_CHECK(has(ref), "there is no value ", graph_.name_of(ref));
  return values_[starts_[ref.node + 1] + ref.index];
}

IValue Frame::value_of(const Argument& argument, const c10::Type& type) {
  if (argument.ref) {
    const IValue& value = (*this)[*argument.ref];
    return value.isTensor() ? value : converted(value, type);
  }
  if (argument.items.empty()) return argument.literal;
  const c10::TypePtr element = required(type).containedType(0);
  c10::impl::GenericList list(element);
  list.reserve(argument.items.size());
  for (const Argument& item : argument.items) list.push_back(value_of(item, *element));
  const auto is_int = [](const IValue& item) { return item.isInt(); };
  if (element->kind() == TypeKind::SymIntType && std::all_of(list.begin(), list.end(), is_int))
    list.unsafeSetElementType(c10::IntType::get());
  return list;
}

void Frame::load(const Node& node, torch::jit::Stack& stack) {
  stack.clear();
  const std::vector<c10::Argument>& parameters = node.op.schema().arguments();
  for (size_t i = 0; i < node.args.size(); ++i) {
    const Argument& argument = node.args[i];
    if (!argument.ref && argument.items.empty()) {
      stack.push_back(argument.literal);
    } else {
      stack.push_back(value_of(argument, *parameters[i].real_type()));
    }
  }
}

std::span<IValue> Frame::store(torch::jit::Stack& stack) {
  const size_t start = values_.size();
  for (IValue& result : stack) {
    if (result.isList()) {
      each_output(result.toListRef(), [this](const IValue& item) { values_.push_back(item); });
    } else {
      values_.push_back(std::move(result));
    }
  }
  stack.clear();
  starts_.push_back(values_.size());
  return std::span(values_).subspan(start);
}

std::vector<c10::SmallVector<Ref, 2>> last_uses(const Graph& graph) {
  std::vector<c10::SmallVector<Ref, 2>> dying(graph.nodes.size());
  std::set<std::pair<int32_t, int32_t>> needed_later;
  const auto is_last = [&](Ref ref) {
    return ref.node != Ref::kInput && needed_later.emplace(ref.node, ref.index).second;
  };
  for (const Argument& output : graph.outputs) each_ref(output, is_last);
  for (size_t node = graph.nodes.size(); node-- > 0;) {
    for (const Argument& argument : graph.nodes[node].args) {
      each_ref(argument, [&](Ref ref) {
        if (is_last(ref)) dying[node].push_back(ref);
      });
    }
  }
  return dying;
}

}  // namespace fakecheck::fake
