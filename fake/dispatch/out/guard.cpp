#include "fake/dispatch/out/guard.h"

#include "fake/libtorch/boxed_tensors.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// Adds no guard.
bool is_same(c10::SymIntArrayRef a, c10::SymIntArrayRef b) { return std::ranges::equal(a, b, &c10::SymInt::is_same); }

}  // namespace

OutGuard::OutGuard(const Plan& plan, c10::ArrayRef<c10::IValue> args) {
  for (const uint8_t index : plan.destinations) {
    each_tensor(args[index], [&](const at::Tensor& out) {
      if (out.layout() != at::kStrided || out.is_nested() || mode_of(out) == nullptr) return;
      const auto [sizes, strides, offset] = geometry_of(out);
      saved_.push_back({out, {sizes.begin(), sizes.end()}, {strides.begin(), strides.end()}, offset, out.is_conj()});
    });
  }
}

OutGuard::~OutGuard() {
  if (std::uncaught_exceptions() == exceptions_) return;
  for (const auto& [out, sizes, strides, offset, is_conj] : saved_) {
    if (out.is_conj() != is_conj) out._set_conj(is_conj);
    const Geometry now = geometry_of(out);
    if (!is_same(now.sizes, sizes) || !is_same(now.strides, strides) || !now.offset.is_same(offset))
      set_geometry(out, {sizes, strides, offset});
  }
}

}  // namespace fakecheck::fake
