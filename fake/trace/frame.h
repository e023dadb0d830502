// The values of one run of a graph. Internal.
#pragma once

#include <span>

#include "fake/trace/graph.h"

namespace fakecheck::fake {

class Frame {
 public:
  Frame(const Graph& graph, std::vector<c10::IValue> inputs);

  bool has(Ref ref) const {
    const auto place = static_cast<size_t>(ref.node) + 1;
    return place + 1 < starts_.size() && starts_[place] + ref.index < starts_[place + 1];
  }
  /// Throws if the node had no such output.
  c10::IValue& operator[](Ref ref);
  c10::IValue value_of(const Argument& argument, const c10::Type& type);

  /// Replaces what is on `stack` by the arguments of `node`.
  void load(const Node& node, torch::jit::Stack& stack);
  /// Takes the results of the next node from `stack`, and returns them with their lists flattened.
  std::span<c10::IValue> store(torch::jit::Stack& stack);

 private:
  const Graph& graph_;
  std::vector<c10::IValue> values_;
  std::vector<size_t> starts_;  ///< of the inputs in `values_`, then of each node's outputs, and then its end
};

/// Calls `visit` on each of the values in `results`, with lists flattened.
template <typename Visit>
void each_output(c10::ArrayRef<c10::IValue> results, const Visit& visit) {
  for (const c10::IValue& result : results) {
    if (result.isList()) {
      each_output(result.toListRef(), visit);
    } else {
      visit(result);
    }
  }
}

template <typename Argument, typename Visit>
void each_ref(Argument& argument, const Visit& visit) {
  if (argument.ref) visit(*argument.ref);
  for (auto& item : argument.items) each_ref(item, visit);
}

/// For each node, the values that no later node and no output needs.
std::vector<c10::SmallVector<Ref, 2>> last_uses(const Graph& graph);

}  // namespace fakecheck::fake
