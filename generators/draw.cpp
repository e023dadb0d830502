#include "generators/draw.h"

#include <algorithm>
#include <numeric>

#include "generators/assemble.h"

namespace fakecheck::gen {
namespace {

constexpr const char* kOverBudget = "the sample is too large";

}  // namespace

int64_t Draw::between(int64_t low, int64_t high) {
  if (context_.reach != Reach::kUsual && choices_.count() > budget::kChoices) throw Rejected(kOverBudget);
  return low + choices_.next(static_cast<uint32_t>(std::clamp<int64_t>(high - low + 1, 1, UINT32_MAX)));
}

bool Draw::one_in(int64_t n) { return difficulty() != Difficulty::kPlain && between(1, n) == n; }

bool Draw::wrong(int64_t n) { return difficulty() == Difficulty::kAny && one_in(n); }

int64_t Draw::size(int64_t min, int64_t max) {
  const std::optional<int64_t> beyond = reacher_.size(min, max);
  return beyond ? *beyond : size_within(min, max);
}

int64_t Draw::groups(int64_t low, int64_t high) {
  const std::optional<int64_t> many = reacher_.count();
  return many ? *many : between(low, high);
}

void Draw::require_within_budget(Args args) const {
  // In doubles, as the sizes may be past what 64 bits can multiply.
  double elements = 0;
  double with_data = 0;
  int64_t tensors = 0;
  for (Arg& arg : args) {
    each_tensor(arg, [&](const Tensor& tensor) {
      const double count = std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), 1.0, [](double all, int64_t size) {
        return all * static_cast<double>(std::max<int64_t>(size, 1));
      });
      elements += count;
      with_data += tensor.fill ? count : 0;
      ++tensors;
    });
  }
  if (elements > budget::kElements || with_data > budget::kElementsWithData || tensors > budget::kTensors)
    throw Rejected(kOverBudget);
}

int64_t Draw::size_within(int64_t min, int64_t max) {
  // One choice decides both, so that lowering it never changes how later choices are read.
  constexpr int64_t kSteps = 20;
  const int64_t low = std::max<int64_t>(min, 1);
  const int64_t count = std::max<int64_t>(max - low + 1, 1);
  if (difficulty() == Difficulty::kPlain) return between(std::min(std::max<int64_t>(min, 2), std::max(min, max)), max);
  const int64_t choice = between(0, kSteps * count - 1);
  if (max == 0 || (min == 0 && choice >= (kSteps - 1) * count)) return 0;
  return low + std::min(choice / (kSteps - 1), count - 1);
}

Shape Draw::shape(const ShapeSpec& spec) {
  // High ranks get small sizes, to keep real kernels quick.
  constexpr int64_t kHighRank = 4;
  const int64_t lowest = difficulty() == Difficulty::kPlain
                             ? std::clamp<int64_t>(2, spec.min_rank, std::max(spec.min_rank, spec.max_rank))
                             : spec.min_rank;
  const std::optional<int64_t> rank = reacher_.rank(lowest, spec.max_rank);
  Shape sizes(rank ? *rank : between(lowest, std::max(lowest, spec.max_rank)));
  const bool crowded = std::ssize(sizes) >= kHighRank && spec.max_size == ShapeSpec().max_size;
  for (int64_t& each : sizes) each = size(spec.min_size, crowded ? std::max<int64_t>(spec.min_size, 3) : spec.max_size);
  return sizes;
}

Shape Draw::ints(int64_t count, int64_t low, int64_t high) {
  Shape numbers(count);
  for (int64_t& number : numbers) number = between(low, high);
  return numbers;
}

Shape Draw::broadcastable(const Shape& shape) {
  if (!one_in(2)) return shape;
  Shape smaller = slice(shape, flag() ? between(0, std::ssize(shape)) : 0);
  for (int64_t& each : smaller) {
    if (one_in(3)) each = 1;
  }
  return smaller;
}

Shape Draw::permutation(int64_t count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 0; i + 1 < count; ++i) std::swap(order[i], order[between(i, count - 1)]);
  return order;
}

std::vector<Tensor> Draw::broadcasting(int64_t count, const ShapeSpec& spec) {
  const Shape full = shape(spec);
  std::vector<Tensor> tensors;
  for (int64_t i = 0; i < count; ++i) {
    const bool whole = i == 0 && (schema().in_place() ? !wrong() : !one_in(3));
    tensors.push_back(sized(whole ? full : broadcastable(full)));
  }
  return tensors;
}

int64_t Draw::dim(int64_t rank) {
  const int64_t span = std::max<int64_t>(rank, 1);
  const int64_t chosen = between(0, span - 1);
  return one_in(3) ? chosen - span : chosen;
}

Shape Draw::dims_of(const Tensor& tensor, int64_t min_count) {
  const int64_t span = std::max<int64_t>(tensor.rank(), 1);
  const int64_t count = min_count == 0 && one_in(8) ? 0 : between(std::clamp<int64_t>(min_count, 1, span), span);
  Shape dims = slice(permutation(span), 0, count);
  for (int64_t& each : dims) each -= one_in(3) ? span : 0;
  return dims;
}

Arg Draw::scalar() {
  if (one_in(4)) return any({2, 0.5, true, Complex(1, 2), 0, -1, -1.5, 1, 0.0});
  if (dtype() == Dtype::b8) return true;
  if (is_integer(dtype())) return between(1, 3);
  return any({1.5, 2, 0.5});
}

Dtype Draw::some_dtype() {
  using enum Dtype;
  return one_in(2) ? pick({f32, f64, i64, i32, b8, f16, bf16, c64, u8, c128}) : dtype();
}

Arg Draw::memory_format(int64_t rank) {
  if ((rank == 4 || wrong(30)) && flag()) return Format::channels_last;
  if ((rank == 5 || wrong(30)) && flag()) return Format::channels_last_3d;
  return any({Arg(), Format::contiguous, Format::preserve});
}

std::vector<Tensor> Draw::results_of(std::string_view op, const Args& args) const {
  const Schema& forward = context_.schemas.at(canonical_op_name(op));
  if (context_.reach != Reach::kUsual) require_within_budget(args);
  const Observation answer = context_.oracle(plain_sample(forward, args));
  if (!answer.succeeded()) throw Rejected(forward.name + " rejects the call: " + answer.text);
  return tensors_like(answer, dtype());
}

}  // namespace fakecheck::gen
