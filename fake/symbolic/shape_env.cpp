#include "fake/symbolic/shape_env.h"

#include <fmt/format.h>

#include "fake/symbolic/node.h"

namespace fakecheck::fake {
namespace {

using symbolic::Bound;
using symbolic::Constant;
using symbolic::Env;
using symbolic::Expr;
using symbolic::Range;
using Property = Source::Property;
using Values = std::vector<std::optional<int64_t>>;

ValueRange to_public(Range range) {
  const auto finite = [](Bound bound) {
    return std::abs(bound) < 0x1p63L ? std::optional(static_cast<int64_t>(bound)) : std::nullopt;
  };
  return {finite(range.lowest), finite(range.highest)};
}

std::optional<Constant> evaluate(Expr expr, const Values& values) {
  if (expr->kind != symbolic::Kind::kSymbol)
    return value_from(*expr, [&](Expr part) { return evaluate(part, values); });
  const auto value = expr->value < std::ssize(values) ? values[expr->value] : std::nullopt;
  return value ? std::optional<Constant>(*value) : std::nullopt;
}

Range bounds(const Env& env, Expr expr, const Values& values) {
  if (const auto value = expr->type != symbolic::Type::kFloat ? evaluate(expr, values) : std::nullopt)
    return Range::point(std::get<int64_t>(*value));
  Range range = range_from(*expr, [&](Expr part) { return bounds(env, part, values); }) & expr->assumed;
  Expr highest = expr->kind == symbolic::Kind::kSymbol ? env.symbols[expr->value].highest : nullptr;
  return highest != nullptr ? range & Range{.highest = bounds(env, highest, values).highest} : range;
}

const at::Tensor& named(const std::map<std::string, at::Tensor>& inputs, const std::string& name) {
  const auto found = inputs.find(name);
  TORCH_CHECK(found != inputs.end() && found->second.defined(), "the guards need the input `", name,
              "`, which is not given");
  return found->second;
}

int64_t read(const Source& source, const at::Tensor& tensor) {
  if (source.property == Property::kStorageBytes) return static_cast<int64_t>(tensor.storage().nbytes());
  if (source.property == Property::kOffset) return tensor.storage_offset();
  return source.property == Property::kSize ? tensor.size(source.dim) : tensor.stride(source.dim);
}

std::optional<std::string> broken_layout(const Env& env, const symbolic::Input& input, const at::Tensor& tensor,
                                         const Values& values) {
  std::optional<std::string> broken;
  const auto check = [&](Property property, int64_t dim, Expr expected) {
    const Source source{input.name, property, dim};
    if (broken || evaluate(expected, values) == Constant(read(source, tensor))) return;
    broken = fmt::format("{} == {}", source.str(), env.text_with_sources(expected));
  };
  for (int64_t d = 0; d < std::ssize(input.sizes); ++d) check(Property::kSize, d, input.sizes[d]);
  for (int64_t d = 0; d < std::ssize(input.strides); ++d) check(Property::kStride, d, input.strides[d]);
  if (input.offset != nullptr) check(Property::kOffset, 0, input.offset);
  return broken;
}

/// Fills in `values` as it goes.
std::optional<std::string> first_broken(const Env& env, const std::map<std::string, at::Tensor>& inputs,
                                        Values& values) {
  for (const symbolic::Input& input : env.inputs) {
    if (named(inputs, input.name).dim() != std::ssize(input.sizes))
      return fmt::format("{}.dim() == {}", input.name, input.sizes.size());
  }
  for (const symbolic::Symbol& symbol : env.symbols) {
    values.emplace_back();
    if (!symbol.source) continue;
    const int64_t value = values.back().emplace(read(*symbol.source, named(inputs, symbol.source->input)));
    if (!symbol.declared.contains(static_cast<Bound>(value)))
      return fmt::format("{} >= {}", symbol.source->str(), static_cast<int64_t>(symbol.declared.lowest));
  }
  for (const symbolic::Input& input : env.inputs) {
    if (auto broken = broken_layout(env, input, named(inputs, input.name), values)) return broken;
  }
  for (Expr guard : env.guards) {
    if (evaluate(guard, values) != Constant(int64_t{1})) return env.text_with_sources(guard);
  }
  for (Expr assertion : env.assertions) {
    if (evaluate(assertion, values) == Constant(int64_t{0})) return env.text_with_sources(assertion);
  }
  return std::nullopt;
}

std::vector<std::string> texts_of(const Env& env, const std::vector<Expr>& conditions) {
  std::vector<std::string> texts;
  texts.reserve(conditions.size());
  for (Expr condition : conditions) texts.push_back(env.text_with_sources(condition));
  return texts;
}

}  // namespace

std::string Source::str() const {
  if (property == Property::kOffset) return input + ".storage_offset()";
  if (property == Property::kStorageBytes) return input + ".storage().nbytes()";
  return fmt::format("{}.{}({})", input, property == Property::kSize ? "size" : "stride", dim);
}

std::optional<c10::Scalar> Bindings::value_of(const c10::Scalar& number) const {
  if (!number.isSymbolic()) return number;
  Expr expr = env_->algebra.simplest(expr_of(*env_, number));
  const auto value = evaluate(expr, values_);
  return value ? std::optional(scalar_from(expr->type, *value)) : std::nullopt;
}

ValueRange Bindings::range_of(const c10::SymInt& number) const {
  return to_public(bounds(*env_, env_->algebra.simplest(expr_of(*env_, number)), values_));
}

ShapeEnv::ShapeEnv(const ShapeEnvOptions& options) : env_(std::make_shared<Env>(options)) {}

c10::SymInt ShapeEnv::symbol(const Source& source, int64_t value, Dim dim) {
  return to_int(*env_, env_->backed(source, value, dim));
}

c10::SymInt ShapeEnv::unbacked_int(const std::string& origin, const ValueRange& range) {
  Range bounds;
  if (range.lowest) bounds.lowest = static_cast<Bound>(*range.lowest);
  if (range.highest) bounds.highest = static_cast<Bound>(*range.highest);
  return to_int(*env_, env_->unbacked(symbolic::Type::kInt, origin, bounds));
}

c10::SymFloat ShapeEnv::unbacked_float(const std::string& origin) {
  return {to_node(*env_, env_->unbacked(symbolic::Type::kFloat, origin, {}))};
}

c10::SymBool ShapeEnv::unbacked_bool(const std::string& origin) {
  return {to_node(*env_, env_->unbacked(symbolic::Type::kBool, origin, {0, 1}))};
}

std::vector<std::string> ShapeEnv::guards() const { return texts_of(*env_, env_->guards); }
std::vector<std::string> ShapeEnv::assertions() const { return texts_of(*env_, env_->assertions); }

std::optional<Source> ShapeEnv::source_of(const c10::SymInt& number) const {
  Expr expr = expr_of(*env_, number);
  return expr->kind == symbolic::Kind::kSymbol ? env_->symbols[expr->value].source : std::nullopt;
}

ValueRange ShapeEnv::range_of(const c10::SymInt& number) const {
  return to_public(env_->algebra.range_of(env_->algebra.simplest(expr_of(*env_, number))));
}

Bindings ShapeEnv::bind(const std::map<std::string, at::Tensor>& inputs) const {
  Bindings bindings;
  bindings.env_ = env_;
  bindings.broken_guard_ = first_broken(*env_, inputs, bindings.values_);
  return bindings;
}

std::optional<c10::Scalar> hint_of(const c10::Scalar& number) {
  Env* env = symbolic::env_of(number);
  if (env == nullptr) return number.isSymbolic() ? std::nullopt : std::optional(number);
  Expr expr = env->algebra.simplest(expr_of(*env, number));
  return expr->hint ? std::optional(scalar_from(expr->type, *expr->hint)) : std::nullopt;
}

std::optional<int64_t> hint_of(const c10::SymInt& number) {
  if (const auto known = number.maybe_as_int()) return known;
  const auto hint = hint_of(c10::Scalar(number));
  return hint ? std::optional(hint->toLong()) : std::nullopt;
}

}  // namespace fakecheck::fake
