#include "samples/schema.h"

#include <algorithm>
#include <set>

namespace fakecheck {

bool Schema::has_tag(std::string_view tag) const { return std::ranges::find(tags, tag) != tags.end(); }

bool Schema::has_out() const { return std::ranges::any_of(parameters, &Parameter::out); }

bool Schema::in_place() const { return !parameters.empty() && parameters.front().written && !parameters.front().out; }

const Parameter* Schema::find(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found != parameters.end() ? &*found : nullptr;
}

std::string canonical_op_name(std::string_view text, const std::vector<std::string>& namespaces) {
  constexpr std::string_view kPrefix = "torch.ops.";
  constexpr std::string_view kDefault = ".default";
  if (text.starts_with(kPrefix)) text.remove_prefix(kPrefix.size());
  if (text.ends_with(kDefault)) text.remove_suffix(kDefault.size());
  std::string name(text);
  if (name.find("::") != std::string::npos) return name;
  const size_t dot = name.find('.');
  const bool has_namespace = dot != std::string::npos && std::ranges::count(namespaces, name.substr(0, dot)) > 0;
  return has_namespace ? name.replace(dot, 1, "::") : "aten::" + name;
}

std::vector<std::string> namespaces_of(const std::vector<std::string>& overloads) {
  std::set<std::string> found;
  for (const std::string& name : overloads) found.insert(name.substr(0, name.find("::")));
  return {found.begin(), found.end()};
}

}  // namespace fakecheck
