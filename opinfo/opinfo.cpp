#include "opinfo/opinfo.h"

#include <deque>
#include <utility>

namespace fakecheck::gen {
namespace {

struct Registration {
  std::string overload;
  const Entry* entry;
};

struct Registry {
  std::deque<Entry> entries;
  std::map<std::string, std::vector<Registration>> by_family;  ///< the latest first
};

std::vector<void (*)()>& waiting_blocks() {
  static std::vector<void (*)()> blocks;
  return blocks;
}

Registry& registry() {
  static Registry instance;
  for (const auto block : std::exchange(waiting_blocks(), {})) block();
  return instance;
}

/// What the functional, in-place and `out=` overloads of an op have in common: `aten::add` for `aten::add_.Tensor`.
std::string family_of(std::string_view overload) {
  std::string name(overload.substr(0, overload.find('.')));
  if (const size_t prefix = name.find("::__i"); prefix != std::string::npos) return name.erase(prefix + 4, 1);
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  if (name.ends_with("_functional")) name.erase(name.rfind('_'));
  return name;
}

constexpr std::string_view kSparseFamily = " sparse";
constexpr std::string_view kCudaFamily = " cuda";
constexpr std::string_view kExtraFamily = " extra";

struct Found {
  const Schema* written_for = nullptr;
  const Entry* entry = nullptr;
};

Found find_in_family(const std::string& family, const Schema& schema, const Schemas& schemas) {
  const auto registrations = registry().by_family.find(family);
  if (registrations == registry().by_family.end()) return {};
  for (const Registration& each : registrations->second) {
    if (each.overload == schema.name) return {&schema, each.entry};
  }
  for (const bool exactly : {true, false}) {
    for (const Registration& each : registrations->second) {
      const auto sibling = schemas.find(each.overload);
      if (sibling == schemas.end() || (!exactly && !schema.has_out())) continue;
      if (takes_inputs_of(schema, sibling->second, exactly)) return {&sibling->second, each.entry};
    }
  }
  return {};
}

/// `kind` is one such as kSparseFamily, or empty for the usual entry.
Found find_entry(const Schema& schema, const Schemas& schemas, std::string_view kind = {}) {
  const std::string family = family_of(schema.name);
  const Found found = find_in_family(std::string(family).append(kind), schema, schemas);
  if (found.entry != nullptr || !family.ends_with("_copy")) return found;
  return find_in_family(family.substr(0, family.rfind('_')).append(kind), schema, schemas);
}

std::optional<Generator> generator_of_kind(std::string_view kind, const Schema& schema, const Schemas& schemas,
                                           Oracle oracle) {
  const Found found = find_entry(schema, schemas, kind);
  if (found.entry == nullptr) return std::nullopt;
  return Generator(schema, *found.written_for, *found.entry, schemas, std::move(oracle));
}

Entry& add(std::string_view names, Entry added, std::string_view kind = {}) {
  Entry& entry = registry().entries.emplace_back(std::move(added));
  for (const std::string& name : words_of(names)) {
    const std::string overload = canonical_op_name(name);
    std::vector<Registration>& family = registry().by_family[family_of(overload).append(kind)];
    family.insert(family.begin(), {overload, &entry});
  }
  return entry;
}

}  // namespace

bool add_block(void (*block)()) {
  waiting_blocks().push_back(block);
  return true;
}

Entry& op(std::string_view names, std::function<Args(Draw&)> draw) { return add(names, {std::move(draw)}); }

Entry& sparse_op(std::string_view names, std::function<Args(Draw&)> draw) {
  return add(names, {.draw = std::move(draw), .sparse = true}, kSparseFamily);
}

Entry& cuda_op(std::string_view names, std::function<Args(Draw&)> draw) {
  return add(names, {std::move(draw)}, kCudaFamily);
}

Entry& extra_op(std::string_view names, std::function<Args(Draw&)> draw) {
  return add(names, {std::move(draw)}, kExtraFamily);
}

void without_samples(std::string_view names, std::string reason) {
  op(names, nullptr).why_no_samples = std::move(reason);
}

Generator generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle) {
  static const Entry by_schema{from_schema};
  const Found found = find_entry(schema, schemas);
  if (found.entry == nullptr) return {schema, schema, by_schema, schemas, std::move(oracle)};
  return {schema, *found.written_for, *found.entry, schemas, std::move(oracle)};
}

std::optional<Generator> sparse_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle) {
  return generator_of_kind(kSparseFamily, schema, schemas, std::move(oracle));
}

std::optional<Generator> cuda_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle) {
  return generator_of_kind(kCudaFamily, schema, schemas, std::move(oracle));
}

std::optional<Generator> extra_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle) {
  return generator_of_kind(kExtraFamily, schema, schemas, std::move(oracle));
}

bool has_entry(const Schema& schema, const Schemas& schemas) { return find_entry(schema, schemas).entry != nullptr; }

std::vector<std::string> all_entry_names() {
  std::vector<std::string> names;
  for (const auto& [family, registrations] : registry().by_family) {
    const std::string kind = family.substr(std::min(family.find(' '), family.size()));
    for (const Registration& each : registrations) names.push_back(each.overload + kind);
  }
  return names;
}

}  // namespace fakecheck::gen
