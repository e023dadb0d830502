#include "harness/judge/forks.h"

#include <algorithm>
#include <set>

namespace fakecheck {
namespace {

/// The inputs that have changed, each with whether its sizes did.
std::set<std::pair<size_t, bool>> changes_of(const RealCall& call) {
  std::set<std::pair<size_t, bool>> changes;
  for (const auto& [position, after] : call.answer.changed) {
    const Shape& before = call.sample.tensors[position].sizes;
    changes.emplace(position, after.sizes != std::vector<Extent>(before.begin(), before.end()));
  }
  return changes;
}

/// A size that a library chooses counts as 1.
int64_t number_in(const Extent& extent) {
  const auto* number = std::get_if<int64_t>(&extent);
  return number != nullptr ? *number : 1;
}

bool follows_layout(const TensorInfo& own, const TensorInfo& other) {
  for (size_t d = 0; d < other.strides.size(); ++d) {
    int64_t others_product = 1;
    int64_t own_product = 1;
    for (size_t inner = 0; inner < other.strides.size(); ++inner) {
      const int64_t stride = number_in(other.strides[inner]);
      if (stride == 0 || stride >= number_in(other.strides[d]) || number_in(other.sizes[inner]) < 2) continue;
      others_product *= number_in(other.sizes[inner]);
      own_product *= std::max<int64_t>(number_in(own.sizes[inner]), 1);
    }
    if (other.strides[d] == Extent(others_product) && own.strides[d] != Extent(own_product)) return false;
  }
  return true;
}

}  // namespace

RealCall::RealCall(Sample call, Subject& real) : sample(std::move(call)) {
  sample.symbolic = false;
  sample.watch_versions = !sample.settings.inference_mode;
  answer = real.observe(sample);
}

bool have_one_form(const RealCall& a, const RealCall& b) {
  const Sample& sample = a.sample;
  // Most of aten's numbers are plain in their schema, as that of `size.int` is, so no expression can stand for them.
  const bool may_be_symbolic =
      !sample.is_single_call() || !sample.op.starts_with("aten::") || sample.op.starts_with("aten::sym_");
  return std::ranges::equal(a.answer.outputs, b.answer.outputs, [&](const Output& one, const Output& other) {
    const auto* first = std::get_if<TensorInfo>(&one);
    const auto* second = std::get_if<TensorInfo>(&other);
    if (first == nullptr || second == nullptr)
      return one == other || (may_be_symbolic && one.index() == other.index() && std::get<Value>(one).is<int64_t>());
    return first->sizes.size() == second->sizes.size() && first->dtype == second->dtype &&
           first->storage == second->storage && first->is == second->is && first->layout == second->layout;
  });
}

bool have_same_effects(const RealCall& a, const RealCall& b) {
  return changes_of(a) == changes_of(b) && a.answer.bumped == b.answer.bumped;
}

bool have_one_layout(const RealCall& own, const RealCall& other) {
  return std::ranges::equal(own.answer.outputs, other.answer.outputs, [](const Output& one, const Output& another) {
    const auto* first = std::get_if<TensorInfo>(&one);
    const auto* second = std::get_if<TensorInfo>(&another);
    return first == nullptr || second == nullptr ||
           (first->strides.size() == second->strides.size() && follows_layout(*first, *second));
  });
}

}  // namespace fakecheck
