#include "cli/checking.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/compiling.h"
#include "cli/origin.h"
#include "cli/stopping.h"
#include "expectations/words.h"
#include "harness/run/per_cause.h"
#include "opinfo/opinfo.h"
#include "reports/progress.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

/// With a result only for the selected ops that the list remembers, and that have vanished.
Results blank_results(const Setup& setup, const List& list) {
  Results results{setup.run_info()};
  const std::vector<std::string> known = setup.known_ops();
  const std::vector<std::string> namespaces = namespaces_of(known);
  results.run.selected = std::ssize(setup.selection().ops());
  std::ranges::set_difference(known, setup.selection().names(), std::back_inserter(results.unselected));
  for (const auto& [op, dtypes] : list.memory().valid) {
    if (!has_vanished(op, known, namespaces) || !setup.selection().matches(op)) continue;
    ++results.run.selected;
    if (results.run.shard.has(op))
      results.ops.push_back({.op = op, .kernel = "none", .why_no_samples = "it no longer exists", .vanished = true});
  }
  if (results.run.shard.count > 1) {
    results.run.origin = origin_of_shard(setup.flags(), setup.torch().build());
    results.run.started = std::time(nullptr);
  }
  return results;
}

/// For the custom ops that have no examples. A dry run computes no values, and a recording has no answers to new calls.
Learner learner_for(const Setup& setup) {
  const Flags& flags = setup.flags();
  // Its counts were made without such samples. A shipped list says nothing of custom ops.
  const bool has_old_list = setup.sampling().generator == 1 && !flags.expect.empty();
  if (!setup.torch().python() || has_old_list || flags.dry || !flags.reference.empty()) return {};
  return [&setup, learn = python_learner(*setup.torch().python())](const Schema& schema) {
    const bool is_unknown = !schema.name.starts_with("aten::") && !gen::has_entry(schema, setup.schemas());
    return is_unknown ? learn(schema.name) : std::vector<Sample>();
  };
}

}  // namespace

Results check_selection(const Setup& setup, const List& list, Shrink shrink,
                        const std::function<void(Results&)>& unfinished) {
  const Foreknowledge known{.never =
                                [&](const std::string& op, Dtype dtype) {
                                  const Line* line = list.find(op, dtype);
                                  return line != nullptr && line->expectation->action == Action::kNever;
                                },
                            .expected =
                                [&](const std::string& op, const Cell& cell, Kind kind) {
                                  const Line* line = list.find(op, cell.dtype);
                                  return line != nullptr && line->expectation->allows(cell, kind);
                                }};
  Results results = blank_results(setup, list);
  const MakeJudge make_judge = setup.judges();
  const std::vector<const Schema*> ops = setup.selected_ops();
  PoolOptions workers = setup.subjects().pool();
  workers.stopped = Stopping::is_asked;
  workers.prepare = [usual = workers.prepare](size_t slot) {
    Stopping::release_signals();
    usual(slot);
  };
  if (const std::string warning = setup.torch().lacking_facts(); !warning.empty())
    fmt::print(stderr, "fakecheck: {}\n", warning);
  try {
    Progress progress(ops.size());
    const Check check{setup.schemas(),    setup.sampling(),      known, shrink != Shrink::kNothing,
                      learner_for(setup), shrink == Shrink::kAll};
    std::map<std::string, Unshrunk> unshrunk;
    check_ops(ops, check, workers, make_judge, [&](OpResult result, Unshrunk left) {
      progress.advance(result.op);
      result.required = setup.is_required(result.op);
      if (!left.empty()) unshrunk[result.op] = std::move(left);
      results.ops.push_back(std::move(result));
    });
    std::ranges::sort(results.ops, {}, &OpResult::op);
    if (!Stopping::is_asked()) shrink_causes(results, unshrunk, check, workers, make_judge);
    if (setup.flags().compile && !Stopping::is_asked()) compile_causes(setup, results, workers);
    if (Stopping::is_asked()) throw std::runtime_error("the run was stopped");
  } catch (const BadInput&) {
    throw;
  } catch (const std::exception&) {
    std::ranges::sort(results.ops, {}, &OpResult::op);
    for (const Schema* op : ops) {
      if (results.find(op->name) == nullptr) results.unselected.push_back(op->name);
    }
    std::ranges::sort(results.unselected);
    results.finished = false;
    unfinished(results);
    throw;
  }
  return results;
}

}  // namespace fakecheck::cli
