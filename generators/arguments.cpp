#include "generators/arguments.h"

#include <algorithm>
#include <array>
#include <limits>

namespace fakecheck::gen {
namespace {

using Type = Parameter::Type;

constexpr int64_t kPast32Bits = (int64_t{1} << 33) + 1;

void visit_leaves(const Parameter& parameter, Value& value,
                  const std::function<void(const Parameter&, Value&)>& visit) {
  auto* items = std::get_if<Values>(&value.variant);
  if (items == nullptr) return visit(parameter, value);
  for (Value& item : *items) visit_leaves(parameter, item, visit);
}

/// Any other integer may be a size or a count, which would only ask for memory or time.
bool is_position_or_bound(const Parameter& parameter) {
  constexpr std::array kNames{"start", "end",  "step", "shifts", "diagonal",
                              "low",   "high", "from", "to",     "ignore_index"};
  return std::ranges::count(kNames, parameter.name) > 0;
}

/// Only the schema's text tells a SymInt from an int.
bool is_sym_int(const Schema& schema, const Parameter& parameter) {
  for (const char* end : {",", "=", ")"}) {
    const size_t name = schema.text.find(" " + parameter.name + end);
    if (name == std::string::npos) continue;
    return schema.text.substr(schema.text.find_last_of(" (", name - 1) + 1).starts_with("SymInt");
  }
  return false;
}

}  // namespace

void each_leaf(const Schema& schema, Sample& sample, const std::function<void(const Parameter&, Value&)>& visit) {
  for (size_t i = 0; i < sample.args.size(); ++i) visit_leaves(schema.parameters.at(i), sample.args[i], visit);
  for (auto& [name, value] : sample.kwargs) visit_leaves(*schema.find(name), value, visit);
}

bool shares_memory(const Sample& sample) {
  return std::ranges::any_of(sample.tensors, [](const TensorSpec& tensor) { return tensor.storage.has_value(); });
}

Observation require_valid(const Oracle& oracle, const Sample& sample) {
  Observation answer = oracle(sample);
  if (!answer.succeeded()) throw Draw::Rejected(answer.text);
  return answer;
}

void with_extreme_number(Draw& draw, const Entry& entry, Sample& sample) {
  std::vector<std::pair<Type, Value*>> numbers;
  each_leaf(draw.schema(), sample, [&](const Parameter& parameter, Value& value) {
    const bool suits = parameter.type == Type::kScalar || parameter.type == Type::kFloat ||
                       (parameter.type == Type::kInt && is_position_or_bound(parameter));
    const bool is_degree = parameter.name == "n";  // of a polynomial, whose kernel takes that many steps
    if (suits && !is_degree && !entry.trusts(parameter.name)) numbers.emplace_back(parameter.type, &value);
  });
  if (numbers.empty()) throw Draw::Rejected("it takes no number");
  const auto [type, value] = numbers[draw.between(0, std::ssize(numbers) - 1)];
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (type == Type::kInt || (type == Type::kScalar && draw.between(0, 2) == 2)) {
    *value = draw.pick({kPast32Bits, kPast32Bits, -kPast32Bits});
  } else {
    *value = draw.pick({kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN(), 1e10, 1e300});
  }
}

void with_symbolic_arguments(Draw& draw, const Entry& entry, Sample& sample) {
  constexpr int64_t kLargest = 4096;
  std::vector<Value> symbols;
  const auto symbol_for = [&](const Value& number) {
    const auto known = std::ranges::find(symbols, number);
    if (known != symbols.end()) return ResultRef{static_cast<size_t>(known - symbols.begin()), 0};
    const TensorRef source{sample.tensors.size()};
    if (const auto* size = number.as<int64_t>()) {
      sample.tensors.push_back({.sizes = {*size}, .strides = {1}});
      sample.before.push_back({"aten::sym_size.int", {source, int64_t{0}}});
    } else {
      sample.tensors.push_back({.dtype = Dtype::f64, .data = {*number.as<double>()}, .device = "cpu"});
      sample.before.push_back({"aten::_local_scalar_dense", {source}});
    }
    symbols.push_back(number);
    return ResultRef{symbols.size() - 1, 0};
  };
  each_leaf(draw.schema(), sample, [&](const Parameter& parameter, Value& value) {
    const auto* integer = value.as<int64_t>();
    const bool is_size = integer != nullptr && *integer >= 2 && *integer <= kLargest;
    const bool suits = parameter.type == Type::kScalar ? is_size || value.is<double>()
                                                       : is_size && is_sym_int(draw.schema(), parameter);
    if (suits && !entry.trusts(parameter.name) && draw.between(0, 3) > 0) value = symbol_for(value);
  });
  if (symbols.empty()) throw Draw::Rejected("no argument can be a symbol");
  require_valid(draw.context().oracle, sample);
  sample.symbolic = true;
}

}  // namespace fakecheck::gen
