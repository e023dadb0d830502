// A symbolic size as an archive writes it, such as `Mul(Integer(2), Symbol('s0', integer=True))`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fakecheck {

struct SizeFormula {
  /// Nothing unless it is made of integers, symbols, sums, products, quotients, remainders, minima and maxima.
  static std::optional<SizeFormula> parse(std::string_view text);

  /// Nothing if a symbol has no value, or on overflow or a division by 0.
  std::optional<int64_t> value(const std::map<std::string, int64_t>& symbols) const;

  std::string op;  ///< such as `mul`, which is an op of namespace `sym`. Empty for a symbol or an integer
  std::vector<SizeFormula> operands;
  std::string symbol;
  int64_t integer = 0;
};

}  // namespace fakecheck
