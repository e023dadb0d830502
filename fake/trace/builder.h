// Appends nodes to a graph, and those that compute the symbolic numbers among their arguments. Internal.
#pragma once

#include <unordered_map>

#include "fake/symbolic/env.h"
#include "fake/trace/graph.h"

namespace fakecheck::fake {

class Builder {
 public:
  explicit Builder(std::shared_ptr<ShapeEnv> shape_env) : env_(shape_env->state()) {
    graph_.shape_env = std::move(shape_env);
  }

  const Graph& graph() const { return graph_; }

  /// Symbols that the input's sizes, strides and offset bring in can be used from then on.
  Ref add_input(GraphInput input);
  /// The same holds for unbacked symbols in `outputs`. Returns the first output.
  Ref add_node(const c10::OperatorHandle& op, std::vector<Argument> args, std::vector<Meta> outputs);
  /// Arguments that are left out take their defaults.
  Ref add_call(const std::string& op, std::vector<Argument> args, const Meta& output);

  /// A literal, or for a symbolic number the node that computes it.
  Argument number(const c10::Scalar& value);
  Argument numbers(c10::SymIntArrayRef values);

  /// Adds a node for each run-time assertion that has none yet.
  void add_assertions();

  /// Drops the nodes that read a size that nothing needed.
  Graph finish(std::vector<Argument> outputs) &&;

 private:
  void offer(symbolic::Expr expr, const char* op, Ref tensor, std::optional<int64_t> dim);
  bool can_compute(symbolic::Expr expr) const;
  Argument compute(symbolic::Expr expr);
  Argument apply(symbolic::Kind kind, std::vector<Argument> args, symbolic::Expr result);

  Graph graph_;
  symbolic::Env& env_;
  std::unordered_map<symbolic::Expr, Ref> known_;
  std::vector<int32_t> offered_;
  size_t asserted_ = 0;
};

}  // namespace fakecheck::fake
