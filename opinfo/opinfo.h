// Entries: how to make valid calls of an op.
//
//   FAKECHECK_OPINFO(myops) {
//     op("myops::repeat_rows", [](Draw& draw) {
//       return Args{draw.tensor({.min_rank = 2, .max_rank = 2}), draw.between(0, 3)};
//     });
//   }
#pragma once

#include "generators/from_schema.h"
#include "generators/generator.h"

namespace fakecheck::gen {

/// Registers `draw` for the overloads in `names`, which spaces separate. A name without a namespace is in `aten`.
///
/// It returns the overload's first arguments in the schema's order, keyword-only ones too; the rest take their
/// defaults. The entry also serves the op's functional, in-place, `out=` and `_copy` overloads with the same inputs.
Entry& op(std::string_view names, std::function<Args(Draw&)> draw);

/// A second entry for the overloads, which makes calls on sparse tensors. Every fourth sample comes from it, or every
/// one if there are no dense ones.
Entry& sparse_op(std::string_view names, std::function<Args(Draw&)> draw);

/// An entry that is used on CUDA alone, for a kernel that only CUDA has or that has rules of its own there, as on
/// alignment. Its samples come after those of the op's `op` entry, if there is one. `results_of` asks the CUDA kernels.
Entry& cuda_op(std::string_view names, std::function<Args(Draw&)> draw);

/// An entry for calls that the op's `op` entry never makes. Its samples come after that one's, which stay as they are
/// for the lists that count on them.
Entry& extra_op(std::string_view names, std::function<Args(Draw&)> draw);

/// The overloads and their siblings are not sampled. Results and `coverage` show the reason.
void without_samples(std::string_view names, std::string reason);

/// The generator of an overload: from its entry or a sibling's, and otherwise from its schema.
Generator generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle);
std::optional<Generator> sparse_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle);
std::optional<Generator> cuda_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle);
std::optional<Generator> extra_generator_for(const Schema& schema, const Schemas& schemas, Oracle oracle);

/// Whether generator_for finds an entry.
bool has_entry(const Schema& schema, const Schemas& schemas);

/// One name for each registration, followed by ` sparse`, ` cuda` or ` extra` for such an entry.
std::vector<std::string> all_entry_names();

/// For FAKECHECK_OPINFO. Returns true.
bool add_block(void (*block)());

}  // namespace fakecheck::gen

/// Opens a block that registers entries. It runs when an entry is first needed, as the version of torch is known by
/// then.
#define FAKECHECK_OPINFO(name)                                                                              \
  static void fakecheck_opinfo_##name();                                                                    \
  static const bool fakecheck_opinfo_##name##_added = ::fakecheck::gen::add_block(fakecheck_opinfo_##name); \
  static void fakecheck_opinfo_##name()
