#include "results/causes.h"

#include <fmt/format.h>

#include <algorithm>

#include "results/notation.h"

namespace fakecheck {
namespace {

/// What a kind does to a program, from the gravest.
enum class Harm : uint8_t { kWrongMetadata, kRejects, kCrash, kRefuses, kAcceptsInvalid, kAcceptsDtype };

Harm harm_of(Kind kind, const Failure& failure) {
  if (kind == Kind::kCrash) return Harm::kCrash;
  if (kind == Kind::kRefused || kind == Kind::kSpecialised) return Harm::kRefuses;
  if (kind == Kind::kUnsupportedDtype) return Harm::kAcceptsDtype;
  if (!failure.verdict.real.succeeded()) return Harm::kAcceptsInvalid;
  return kind == Kind::kSpuriousError ? Harm::kRejects : Harm::kWrongMetadata;
}

/// An `out=` tensor with wrong strides is also a wrong change to an input, and a result that is not an input also
/// doesn't share its memory. Such an echo belongs to the cause that it repeats.
Kind kind_behind(const OpResult& op, const Failure& failure) {
  const Kind kind = failure.verdict.mismatch.value_or(Kind::kValue);
  if ((kind != Kind::kInputMetadata && kind != Kind::kIdentity) || !failure.verdict.real.succeeded()) return kind;
  for (const Failure& other : op.failures) {
    const Kind its = other.verdict.mismatch.value_or(kind);
    const bool is_echoed = kind == Kind::kIdentity ? its == Kind::kAlias : its < Kind::kAlias;
    if (is_echoed && place_of(op, other).text() == place_of(op, failure).text()) return its;
  }
  return kind;
}

/// Whether few programs make such a call.
bool is_exotic(const Sample& sample) {
  return std::ranges::any_of(sample.tensors,
                             [](const TensorSpec& tensor) { return !tensor.is_ordinary() || tensor.numel() == 0; });
}

bool writes_out(const Sample& sample) {
  bool found = false;
  for (const auto& [name, value] : sample.kwargs) each_tensor_ref(value, [&](size_t) { found = true; });
  return found;
}

/// Without an experiment, by the overload's name.
Access access_of(const Cause::Member& member) {
  if (member.failure->consequence) return member.failure->consequence->access;
  if (member.op->generated) return Access::kGenerated;
  const std::string& name = member.op->op;
  const bool is_internal = name.find("::_") != std::string::npos || name.find("_backward") != std::string::npos;
  return is_internal ? Access::kInternal : Access::kPublic;
}

auto rank_as_example(const Cause::Member& member, Kind kind) {
  const Failure& failure = *member.failure;
  return std::tuple(!failure.consequence, failure.verdict.mismatch != kind, is_quirk(failure),
                    !failure.verdict.real.succeeded(), !failure.shrunk, access_of(member), writes_out(failure.sample),
                    is_exotic(failure.sample), failure.sample.filed_dtype() != Dtype::f32,
                    notation(failure.sample).size(), member.op->op);
}

auto rank_of(const Cause& cause) {
  const Failure& example = cause.example();
  const std::optional<Consequence>& consequence = example.consequence;
  const Effect effect = consequence ? consequence->gravest() : Effect::kUnknown;
  return std::tuple(!cause.fails, cause.is_quirk(), !cause.is_wrong_answer(), effect > Effect::kError,
                    access_of(cause.members.front()), is_exotic(example.sample) || writes_out(example.sample), effect,
                    harm_of(cause.kind, example), -std::ssize(cause.ops()), -cause.samples, cause.title());
}

bool fails_gate(const std::vector<Finding>& findings, const std::string& op, Kind kind) {
  return std::ranges::any_of(std::ranges::equal_range(findings, op, {}, &Finding::op), [&](const Finding& finding) {
    return finding.fails && (finding.kind == kind || finding.type == Finding::Type::kMoreOften);
  });
}

}  // namespace

Place plain_place(const std::string& op, const std::string& kernel) {
  return {kernel == "meta" ? "Meta kernel" : kernel == "none" ? "missing kernel" : kernel, op};
}

Place place_of(const OpResult& op, const Failure& failure) {
  return failure.place ? *failure.place : plain_place(op.op, op.kernel);
}

std::vector<std::string> Cause::ops() const {
  std::vector<std::string> names;
  std::set<const OpResult*> seen;
  for (const Member& member : members) {
    if (seen.insert(member.op).second) names.push_back(member.op->op);
  }
  return names;
}

bool Cause::is_wrong_answer() const { return harm_of(kind, example()) <= Harm::kRejects && !is_quirk(); }

std::string Cause::title() const { return fmt::format("{} in {}", name_of(kind), place.text()); }

std::vector<Cause> causes_of(const Results& results) {
  std::vector<Finding> findings = results.findings;
  std::ranges::stable_sort(findings, {}, &Finding::op);
  std::map<std::pair<std::string, Kind>, Cause> by_key;
  for (const OpResult& op : results.ops) {
    for (const Failure& failure : op.failures) {
      const Kind kind = kind_behind(op, failure);
      Place place = place_of(op, failure);
      place.inner.clear();
      Cause& cause = by_key.try_emplace({place.text(), kind}, Cause{place, kind}).first->second;
      cause.members.push_back({&op, &failure});
      cause.fails = cause.fails || fails_gate(findings, op.op, failure.verdict.mismatch.value_or(kind));
      if (failure.verdict.mismatch != kind) continue;
      for (const Cell& cell : op.cells) cause.samples += std::min(cell.count(kind), cell.samples);
    }
  }
  std::map<decltype(rank_of({})), Cause> ranked;
  for (auto& [key, cause] : by_key) {
    const Kind kind = cause.kind;
    std::ranges::stable_sort(cause.members, {}, [&](const Cause::Member& each) { return rank_as_example(each, kind); });
    ranked.emplace(rank_of(cause), cause);
  }
  std::vector<Cause> causes;
  for (auto& [rank, cause] : ranked) causes.push_back(std::move(cause));
  return causes;
}

}  // namespace fakecheck
