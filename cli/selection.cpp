#include "cli/selection.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "opinfo/opinfo.h"
#include "results/notation.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

/// The values of --op, with each `@FILE` replaced by the words in that file.
std::vector<std::string> globs_of(const std::vector<std::string>& values) {
  if (values.empty()) return {"aten::*"};
  std::vector<std::string> globs;
  for (const std::string& value : values) {
    if (!value.starts_with('@')) {
      globs.push_back(value);
      continue;
    }
    each_line(read_text(value.substr(1)), value.substr(1), [&](std::string_view line, size_t /*number*/) {
      std::ranges::move(gen::words_of(trimmed(line.substr(0, line.find('#')))), std::back_inserter(globs));
    });
  }
  if (globs.empty()) throw BadInput("the selection is empty");
  return globs;
}

}  // namespace

Selection::Selection(const Flags& flags, const Schemas& schemas, const std::vector<std::string>& example_ops)
    : globs_(flags.ops.empty() && !example_ops.empty() ? example_ops : globs_of(flags.ops)),
      ops_(select_ops(schemas, globs_)) {
  const std::vector<std::string> namespaces = namespaces_of(names_of(schemas));
  for (std::string& glob : globs_) glob = canonical_op_name(glob, namespaces);
  if (!example_ops.empty() && std::ranges::none_of(example_ops, [&](const std::string& op) { return matches(op); }))
    throw BadInput(
        fmt::format("--examples has no effect: --op selects none of its ops, such as {}", example_ops.front()));
}

void Selection::keep_changed(const std::string& path, const std::vector<const Torch*>& torches) {
  const std::string change = read_text(path);
  std::set<std::string> changed;
  std::map<std::string, size_t> misses;
  for (const Torch* torch : torches) {
    const ChangedOps found = torch->ops_changed_by(change);
    changed.insert(found.ops.begin(), found.ops.end());
    for (const std::string& file : found.files_without) ++misses[file];
  }
  for (const auto& [file, count] : misses) {
    if (count == torches.size()) fmt::print(stderr, "fakecheck: no kernel was found in {}\n", printable(file));
  }
  std::erase_if(ops_, [&](const Schema* op) { return !changed.contains(op->name); });
  if (ops_.empty()) throw BadInput(fmt::format("the selection is empty: {} changes none of its kernels", path));
  changed_ = std::move(changed);
}

std::vector<std::string> Selection::names() const {
  std::vector<std::string> names;
  names.reserve(ops_.size());
  for (const Schema* op : ops_) names.push_back(op->name);
  return names;
}

bool Selection::matches(const std::string& op) const {
  if (changed_ && !changed_->contains(op)) return false;
  return std::ranges::any_of(globs_,
                             [&](const std::string& glob) { return fnmatch(glob.c_str(), op.c_str(), 0) == 0; });
}

bool Selection::is_required(const std::string& op) const {
  return !op.starts_with("aten::") || std::ranges::count(globs_, op) > 0;
}

}  // namespace fakecheck::cli
