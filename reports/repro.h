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

/// The parts from which python/fakecheck/causes/consequences.py makes a program for torch.compile.
struct PythonCall {
  std::string extensions;  ///< loads the user's libraries and modules
  std::string head;        ///< applies the settings, and defines `inputs(device)`
  std::string body;        ///< of a function of `device` and the tensors. It sets `results`
  std::string function;    ///< as the body names the overload
};

PythonCall python_call(const Sample& sample, const ReproOptions& options);

}  // namespace fakecheck
