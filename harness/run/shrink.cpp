#include "harness/run/shrink.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/run/novelty.h"

namespace fakecheck {

bool may_shrink(const Drawn& drawn, const Failure& failure, const CompareOptions& options) {
  const Verdict& verdict = failure.verdict;
  const bool hangs = verdict.real.text == Observation::kTimeout || verdict.subject.text == Observation::kTimeout;
  return !hangs && !drawn.dtype_lacking && !options.recorded &&
         verdict.subject != Observation::refused(Observation::kUnsupported);
}

Failure smallest(const Drawn& drawn, const Failure& failure, const Sampler& sampler, Judge& judge,
                 const std::function<void()>& heartbeat, const Shrinking& options) {
  Failure best = failure;
  const Verdict& first = failure.verdict;
  const auto fails_alike = [&](const Failure& other) {
    const Verdict& verdict = other.verdict;
    return verdict.mismatch == first.mismatch && verdict.real.answer == first.real.answer &&
           gist(verdict.real) == gist(first.real) && gist(verdict.subject) == gist(first.subject) &&
           (is_quirk(failure) || !is_quirk(other)) && options.also_holds(other);
  };
  // Python takes a thousand times longer over a sample, and the last tries of a search rarely gain anything.
  const int patience = judge.subject().is_slow() ? 24 : INT_MAX;
  int fruitless = 0;
  int tries = 0;
  const auto gives_up = [&] { return fruitless == patience || tries == options.most_tries; };
  const auto fails = [&](Sample& candidate) {
    heartbeat();
    candidate.symbolic = candidate.symbolic || drawn.sample.symbolic;
    Observation real = judge.real().observe(candidate);
    if (real.answer != drawn.real.answer) return false;
    if (gist(real) != gist(drawn.real)) return false;
    ++tries;
    Verdict verdict = judge.judge(candidate, std::move(real));
    std::vector<Failure> failures = failures_of(candidate, std::move(verdict));
    const auto alike = std::ranges::find_if(failures, fails_alike);
    fruitless = alike != failures.end() ? 0 : fruitless + 1;
    if (alike != failures.end()) best = std::move(*alike);
    return fruitless == 0;
  };
  sampler.shrunk(drawn, fails, gives_up);
  best.shrunk = true;
  best.only_if_empty = failure.only_if_empty;
  return best;
}

Json to_json(const Drawn& drawn) {
  return {{"sample", to_json(drawn.sample)},
          {"real", to_json(drawn.real)},
          {"tape", drawn.tape},
          {"index", drawn.index},
          {"stream", drawn.stream},
          {"search", drawn.search != nullptr ? drawn.search->name : ""}};
}

Drawn drawn_from(const Json& json) {
  const auto search = std::ranges::find(gen::searches(), json.at("search").get<std::string>(), &gen::Search::name);
  return {.sample = sample_from(json.at("sample")),
          .real = observation_from(json.at("real")),
          .tape = json.at("tape"),
          .index = json.at("index"),
          .stream = json.at("stream"),
          .search = search != gen::searches().end() ? &*search : nullptr};
}

}  // namespace fakecheck
