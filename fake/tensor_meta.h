// A tensor's metadata at one moment, without the tensor.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>

namespace fakecheck::fake {

struct TensorMeta {
  static TensorMeta of(const at::Tensor& tensor);
  /// As `describe` writes it.
  std::string str() const;

  at::ScalarType dtype = at::kFloat;
  c10::Device device = c10::kCPU;
  c10::Layout layout = c10::kStrided;
  c10::SymDimVector sizes;
  c10::SymDimVector strides;
  c10::SymInt offset = 0;
  bool conj = false;
  bool neg = false;
};

}  // namespace fakecheck::fake
