#include "harness/run/diff.h"

#include <algorithm>

#include "harness/judge/locate.h"
#include "harness/run/shrink.h"
#include "results/codec.h"
#include "samples/json_writing.h"

namespace fakecheck {
namespace {

using Type = Change::Type;

/// One side's verdict on a sample.
struct Judged {
  Failure whole;
  std::vector<Failure> failures;

  Judged(Judge& judge, const Sample& sample, Observation real) : whole{sample} {
    whole.verdict = judge.judge(whole.sample, std::move(real));
    failures = failures_of(whole.sample, whole.verdict);
  }
  Judged(Judge& judge, const Sample& sample) : Judged(judge, sample, judge.real().observe(sample)) {}

  bool has(Kind kind) const { return std::ranges::count(whole.verdict.kinds(), kind) > 0; }
  bool is_compared() const { return whole.verdict.not_compared.empty(); }
};

class OpDiff {
 public:
  OpDiff(const Schema& schema, const Check& check, Judge& before, Judge& after, const Task& task)
      : op_(schema.name),
        before_(before),
        after_(after),
        task_(task),
        sampler_(schema, check.schemas, check.sampling, before.real(), before.host()) {}

  Changes run(bool adds_symbolic) && {
    std::vector<Dtype> dtypes = sampler_.dtypes();
    std::ranges::stable_partition(dtypes, [](Dtype dtype) { return dtype == Dtype::f32; });
    for (const Dtype dtype : dtypes) {
      const bool with_symbols = adds_symbolic && changes_.overloads == 0;
      const auto visit = [&](Drawn& drawn) {
        compare(drawn);
        if (!with_symbols || !drawn.real.succeeded()) return;
        drawn.sample.symbolic = true;
        compare(drawn);
      };
      sampler_.each(dtype, visit, task_.heartbeat);
    }
    return std::move(changes_);
  }

 private:
  void compare(const Drawn& drawn) {
    task_.heartbeat();
    const Judged old(before_, drawn.sample, drawn.real);
    const std::optional<Judged> now = drawn.is_undefined ? std::nullopt : std::optional(Judged(after_, drawn.sample));
    if (!now || !old.is_compared() || !now->is_compared()) {
      ++changes_.not_compared;
      return;
    }
    ++changes_.samples;
    const Verdict& was = old.whole.verdict;
    const Verdict& is = now->whole.verdict;
    if (was.real.succeeded() || is.real.succeeded()) changes_.overloads = 1;
    const bool real_changed = was.real_digest != is.real_digest;
    const bool subject_changed = digest_of(was.subject) != digest_of(is.subject);
    const Change::By by = !real_changed     ? Change::By::kSubject
                          : subject_changed ? Change::By::kBoth
                                            : Change::By::kReal;
    const bool broke = note(Type::kBroke, by, drawn, *now, old);
    const bool fixed = note(Type::kFixed, by, drawn, old, *now);
    if (real_changed && !broke && !fixed)
      changes_.add({Type::kOther, by, std::nullopt, op_, {drawn.sample.filed_dtype()}, 1, old.whole, now->whole});
  }

  /// Notes the kinds that only `wrong` has. Returns whether there are any.
  bool note(Type type, Change::By by, const Drawn& drawn, const Judged& wrong, const Judged& right) {
    Judge& wrong_side = type == Type::kBroke ? after_ : before_;
    Judge& right_side = type == Type::kBroke ? before_ : after_;
    bool any = false;
    for (const Failure& failure : wrong.failures) {
      const Kind kind = failure.verdict.kinds().front();
      // An error or a refusal hides whatever else was wrong, and fixes none of it.
      const bool is_hidden =
          type == Type::kFixed && !right.failures.empty() && !right.whole.verdict.subject.succeeded();
      // Nor has a call broken that was rejected, and now gets an answer with a lesser fault.
      const bool is_revealed = type == Type::kBroke && right.whole.verdict.real.succeeded() &&
                               !right.failures.empty() && !right.whole.verdict.subject.succeeded() &&
                               failure.verdict.subject.succeeded();
      if (right.has(kind) || is_hidden || is_revealed) continue;
      if (!seen_.contains({type, kind}) && !recurs(drawn.sample, kind, wrong_side, right_side)) continue;
      seen_.emplace(type, kind);
      any = true;
      Change& change = changes_.add({type, by, kind, op_, {drawn.sample.filed_dtype()}, 1});
      if (change.mismatching() != nullptr) continue;
      Failure example = shrunk(drawn, failure, wrong_side, right_side);
      example.place = locate(example, wrong_side);
      Failure other = Judged(right_side, example.sample).whole;
      change.before = std::move(type == Type::kBroke ? other : example);
      change.after = std::move(type == Type::kBroke ? example : other);
    }
    return any;
  }

  /// A mismatch that comes and goes is no change.
  static bool recurs(const Sample& sample, Kind kind, Judge& wrong_side, Judge& right_side) {
    return Judged(wrong_side, sample).has(kind) && !Judged(right_side, sample).has(kind);
  }

  Failure shrunk(const Drawn& drawn, const Failure& failure, Judge& wrong_side, Judge& right_side) const {
    if (!may_shrink(drawn, failure, wrong_side.options())) return failure;
    Drawn on_that_side = drawn;
    on_that_side.real = wrong_side.real().observe(drawn.sample);
    return smallest(on_that_side, failure, sampler_, wrong_side, task_.heartbeat, {[&](const Failure& smaller) {
                      return !Judged(right_side, smaller.sample).has(failure.verdict.kinds().front());
                    }});
  }

  const std::string& op_;
  Judge& before_;
  Judge& after_;
  const Task& task_;
  Sampler sampler_;
  Changes changes_;
  std::set<std::pair<Type, Kind>> seen_;
};

}  // namespace

Changes diff_ops(const std::vector<const Schema*>& ops, const Check& check, const PoolOptions& pool,
                 const DiffSides& sides, const std::function<void(const std::string&)>& done) {
  std::unique_ptr<Judge> quick;  // each worker has its own
  const auto work = [&](const Schema& schema, Judge& before, const Task& task) {
    const std::unique_ptr<Judge> careful = task.careful ? sides.after(/*careful=*/true) : nullptr;
    if (!careful && !quick) quick = sides.after(/*careful=*/false);
    const Changes found = OpDiff(schema, check, before, careful ? *careful : *quick, task).run(sides.adds_symbolic);
    return dump({{"overloads", found.overloads},
                 {"samples", found.samples},
                 {"not_compared", found.not_compared},
                 {"changes", array_of(found.changes, [](const Change& change) { return to_json(change); })}});
  };
  Changes all;
  for_each_op(ops, pool, sides.before, work, [&](size_t index, const std::string& line) {
    const Json found = parse_json(line);
    all.overloads += found.at("overloads").get<int64_t>();
    all.samples += found.at("samples").get<int64_t>();
    all.not_compared += found.at("not_compared").get<int64_t>();
    for (const Json& change : found.at("changes")) all.changes.push_back(change_from(change));
    done(ops[index]->name);
  });
  std::ranges::stable_sort(all.changes, {}, &Change::op);
  return all;
}

}  // namespace fakecheck
