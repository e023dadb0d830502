// What a call gives on one path through its branches on unbacked sizes. Internal.
#pragma once

#include <ATen/core/stack.h>

#include "fake/symbolic/env.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {

/// Answers the call whose arguments are on top of a stack.
using Answerer = c10::function_ref<void(torch::jit::Stack&)>;

class Outcome {
 public:
  /// Answers the call on copies of `args`, on a path that starts with the steps of `start`.
  Outcome(const Plan& plan, ModeState& mode, c10::ArrayRef<c10::IValue> args, Answerer answer, symbolic::Path start);

  const symbolic::Path& path() const { return path_; }
  bool is_answered() const { return !error_; }
  bool is_invalid() const { return error_ && !is_refused_; }
  [[noreturn]] void rethrow() const { std::rethrow_exception(error_); }

  /// Whether the path holds only for a size of 0 or 1.
  bool is_corner() const { return is_corner_; }
  /// Whether this answer, as expressions, is also that of `other` on its path. In a corner, strides and aliasing don't
  /// count.
  bool covers(const Outcome& other) const;
  /// The same answer in terms that hold only on its own path, as where a size is equal to a number there.
  Outcome simplified() const;
  /// False if it returns nothing but new strided tensors, or all of its `out=` tensors.
  bool gives_more_than_new_tensors() const { return gives_more_; }
  bool is_simplified() const { return is_simplified_; }

 private:
  using Exprs = std::vector<symbolic::Expr>;

  void describe(const c10::IValue& value, const std::vector<at::Tensor>& inputs);
  void describe(const at::Tensor& tensor, const std::vector<at::Tensor>& inputs);
  bool leaves_no_choice(const Exprs& sizes) const;

  symbolic::Env* env_;
  symbolic::Path path_;
  std::exception_ptr error_;
  bool is_refused_ = false;
  bool is_corner_ = false;
  bool is_simplified_ = false;
  bool gives_more_ = false;

  // The results, and then the arguments that were written.
  std::string kinds_;  ///< their number, dtypes and ranks
  Exprs sizes_;        ///< and the results that are numbers
  std::string aliases_;
  Exprs strides_;  ///< and offsets
};

}  // namespace fakecheck::fake
