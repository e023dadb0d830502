// A program as a list of op calls that feed each other. docs/tracing.md is the guide.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fake/symbolic/shape_env.h"
#include "fake/tensor_meta.h"

namespace fakecheck::fake {

/// One output of a call: a tensor's metadata, or any other value. An undefined tensor is None.
using Meta = std::variant<c10::IValue, TensorMeta>;

Meta meta_of(const c10::IValue& value);
std::string describe(const Meta& meta);

/// An output of an earlier node, with its lists flattened, or an input.
struct Ref {
  static constexpr int32_t kInput = -1;

  int32_t node = kInput;
  int32_t index = 0;

  bool operator==(const Ref&) const = default;
};

/// A reference, a list with references in it, or else a literal. A literal tensor is a wrapped number or undefined.
struct Argument {
  c10::IValue literal;
  std::optional<Ref> ref;
  std::vector<Argument> items;
};

/// As `torch.autocast` takes it.
struct Autocast {
  c10::DeviceType device = c10::kCPU;
  std::optional<at::ScalarType> dtype;
  bool enabled = true;
};

struct Node {
  c10::OperatorHandle op;
  std::vector<Argument> args;  ///< all of the schema's
  std::vector<Meta> outputs;   ///< as they were when it was traced
  std::string name;            ///< empty to go by its position
  // The blocks that an exported node is in. Only `propagate` heeds them.
  std::vector<Autocast> autocasts;  ///< from the outermost
  std::optional<bool> grad_mode;
};

struct GraphInput {
  enum class Role : uint8_t {
    kArgument,
    kParameter,  ///< `value` is a tensor that the program captured; every run reads and writes that very tensor
    kConstant,   ///< `value` is the graph's own, and every run works on a copy
  };

  std::string name;
  Role role = Role::kArgument;
  TensorMeta meta;
  at::Tensor value;
  std::optional<size_t> shares;  ///< an earlier input whose memory it has
  int64_t storage_bytes = 0;
  // Only `propagate` heeds these.
  bool is_weight = false;  ///< a parameter or a buffer of an exported model
  bool requires_grad = false;
};

struct Graph {
  /// Runs the calls on `arguments`, which may be real or fake, with autograd off. Throws if they break a guard, or if a
  /// value that was read while tracing is different now.
  std::vector<c10::IValue> run(const std::vector<at::Tensor>& arguments) const;
  /// For a graph whose outputs are tensors.
  std::vector<at::Tensor> operator()(const std::vector<at::Tensor>& arguments) const;

  /// A line for each input and node, with its metadata, and then the outputs and the guards.
  std::string str() const;
  std::string name_of(Ref ref) const;
  /// Such as `%3 = aten::add.Tensor(%1, x0, alpha=2)`.
  std::string call_text(size_t node) const;

  std::vector<GraphInput> inputs;  ///< the arguments come first
  std::vector<Node> nodes;
  std::vector<Argument> outputs;
  std::shared_ptr<ShapeEnv> shape_env;  ///< of a traced graph
};

}  // namespace fakecheck::fake
