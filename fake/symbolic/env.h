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

/// Other values for the sizes of inputs, by their hints. The sizes that it doesn't name keep their hints.
using Point = std::map<int64_t, int64_t>;

/// One way through the questions that a call asks about unbacked sizes, or about all if it has a `point`.
struct Path {
  enum class Question : uint8_t {
    kBranch,
    kPresumed,  ///< it has a general answer, as with guard_or_false
    kCheck,     ///< the call is invalid unless it holds
  };
  struct Step {
    Expr condition;  ///< it holds on this path
    Question question;
    bool is_general = true;  ///< whether this is the answer for large sizes, or the presumed one
  };

  std::vector<Step> steps;
  /// A trial adds a step for each question that the steps leave open.
  bool is_trial = true;
  /// Whether the call asked a question that has no general answer.
  bool branches = false;
  /// Whether the call read a size's value that only the steps give.
  bool read_a_value = false;
  /// Whether an earlier step decided a question against its general answer.
  bool defies_a_presumption = false;
  /// Symbols from this number on were made on the path.
  size_t first_own_symbol = 0;
  /// If set, questions about the sizes of inputs are answered there, and become steps in place of guards.
  std::optional<Point> point;

  std::vector<Expr> conditions() const;
  bool has_own_symbol(Expr expr) const;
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
  /// The same, but if it rests on data, `general`.
  bool presume(Expr condition, bool general);
  /// The value, recording that it is so.
  Constant specialise(Expr expr);
  /// A check. If it rests on data it is taken to hold, and becomes a run-time assertion.
  bool expect(Expr condition);

  /// Calls `body` once for each way that its branches can go, and records nothing. Returns false, having stopped, if
  /// `body` does, if it needs a symbol's value, or if the ways are many.
  bool each_way(const std::function<bool()>& body);
  /// Whether the body of `each_way` has met a branch.
  bool has_branched() const { return way_ != nullptr && !way_->branches.empty(); }

  /// Calls `body`, whose questions about unbacked sizes `path` answers. Expressions don't depend on the path.
  void on_path(Path& path, c10::function_ref<void()> body);
  bool is_on_path() const { return path_ != nullptr; }
  /// Whether there are unbacked symbols, and nobody is trying out branches already.
  bool may_try_paths() const { return unbacked_count_ > 0 && path_ == nullptr && way_ == nullptr; }
  /// How often `presume` has given the general answer.
  size_t presumptions() const { return presumptions_; }

  struct WouldPin : std::exception {};
  /// Calls `body`, but throws WouldPin in place of recording a branch's guard that pins a size.
  void watching_for_pins(c10::function_ref<void()> body);
  bool may_watch_for_pins() const { return !watches_for_pins_ && path_ == nullptr && way_ == nullptr; }
  /// The hints of the sizes that can't be a little larger while `condition` holds.
  std::vector<int64_t> sizes_pinned_by(Expr condition) const;

  [[noreturn]] void throw_data_dependent(Expr expr) const;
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

  bool is_size(Expr expr) const;
  std::optional<Constant> value_at(Expr expr, const Point& point) const;
  bool decide_at_point(Expr condition);
  /// `decide` for a condition that a valid call needs, so that a pin can't be avoided.
  std::optional<bool> decide_needed(Expr condition);

  bool follow(Way& way, Expr condition);
  void record(std::vector<Expr>& list, Expr condition);
  std::optional<bool> for_large_sizes(Expr condition);
  /// The simplest form of `expr`, on the path if there is one.
  Expr as_known(Expr expr);
  /// In a trial, takes `condition` to be `answer` from now on. Returns false outside one.
  bool added_step(Expr condition, bool answer, Path::Question question);

  ShapeEnvOptions options_;
  std::map<int64_t, Expr> ducks_;
  size_t unbacked_count_ = 0;
  size_t discarded_count_ = 0;  ///< of the unbacked symbols, those that trials made
  size_t presumptions_ = 0;
  bool watches_for_pins_ = false;
  Way* way_ = nullptr;
  Path* path_ = nullptr;
};

}  // namespace fakecheck::fake::symbolic
