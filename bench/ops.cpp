// Single ops, as a C++ program calls them: through the dispatcher and autograd.
#include <ATen/ops/empty.h>
#include <benchmark/benchmark.h>

#include "fake/mode.h"

namespace {

using at::Tensor;

template <typename Op>
void measure(benchmark::State& state, at::Device device, const Op& op) {
  const Tensor a = at::empty({8, 64, 56, 56}, device);
  const Tensor b = at::empty({8, 64, 56, 56}, device);
  for ([[maybe_unused]] const auto iteration : state) benchmark::DoNotOptimize(op(a, b));
}

template <typename Op>
void on_fake(benchmark::State& state, const Op& op) {
  const fakecheck::fake::Mode mode;
  const fakecheck::fake::Scope scope(mode);
  measure(state, at::kCPU, op);
}

void meta_add(benchmark::State& state) {
  measure(state, at::kMeta, [](const Tensor& a, const Tensor& b) { return a.add(b); });
}
void fake_add(benchmark::State& state) {
  on_fake(state, [](const Tensor& a, const Tensor& b) { return a.add(b); });
}
void fake_mul(benchmark::State& state) {
  on_fake(state, [](const Tensor& a, const Tensor& b) { return a.mul(b); });
}
void fake_relu(benchmark::State& state) {
  on_fake(state, [](const Tensor& a, const Tensor& /*b*/) { return a.relu(); });
}

BENCHMARK(meta_add);
BENCHMARK(fake_add);
BENCHMARK(fake_mul);
BENCHMARK(fake_relu);

}  // namespace
