// A user's library that knows nothing of fakecheck, with a fault planted in each op. foreign.py has the same ops.
#include <ATen/ops/empty.h>
#include <torch/library.h>

namespace {

using at::Tensor;
using Kernel = Tensor (*)(const Tensor&);

Tensor fresh(const Tensor& x) { return at::empty(x.sizes(), x.options()); }

Tensor negates_its_input(const Tensor& x) {
  x.neg_();
  return fresh(x);
}

TORCH_LIBRARY(foreign, library) {
  const auto define = [&](const std::string& name, Kernel real, Kernel meta, const std::vector<at::Tag>& tags = {}) {
    library.def((name + "(Tensor x) -> Tensor").c_str(), tags);
    library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CPU, real));
    if (meta != nullptr) library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::Meta, meta));
  };
  define("right", fresh, fresh);
  define("wrong_strides", [](const Tensor& x) { return x.clone(); }, fresh);
  define("hidden_alias", [](const Tensor& x) { return x.alias(); }, fresh);
  define("hidden_write", negates_its_input, fresh);
  define("no_meta", fresh, nullptr);
  define("missing_tag", [](const Tensor& x) { return x.nonzero(); }, fresh);
  define("needless_tag", fresh, fresh, {at::Tag::dynamic_output_shape});
  define(
      "random_size", [](const Tensor& x) { return x.new_empty({100}, at::kFloat).uniform_().gt(0.5).nonzero(); },
      nullptr);
}

}  // namespace
