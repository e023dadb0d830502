// Standalone programs that show a mismatch without fakecheck, fit for a bug report.
#pragma once

#include "results/verdict.h"
#include "samples/schema.h"

namespace fakecheck {

struct ReproOptions {
  std::string subject;  ///< `python` gives a FakeTensorMode repro, `fake` one on this library, and any other a meta one
  std::string device = "cpu";
  std::vector<std::string> libraries;
  std::vector<std::string> imports;
  bool exact_strides = false;
  const Schemas* schemas = nullptr;  ///< needed for a sample of several calls
};

// Each program prints the real answer and the subject's, and exits 1 if they differ. For a schema that lies,
// it shows the lie and exits 1.
std::string python_repro(const Failure& found, const Schema& schema, const ReproOptions& options);
std::string cpp_repro(const Failure& found, const Schema& schema, const ReproOptions& options);

}  // namespace fakecheck
