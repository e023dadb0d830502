// The switches that sites.py puts into a copy of the rules, so that one build holds every mutant.
//
// MUTANT is the number of the site that is on. With MUTANT_SURVEY none is, and that file gets a line for each site and
// overload: whether the site was reached, or would also have given another value.
#pragma once

#include <fstream>
#include <functional>
#include <set>
#include <string>

#include "fake/results.h"

namespace mutant {

/// The op of the sample that is being answered.
[[gnu::visibility("default")]] inline std::string sample_op;

inline bool is_on(int site) {
  static const char* const text = std::getenv("MUTANT");
  static const int chosen = text != nullptr ? std::stoi(text) : -1;
  return site == chosen;
}

inline const char* survey() {
  static const char* const path = std::getenv("MUTANT_SURVEY");
  return path;
}

inline void note(int site, bool differs) {
  static std::string op;
  static std::set<std::pair<int, bool>> noted;
  if (survey() == nullptr) return;
  if (op != sample_op) {
    op = sample_op;
    noted.clear();
  }
  if (noted.emplace(site, differs).second)
    std::ofstream(survey(), std::ios::app) << site << ' ' << differs << ' ' << op << '\n';
}

template <typename T>
T pick(int site, T usual, T changed) {
  note(site, /*differs=*/true);
  return is_on(site) ? changed : usual;
}

template <typename Check>
void check(int site, const Check& run) {
  if (is_on(site)) return;
  note(site, /*differs=*/false);
  try {
    run();
  } catch (const c10::Error&) {
    note(site, /*differs=*/true);
    throw;
  }
}

/// Its mutant is row-major.
inline at::Tensor layout(int site, const at::Tensor& made) {
  if (survey() != nullptr) note(site, !made.is_contiguous());
  return is_on(site) ? fakecheck::fake::dense(made.sym_sizes(), made.scalar_type()) : made;
}

/// `a < b` becomes `a << Bound<std::less<>, std::less_equal<>>{site} < b`, which needs no parsing of `a` or `b`.
template <typename Usual, typename Changed>
struct Bound {
  int site;
};

template <typename T, typename Usual, typename Changed>
struct LeftSide {
  const T& value;
  int site;

  template <typename U>
  bool operator<(const U& other) const {
    if (survey() != nullptr) note(site, Usual()(value, other) != Changed()(value, other));
    return is_on(site) ? Changed()(value, other) : Usual()(value, other);
  }
};

template <typename T, typename Usual, typename Changed>
LeftSide<T, Usual, Changed> operator<<(const T& value, Bound<Usual, Changed> bound) {
  return {value, bound.site};
}

}  // namespace mutant
