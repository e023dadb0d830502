// How an Env answers questions about the sizes of inputs at other values than their hints.
#include "fake/symbolic/env.h"

namespace fakecheck::fake::symbolic {

bool Env::is_size(Expr expr) const {
  if (expr->kind != Kind::kSymbol) return false;
  const std::optional<Source>& source = symbols[expr->value].source;
  return source && source->property == Source::Property::kSize;
}

std::optional<Constant> Env::value_at(Expr expr, const Point& point) const {
  if (expr->is_constant()) return expr->hint;
  if (expr->kind != Kind::kSymbol) return value_from(*expr, [&](Expr part) { return value_at(part, point); });
  if (!expr->hint || point.empty()) return expr->hint;
  const int64_t hint = std::get<int64_t>(*expr->hint);
  // Larger inputs would have the storage that they need.
  constexpr int64_t kAmple = int64_t{1} << 48;
  if (symbols[expr->value].source->property == Source::Property::kStorageBytes) return std::max(hint, kAmple);
  const auto moved = point.find(hint);
  return is_size(expr) && moved != point.end() ? moved->second : hint;
}

std::vector<int64_t> Env::sizes_pinned_by(Expr condition) const {
  Point all_larger;
  any_part(condition, [&](Expr part) {
    constexpr int64_t kLargest = INT64_MAX / 2;
    const int64_t hint = is_size(part) ? std::get<int64_t>(*part->hint) : kLargest;
    if (hint < kLargest) all_larger.emplace(hint, hint + 3);
    return false;
  });
  const auto holds_at = [&](const Point& point) { return value_at(condition, point) == Constant(int64_t{1}); };
  std::vector<int64_t> pinned;
  if (holds_at(all_larger)) return pinned;
  for (const auto& [size, larger] : all_larger) {
    if (!holds_at({{size, size + 1}}) && !holds_at({{size, 2 * size}})) pinned.push_back(size);
  }
  return pinned;
}

bool Env::decide_at_point(Expr condition) {
  const auto value = value_at(condition, *path_->point);
  TORCH_CHECK(value.has_value(), "`", text(condition), "` has no value at other sizes");
  const bool holds = std::get<int64_t>(*value) != 0;
  Expr taken = holds ? condition : algebra.apply(Kind::kNot, condition);
  if (path_->is_trial && std::ranges::count(path_->steps, taken, &Path::Step::condition) == 0)
    path_->steps.push_back({taken, Path::Question::kBranch});
  return holds;
}

}  // namespace fakecheck::fake::symbolic
