#include "harness/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/other_data.h"
#include "samples/notation.h"

namespace fakecheck {
namespace {

/// The experiments rarely turn on the dtype, so only the first few that an overload takes are used.
constexpr int kDtypes = 2;
/// An answer that varies by itself, as a random op's may, is no evidence. So a witness must hold this many times.
constexpr int kRepeats = 4;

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

bool has_symbol(const Observation& answer) {
  const auto is_symbol = [](const Extent& extent) { return std::holds_alternative<std::string>(extent); };
  return std::ranges::any_of(answer.outputs, [&](const Output& output) {
    const auto* tensor = std::get_if<TensorInfo>(&output);
    return tensor != nullptr ? std::ranges::any_of(tensor->sizes, is_symbol)
                             : std::get<Value>(output).is<std::string>();
  });
}

struct DataTag {
  std::string_view name;
  bool (*shown_by)(const Observation&, const Observation&);
};

constexpr std::array kDataTags{DataTag{Observation::kDynamicShape, sizes_differ},
                               DataTag{Observation::kDataDependent, values_differ}};

class Auditor {
 public:
  Auditor(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat)
      : schema_(schema),
        judge_(judge),
        heartbeat_(heartbeat),
        sampler_(schema, check.schemas, check.sampling, judge.real()) {}

  AuditFindings run() {
    std::vector<Dtype> dtypes = sampler_.dtypes();
    std::ranges::stable_partition(dtypes, [](Dtype dtype) { return dtype == Dtype::i64; });
    std::ranges::stable_partition(dtypes, [](Dtype dtype) { return dtype == Dtype::f32; });
    int used = 0;
    for (const Dtype dtype : dtypes) {
      const int64_t before = valid_;
      sampler_.each(dtype, [&](Drawn& drawn) { examine(drawn); });
      if (valid_ > before && ++used == kDtypes) break;
    }
    for (const std::string_view tag : {Observation::kDynamicShape, Observation::kDataDependent, kInplaceView}) {
      if (has(tag, verdicts::kConfirmed) || has(tag, verdicts::kMissing)) continue;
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

  void add_pair(std::string_view tag, std::string_view verdict, const Sample& sample, const Sample& other) {
    add(tag, verdict, {sample, other}, fmt::format("{} against {}", answer_text(sample), answer_text(other)));
  }

  bool is_stable(const Sample& sample, const Observation& answer) const {
    for (int round = 0; round < kRepeats; ++round) {
      if (judge_.experiments().observe(sample) != answer) return false;
    }
    return true;
  }

  /// For each of kDataTags, a sample with other data whose answer shows that tag's behaviour.
  std::array<std::optional<Sample>, kDataTags.size()> counterparts(const Sample& sample, const Observation& answer) {
    std::array<std::optional<Sample>, kDataTags.size()> found;
    any_with_other_data(sample, [&](const Sample& other) {
      heartbeat_();
      ++tries_;
      const Observation others = judge_.real().observe(other);
      for (size_t i = 0; i < kDataTags.size() && others.succeeded(); ++i) {
        if (kDataTags[i].shown_by(answer, others) && is_stable(sample, answer) && is_stable(other, others))
          found[i] = other;
      }
      return found[0] || found[1];
    });
    return found;
  }

  void add_smallest_pair(size_t tag, const Drawn& drawn, Sample other) {
    const Sample sample = sampler_.shrunk(drawn, [&](Sample& candidate) {
      const Observation answer = judge_.real().observe(candidate);
      auto found = answer.succeeded() ? counterparts(candidate, answer)[tag] : std::nullopt;
      if (found) other = *found;
      return found.has_value();
    });
    add_pair(kDataTags[tag].name, verdict_given_evidence(kDataTags[tag].name), sample, other);
  }

  /// An `out=` tensor is resized as a matter of course.
  bool changes_metadata(const Sample& sample, const Observation& answer) const {
    bool changes = false;
    each_argument(schema_, sample, [&](const Parameter& parameter, const Value& value) {
      each_tensor_ref(value, [&](size_t index) {
        const TensorSpec& before = sample.tensors[index];
        changes = changes || (!parameter.out && answer.changed.contains(index) && before.parts.empty() &&
                              !is_quantized(before.dtype));
      });
    });
    return changes && !schema_.has_out();
  }

  void examine(Drawn& drawn) {
    heartbeat_();
    if (!drawn.real.succeeded()) return;
    ++valid_;
    if (changes_metadata(drawn.sample, drawn.real) && !has(kInplaceView, verdict_given_evidence(kInplaceView))) {
      const Sample smallest = sampler_.shrunk(
          drawn, [&](Sample& candidate) { return changes_metadata(candidate, judge_.real().observe(candidate)); });
      add(kInplaceView, verdict_given_evidence(kInplaceView), {smallest}, answer_text(smallest));
    }
    const auto found = counterparts(drawn.sample, drawn.real);
    const Observation claimed = judge_.subject().observe(drawn.sample);
    for (size_t i = 0; i < kDataTags.size(); ++i) {
      const std::string_view tag = kDataTags[i].name;
      if (found[i] && !has(tag, verdict_given_evidence(tag))) add_smallest_pair(i, drawn, *found[i]);
      // A subject that answers differently for other data has seen the data, as the real kernels do.
      const bool guesses =
          found[i] && claimed.succeeded() && !has_symbol(claimed) && judge_.subject().observe(*found[i]) == claimed;
      if (guesses && !has(tag, verdicts::kGuesses)) add_pair(tag, verdicts::kGuesses, drawn.sample, *found[i]);
      const bool refuses =
          claimed.answer == Observation::Answer::kRefused && claimed.text == tag && !found[0] && !found[1];
      if (refuses && !has(tag, verdicts::kRefuses) && judge_.judge(drawn.sample).mismatch == Kind::kRefused) {
        add(tag, verdicts::kRefuses, {drawn.sample}, "any data gives " + answer_text(drawn.sample));
      }
    }
  }

  const Schema& schema_;
  Judge& judge_;
  const std::function<void()>& heartbeat_;
  Sampler sampler_;
  AuditFindings findings_;
  int64_t valid_ = 0;
  int64_t tries_ = 0;
};

}  // namespace

AuditFindings audit_op(const Schema& schema, const Check& check, Judge& judge, const std::function<void()>& heartbeat) {
  return Auditor(schema, check, judge, heartbeat).run();
}

}  // namespace fakecheck
