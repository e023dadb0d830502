// The overloads that a command is about.
#pragma once

#include "cli/torch.h"
#include "samples/schema.h"

namespace fakecheck::cli {

class Selection {
 public:
  /// Without --op it is `example_ops`, or else all of aten. Throws BadInput if a glob matches nothing.
  Selection(const Flags& flags, const Schemas& schemas, const std::vector<std::string>& example_ops);

  /// Keeps the overloads whose kernels --changed leads to in any of `torches`, and names the files that lead to none.
  /// Throws BadInput if none is left.
  void keep_changed(const std::string& path, const std::vector<const Torch*>& torches);

  /// Sorted by name.
  const std::vector<const Schema*>& ops() const { return ops_; }
  std::vector<std::string> names() const;

  /// Whether it takes in this name, of which there need be no overload.
  bool matches(const std::string& op) const;
  /// Whether the overload must have a valid sample: it is a custom op, or was named without a glob.
  bool is_required(const std::string& op) const;

 private:
  std::vector<std::string> globs_;
  std::vector<const Schema*> ops_;
  std::optional<std::set<std::string>> changed_;
};

}  // namespace fakecheck::cli
