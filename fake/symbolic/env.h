// What a ShapeEnv remembers, and how it decides a branch. Internal.
#pragma once

#include <memory>

#include "fake/symbolic/algebra.h"
#include "fake/symbolic/shape_env.h"

namespace fakecheck::fake::symbolic {

struct Symbol {
  Expr expr = nullptr;
  std::string name;
  std::optional<Source> source;  ///< none if it is unbacked
  Range declared;
  std::string origin;      ///< the call that made an unbacked one
  Expr highest = nullptr;  ///< its bound in terms of other symbols
};

/// An input whose guards can be evaluated again: each of its numbers must be what the expression gives.
struct Input {
  std::string name;
  c10::SmallVector<Expr, 4> sizes;
  c10::SmallVector<Expr, 4> strides;
  Expr offset = nullptr;
};

class Env : public std::enable_shared_from_this<Env> {
 public:
  explicit Env(const ShapeEnvOptions& options) : options_(options) {}

  /// The expression for a size, stride or offset of an input.
  Expr backed(const Source& source, int64_t value, Dim dim);
  Expr unbacked(Type type, const std::string& origin, Range range);

  /// The truth of `condition`, recording a guard if that takes the hints. Nothing if it rests on data.
  std::optional<bool> decide(Expr condition);
  /// The same, but it throws GuardOnDataDependentSymbol.
  bool guard(Expr condition);
  /// The same, but if it rests on data, its truth for large unbacked sizes. That is right for the order of strides,
  /// which doesn't matter where a size is 0 or 1.
  bool guard_for_large_sizes(Expr condition);
  /// The value, recording that it is so.
  Constant specialise(Expr expr);
  /// A check. If it rests on data it is taken to hold, and becomes a run-time assertion.
  bool expect(Expr condition);

  /// Calls `body` once for each way that its branches can go, and records nothing. Returns false, having stopped, if
  /// `body` does, if it needs a symbol's value, or if the ways are many.
  bool each_way(const std::function<bool()>& body);
  /// Whether the body of `each_way` has met a branch.
  bool has_branched() const { return way_ != nullptr && !way_->branches.empty(); }

  std::string text(Expr expr) const;
  std::string text_with_sources(Expr expr) const;

  Algebra algebra;
  std::vector<Symbol> symbols;
  std::vector<Input> inputs;
  std::vector<Expr> guards;
  std::vector<Expr> assertions;

 private:
  struct Way {
    std::vector<std::pair<Expr, bool>> branches;
  };
  struct NeedsValue : std::exception {};

  bool follow(Way& way, Expr condition);
  void record(std::vector<Expr>& list, Expr condition);
  [[noreturn]] void throw_data_dependent(Expr expr) const;

  ShapeEnvOptions options_;
  std::map<int64_t, Expr> ducks_;
  size_t unbacked_count_ = 0;
  Way* way_ = nullptr;
};

}  // namespace fakecheck::fake::symbolic
