#include "samples/results.h"

#include <algorithm>
#include <utility>

#include "samples/hash.h"

namespace fakecheck {

bool Shard::has(std::string_view op) const {
  return std::cmp_equal(stable_hash(op) % static_cast<uint64_t>(count), index - 1);
}

std::string_view name_of(Finding::Type type) {
  return type == Finding::Type::kMismatch    ? "mismatch"
         : type == Finding::Type::kMoreOften ? "more-often"
                                             : "unexpected-pass";
}

int64_t Results::total(int64_t Cell::* count) const {
  int64_t sum = 0;
  for (const OpResult& op : ops) sum += op.total(count);
  return sum;
}

int64_t Results::overloads() const {
  return std::ranges::count_if(ops, [](const OpResult& op) { return op.total(&Cell::valid) > 0; });
}

bool Results::passes() const { return std::ranges::none_of(findings, &Finding::fails); }

const OpResult* Results::find(const std::string& op) const {
  const auto found = std::ranges::lower_bound(ops, op, {}, &OpResult::op);
  return found != ops.end() && found->op == op ? &*found : nullptr;
}

const Failure* Results::example_of(const Finding& finding) const {
  const OpResult* op = find(finding.op);
  if (op == nullptr || finding.type == Finding::Type::kUnexpectedPass) return nullptr;
  const auto found = std::ranges::find_if(
      op->failures, [&](const Failure& failure) { return !finding.kind || failure.verdict.mismatch == finding.kind; });
  return found != op->failures.end() ? &*found : nullptr;
}

}  // namespace fakecheck
