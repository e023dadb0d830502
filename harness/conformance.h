// Checks ops from inside a test suite:
//
//   TEST(MyOps, Conform) { EXPECT_CONFORMS("myops::*"); }
#pragma once

#include <cstdint>
#include <string>

namespace fakecheck {

struct ConformanceOptions {
  std::string subject = "fake";  ///< or `meta`
  uint64_t seed = 0;
  int64_t samples = 20;  ///< for each overload and dtype
  bool backward = false;
  /// Whether the subject must reject the dtypes that the real kernel lacks.
  bool dtype_errors = true;
};

/// Compares the subject with the real kernels on the overloads that match `glob`, in child processes. Returns each
/// mismatch and each overload without a valid sample as text, which is empty if they all conform.
std::string nonconformance(const std::string& glob, const ConformanceOptions& options = {});

}  // namespace fakecheck

/// A GoogleTest expectation. It takes the arguments of `nonconformance`.
#define EXPECT_CONFORMS(...)                                                                                     \
  if (const std::string fakecheck_report = ::fakecheck::nonconformance(__VA_ARGS__); fakecheck_report.empty()) { \
  } else                                                                                                         \
    ADD_FAILURE() << fakecheck_report
