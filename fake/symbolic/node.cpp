#include "fake/symbolic/node.h"

#include <c10/core/SymNodeImpl.h>

namespace fakecheck::fake::symbolic {
namespace {

using c10::SymNode;
using Nodes = c10::ArrayRef<SymNode>;

Expr expr_of(Env& env, c10::SymNodeImpl& node);

class Node final : public c10::SymNodeImpl {
 public:
  Node(Env& env, Expr expr) : env_(env.shared_from_this()), expr_(expr) { expr->node = this; }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override { expr_->node = nullptr; }

  Env& env() const { return *env_; }
  Expr expr() const { return expr_; }

  bool is_int() override { return expr_->type == Type::kInt; }
  bool is_bool() override { return expr_->type == Type::kBool; }
  bool is_float() override { return expr_->type == Type::kFloat; }
  bool has_hint() override { return simplest()->hint.has_value(); }
  bool is_constant() override { return simplest()->is_constant(); }
  bool is_symbolic() override { return !is_constant(); }
  std::string str() override { return env_->text(simplest()); }

  std::optional<int64_t> constant_int() override {
    Expr now = simplest();
    return now->is_constant() && now->type == Type::kInt ? std::optional(now->value) : std::nullopt;
  }
  std::optional<bool> constant_bool() override {
    Expr now = simplest();
    return now->is_constant() && now->type == Type::kBool ? std::optional(now->value != 0) : std::nullopt;
  }

  SymNode wrap_int(int64_t number) override { return wrap(algebra().integer(number)); }
  SymNode wrap_float(double number) override { return wrap(algebra().real(number)); }
  SymNode wrap_bool(bool flag) override { return wrap(algebra().boolean(flag)); }
  SymNode clone() override { return wrap(expr_); }

  SymNode add(const SymNode& other) override { return with(Kind::kAdd, other); }
  SymNode sub(const SymNode& other) override { return with(Kind::kSub, other); }
  SymNode mul(const SymNode& other) override { return with(Kind::kMul, other); }
  SymNode truediv(const SymNode& other) override { return with(Kind::kTrueDiv, other); }
  SymNode pow(const SymNode& other) override { return with(Kind::kPow, other); }
  SymNode floordiv(const SymNode& other) override { return with(Kind::kFloorDiv, other); }
  SymNode mod(const SymNode& other) override { return with(Kind::kMod, other); }
  SymNode sym_min(const SymNode& other) override { return with(Kind::kMin, other); }
  SymNode sym_max(const SymNode& other) override { return with(Kind::kMax, other); }
  SymNode sym_and(const SymNode& other) override { return with(Kind::kAnd, other); }
  SymNode sym_or(const SymNode& other) override { return with(Kind::kOr, other); }
  SymNode eq(const SymNode& other) override { return with(Kind::kEq, other); }
  SymNode le(const SymNode& other) override { return with(Kind::kLe, other); }
  SymNode lt(const SymNode& other) override { return with(Kind::kLt, other); }
  SymNode ge(const SymNode& other) override { return wrap(algebra().apply(Kind::kLe, of(other), expr_)); }
  SymNode gt(const SymNode& other) override { return wrap(algebra().apply(Kind::kLt, of(other), expr_)); }
  SymNode ne(const SymNode& other) override {
    return wrap(algebra().apply(Kind::kNot, algebra().apply(Kind::kEq, expr_, of(other))));
  }

  SymNode sym_not() override { return wrap(algebra().apply(Kind::kNot, expr_)); }
  SymNode sym_float() override { return wrap(algebra().apply(Kind::kToFloat, expr_)); }
  SymNode floor() override { return wrap(algebra().apply(Kind::kFloor, expr_)); }
  SymNode ceil() override { return wrap(algebra().apply(Kind::kCeil, expr_)); }
  SymNode neg() override { return wrap(algebra().apply(Kind::kMul, expr_, algebra().integer(-1))); }
  SymNode sym_ite(const SymNode& then, const SymNode& otherwise) override {
    return otherwise->add(mul(then->sub(otherwise)));
  }

  int64_t guard_int(const char* /*file*/, int64_t /*line*/) override { return int_(); }
  double guard_float(const char* /*file*/, int64_t /*line*/) override {
    return scalar_from(expr_->type, env_->specialise(expr_)).toDouble();
  }
  bool guard_bool(const char* /*file*/, int64_t /*line*/) override { return bool_(); }
  int64_t int_() override { return std::get<int64_t>(env_->specialise(expr_)); }
  bool bool_() override { return env_->guard(expr_); }
  bool expect_true(const char* /*file*/, int64_t /*line*/) override { return env_->expect(expr_); }
  // Newer versions of LibTorch don't have this method.
#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Winconsistent-missing-override"
#endif
  // NOLINTNEXTLINE(modernize-use-override)
  bool guard_size_oblivious(const char* /*file*/, int64_t /*line*/) { return env_->guard_for_large_sizes(expr_); }
#pragma GCC diagnostic pop
  bool guard_or_false(const char* /*file*/, int64_t /*line*/) override { return env_->presume(expr_, false); }
  bool guard_or_true(const char* /*file*/, int64_t /*line*/) override { return env_->presume(expr_, true); }
  bool statically_known_true(const char* /*file*/, int64_t /*line*/) override {
    return constant_bool().value_or(false);
  }

  // LibTorch asks these only where a size rests on data.
  SymNode is_contiguous(Nodes sizes, Nodes strides) override { return dense_in(sizes, strides, {}); }
  SymNode is_channels_last_contiguous_2d(Nodes sizes, Nodes strides) override {
    return dense_in(sizes, strides, {1, 3, 2, 0});
  }
  SymNode is_channels_last_contiguous_3d(Nodes sizes, Nodes strides) override {
    return dense_in(sizes, strides, {1, 4, 3, 2, 0});
  }
  SymNode is_channels_last_strides_2d(Nodes sizes, Nodes strides) override {
    return is_channels_last_contiguous_2d(sizes, strides);
  }
  SymNode is_channels_last_strides_3d(Nodes sizes, Nodes strides) override {
    return is_channels_last_contiguous_3d(sizes, strides);
  }
  SymNode is_non_overlapping_and_dense(Nodes sizes, Nodes strides) override {
    std::vector<size_t> order;
    Expr step = algebra().integer(1);
    for (size_t found = 0; found < sizes.size(); ++found) {
      for (size_t d = 0; d < sizes.size(); ++d) {
        if (std::ranges::count(order, d) == 0 && continues(sizes[d], strides[d], step)) order.push_back(d);
      }
    }
    return wrap_bool(order.size() == sizes.size());
  }

 private:
  Algebra& algebra() const { return env_->algebra; }
  Expr simplest() const { return algebra().simplest(expr_); }
  SymNode wrap(Expr expr) const { return to_node(*env_, expr); }
  Expr of(const SymNode& other) const { return expr_of(*env_, *other); }
  SymNode with(Kind kind, const SymNode& other) const { return wrap(algebra().apply(kind, expr_, of(other))); }

  /// Whether a dimension goes on where the dense ones inside it end, at `step`, which then moves to its own end.
  bool continues(const SymNode& size, const SymNode& stride, Expr& step) const {
    Expr one = algebra().integer(1);
    if (algebra().simplest(of(size)) == one) return true;
    if (!env_->guard_for_large_sizes(algebra().apply(Kind::kEq, of(stride), step))) return false;
    step = algebra().apply(Kind::kMul, step, algebra().apply(Kind::kMax, of(size), one));
    return true;
  }

  /// `order` starts with the innermost dimension. If it is empty, the order is row-major.
  SymNode dense_in(Nodes sizes, Nodes strides, const std::vector<size_t>& order) {
    bool dense = order.empty() || order.size() == sizes.size();
    Expr step = algebra().integer(1);
    for (size_t i = 0; i < sizes.size() && dense; ++i) {
      const size_t d = order.empty() ? sizes.size() - 1 - i : order[i];
      dense = continues(sizes[d], strides[d], step);
    }
    return wrap_bool(dense);
  }

  std::shared_ptr<Env> env_;
  Expr expr_;
};

Node* ours(c10::SymNodeImpl* node) { return typeid(*node) == typeid(Node) ? static_cast<Node*>(node) : nullptr; }

Expr expr_of(Env& env, c10::SymNodeImpl& node) {
  if (const Node* own = ours(&node); own != nullptr && &own->env() == &env) return own->expr();
  if (const auto number = node.constant_int()) return env.algebra.integer(*number);
  const auto flag = node.constant_bool();
  TORCH_CHECK(flag.has_value(), "the symbolic value ", node.str(), " belongs to another ShapeEnv");
  return env.algebra.boolean(*flag);
}

SymNode node_of(const c10::Scalar& number) {
  return number.isSymInt()     ? number.toSymInt().toSymNode()
         : number.isSymFloat() ? number.toSymFloat().toSymNodeImpl()
                               : number.toSymBool().toSymNodeImpl();
}

}  // namespace

SymNode to_node(Env& env, Expr expr) {
  if (expr->node != nullptr) return SymNode::reclaim_copy(static_cast<Node*>(expr->node));
  return c10::make_intrusive<Node>(env, expr);
}

c10::SymInt to_int(Env& env, Expr expr) {
  return expr->is_constant() ? c10::SymInt(expr->value) : c10::SymInt(to_node(env, expr));
}

c10::Scalar scalar_from(Type type, Constant value) {
  if (const auto* number = std::get_if<double>(&value)) return *number;
  return type == Type::kBool ? c10::Scalar(std::get<int64_t>(value) != 0) : c10::Scalar(std::get<int64_t>(value));
}

c10::Scalar to_scalar(Env& env, Expr expr) {
  if (expr->is_constant() && expr->hint) return scalar_from(expr->type, *expr->hint);
  if (expr->type == Type::kInt) return to_int(env, expr);
  return expr->type == Type::kFloat ? c10::Scalar(c10::SymFloat(to_node(env, expr)))
                                    : c10::Scalar(c10::SymBool(to_node(env, expr)));
}

Expr expr_of(Env& env, const c10::SymInt& number) {
  return number.is_heap_allocated() ? expr_of(env, *number.toSymNodeImplUnowned())
                                    : env.algebra.integer(number.as_int_unchecked());
}

Expr expr_of(Env& env, const c10::Scalar& number) {
  if (number.isSymbolic()) return expr_of(env, *node_of(number));
  if (number.isBoolean()) return env.algebra.boolean(number.toBool());
  return number.isFloatingPoint() ? env.algebra.real(number.toDouble()) : env.algebra.integer(number.toLong());
}

Env* env_of(const c10::Scalar& number) {
  const Node* node = number.isSymbolic() ? ours(node_of(number).get()) : nullptr;
  return node != nullptr ? &node->env() : nullptr;
}

c10::SymInt unbacked_size(Env& env, const std::string& origin, int64_t lowest,
                          const std::optional<c10::SymInt>& highest) {
  Expr size = env.unbacked(Type::kInt, origin, {.lowest = static_cast<Bound>(lowest)});
  if (highest) {
    env.symbols.back().highest = expr_of(env, *highest);
    env.algebra.assume(env.algebra.apply(Kind::kLe, size, env.symbols.back().highest));
  }
  return to_int(env, env.algebra.simplest(size));
}

}  // namespace fakecheck::fake::symbolic
