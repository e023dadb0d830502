// Gives the same samples to two judges, and finds those on which their verdicts differ.
#pragma once

#include "harness/run/check.h"
#include "results/changes.h"

namespace fakecheck {

struct DiffSides {
  MakeJudge before;  ///< its real kernels draw the samples
  MakeJudge after;
  bool adds_symbolic = false;  ///< the valid samples of one dtype are given again with symbols
};

/// The sides get no names. `done` is called with each overload as it is finished.
Changes diff_ops(const std::vector<const Schema*>& ops, const Check& check, const PoolOptions& pool,
                 const DiffSides& sides, const std::function<void(const std::string&)>& done);

}  // namespace fakecheck
