// Checks overloads against a subject.
#pragma once

#include "harness/judge/judge.h"
#include "harness/process/pool.h"
#include "harness/run/sampler.h"

namespace fakecheck {

/// What a list says of one overload.
struct Foreknowledge {
  /// Whether the dtype is not to be run at all.
  std::function<bool(const std::string& op, Dtype)> never = [](const std::string&, Dtype) { return false; };
  /// Whether the list expects so many samples to mismatch in this kind. One beyond that is run again.
  std::function<bool(const std::string& op, const Cell& so_far, Kind)> expected = [](const std::string&, const Cell&,
                                                                                     Kind) { return false; };
};

using Learner = std::function<std::vector<Sample>(const Schema&)>;

struct Check {
  const Schemas& schemas;
  Sampling sampling;
  Foreknowledge list;
  bool shrinks = true;  ///< the examples of unexpected mismatches are made as small as they can be
  /// If set, it is asked for examples of an overload that had no valid sample, which is then checked on those.
  Learner learn;
  bool shrinks_in_full = false;  ///< expected mismatches too, and however many causes there are
};

/// In this process. `heartbeat` is called after each sample.
OpResult check_op(
    const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat = [] {});

/// Makes a judge. A `careful` one must survive a crash or a hang of either side.
using MakeJudge = std::function<std::unique_ptr<Judge>(bool careful)>;

/// Calls `work` on each of `ops` in a worker process, and `done` here with its position and the line that it returns.
void for_each_op(const std::vector<const Schema*>& ops, const PoolOptions& pool, const MakeJudge& make_judge,
                 const std::function<std::string(const Schema&, Judge&, const Task&)>& work,
                 const std::function<void(size_t, const std::string&)>& done);

/// For each kind, the example that is left for `shrink_causes`.
using Unshrunk = std::map<Kind, Drawn>;

/// Calls `done` with each overload's result as it comes in.
void check_ops(const std::vector<const Schema*>& ops, const Check& check, const PoolOptions& pool,
               const MakeJudge& make_judge, const std::function<void(OpResult, Unshrunk)>& done);

}  // namespace fakecheck
