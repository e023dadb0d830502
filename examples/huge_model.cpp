// One training step of a transformer with over 100 GB of parameters, on a GPU that needn't exist.
#include <sys/resource.h>
#include <torch/torch.h>

#include <iostream>

#include "fake/mode.h"

namespace {

constexpr int64_t kVocabulary = 50'000;
constexpr int64_t kWidth = 8192;
constexpr int64_t kHeads = 64;
constexpr int64_t kLayers = 40;
constexpr double kGigabyte = 1e9;

struct LanguageModel : torch::nn::Module {
  LanguageModel() {
    const auto layer = torch::nn::TransformerEncoderLayerOptions(kWidth, kHeads).dim_feedforward(4 * kWidth);
    embedding = register_module("embedding", torch::nn::Embedding(kVocabulary, kWidth));
    encoder =
        register_module("encoder", torch::nn::TransformerEncoder(torch::nn::TransformerEncoderOptions(layer, kLayers)));
    head = register_module("head", torch::nn::Linear(kWidth, kVocabulary));
  }

  torch::Tensor forward(const torch::Tensor& tokens) { return head(encoder(embedding(tokens))); }

  torch::nn::Embedding embedding{nullptr};
  torch::nn::TransformerEncoder encoder{nullptr};
  torch::nn::Linear head{nullptr};
};

double peak_gigabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / kGigabyte;
}

}  // namespace

int main() try {
  const fakecheck::fake::Mode mode;
  const fakecheck::fake::Scope scope(mode);
  const torch::Device gpu("cuda:0");

  LanguageModel model;
  model.to(gpu);
  torch::optim::AdamW optimiser(model.parameters());

  const auto tokens = torch::randint(kVocabulary, {2048, 8}, torch::dtype(torch::kLong).device(gpu));
  const auto loss = torch::nn::functional::cross_entropy(model.forward(tokens).flatten(0, 1), tokens.flatten());
  loss.backward();
  optimiser.step();

  double gigabytes = 0;
  bool trained = true;
  for (const torch::Tensor& parameter : model.parameters()) {
    gigabytes += static_cast<double>(parameter.nbytes()) / kGigabyte;
    trained = trained && parameter.grad().defined() && parameter.grad().device() == gpu;
  }
  std::cout << "loss: " << loss << "\ngradient of the head: " << model.head->weight.grad() << '\n'
            << gigabytes << " GB of parameters, in " << peak_gigabytes() << " GB of memory\n";
  return trained && gigabytes > 100 && peak_gigabytes() < 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
