#include "harness/judge/referee.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/judge/other_data.h"
#include "harness/loaded_libtorch.h"
#include "harness/subjects/python.h"
#include "harness/subjects/remote_subject.h"
#include "results/notation.h"

namespace fakecheck {
namespace {

constexpr double kDetectorSeconds = 60;

std::string library_decides(const Observation& dry) {
  return fmt::format("only {} can tell whether the call is valid", dry.library);
}

/// Why a subject that is a dry run has no answer to compare, or nothing.
std::string why_dry_run_cannot_tell(const Verdict& verdict, const CompareOptions& options) {
  if (verdict.subject.succeeded() && !verdict.real.succeeded()) {
    if (poisons_device(verdict.real)) return "the error comes from the device";
    if (!verdict.subject.library.empty()) return library_decides(verdict.subject);
  }
  return why_unknown(verdict.subject, options);
}

/// Whether a kernel may look at the dtype only once it has selected something, by a mask or by indices.
bool selects_elements(const Sample& sample) {
  return std::ranges::any_of(sample.tensors, [&](const TensorSpec& tensor) {
    const bool selects = tensor.dtype == Dtype::b8 || (is_integer(tensor.dtype) && !tensor.data.empty());
    return !tensor.parts.empty() || (selects && tensor.dtype != sample.filed_dtype());
  });
}

constexpr int64_t kLarge = 1024;

}  // namespace

std::string why_unknown(const Observation& real, const CompareOptions& options) {
  if (real.answer == Observation::Answer::kRefused) {
    return real.text == Observation::kReadsDevice  ? "the call reads device memory"
           : real.text == Observation::kHostAccess ? "host code follows a device pointer, which crashes on a GPU"
           : real.text == Observation::kInLibrary  ? "the answer comes from inside an NVIDIA library"
                                                   : real.text;
  }
  // Another process may have held the GPU's memory.
  if (options.recorded && real == Observation::crash(Observation::kOutOfMemory)) return "the device ran out of memory";
  if (options.recorded && real.text.starts_with(kMalformed)) return "the recording's torch can't make the call";
  return {};
}

Referee::Referee(const Sides& sides, CompareOptions options)
    : sides_(sides),
      options_(std::move(options)),
      data_(
          sides.experiments(),
          [this] {
            if (!has_libtorch()) return python_value_read_detector(sides_.host());
            // It makes the real call again, which needs a process of its own only where that did.
            const bool remote = dynamic_cast<RemoteSubject*>(&sides_.host()) != nullptr;
            std::unique_ptr<Subject> detector = libtorch().value_read_detector(watched_side());
            return remote ? isolated(std::move(detector), kDetectorSeconds) : std::move(detector);
          },
          options_) {}

bool Referee::counts(Kind kind) const { return std::ranges::count(options_.ignored, kind) == 0; }

bool Referee::is_news(const Verdict& verdict, Kind kind) const {
  return counts(kind) && (options_.as_generator_1 ? !verdict.mismatch : std::ranges::count(verdict.kinds(), kind) == 0);
}

void Referee::add(const Sample& sample, Verdict& verdict, Kind kind, std::string note) const {
  if (!is_news(verdict, kind)) return;
  if (kind == Kind::kCache && note.empty())
    note = "from the cache: " + notation(verdict.subject.cached.front(), sample.tensors.size());
  if (verdict.mismatch) {
    verdict.also.push_back({sample, {verdict.real, verdict.subject, kind, std::move(note)}});
    return;
  }
  verdict.mismatch = kind;
  if (!note.empty()) verdict.note = std::move(note);
}

void Referee::add_shown_by(Sample shown, Sample& sample, Verdict& verdict, Kind kind, std::string note) const {
  if (!is_news(verdict, kind)) return;
  const bool is_first = !verdict.mismatch;
  add(shown, verdict, kind, std::move(note));
  if (is_first) sample = std::move(shown);
}

bool Referee::only_library_can_tell(const Sample& sample, const Observation& real) const {
  if (real.library.empty()) return false;
  const Observation on_cpu = sides_.host().observe(sample);
  // An entry's own call is valid, though the CPU may have no kernel to show it.
  return !on_cpu.succeeded() && (!sample.origin.empty() || !(lacks_kernel(on_cpu) || lacks_dtype(on_cpu)));
}

SubjectOptions Referee::watched_side() const {
  return options_.dry && !options_.recorded && libtorch().is_cuda_build()
             ? SubjectOptions{.device = "cuda", .dry = true}
             : SubjectOptions();
}

Verdict Referee::verdict_on(const Sample& sample, Observation real) {
  Verdict verdict{std::move(real), sides_.ask_subject(sample)};
  decide(sample, verdict);
  return verdict;
}

void Referee::decide(const Sample& sample, Verdict& verdict) {
  // Python can't express some calls, such as a number for most tensors. Neither side ran a kernel.
  const bool is_malformed = verdict.real.text.starts_with(kMalformed);
  if (is_malformed || (!options_.complete_device && lacks_kernel(verdict.real))) {
    if (!options_.as_generator_1)
      verdict.not_compared = is_malformed ? "the real side can't make the call" : "the device lacks a kernel";
    return;
  }
  verdict.not_compared = why_unknown(verdict.real, options_);
  if (options_.dry_subject && verdict.not_compared.empty())
    verdict.not_compared = why_dry_run_cannot_tell(verdict, options_);
  const bool both_look_invalid =
      verdict.real.answer == Observation::Answer::kError && verdict.subject.answer == Observation::Answer::kError;
  if (both_look_invalid && !options_.as_generator_1 &&
      (has_unnamed_result(verdict.real) || has_unnamed_result(verdict.subject)))
    verdict.not_compared = "a result has a dtype that the format lacks";
  if (!verdict.not_compared.empty()) return;
  std::vector<Kind> kinds = differences(sample, verdict.real, verdict.subject, options_);
  if (kinds.empty()) return;
  if (kinds.front() == Kind::kSpuriousError && only_library_can_tell(sample, verdict.real)) {
    verdict.not_compared = library_decides(verdict.real);
  } else if (kinds.front() == Kind::kCrash) {
    verdict.mismatch = Kind::kCrash;
  } else if ((selects_elements(sample) || !lacks_dtype(verdict.real)) && data_.decides_error(sample, verdict.real)) {
    verdict.mismatch = compare(sample, verdict.real, verdict.subject, options_, {.error = true});
    verdict.by_data = verdict.subject.answer == Observation::Answer::kRefused;
  } else {
    decide_by_data(sample, verdict, kinds);
  }
}

void Referee::decide_by_data(const Sample& sample, Verdict& verdict, const std::vector<Kind>& kinds) {
  const std::vector<Kind> if_dependent =
      differences(sample, verdict.real, verdict.subject, options_, {.dependent = true});
  const auto add_all = [&](const std::vector<Kind>& found) {
    for (const Kind kind : found) add(sample, verdict, kind);
  };
  // Experiments are costly, so each is made only if its outcome could change the verdict.
  if (if_dependent == kinds) return add_all(kinds);
  if (data_.is_read_by_composite(sample)) {
    // The small samples of a thorough run decide it: on other data a large one may take the square of its time.
    const auto matters = [&] {
      return options_.thorough && has_tensor_over(kLarge, sample) ? data_.is_known_to_matter(sample.op)
                                                                  : data_.matters_to_op(sample, verdict.real);
    };
    verdict.provisional = !options_.as_generator_1 && !matters();
    verdict.by_data = !verdict.provisional;
    verdict.note = verdict.by_data ? std::string(kReadsValues)
                                   : fmt::format("{}, but no other data changes the answer", kReadsValues);
  } else if (verdict.subject.succeeded() && !sample.op.starts_with("aten::")) {
    const std::string symbol = is_news(verdict, Kind::kUnbacked) && !options_.as_generator_1
                                   ? data_.symbol_needless_in_op(sample, verdict)
                                   : "";
    add_all(if_dependent);
    if (!symbol.empty()) add(sample, verdict, Kind::kUnbacked, "no data changes the size that is " + symbol);
    verdict.provisional = !symbol.empty();
    verdict.by_data = symbol.empty();
    return;
  } else {
    verdict.by_data = data_.changes_answer(sample, verdict.real);
  }
  add_all(verdict.by_data ? if_dependent : kinds);
}

}  // namespace fakecheck
