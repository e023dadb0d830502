// Generated samples, with one size stretched until a tensor has over 2^40 elements.
#include "tests/harness/support.h"

namespace fakecheck {
namespace {

/// `sample` with `size` in place of its first tensor's first size, wherever that begins a tensor.
Sample with_batch(Sample sample, int64_t size) {
  const int64_t batch = sample.tensors.front().sizes.front();
  for (TensorSpec& tensor : sample.tensors) {
    if (!tensor.sizes.empty() && tensor.sizes.front() == batch) tensor.sizes.front() = size;
    tensor.strides = row_major_strides(tensor.sizes);
    tensor.data.clear();
  }
  return sample;
}

Shape all_sizes(const Observation& observation) {
  Shape sizes;
  for (const Output& output : observation.outputs) {
    const auto* tensor = std::get_if<TensorInfo>(&output);
    if (tensor == nullptr) continue;
    for (const Extent& size : tensor->sizes) sizes.push_back(std::get<int64_t>(size));
  }
  return sizes;
}

TEST(Scaling, TheSizesOfCoreOpsGrowInStep) {
  constexpr int64_t kSmall = 60;  // every step of a slice or a window divides it
  constexpr int64_t kHuge = kSmall << 35;
  const auto fake = fake_subject();
  int scaled = 0;
  for (const auto& [name, schema] : schemas()) {
    // The number of pairs grows faster.
    if ((!schema.has_tag("core") && !schema.has_tag("pointwise")) || name == "aten::_pdist_forward") continue;
    for (const Drawn& drawn : draw_all(name, {.dtypes = {Dtype::f32}, .count = 1})) {
      const std::vector<TensorSpec>& tensors = drawn.sample.tensors;
      if (tensors.empty() || tensors.front().sizes.empty() || !tensors.front().parts.empty()) continue;
      const Observation once = fake->observe(with_batch(drawn.sample, kSmall));
      const Observation twice = fake->observe(with_batch(drawn.sample, 2 * kSmall));
      if (!once.succeeded() || !twice.succeeded()) continue;
      Shape expected = all_sizes(once);
      const Shape doubled = all_sizes(twice);
      for (size_t i = 0; i < expected.size(); ++i) expected[i] += (doubled.at(i) - expected[i]) * (kHuge / kSmall - 1);
      EXPECT_EQ(all_sizes(fake->observe(with_batch(drawn.sample, kHuge))), expected) << notation(drawn.sample);
      ++scaled;
    }
  }
  EXPECT_GT(scaled, 400);
}

}  // namespace
}  // namespace fakecheck
