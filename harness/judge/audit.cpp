#include "harness/judge/audit.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/judge/other_data.h"
#include "opinfo/opinfo.h"
#include "results/notation.h"

namespace fakecheck {
namespace {

/// The experiments rarely turn on the dtype, so only the first few that an overload takes are used.
constexpr int kDtypes = 2;
/// An answer that varies by itself, as a random op's may, is no evidence. So both halves of a witness must give their
/// answers this many times, which a coin does once in 2^32.
constexpr int kRepeats = 16;

bool sizes_differ(const Observation& a, const Observation& b) {
  return !std::ranges::equal(a.outputs, b.outputs, [](const Output& x, const Output& y) {
    const auto* first = std::get_if<TensorInfo>(&x);
    const auto* second = std::get_if<TensorInfo>(&y);
    return first == nullptr || second == nullptr || first->sizes == second->sizes;
  });
}

bool values_differ(const Observation& a, const Observation& b) {
  return a.outputs.size() == b.outputs.size() &&
         !std::ranges::equal(a.outputs, b.outputs, [](const Output& x, const Output& y) {
           return !std::holds_alternative<Value>(x) || !std::holds_alternative<Value>(y) || x == y;
         });
}

bool is_symbol(const Extent& extent) { return std::holds_alternative<std::string>(extent); }

bool has_symbolic_size(const Output& output) {
  const auto* tensor = std::get_if<TensorInfo>(&output);
  return tensor != nullptr && std::ranges::any_of(tensor->sizes, is_symbol);
}

bool is_symbolic_value(const Output& output) {
  const auto* value = std::get_if<Value>(&output);
  return value != nullptr && value->is<std::string>();
}

struct DataTag {
  std::string_view name;
  bool (*shown_by)(const Observation&, const Observation&);
  bool (*admitted_by)(const Output&);

  /// Whether a subject's answer says that only the data can tell.
  bool claimed_in(const Observation& answer) const {
    return answer.answer == Observation::Answer::kRefused ? answer.text == name
                                                          : std::ranges::any_of(answer.outputs, admitted_by);
  }
};

constexpr std::array kDataTags{DataTag{Observation::kDynamicShape, sizes_differ, has_symbolic_size},
                               DataTag{Observation::kDataDependent, values_differ, is_symbolic_value}};

/// Two samples that differ only in their data.
struct Witness {
  Sample sample;
  Sample other;
};

class Auditor {
 public:
  Auditor(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat)
      : schema_(schema),
        judge_(judge),
        heartbeat_(heartbeat),
        sampler_(schema, check.schemas, check.sampling, judge.real(), judge.host()),
        entry_(gen::generator_for(schema, check.schemas, nullptr).entry()) {}

  AuditFindings run() {
    std::vector<Dtype> dtypes = sampler_.dtypes();
    std::ranges::stable_partition(dtypes, [](Dtype dtype) { return dtype == Dtype::i64; });
    std::ranges::stable_partition(dtypes, [](Dtype dtype) { return dtype == Dtype::f32; });
    int used = 0;
    for (const Dtype dtype : dtypes) {
      const int64_t before = valid_;
      sampler_.each(dtype, [&](Drawn& drawn) { examine(drawn); }, heartbeat_);
      if (valid_ > before && ++used == kDtypes) break;
    }
    for (const std::string_view tag : {Observation::kDynamicShape, Observation::kDataDependent, kInplaceView}) {
      if (has(tag, verdicts::kConfirmed) || has(tag, verdicts::kMissing)) continue;
      if (with_symbols_.contains(tag) && !has(tag, verdicts::kRefuses)) add_refusal(tag, with_symbols_.at(tag));
      if (valid_ == 0 && (schema_.has_tag(tag) || schema_.runnable()))
        add(tag, verdicts::kUntested, {}, sampler_.why_none_valid());
      if (valid_ > 0 && schema_.has_tag(tag))
        add(tag, verdicts::kUnconfirmed, {},
            fmt::format("no evidence in {} tries", tag == kInplaceView ? valid_ : tries_));
    }
    for (AuditFinding& finding : findings_) finding.tries = finding.tag == kInplaceView ? valid_ : tries_;
    std::ranges::sort(findings_, {},
                      [](const AuditFinding& finding) { return std::tie(finding.tag, finding.verdict); });
    return std::move(findings_);
  }

 private:
  bool has(std::string_view tag, std::string_view verdict) const {
    return std::ranges::any_of(
        findings_, [&](const AuditFinding& finding) { return finding.tag == tag && finding.verdict == verdict; });
  }

  std::string_view verdict_given_evidence(std::string_view tag) const {
    return schema_.has_tag(tag) ? verdicts::kConfirmed : verdicts::kMissing;
  }

  void add(std::string_view tag, std::string_view verdict, std::vector<Sample> witness, std::string why) {
    for (Sample& sample : witness) sample.id = sample.origin = "";
    findings_.push_back({schema_.name, std::string(tag), std::string(verdict), schema_.has_tag(tag), 0,
                         std::move(witness), std::move(why)});
  }

  std::string answer_text(const Sample& sample) const {
    return notation(judge_.experiments().observe(sample), sample.tensors.size());
  }

  void add_pair(std::string_view tag, std::string_view verdict, const Witness& witness) {
    add(tag, verdict, {witness.sample, witness.other},
        fmt::format("{} against {}", answer_text(witness.sample), answer_text(witness.other)));
  }

  void add_refusal(std::string_view tag, const Sample& sample) {
    add(tag, verdicts::kRefuses, {sample}, "any data gives " + answer_text(sample));
  }

  /// Calls `visit` on each variant of `sample` that the real kernel accepts, until it returns true. Other data may be
  /// invalid, so a way of varying it that has once crashed the kernel is not tried again.
  void vary(const Sample& sample, const std::function<bool(const Sample&, const Observation&)>& visit) {
    const auto ends_search = [&](const Sample& other) {
      const auto applies = [&](const auto& fault) { return fault.second(other); };
      if (crashing_.contains(other.origin) || std::ranges::any_of(entry_.undefined, applies)) return false;
      heartbeat_();
      ++tries_;
      const Observation answer = judge_.real().observe(other);
      if (answer.answer == Observation::Answer::kCrash) crashing_.insert(other.origin);
      return answer.succeeded() && visit(other, answer);
    };
    if (!any_with_other_data(sample, ends_search)) any_with_extreme_data(sample, ends_search);
  }

  /// Whether another process sees the same difference, `repeats` times over.
  bool holds(const DataTag& tag, const Witness& witness, int repeats) const {
    const auto stable_answer = [&](const Sample& sample) {
      heartbeat_();
      const std::vector<Observation> answers = judge_.experiments().observe_all(std::vector(repeats, sample));
      return std::ranges::count(answers, answers.front()) == repeats ? answers.front() : Observation::error("varies");
    };
    const Observation first = stable_answer(witness.sample);
    const Observation second = stable_answer(witness.other);
    return first.succeeded() && second.succeeded() && tag.shown_by(first, second);
  }

  /// For each of kDataTags, a sample with other data whose answer seems to show that tag's behaviour.
  std::array<std::optional<Sample>, kDataTags.size()> counterparts(const Sample& sample, const Observation& answer) {
    std::array<std::optional<Sample>, kDataTags.size()> found;
    vary(sample, [&](const Sample& other, const Observation& others) {
      for (size_t i = 0; i < kDataTags.size(); ++i) {
        if (kDataTags[i].shown_by(answer, others)) found[i] = other;
      }
      return found[0] || found[1];
    });
    return found;
  }

  /// A small witness, in which only the tensors that matter differ.
  Witness shrunk(size_t tag, const Drawn& drawn, const Witness& found) {
    Witness witness = found;
    witness.sample = sampler_.shrunk(drawn, [&](Sample& candidate) {
      const Observation answer = judge_.real().observe(candidate);
      const auto other = answer.succeeded() ? counterparts(candidate, answer)[tag] : std::nullopt;
      const bool shows = other && holds(kDataTags[tag], {candidate, *other}, kRepeats);
      if (shows) witness.other = *other;
      return shows;
    });
    for (size_t i = 0; i < witness.sample.tensors.size(); ++i) {
      Witness closer = witness;
      closer.other.tensors[i] = witness.sample.tensors[i];
      if (holds(kDataTags[tag], closer, kRepeats)) witness = std::move(closer);
    }
    return witness;
  }

  /// An `out=` tensor is resized as a matter of course, and a sparse or quantized one is not described in full.
  bool changes_metadata(const Sample& sample, Observation answer) const {
    std::erase_if(answer.changed, [&](const auto& change) {
      const TensorSpec& before = sample.tensors.at(change.first);
      return !before.parts.empty() || is_quantized(before.dtype);
    });
    return !schema_.has_out() && compare(sample, {.changed = answer.changed}, {}).has_value();
  }

  /// The second half of the witness shows that the change is made with other data too.
  void add_inplace_view(const Drawn& drawn) {
    const Sample smallest = sampler_.shrunk(
        drawn, [&](Sample& candidate) { return changes_metadata(candidate, judge_.real().observe(candidate)); });
    Sample second = smallest;
    vary(smallest, [&](const Sample& other, const Observation& answer) {
      const bool changes = changes_metadata(other, answer);
      if (changes) second = other;
      return changes;
    });
    add(kInplaceView, verdict_given_evidence(kInplaceView), {smallest, second}, answer_text(smallest));
  }

  void examine(Drawn& drawn) {
    heartbeat_();
    if (!drawn.real.succeeded()) return;
    ++valid_;
    if (!has(kInplaceView, verdict_given_evidence(kInplaceView)) && changes_metadata(drawn.sample, drawn.real))
      add_inplace_view(drawn);
    const auto found = counterparts(drawn.sample, drawn.real);
    const Observation claimed = judge_.subject().observe(drawn.sample);
    const bool answers = claimed.succeeded() && !kDataTags[0].claimed_in(claimed) && !kDataTags[1].claimed_in(claimed);
    for (size_t i = 0; i < kDataTags.size(); ++i) {
      const DataTag& tag = kDataTags[i];
      if (const std::optional<Sample>& other = found[i]) {
        const Witness witness{drawn.sample, *other};
        const std::string_view verdict = verdict_given_evidence(tag.name);
        if (!has(tag.name, verdict) && holds(tag, witness, kRepeats))
          add_pair(tag.name, verdict, shrunk(i, drawn, witness));
        // A subject that answers differently for other data has seen the data, as the real kernels do.
        if (answers && !has(tag.name, verdicts::kGuesses) && judge_.subject().observe(*other) == claimed &&
            holds(tag, witness, kRepeats))
          add_pair(tag.name, verdicts::kGuesses, witness);
      } else if (!found[1 - i] && tag.claimed_in(claimed) && !has(tag.name, verdicts::kRefuses)) {
        const Verdict verdict = judge_.judge(drawn.sample);
        if (verdict.mismatch && verdict.mismatch != Kind::kSchema && !verdict.provisional)
          add_refusal(tag.name, drawn.sample);
        if (claimed.succeeded()) with_symbols_.try_emplace(tag.name, drawn.sample);
      }
    }
  }

  const Schema& schema_;
  Judge& judge_;
  const std::function<void()>& heartbeat_;
  Sampler sampler_;
  const gen::Entry& entry_;
  std::set<std::string> crashing_;                   ///< the origins of variants
  std::map<std::string_view, Sample> with_symbols_;  ///< by tag, a call that the subject answered with one
  AuditFindings findings_;
  int64_t valid_ = 0;
  int64_t tries_ = 0;
};

}  // namespace

AuditFindings audit_op(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat) {
  return Auditor(schema, check, judge, heartbeat).run();
}

}  // namespace fakecheck
