// Checks of numbers that leave a symbol free, where `toDouble` and `toLong` would specialise it.
#pragma once

#include "fake/symbols.h"

namespace fakecheck::fake {

/// Rejects a number with an imaginary part.
inline c10::SymFloat as_real(const Scalar& number) {
  return number.isSymInt() ? c10::SymFloat(number.toSymInt()) : number.toSymFloat();
}

/// Symbolic integers are compared as integers, where their ranges decide most questions.
inline bool are_symbolic_integers(const Scalar& a, const Scalar& b) {
  return (a.isSymInt() || b.isSymInt()) && a.type() == at::kLong && b.type() == at::kLong;
}

inline c10::SymBool at_least(const Scalar& a, const Scalar& b) {
  return are_symbolic_integers(a, b) ? a.toSymInt().sym_ge(b.toSymInt()) : as_real(a).sym_ge(as_real(b));
}

inline c10::SymBool greater_than(const Scalar& a, const Scalar& b) {
  return are_symbolic_integers(a, b) ? a.toSymInt().sym_gt(b.toSymInt()) : as_real(a).sym_gt(as_real(b));
}

inline c10::SymBool equal_to(const Scalar& a, const Scalar& b) {
  if (!a.isSymbolic() && !b.isSymbolic()) return a.toComplexDouble() == b.toComplexDouble();
  return are_symbolic_integers(a, b) ? a.toSymInt().sym_eq(b.toSymInt()) : as_real(a).sym_eq(as_real(b));
}

/// False where only the data can tell.
inline bool is_known(const c10::SymBool& condition) { return condition.guard_or_false(__FILE__, __LINE__); }

/// Runs checks that branch on symbols. If they pass whichever way the branches go, those leave no guard.
inline void require_either_way(c10::function_ref<void()> checks) {
  without_needless_guards([&] {
    checks();
    return Tensors();
  });
}

}  // namespace fakecheck::fake
