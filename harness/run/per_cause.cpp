#include "harness/run/per_cause.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/judge/locate.h"
#include "harness/judge/other_data.h"
#include "harness/run/shrink.h"
#include "results/causes.h"
#include "results/codec.h"

namespace fakecheck {
namespace {

using Rework = std::function<Failure(const Failure&, Sampler&, Judge&, const Task&)>;

/// Replaces each example by what `rework` makes of it in a worker.
void rework_each(Results& results, const std::vector<Cause::Member>& examples, const Check& check,
                 const PoolOptions& pool, const MakeJudge& make_judge, const Rework& rework,
                 const std::function<void(const std::string&)>& done) {
  std::vector<const Schema*> ops;
  for (const Cause::Member& example : examples) ops.push_back(&check.schemas.at(example.op->op));
  const auto work = [&](const Schema& schema, Judge& judge, const Task& task) {
    Sampler sampler(schema, check.schemas, check.sampling, judge.real(), judge.host());
    return dump(to_json(rework(*examples[task.index].failure, sampler, judge, task)));
  };
  for_each_op(ops, pool, make_judge, work, [&](size_t index, const std::string& line) {
    const auto [op, failure] = examples[index];
    results.ops[op - results.ops.data()].failures[failure - op->failures.data()] = failure_from(parse_json(line));
    done(op->op);
  });
}

std::vector<Cause::Member> untried(const Results& results) {
  std::vector<Cause::Member> examples;
  for (const Cause& cause : causes_of(results)) {
    if (cause.is_wrong_answer() && !cause.example().consequence) examples.push_back(cause.members.front());
  }
  return examples;
}

/// The first that is sparse or not as `example` is, in its dtype if there is one.
std::optional<Sample> control_for(const Sample& example, Sampler& sampler, Judge& judge) {
  const auto is_sparse = [](const Sample& sample) {
    return std::ranges::any_of(sample.tensors, [](const TensorSpec& tensor) { return !tensor.parts.empty(); });
  };
  std::optional<Sample> control;
  const auto consider = [&](Drawn& drawn) {
    if (control || !drawn.real.succeeded() || drawn.search != nullptr || is_sparse(drawn.sample) != is_sparse(example))
      return;
    Sample judged = drawn.sample;
    const Verdict verdict = judge.judge(judged, drawn.real);
    if (verdict.subject.succeeded() && verdict.kinds().empty()) control = drawn.sample;
  };
  for (const Dtype dtype : {example.filed_dtype(), Dtype::f32}) {
    if (!control) sampler.each(dtype, consider);
  }
  return control;
}

}  // namespace

void shrink_causes(Results& results, const std::map<std::string, Unshrunk>& unshrunk, const Check& check,
                   const PoolOptions& pool, const MakeJudge& make_judge) {
  const auto drawn_for = [&](const Failure& failure) -> const Drawn* {
    const auto of_op = unshrunk.find(failure.sample.op);
    const Kind kind = failure.verdict.kinds().front();
    return of_op != unshrunk.end() && of_op->second.contains(kind) ? &of_op->second.at(kind) : nullptr;
  };
  // In a long list, the smallest sample that was drawn will do for the causes that nobody starts with.
  constexpr size_t kFewCauses = 20;
  constexpr int kFewTries = 12;
  const std::vector<Cause> causes = causes_of(results);
  std::vector<Cause::Member> examples;
  for (const Cause& cause : causes) {
    const auto first = std::ranges::find_if(cause.members, [&](const auto& each) { return drawn_for(*each.failure); });
    if (first != cause.members.end() && (examples.size() < kFewCauses || cause.is_wrong_answer()))
      examples.push_back(*first);
  }
  const bool is_brief = examples.size() >= kFewCauses && !check.shrinks_in_full;
  const Rework shrink = [&](const Failure& failure, Sampler& sampler, Judge& judge, const Task& task) {
    const auto is_there = [&](const Failure& other) {
      return locate(other, judge).text() == failure.place.value_or(Place()).text();
    };
    // Kernels skip their checks for an empty tensor, and few programs have one.
    const auto keeps_elements = [&](const Failure& other) {
      return has_empty_tensor(failure.sample) || !has_empty_tensor(other.sample);
    };
    Shrinking options{keeps_elements, is_brief ? kFewTries : INT_MAX};
    Failure small = smallest(*drawn_for(failure), failure, sampler, judge, task.heartbeat, options);
    // On the way it may have become another fault of the same kind.
    if (encode(small.sample) != encode(failure.sample) && !is_there(small)) {
      options.also_holds = [&](const Failure& other) { return keeps_elements(other) && is_there(other); };
      small = smallest(*drawn_for(failure), failure, sampler, judge, task.heartbeat, options);
    }
    small.place = failure.place;
    return small;
  };
  rework_each(results, examples, check, pool, make_judge, shrink, [](const std::string&) {});
}

size_t count_untried(const Results& results) { return untried(results).size(); }

void add_consequences(Results& results, const Check& check, const PoolOptions& pool, const MakeJudge& make_judge,
                      const Compile& compile, const std::function<void(const std::string&)>& tried) {
  const Rework experiment = [&](Failure failure, Sampler& sampler, Judge& judge, const Task& /*task*/) {
    failure.consequence = compile(failure, control_for(failure.sample, sampler, judge));
    return failure;
  };
  rework_each(results, untried(results), check, pool, make_judge, experiment, tried);
}

}  // namespace fakecheck
