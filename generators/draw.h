// What an entry draws its arguments from. An entry makes a valid call; layouts, `out=` tensors, mixed dtypes, wrapped
// numbers, shared memory and invalid calls are added to it afterwards.
#pragma once

#include <stdexcept>

#include "generators/args.h"
#include "generators/choices.h"
#include "generators/reach.h"
#include "samples/observation.h"
#include "samples/schema.h"

namespace fakecheck::gen {

/// Answers a call as the real kernel does. A generator needs it for the sizes of an `out=` tensor.
using Oracle = std::function<Observation(const Sample&)>;

/// The first samples of an overload are kept simple, so that even a short run has valid ones.
enum class Difficulty : uint8_t {
  kPlain,  ///< row-major, not empty
  kValid,  ///< any layout and sizes
  kAny,    ///< may be invalid too
};

struct ShapeSpec {
  int64_t min_rank = 0;
  int64_t max_rank = 5;
  int64_t min_size = 0;
  int64_t max_size = 5;
};

/// In every choice the first alternative, or the lowest number, is the one that a failing sample shrinks to.
class Draw {
 public:
  struct Context {
    const Schema& schema;
    const Schemas& schemas;
    const Oracle& oracle;
    Dtype dtype;
    Difficulty difficulty;
    Reach reach = Reach::kUsual;
    int64_t huge = Reacher::kHugeSize;
  };

  Draw(Choices& choices, const Context& context)
      : choices_(choices), context_(context), reacher_(choices, context.reach, context.huge) {}

  /// The dtype that the sample is filed under. Tensors have it unless told otherwise.
  Dtype dtype() const { return context_.dtype; }
  /// The overload being sampled, which may be an in-place or `out=` sibling of the entry's.
  const Schema& schema() const { return context_.schema; }
  bool has(std::string_view parameter) const { return schema().find(parameter) != nullptr; }
  bool name_has(std::string_view text) const { return schema().name.find(text) != std::string::npos; }
  Difficulty difficulty() const { return context_.difficulty; }

  /// Both bounds included.
  int64_t between(int64_t low, int64_t high);
  bool flag() { return between(0, 1) == 1; }
  /// True once in `n`, and never in a plain sample.
  bool one_in(int64_t n);
  /// True once in `n` samples that may be invalid: for a fault that only the entry knows how to make.
  bool wrong(int64_t n = 12);

  template <typename T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  /// The same for options of several types.
  Arg any(const Args& options) { return options[between(0, std::ssize(options) - 1)]; }
  /// None, or `arg`.
  Arg maybe(Arg arg) { return flag() ? std::move(arg) : Arg(); }

  // With `--thorough`, some samples go far beyond the upper bounds of `size`, `shape`, `groups` and `widths`.

  /// Often 1, and sometimes 0 where `min` allows it.
  int64_t size(int64_t min = 0, int64_t max = 5);
  /// The same where a valid call can't go beyond `max`, as a length can't beyond its dimension.
  int64_t size_within(int64_t min, int64_t max);
  Shape shape(const ShapeSpec& spec = {});
  /// A number of groups or parts.
  int64_t groups(int64_t low, int64_t high);
  /// `count` numbers from `low` to `high`.
  Shape ints(int64_t count, int64_t low, int64_t high);
  /// The same for windows, strides and paddings.
  Shape widths(int64_t count, int64_t low, int64_t high) { return ints(count, low, high + reacher_.widening()); }
  /// A shape that expands to `shape`: often that shape, or else with some sizes 1 and some leading ones dropped.
  Shape broadcastable(const Shape& shape);
  /// 0 to `count - 1`, in any order.
  Shape permutation(int64_t count);

  Tensor tensor(const ShapeSpec& spec = {}) { return sized(shape(spec)); }
  Tensor sized(Shape sizes) const { return {std::move(sizes), dtype()}; }
  /// Tensors that broadcast together. For an in-place overload the first has the full sizes.
  std::vector<Tensor> broadcasting(int64_t count, const ShapeSpec& spec = {});
  /// i64, from 0 to `bound - 1`.
  Tensor indices(Shape sizes, int64_t bound) const {
    return sized(std::move(sizes)).as(Dtype::i64).in_range(0, bound - 1);
  }
  Tensor mask(Shape sizes) const { return sized(std::move(sizes)).as(Dtype::b8).in_range(0, 1); }

  /// A dimension, which may count from the back. A rank of 0 gives 0 or -1.
  int64_t dim(int64_t rank);
  int64_t dim_of(const Tensor& tensor) { return dim(tensor.rank()); }
  /// At least `min_count` distinct dimensions, in any order, some counting from the back.
  Shape dims_of(const Tensor& tensor, int64_t min_count = 0);

  /// A small number, mostly of the sample's category, and sometimes a bool, an integer, a float or a complex number.
  Arg scalar();
  /// Mostly the sample's dtype, and sometimes a common other one.
  Dtype some_dtype();
  /// None, preserve or contiguous, or a channels_last format that fits `rank`.
  Arg memory_format(int64_t rank);

  /// The sizes and dtypes that the real `op` returns for `args`, as a backward op needs them. An undefined result is an
  /// empty tensor. If the real op rejects the call, so does this, and the sample is drawn again.
  std::vector<Tensor> results_of(std::string_view op, const Args& args) const;

  /// Thrown to give up on the choices so far.
  struct Rejected : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  const Context& context() const { return context_; }
  bool has_reached() const { return reacher_.has_reached(); }
  /// Throws Rejected if the tensors are more, or larger, than a sample may have.
  void require_within_budget(Args args) const;

 private:
  Choices& choices_;
  Context context_;
  Reacher reacher_;
};

}  // namespace fakecheck::gen
