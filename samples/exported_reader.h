// Turns an exported graph into a flat program. exported.cpp has its nodes, and exported_blocks.cpp its higher-order
// ops.
#pragma once

#include <span>
#include <unordered_map>

#include "samples/exported.h"
#include "samples/exported_values.h"
#include "samples/size_formula.h"

namespace fakecheck {

class ExportedReader {
 public:
  ExportedReader(const Json& module, const std::function<bool(const std::string&)>& has_op);

  Exported read() &&;

 private:
  /// A node that can't be spelt out, though the archive may be whole.
  struct Unknown : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  /// Where a symbol's value is: a number, or a dimension of a tensor.
  struct Origin {
    Value value;
    std::optional<int64_t> dim;
  };
  using Inputs = std::vector<const Json*>;

  static const Json& entry(const Json& graph, const char* table, const std::string& name);
  /// The kind and the name of each value in a list of outputs.
  static std::vector<std::pair<std::string, std::string>> names_in(const Json& outputs);

  void add_input(const Json& json);
  void note_symbols(const Json& sizes, const Value& value, bool is_tensor);
  Value argument(const Json& json) const;
  Value converted(const std::string& key, const Json& value) const;

  void add_nodes(const Json& graph);
  void add_call(const Json& graph, const Json& node, const std::string& target, std::span<const Json> inputs);
  /// A call that the archive has no node for. Returns its first result.
  Value helper(const std::string& op, Values args);
  /// Names the node's outputs. Those that the calls from `first_call` on make are held against what is stored.
  void bind(const Json& graph, const Json& node, const Values& results, size_t first_call);

  /// Makes the outputs of a node that can't be called, as the archive has them.
  void add_stored(const Json& graph, const Json& node, const std::string& why);
  Value stored_size(const Json& size, bool is_size);
  Value stored_size(const SizeFormula& formula, bool is_size);

  /// The outputs of a higher-order op. Throws Unknown.
  Values block(const std::string& name, const Inputs& inputs);
  Values operands(std::span<const Json* const> inputs) const;
  Values inlined(const Json& graph_argument, const Values& operands);
  Values either(const Values& a, const Values& b, const Json& graph_argument);
  Values scanned(const Json& body, const Values& carried, const Values& rows, const Values& others);

  const Json& graph_;
  const Json& specs_;
  const std::function<bool(const std::string&)>& has_op_;
  std::unordered_map<std::string, Value> values_;
  std::map<std::string, Origin> symbols_;
  ExportedBlocks blocks_;
  Exported out_;
};

}  // namespace fakecheck
