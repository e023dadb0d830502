#include "samples/size_formula.h"

#include <algorithm>
#include <charconv>

namespace fakecheck {
namespace {

constexpr int kMostDepth = 32;

/// Takes one formula off the start of `text`.
std::optional<SizeFormula> take(std::string_view& text, int depth) {
  static const std::map<std::string_view, std::string> kOps{
      {"Add", "add"}, {"Mul", "mul"},       {"FloorDiv", "floordiv"}, {"CleanDiv", "floordiv"},
      {"Mod", "mod"}, {"PythonMod", "mod"}, {"Min", "min"},           {"Max", "max"}};
  const size_t open = text.find('(');
  if (open == std::string_view::npos || depth == kMostDepth) return std::nullopt;
  const std::string_view head = text.substr(0, open);
  text.remove_prefix(open + 1);
  const std::string_view inside = text.substr(0, text.find(')'));
  SizeFormula formula;
  if (head == "Symbol" && inside.size() > 1) {
    formula.symbol = inside.substr(1, inside.find('\'', 1) - 1);
    text.remove_prefix(inside.size());
  } else if (head == "Integer" && std::from_chars(inside.begin(), inside.end(), formula.integer).ec == std::errc()) {
    text.remove_prefix(inside.size());
  } else if (kOps.contains(head)) {
    formula.op = kOps.at(head);
    for (bool more = true; more; text.remove_prefix(more ? 2 : 0)) {
      std::optional<SizeFormula> operand = take(text, depth + 1);
      if (!operand) return std::nullopt;
      formula.operands.push_back(*std::move(operand));
      more = text.starts_with(", ");
    }
  } else {
    return std::nullopt;
  }
  if (!text.starts_with(')')) return std::nullopt;
  text.remove_prefix(1);
  return formula;
}

std::optional<int64_t> applied(const std::string& op, int64_t a, int64_t b) {
  int64_t result = 0;
  if (op == "add") return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  if (op == "mul") return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  if (op == "min" || op == "max") return op == "min" ? std::min(a, b) : std::max(a, b);
  if (a < 0 || b <= 0) return std::nullopt;
  return op == "mod" ? a % b : a / b;
}

}  // namespace

std::optional<SizeFormula> SizeFormula::parse(std::string_view text) { return take(text, /*depth=*/0); }

std::optional<int64_t> SizeFormula::value(const std::map<std::string, int64_t>& symbols) const {
  if (op.empty() && symbol.empty()) return integer;
  if (op.empty()) return symbols.contains(symbol) ? std::optional(symbols.at(symbol)) : std::nullopt;
  std::optional<int64_t> result = operands.front().value(symbols);
  for (size_t i = 1; i < operands.size() && result; ++i) {
    const std::optional<int64_t> next = operands[i].value(symbols);
    result = next ? applied(op, *result, *next) : std::nullopt;
  }
  return result;
}

}  // namespace fakecheck
