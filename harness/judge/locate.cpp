#include "harness/judge/locate.h"

#include <algorithm>

#include "generators/assemble.h"
#include "results/causes.h"

namespace fakecheck {
namespace {

constexpr int kMostDepth = 6;
constexpr size_t kMostInnerCalls = 32;

/// The call without its `out=` tensors, or not in place. Nothing if it is functional already, or has no such overload.
std::optional<Sample> functional_call(Sample sample, const Schemas& schemas) {
  const auto found = schemas.find(sample.op);
  if (found == schemas.end() || !sample.is_single_call() || sample.backward) return std::nullopt;
  Schema schema = found->second;
  if (schema.in_place() && schema.op().ends_with('_') && !schema.op().ends_with("__")) {
    schema.name = schema.op().substr(0, schema.op().size() - 1);
  } else if (!schema.has_out()) {
    return std::nullopt;
  }
  const Schema* functional = gen::functional_sibling(schema, schemas);
  if (functional == nullptr) return std::nullopt;
  sample.op = functional->name;
  std::erase_if(sample.kwargs, [&](const auto& named) { return functional->find(named.first) == nullptr; });
  return sample;
}

bool is_about_metadata(Kind kind) { return kind <= Kind::kInputMetadata || kind == Kind::kLayout; }

/// Whether `inner` has a tensor that is like one of `outer` in the respect that `kind` names.
bool shares_facet(const Observation& inner, const Observation& outer, Kind kind) {
  const auto alike = [&](const Output& a, const Output& b) {
    const auto* one = std::get_if<TensorInfo>(&a);
    const auto* other = std::get_if<TensorInfo>(&b);
    if (one == nullptr || other == nullptr) return false;
    if (kind == Kind::kDtype) return one->dtype == other->dtype;
    if (kind == Kind::kSizes || kind == Kind::kRank) return one->sizes == other->sizes;
    if (kind != Kind::kStrides) return true;
    for (size_t d = 0; one->sizes == other->sizes && d < std::min(one->strides.size(), other->strides.size()); ++d) {
      if (one->sizes[d] != Extent(1) && one->strides[d] != other->strides[d]) return false;
    }
    return one->sizes == other->sizes;
  };
  return std::ranges::find_first_of(inner.outputs, outer.outputs, alike) != inner.outputs.end();
}

class Locator {
 public:
  explicit Locator(const Judge& judge) : judge_(judge), schemas_(*judge.options().schemas) {}

  Place locate(const Failure& failure, int depth) const {
    const Kind kind = failure.verdict.kinds().front();
    const Account account = account_of(failure);
    if (account.is_final || kind == Kind::kCrash || depth == kMostDepth || judge_.options().recorded)
      return account.place;
    if (account.rejected && account.wrapper)
      return has_right_dtype(failure.sample, *account.rejected) ? *account.wrapper : account.place;
    const bool is_python = !account.place.where.empty();
    const bool asks_functional = is_python ? account.wrapper.has_value() : account.inner.empty();
    if (const auto functional = asks_functional ? functional_call(failure.sample, schemas_) : std::nullopt) {
      const std::optional<Failure> alike = passed_on(*functional, failure);
      if (alike) return locate(*alike, depth + 1);
      if (account.wrapper) return *account.wrapper;
    }
    if (account.promoter && kind == Kind::kStrides && agrees_without_promotion(failure.sample))
      return *account.promoter;
    for (const Sample& inner : std::span(account.inner).first(std::min(account.inner.size(), kMostInnerCalls))) {
      const std::optional<Failure> culprit = is_python ? passed_on(inner, failure) : first_of(inner, failure);
      if (!culprit) continue;
      Place place = locate(*culprit, depth + 1);
      if (place.inner.empty()) place.inner = inner.op;
      return place;
    }
    return account.place;
  }

 private:
  Account account_of(const Failure& failure) const {
    const std::string& op = failure.sample.op;
    const bool crashes = failure.verdict.subject.answer == Observation::Answer::kCrash;
    if (auto account = crashes ? std::nullopt : judge_.subject().account_of(failure)) return *std::move(account);
    return {plain_place(op, schemas_.contains(op) ? judge_.subject().kernel_for(schemas_.at(op)) : "none")};
  }

  /// No entry made the call, so its real kernel runs apart. Only Python has the `prims`.
  std::vector<Failure> failures_on(const Sample& sample) const {
    Subject& real = sample.op.starts_with("prims::") ? judge_.real() : judge_.experiments();
    const Verdict verdict{real.observe(sample), judge_.subject().observe(sample)};
    std::vector<Failure> failures;
    if (!why_unknown(verdict.real, judge_.options()).empty() || verdict.real.text.starts_with(kMalformed)) return {};
    for (const Kind kind : differences(sample, verdict.real, verdict.subject, judge_.options()))
      failures.push_back({sample, {verdict.real, verdict.subject, kind}});
    return failures;
  }

  /// Whether the real functional call gives that dtype too, or none to compare with.
  bool has_right_dtype(const Sample& sample, Dtype dtype) const {
    const std::optional<Sample> functional = functional_call(sample, schemas_);
    const Observation real = functional ? judge_.experiments().observe(*functional) : Observation();
    const auto* first = real.outputs.empty() ? nullptr : std::get_if<TensorInfo>(&real.outputs.front());
    return first == nullptr || first->dtype == dtype;
  }

  /// A converted input has new strides, and the result then follows those.
  bool agrees_without_promotion(Sample sample) const {
    for (TensorSpec& tensor : sample.tensors) {
      if (!tensor.parts.empty()) return false;
      if (tensor.dtype != Dtype::b8)
        tensor = {.dtype = Dtype::f32,
                  .sizes = tensor.sizes,
                  .strides = tensor.strides,
                  .offset = tensor.offset,
                  .device = tensor.device};
    }
    const Observation real = judge_.experiments().observe(sample);
    return real.succeeded() && !compare(sample, real, judge_.subject().observe(sample), judge_.options());
  }

  static std::optional<Failure> of_kind(const std::vector<Failure>& failures, Kind kind) {
    const auto accepts = [](Kind each) { return each == Kind::kMissingError || each == Kind::kUnsupportedDtype; };
    for (const Failure& failure : failures) {
      const Kind its = failure.verdict.kinds().front();
      if (its == kind || (accepts(its) && accepts(kind)) || (kind == Kind::kInputMetadata && its < Kind::kAlias))
        return failure;
    }
    return std::nullopt;
  }

  /// A Python kernel goes its own way, so another call is to blame only if it shows just the same difference.
  std::optional<Failure> passed_on(const Sample& inner, const Failure& outer) const {
    std::optional<Failure> alike = of_kind(failures_on(inner), outer.verdict.kinds().front());
    if (!alike || !is_about_metadata(alike->verdict.kinds().front())) return alike;
    const Kind kind = alike->verdict.kinds().front();
    const bool is_same =
        outer.verdict.real.outputs.empty() || (shares_facet(alike->verdict.real, outer.verdict.real, kind) &&
                                               shares_facet(alike->verdict.subject, outer.verdict.subject, kind));
    return is_same ? alike : std::nullopt;
  }

  /// The real side runs the same composite kernel, so any wrong metadata inside it may be what shows outside.
  std::optional<Failure> first_of(const Sample& inner, const Failure& outer) const {
    const std::vector<Failure> failures = failures_on(inner);
    const Kind kind = outer.verdict.kinds().front();
    if (std::optional<Failure> alike = of_kind(failures, kind)) return alike;
    const bool may_follow =
        !failures.empty() && is_about_metadata(kind) && failures.front().verdict.mismatch < Kind::kOffset;
    return may_follow ? std::optional(failures.front()) : std::nullopt;
  }

  const Judge& judge_;
  const Schemas& schemas_;
};

}  // namespace

Place locate(const Failure& failure, const Judge& judge) { return Locator(judge).locate(failure, /*depth=*/0); }

}  // namespace fakecheck
