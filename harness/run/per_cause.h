// The work that is done once for each cause, on its best example, after every overload has been checked.
#pragma once

#include "harness/run/check.h"
#include "results/results.h"

namespace fakecheck {

/// `unshrunk` is by overload.
void shrink_causes(Results& results, const std::map<std::string, Unshrunk>& unshrunk, const Check& check,
                   const PoolOptions& pool, const MakeJudge& make_judge);

/// Compiles `failure`. `control` is a valid call of the same overload on which the subject agrees, if there is one.
using Compile = std::function<Consequence(const Failure& failure, const std::optional<Sample>& control)>;

/// How many causes `add_consequences` would try.
size_t count_untried(const Results& results);

/// Gives a consequence to each cause that is a wrong answer and lacks one. `tried` is called with each one's overload.
void add_consequences(Results& results, const Check& check, const PoolOptions& pool, const MakeJudge& make_judge,
                      const Compile& compile, const std::function<void(const std::string&)>& tried);

}  // namespace fakecheck
