// An overload's signature and what the dispatcher knows of it, as plain data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "samples/sample.h"

namespace fakecheck {

struct Parameter {
  enum class Type : uint8_t {
    kTensor,
    kInt,
    kFloat,
    kBool,
    kScalar,
    kString,
    kDtype,
    kLayout,
    kDevice,
    kFormat,
    kGenerator,
    kOther,  ///< one that a sample can't hold, such as a Storage
  };

  std::string name;
  Type type = Type::kOther;
  bool optional = false;
  bool list = false;
  bool optional_items = false;  ///< as in `Tensor?[]`
  int64_t length = 0;           ///< the 2 of `int[2]`
  bool keyword_only = false;
  bool out = false;
  bool written = false;
  bool aliased = false;  ///< it has an alias annotation
  std::optional<Value> default_value;

  bool same_type(const Parameter& other) const {
    return type == other.type && optional == other.optional && list == other.list &&
           optional_items == other.optional_items;
  }
};

struct Schema {
  std::string name;  ///< such as `aten::add.Tensor`
  std::string text;
  std::vector<Parameter> parameters;
  std::vector<Parameter> returns;
  std::vector<std::string> tags;
  bool has_kernel = false;  ///< one of its own for strided tensors on the run's device
  bool composite = false;
  bool has_quantized_kernel = false;
  bool has_meta_kernel = false;
  bool implicit = false;  ///< composite, and autograd sees only the ops that it calls

  bool runnable() const { return has_kernel || composite; }
  bool has_tag(std::string_view tag) const;
  bool has_out() const;
  /// Whether it writes its first argument.
  bool in_place() const;
  /// The name without the overload's: `aten::add`.
  std::string_view op() const { return std::string_view(name).substr(0, name.find('.')); }
  const Parameter* find(std::string_view parameter) const;
};

/// By name.
using Schemas = std::map<std::string, Schema, std::less<>>;

/// `aten::add.Tensor` for `aten.add.Tensor` or `add.Tensor`, and `aten::relu` for `torch.ops.aten.relu.default`.
/// A first word is a namespace if it is one of `namespaces`. Globs pass through.
std::string canonical_op_name(std::string_view text, const std::vector<std::string>& namespaces = {"aten"});

/// The overloads that match any of `globs`, by name. Throws BadInput if a glob matches none.
std::vector<const Schema*> select_ops(const Schemas& schemas, const std::vector<std::string>& globs);

std::vector<std::string> names_of(const Schemas& schemas);

/// Calls `visit` on each argument of `call` that `schema` has a parameter for.
void each_argument(const Schema& schema, const OpCall& call,
                   const std::function<void(const Parameter&, const Value&)>& visit);

/// The namespaces of these overloads.
std::vector<std::string> namespaces_of(const std::vector<std::string>& overloads);

}  // namespace fakecheck
