#include "harness/run/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "generators/from_examples.h"
#include "generators/layouts.h"
#include "harness/judge/locate.h"
#include "harness/judge/other_data.h"
#include "harness/run/shrink.h"
#include "opinfo/opinfo.h"
#include "results/codec.h"
#include "results/notation.h"
#include "results/results.h"
#include "samples/codec.h"
#include "support/bad_input.h"
#include "support/hash.h"

namespace fakecheck {
namespace {

/// A mismatch that may be shown to the user.
struct Example {
  Drawn drawn;
  Failure failure;
  bool expected = false;

  /// An unexpected one comes first, then a call that is meant to be valid, then one in the dtype that people think in,
  /// then one that needs no wider search, then one with elements, and then one that is quick to shrink.
  std::tuple<bool, bool, bool, bool, bool, int64_t> rank() const {
    const bool is_usual =
        drawn.search == nullptr || (drawn.search->reach < gen::Reach::kAligned && drawn.search->change == nullptr);
    return {!expected,
            failure.verdict.real.succeeded() && !is_quirk(failure),
            drawn.sample.filed_dtype() == Dtype::f32,
            is_usual,
            !has_empty_tensor(drawn.sample),
            -std::ssize(drawn.tape)};
  }
};

void count(Cell& cell, size_t position, const Verdict& verdict) {
  const bool valid = verdict.real.succeeded();
  const std::vector<Kind> kinds = verdict.kinds();
  ++cell.samples;
  cell.valid += valid ? 1 : 0;
  cell.with_gradients += verdict.has_gradients ? 1 : 0;
  cell.by_data += verdict.by_data && kinds.empty() ? 1 : 0;
  if (kinds.empty()) return;
  ++cell.mismatched;
  cell.valid_mismatched += valid ? 1 : 0;
  if (valid) cell.valid_mismatches.insert(position);
  for (const Kind kind : kinds) {
    ++cell.kinds[kind];
    cell.samples_of[kind].insert(position);
  }
}

void count_layouts(const Sample& sample, std::map<std::string_view, int64_t>& layouts) {
  std::vector<std::string_view> seen;
  for (const TensorSpec& tensor : sample.tensors) {
    for (const std::string_view name : gen::layout_names(tensor)) {
      if (std::ranges::count(seen, name) == 0) ++layouts[seen.emplace_back(name)];
    }
  }
}

/// Why the real kernel's crash on a search's sample is no mismatch, or nothing. A search may ask for more time or
/// memory than a worker has. And what a kernel does with a shape that it doesn't check is undefined, so no list could
/// count it.
std::string excuse_for(const Drawn& drawn, const Observation& real) {
  if (drawn.search == nullptr || real.answer != Observation::Answer::kCrash) return {};
  if (real.text == Observation::kTimeout || real.text == Observation::kOutOfMemory)
    return "the real kernel runs out of time or memory";
  return drawn.search->breaks_shape ? "the real kernel crashes on a wrong shape" : "";
}

/// Leaves `drawn` as it is, so that it can be judged again.
Failure judged(const Drawn& drawn, Observation real, Judge& judge) {
  if (std::string excuse = excuse_for(drawn, real); !excuse.empty())
    return {drawn.sample, {.not_compared = std::move(excuse)}};
  Failure outcome{drawn.sample};
  outcome.verdict = judge.judge(outcome.sample, std::move(real));
  if (drawn.dtype_lacking && outcome.verdict.mismatch == Kind::kMissingError) {
    const bool ignored = std::ranges::count(judge.options().ignored, Kind::kUnsupportedDtype) > 0;
    outcome.verdict.mismatch = ignored ? std::nullopt : std::optional(Kind::kUnsupportedDtype);
  }
  return outcome;
}

/// Checks one overload.
class OpCheck {
 public:
  OpCheck(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat,
          Unshrunk* unshrunk)
      : schema_(schema),
        check_(check),
        judge_(judge),
        heartbeat_(heartbeat),
        unshrunk_(unshrunk),
        sampler_(schema, check.schemas, check.sampling, judge.real(), judge.host()),
        result_{
            .op = schema.name, .kernel = judge.subject().kernel_for(schema), .generated = schema.has_tag("generated")} {
  }

  OpResult run() && {
    for (const Dtype dtype : sampler_.dtypes()) {
      if (!check_.list.never(result_.op, dtype)) run_cell(dtype);
    }
    take_all_but(0);
    for (size_t i = 0; i < digests_.size(); ++i)
      result_.cells[i].real_digest = fmt::format("{:06x}", digests_[i] >> 40U);
    if (!provisional_.empty()) seek_evidence_in_other_dtypes();
    // By now every sample has had its chance to show that data matters to the op.
    for (auto& [cell, drawn] : provisional_) record(result_.cells[cell], drawn, judged_again(drawn));
    for (const auto& [kind, mismatches] : reruns_) {
      if (is_flaky(mismatches, kind)) result_.flaky.insert(kind);
    }
    for (const auto& [kind, example] : examples_) result_.failures.push_back(finished(example));
    describe();
    return std::move(result_);
  }

 private:
  /// A slow subject works on the earlier samples while the later ones are drawn.
  void run_cell(Dtype dtype) {
    constexpr size_t kMostWaiting = 24;
    const size_t cell = result_.cells.size();
    result_.cells.push_back({dtype});
    digests_.push_back(0);
    size_t position = 0;
    const auto visit = [&](Drawn& drawn) {
      drawn.position = position++;
      if (!judge_.subject().is_slow()) return take(cell, drawn);
      judge_.expect(drawn.sample, drawn.real);
      waiting_.emplace_back(cell, std::move(drawn));
      take_all_but(kMostWaiting);
    };
    sampler_.each(dtype, visit, heartbeat_);
  }

  void take_all_but(size_t count) {
    for (; waiting_.size() > count; waiting_.pop_front()) take(waiting_.front().first, waiting_.front().second);
  }

  void take(size_t cell, Drawn& drawn) {
    heartbeat_();
    Failure outcome = judged(drawn, drawn.real, judge_);
    digests_[cell] = mixed(digests_[cell] + outcome.verdict.real_digest + 1);
    if (outcome.verdict.provisional) {
      provisional_.emplace_back(cell, std::move(drawn));
    } else {
      record(result_.cells[cell], drawn, std::move(outcome));
    }
  }

  /// So that the verdict on a refusal is the same whichever dtypes are selected. A custom op is left alone, as its
  /// other dtypes may have been left out for a reason.
  void seek_evidence_in_other_dtypes() {
    if (!result_.op.starts_with("aten::") || check_.sampling.recording) return;
    Sampling others = check_.sampling;
    others.searches.clear();
    others.dtypes.clear();
    std::ranges::copy_if(default_dtypes(), std::back_inserter(others.dtypes), [&](Dtype dtype) {
      return std::ranges::count(check_.sampling.dtypes, dtype) == 0 && !check_.list.never(result_.op, dtype);
    });
    Sampler sampler(schema_, check_.schemas, others, judge_.real(), judge_.host());
    const auto visit = [&](const Drawn& drawn) {
      heartbeat_();
      judged(drawn, drawn.real, judge_);
    };
    for (const Dtype dtype : sampler.dtypes()) {
      if (!judged_again(provisional_.front().second).verdict.provisional) return;
      sampler.each(dtype, visit, heartbeat_);
    }
  }

  Failure judged_again(const Drawn& drawn) {
    heartbeat_();
    return judged(drawn, judge_.options().recorded ? drawn.real : judge_.real().observe(drawn.sample), judge_);
  }

  void record(Cell& cell, const Drawn& drawn, Failure outcome) {
    const Verdict& verdict = outcome.verdict;
    if (!verdict.not_compared.empty()) {
      ++result_.not_compared[verdict.not_compared];
      return;
    }
    std::erase_if(outcome.verdict.also, [&](const Failure& backward) {
      const std::string excuse = excuse_for(drawn, backward.verdict.real);
      if (!excuse.empty()) ++result_.not_compared[excuse];
      return !excuse.empty();
    });
    count(cell, drawn.position, verdict);
    result_.specialisation += verdict.specialisation;
    if (verdict.real.succeeded() && !has_empty_tensor(drawn.sample)) taken_with_elements_.insert(cell.dtype);
    if (verdict.real.succeeded()) count_layouts(drawn.sample, layouts_);
    result_.reads_values = result_.reads_values || verdict.note == kReadsValues;
    const bool is_provisional = verdict.provisional;
    for (Failure& failure : failures_of(outcome.sample, std::move(outcome.verdict))) {
      const Kind kind = failure.verdict.kinds().front();
      Example example{drawn, std::move(failure), check_.list.expected(result_.op, cell, kind)};
      constexpr size_t kMostReruns = 8;
      // A crash has been run again already.
      if (!example.expected && !is_provisional && kind != Kind::kCrash && reruns_[kind].size() < kMostReruns)
        reruns_[kind].push_back(drawn);
      if (!examples_.contains(kind) || examples_.at(kind).rank() < example.rank())
        examples_.insert_or_assign(kind, std::move(example));
    }
  }

  /// Whether a mismatch goes away when it is run again.
  bool is_flaky(const std::vector<Drawn>& mismatches, Kind kind) {
    return std::ranges::any_of(mismatches, [&](const Drawn& drawn) {
      // PyTorch's Python kernels are slow and steady. After the first, only another real answer calls for them.
      const bool asks_real_first = is_slow_aten() && &drawn != mismatches.data();
      if (asks_real_first && (judge_.options().recorded || judge_.real().observe(drawn.sample) == drawn.real))
        return false;
      return std::ranges::count(judged_again(drawn).verdict.kinds(), kind) == 0;
    });
  }

  bool is_slow_aten() const { return result_.op.starts_with("aten::") && judge_.subject().is_slow(); }

  /// With its place, and shrunk now or noted for later.
  Failure finished(const Example& example) {
    Failure failure = example.failure;
    const Kind kind = failure.verdict.kinds().front();
    failure.only_if_empty = kind == Kind::kSpuriousError && !taken_with_elements_.empty() &&
                            !taken_with_elements_.contains(example.drawn.sample.filed_dtype());
    if (check_.shrinks && (!example.expected || check_.shrinks_in_full) && !result_.flaky.contains(kind) &&
        may_shrink(example.drawn, failure, judge_.options())) {
      // Python is slow, and many of aten's overloads share a cause. Samples that were learnt last only in this process.
      if (unshrunk_ != nullptr && is_slow_aten()) {
        (*unshrunk_)[kind] = example.drawn;
      } else {
        failure = smallest(example.drawn, failure, sampler_, judge_, heartbeat_);
      }
    }
    heartbeat_();
    failure.place = locate(failure, judge_);
    return failure;
  }

  void describe() {
    for (Failure& failure : result_.failures) {
      if (result_.kernel == "none" && failure.verdict.subject.text == Observation::kUnsupported)
        failure.verdict.note = "the op has no fake or meta kernel";
    }
    result_.layouts = {layouts_.begin(), layouts_.end()};
    const bool left_out = result_.cells.empty() && !sampler_.dtypes().empty();
    result_.why_no_samples = left_out ? std::string(kLeftOut) : sampler_.why_none_valid();
    if (result_.total(&Cell::valid) == 0 && !result_.not_compared.empty())
      result_.why_no_samples = "none could be compared, as " + result_.not_compared.begin()->first;
    result_.not_sampled = sampler_.not_sampled();
  }

  const Schema& schema_;
  const Check& check_;
  Judge& judge_;
  const std::function<void()>& heartbeat_;
  Unshrunk* unshrunk_;  ///< null to shrink every example at once
  Sampler sampler_;
  OpResult result_;
  std::map<Kind, Example> examples_;
  std::map<Kind, std::vector<Drawn>> reruns_;
  std::map<std::string_view, int64_t> layouts_;
  std::set<Dtype> taken_with_elements_;
  std::vector<uint64_t> digests_;  ///< of each cell's real answers
  // Each with the position of its cell.
  std::deque<std::pair<size_t, Drawn>> waiting_;
  std::vector<std::pair<size_t, Drawn>> provisional_;
};

/// With the crashes that no sample is to blame for.
OpResult check_in_worker(const Schema& schema, const Check& check, Judge& judge, const Task& task, Unshrunk& unshrunk) {
  judge.mark_subject_in(task.mark);
  OpResult result = OpCheck(schema, check, judge, task.heartbeat, &unshrunk).run();
  if (check.learn && !result.cells.empty() && result.total(&Cell::valid) == 0) {
    if (std::vector<Sample> examples = check.learn(schema); !examples.empty()) {
      gen::op(schema.name, nullptr) = gen::from_examples(schema, std::move(examples));
      result = check_op(schema, check, judge, task.heartbeat);
    }
  }
  if (!judge.take_crashes(result) && task.careful)
    result.add({.of_subject = task.died_marked, .shared = true, .cause = task.death});
  // One more round tells a fault of this op from the damage that an earlier one did.
  if (result.subject_crashes() == 1 && result.subject_crashes(/*apart=*/true) == 1) {
    check_op(schema, {check.schemas, check.sampling, check.list, /*shrinks=*/false}, judge, task.heartbeat);
    judge.take_crashes(result);
  }
  return result;
}

}  // namespace

OpResult check_op(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat) {
  return OpCheck(schema, check, judge, heartbeat, /*unshrunk=*/nullptr).run();
}

void for_each_op(const std::vector<const Schema*>& ops, const PoolOptions& pool, const MakeJudge& make_judge,
                 const std::function<std::string(const Schema&, Judge&, const Task&)>& work,
                 const std::function<void(size_t, const std::string&)>& done) {
  // Each worker has its own copy of this, and keeps it from one task to the next.
  std::unique_ptr<Judge> quick;
  constexpr std::string_view kBadInput = "bad input: ";
  const auto run_task = [&](const Task& task) {
    try {
      if (task.careful) return work(*ops[task.index], *make_judge(true), task);
      if (!quick) quick = make_judge(false);
      return work(*ops[task.index], *quick, task);
    } catch (const BadInput& error) {
      return fmt::format("{}{}", kBadInput, printable(error.what()));
    }
  };
  try {
    run_in_workers(ops.size(), pool, run_task, [&](size_t index, const std::string& line) {
      if (line.starts_with(kBadInput)) throw BadInput(line.substr(kBadInput.size()));
      done(index, line);
    });
  } catch (const WorkerLost& lost) {
    throw std::runtime_error(
        fmt::format("workers keep dying ({}) on {}, outside any kernel", lost.what(), ops[lost.index]->name));
  }
}

void check_ops(const std::vector<const Schema*>& ops, const Check& check, const PoolOptions& pool,
               const MakeJudge& make_judge, const std::function<void(OpResult, Unshrunk)>& done) {
  for_each_op(
      ops, pool, make_judge,
      [&](const Schema& schema, Judge& judge, const Task& task) {
        Unshrunk unshrunk;
        Json json = to_json(check_in_worker(schema, check, judge, task, unshrunk));
        for (const auto& [kind, drawn] : unshrunk) json["unshrunk"][name_of(kind)] = to_json(drawn);
        return dump(json);
      },
      [&](size_t /*index*/, const std::string& line) {
        Json json = parse_json(line);
        Unshrunk unshrunk;
        for (const auto& item : json["unshrunk"].items()) unshrunk[kind_from(item.key())] = drawn_from(item.value());
        done(op_result_from(json), std::move(unshrunk));
      });
}

}  // namespace fakecheck
