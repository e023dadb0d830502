#include <ATen/ops/empty.h>

#include <iostream>

#include "fake/mode.h"
#include "harness/conformance.h"

int main() try {
  const std::string mismatches = fakecheck::nonconformance("aten::relu");

  const fakecheck::fake::Mode mode;
  const fakecheck::fake::Scope scope(mode);
  const at::Tensor huge = at::empty({1 << 20, 1 << 20}, at::kCUDA).t().relu();

  std::cout << fakecheck::fake::describe(huge) << '\n' << (mismatches.empty() ? "relu conforms\n" : mismatches);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
