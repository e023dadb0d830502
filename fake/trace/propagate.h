// Works out the metadata of every node of a graph, on fake tensors. docs/tracing.md is the guide.
#pragma once

#include "fake/peak_memory.h"
#include "fake/trace/graph.h"

namespace fakecheck::fake {

enum class Optimizer : uint8_t { kSgd, kMomentum, kAdamW };

struct PropagateOptions {
  /// Where the graph's CPU and meta tensors go.
  std::optional<c10::Device> device;
  /// Pairs of an input's position and a dimension, which is made symbolic.
  std::vector<std::pair<size_t, int64_t>> dynamic;
  /// Without it the result has only the counts and the guards.
  bool details = true;
  Gpu gpu = Gpu::kAny;
  /// More dynamic dimensions. Those of one group have the same size, and share a symbol.
  std::vector<std::vector<std::pair<size_t, int64_t>>> equal;
  /// Gives what rests on data a symbol even if no dimension is dynamic.
  bool has_symbols = false;
  /// Whether `requires_grad` counts for the answers, as it does where attention chooses its kernel.
  bool grad_mode = false;
  /// Makes the peak of memory that of a training step, and not of inference.
  std::optional<Optimizer> training;
};

struct NodeResult {
  enum class Status : uint8_t {
    kAnswered,
    kGraphBreak,  ///< the call is refused
    kInvalid,
    kSkipped,  ///< it needs a node that has no answer
    kOutOfMemory,
  };

  Status status = Status::kAnswered;
  std::vector<Meta> outputs;
  std::string reason;
  std::vector<std::pair<Ref, Meta>> inputs;  ///< of an invalid node
};

struct Propagation {
  std::vector<TensorMeta> inputs;
  std::vector<NodeResult> nodes;
  size_t answered = 0;
  Statistics calls;
  std::shared_ptr<ShapeEnv> shape_env;  ///< if a dimension is dynamic
  /// The most memory in use at once, where each value is freed after its last use. Symbols count at their hints.
  int64_t peak_bytes = 0;
  /// False if a size that rests on data, or a node without an answer, was left out of it.
  bool peak_is_complete = true;
  PeakMemory memory;                ///< the same, with its parts
  std::vector<size_t> guard_nodes;  ///< for each guard, the node that made it
};

/// For a graph that is propagated many times. The graph must outlive it.
class Propagator {
 public:
  explicit Propagator(const Graph& graph);
  /// Each call uses a new mode.
  Propagation operator()(const PropagateOptions& options = {}) const;

 private:
  const Graph& graph_;
  std::vector<c10::SmallVector<Ref, 2>> last_uses_;
};

inline Propagation propagate(const Graph& graph, const PropagateOptions& options = {}) {
  return Propagator(graph)(options);
}

}  // namespace fakecheck::fake
