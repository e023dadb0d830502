// Traces the benchmark's models, and saves each as a program. Usage: bench_models FOLDER
#include <ATen/EmptyTensor.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <torch/csrc/autograd/autograd.h>

#include <iostream>

#include "fake/trace/make_fx.h"
#include "harness/programs.h"

namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
namespace fake = fakecheck::fake;

/// Layers that make their weights as they are first called.
class Layers {
 public:
  explicit Layers(bool training) : training_(training) {}

  Tensor conv_norm(const Tensor& x, int64_t channels, int64_t kernel, int64_t stride = 1) {
    const Tensor y = at::conv2d(x, weight({channels, x.size(1), kernel, kernel}), {}, stride, kernel / 2);
    return at::batch_norm(y, weight({channels}), weight({channels}), buffer({channels}), buffer({channels}), training_,
                          0.1, 1e-5, false);
  }

  Tensor residual(const Tensor& x) {
    return conv_norm(conv_norm(x, x.size(1), 3).relu_(), x.size(1), 3).add_(x).relu_();
  }
  Tensor linear(const Tensor& x, int64_t features) {
    return at::linear(x, weight({features, x.size(-1)}), weight({features}));
  }
  Tensor norm(const Tensor& x) { return at::layer_norm(x, x.size(-1), weight({x.size(-1)}), weight({x.size(-1)})); }

  Tensors outputs(const Tensor& y) const {
    return training_ ? torch::autograd::grad({y.mean()}, weights_) : Tensors{y};
  }

 private:
  static Tensor buffer(at::IntArrayRef sizes) {
    // Without the dispatcher, so that the trace takes it for a tensor that was there before.
    return at::detail::empty_cpu(sizes, at::kFloat);
  }
  Tensor weight(at::IntArrayRef sizes) { return weights_.emplace_back(buffer(sizes).set_requires_grad(training_)); }

  bool training_;
  Tensors weights_;
};

/// Each branch gets the sum of all, brought to its resolution.
Tensors fused(Layers& layers, const Tensors& branches) {
  Tensors results;
  for (size_t to = 0; to < branches.size(); ++to) {
    Tensor sum = branches[to];
    for (size_t from = 0; from < branches.size(); ++from) {
      Tensor x = branches[from];
      if (from > to) x = at::upsample_nearest2d(layers.conv_norm(x, sum.size(1), 1), {sum.size(2), sum.size(3)});
      for (size_t step = from; step < to; ++step)
        x = layers.conv_norm(x, step + 1 < to ? x.size(1) : sum.size(1), 3, 2);
      if (from != to) sum = sum + x;
    }
    results.push_back(sum.relu());
  }
  return results;
}

/// Shaped like HRNet-W18: branches at four resolutions that keep exchanging their features.
Tensor high_resolution(Layers& layers, const Tensor& image) {
  Tensors branches{layers.conv_norm(layers.conv_norm(image, 64, 3, 2).relu_(), 18, 3, 2).relu_()};
  for (const int modules : {1, 4, 3}) {
    branches.push_back(layers.conv_norm(branches.back(), 2 * branches.back().size(1), 3, 2).relu_());
    for (int module = 0; module < modules; ++module) {
      for (Tensor& branch : branches)
        branch = layers.residual(layers.residual(layers.residual(layers.residual(branch))));
      branches = fused(layers, branches);
    }
  }
  return layers.linear(branches.back().mean({2, 3}), 1000);
}

Tensor residual_network(Layers& layers, const Tensor& image) {
  Tensor x = image;
  for (const int64_t channels : {64, 128, 256, 512})
    x = layers.residual(layers.residual(layers.conv_norm(x, channels, 3, 2).relu_()));
  return layers.linear(x.mean({2, 3}), 1000);
}

Tensor transformer(Layers& layers, const Tensor& tokens) {
  constexpr int64_t kHeads = 8;
  Tensor x = tokens;
  for (int block = 0; block < 12; ++block) {
    const Tensors parts =
        layers.linear(layers.norm(x), 3 * x.size(2)).unflatten(2, {3 * kHeads, -1}).transpose(1, 2).chunk(3, 1);
    const Tensor attended = (parts[0].matmul(parts[1].mT()) * 0.125).softmax(-1).matmul(parts[2]);
    x = x + layers.linear(attended.transpose(1, 2).flatten(2), x.size(2));
    x = x + layers.linear(at::gelu(layers.linear(layers.norm(x), 4 * x.size(2))), x.size(2));
  }
  return x;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: bench_models FOLDER");
  const auto save = [&](const std::string& name, Tensor (*model)(Layers&, const Tensor&), at::IntArrayRef sizes) {
    Layers layers(name.ends_with(".train"));
    const fake::Graph graph =
        fake::make_fx([&](const Tensor& x) { return layers.outputs(model(layers, x)); }, {at::empty(sizes)});
    fakecheck::save(graph, std::filesystem::path(argv[1]) / (name + ".jsonl"));
  };
  save("high_resolution.eval", high_resolution, {4, 3, 224, 224});
  save("residual.train", residual_network, {4, 3, 224, 224});
  save("transformer.train", transformer, {4, 128, 256});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
