#include "fake/trace/builder.h"

#include "fake/symbolic/node.h"
#include "fake/trace/frame.h"
#include "fake/trace/scalar_ops.h"

namespace fakecheck::fake {

using symbolic::Expr;
using symbolic::Kind;

void Builder::offer(Expr expr, const char* op, Ref tensor, std::optional<int64_t> dim) {
  if (can_compute(expr)) return;
  std::vector<Argument> args{{.ref = tensor}};
  if (dim) args.push_back({*dim});
  offered_.push_back(add_call(op, std::move(args), c10::IValue(c10::SymInt(to_node(env_, expr)))).node);
}

Ref Builder::add_input(GraphInput input) {
  const Ref ref{Ref::kInput, static_cast<int32_t>(graph_.inputs.size())};
  const TensorMeta meta = graph_.inputs.emplace_back(std::move(input)).meta;
  for (int64_t d = 0; d < std::ssize(meta.sizes); ++d)
    offer(expr_of(env_, meta.sizes[d]), "aten::sym_size.int", ref, d);
  for (int64_t d = 0; d < std::ssize(meta.strides); ++d)
    offer(expr_of(env_, meta.strides[d]), "aten::sym_stride.int", ref, d);
  offer(expr_of(env_, meta.offset), "aten::sym_storage_offset", ref, std::nullopt);
  return ref;
}

Ref Builder::add_node(const c10::OperatorHandle& op, std::vector<Argument> args, std::vector<Meta> outputs) {
  const auto node = static_cast<int32_t>(graph_.nodes.size());
  graph_.nodes.push_back({op, std::move(args), outputs});
  for (int32_t index = 0; index < std::ssize(outputs); ++index) {
    if (const auto* tensor = std::get_if<TensorMeta>(&outputs[index])) {
      for (int64_t d = 0; d < std::ssize(tensor->sizes); ++d)
        offer(expr_of(env_, tensor->sizes[d]), "aten::sym_size.int", {node, index}, d);
    } else if (const auto& value = std::get<c10::IValue>(outputs[index]);
               value.isScalar() && value.toScalar().isSymbolic()) {
      known_.emplace(expr_of(env_, value.toScalar()), Ref{node, index});
    }
  }
  return {node, 0};
}

Ref Builder::add_call(const std::string& op, std::vector<Argument> args, const Meta& output) {
  const size_t dot = op.find('.');
  const c10::OperatorHandle handle = c10::Dispatcher::singleton().findSchemaOrThrow(
      op.substr(0, dot).c_str(), dot == std::string::npos ? "" : op.substr(dot + 1).c_str());
  const std::vector<c10::Argument>& parameters = handle.schema().arguments();
  while (args.size() < parameters.size())
    args.push_back({parameters[args.size()].default_value().value_or(c10::IValue())});
  return add_node(handle, std::move(args), std::vector<Meta>(handle.schema().returns().size(), output));
}

bool Builder::can_compute(Expr expr) const {
  return known_.contains(expr) ||
         (expr->kind != Kind::kSymbol &&
          std::ranges::all_of(expr->operands, [this](Expr part) { return can_compute(part); }));
}

Argument Builder::apply(Kind kind, std::vector<Argument> args, Expr result) {
  return {.ref = add_call(scalar_op_for(kind), std::move(args), c10::IValue(to_scalar(env_, result)))};
}

Argument Builder::compute(Expr expr) {
  if (expr->is_constant()) return {to_scalar(env_, expr)};
  if (const auto known = known_.find(expr); known != known_.end()) return {.ref = known->second};
  if (expr->kind == Kind::kSymbol) {
    if (!expr->hint) throw UnsupportedOp("no call in the graph gives the value of " + env_.text(expr));
    return {symbolic::scalar_from(expr->type, env_.specialise(expr))};
  }
  if (expr->kind != Kind::kSum && expr->kind != Kind::kProduct) {
    std::vector<Argument> args;
    for (Expr operand : expr->operands) args.push_back(compute(operand));
    return apply(expr->kind, std::move(args), expr);
  }
  using Value = std::pair<Argument, Expr>;
  const auto combine = [this](Kind kind, const Value& a, const Value& b) -> Value {
    Expr result = env_.algebra.apply(kind, a.second, b.second);
    return {apply(kind, {a.first, b.first}, result), result};
  };
  const auto constant = [this](int64_t value) { return Value({value}, env_.algebra.integer(value)); };
  Value total;
  for (size_t i = 0; i < expr->operands.size(); ++i) {
    Value term(compute(expr->operands[i]), expr->operands[i]);
    if (expr->kind == Kind::kSum && expr->coefficients[i] != 1)
      term = combine(Kind::kMul, term, constant(expr->coefficients[i]));
    total = i == 0 ? term : combine(expr->kind == Kind::kSum ? Kind::kAdd : Kind::kMul, total, term);
  }
  return expr->value != 0 ? combine(Kind::kAdd, total, constant(expr->value)).first : total.first;
}

Argument Builder::number(const c10::Scalar& value) {
  if (!value.isSymbolic()) return {value};
  Expr expr = expr_of(env_, value);
  Expr simplest = env_.algebra.simplest(expr);
  return compute(can_compute(simplest) ? simplest : expr);
}

Argument Builder::numbers(c10::SymIntArrayRef values) {
  Argument list;
  for (const c10::SymInt& value : values) list.items.push_back(number(value));
  if (std::ranges::any_of(list.items, [](const Argument& item) { return item.ref.has_value(); })) return list;
  c10::List<int64_t> plain;
  for (const Argument& item : list.items) plain.push_back(item.literal.toInt());
  return {plain};
}

void Builder::add_assertions() {
  for (; asserted_ < env_.assertions.size(); ++asserted_) {
    // One on a symbol that never left a kernel is that kernel's to check.
    Expr condition = env_.assertions[asserted_];
    if (can_compute(condition))
      add_call("aten::_assert_scalar", {compute(condition), {"expected " + env_.text_with_sources(condition)}}, {});
  }
}

Graph Builder::finish(std::vector<Argument> outputs) && {
  graph_.outputs = std::move(outputs);
  const auto each_use = [this](const auto& visit) {
    for (Node& node : graph_.nodes) {
      for (Argument& argument : node.args) each_ref(argument, visit);
    }
    for (Argument& output : graph_.outputs) each_ref(output, visit);
  };
  std::vector<bool> needed(graph_.nodes.size(), true);
  for (const int32_t node : offered_) needed[node] = false;
  each_use([&](const Ref& ref) {
    if (ref.node != Ref::kInput) needed[ref.node] = true;
  });
  std::vector<Node> kept;
  std::vector<int32_t> places;
  for (size_t i = 0; i < needed.size(); ++i) {
    places.push_back(static_cast<int32_t>(kept.size()));
    if (needed[i]) kept.push_back(std::move(graph_.nodes[i]));
  }
  graph_.nodes = std::move(kept);
  each_use([&](Ref& ref) { ref.node = ref.node == Ref::kInput ? ref.node : places[ref.node]; });
  return std::move(graph_);
}

}  // namespace fakecheck::fake
