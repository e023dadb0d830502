#include "harness/loaded_libtorch.h"

#include <stdexcept>

namespace fakecheck {
namespace {

const LibTorch* provided = nullptr;

}  // namespace

void provide_libtorch(const LibTorch& functions) { provided = &functions; }

bool has_libtorch() { return provided != nullptr; }

const LibTorch& libtorch() {
  if (provided == nullptr) throw std::logic_error("LibTorch is needed, but was not loaded");
  return *provided;
}

}  // namespace fakecheck
