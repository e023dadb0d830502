#include <gtest/gtest.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/script.h>

#include <sstream>

#include "fake/mode.h"

namespace fakecheck::fake {
namespace {

TEST(TorchScript, LoadsInAScopeAndComputesWithSizesAsATracedModuleDoes) {
  torch::jit::Module real("Folder");
  real.register_parameter("weight", torch::ones({8192, 4}), /*is_buffer=*/false);
  const auto forward = [&](const torch::jit::Stack& inputs) -> torch::jit::Stack {
    const at::Tensor x = inputs.front().toTensor();
    const at::Tensor rows = torch::jit::tracer::getSizeOf(x, 0) * 2;
    const at::Tensor product = x.mm(real.attr("weight").toTensor().t());
    torch::jit::tracer::ArgumentStash::stashIntArrayRefElem("size", /*size=*/2, /*idx=*/0, rows);
    return {product.view({rows.item<int64_t>(), -1})};
  };
  const auto no_names = [](const at::Tensor& /*tensor*/) { return std::string(); };
  const auto graph = torch::jit::tracer::trace({torch::ones({3, 4})}, forward, no_names, /*strict=*/true,
                                               /*force_outplace=*/false, &real)
                         .first->graph;
  real.type()->addMethod(
      real._ivalue()->compilation_unit()->create_function(c10::QualifiedName(*real.type()->name(), "forward"), graph));
  std::stringstream file;
  real.save(file);

  const Mode mode;
  const Scope scope(mode);
  torch::jit::Module loaded = torch::jit::load(file);
  EXPECT_TRUE(is_fake(loaded.attr("weight").toTensor()));
  for (const int64_t batch : {3, 5, 7, 7})
    EXPECT_EQ(loaded.forward({torch::ones({batch, 4})}).toTensor().sizes(), at::IntArrayRef({2 * batch, 4096}));
}

}  // namespace
}  // namespace fakecheck::fake
