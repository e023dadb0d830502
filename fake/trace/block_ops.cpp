// The ops that stand for the parts of an exported `cond`, loop or unknown node which are no aten call.
#include <torch/library.h>

#include "fake/shapes.h"
#include "fake/symbolic/shape_env.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

SymInt unbacked(const std::string& origin, const ValueRange& range) {
  const ModeState* mode = this_thread().mode;
  if (mode == nullptr || !mode->options.shape_env) throw DynamicOutputShape(origin + " depends on data");
  return mode->options.shape_env->unbacked_int(origin, range);
}

/// What two branches give, of which the data chooses one. A gradient reaches both.
Tensor either(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.scalar_type() == b.scalar_type() && a.dim() == b.dim() && a.device() == b.device(),
              "expected both branches to give one dtype, rank and device, but got ", describe(a), " and ", describe(b));
  Sizes sizes = sizes_of(a);
  bool are_same = true;
  for (int64_t d = 0; d < a.dim(); ++d) {
    if (TORCH_STATICALLY_KNOWN_TRUE(sizes[d].sym_eq(b.sym_size(d)))) continue;
    sizes[d] = unbacked("a size that differs between branches", {.lowest = 0});
    are_same = false;
  }
  if (!are_same) return a.new_empty_symint(sizes);
  return a.requires_grad() || b.requires_grad() ? a.add(b) : a.clone();
}

/// A row for each of those of `steps`.
Tensor stacked(const Tensor& row, const Tensor& steps) {
  Sizes sizes{steps.sym_size(0)};
  sizes.append(row.sym_sizes().begin(), row.sym_sizes().end());
  return row.expand_symint(sizes).clone(at::MemoryFormat::Contiguous);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(sym, library) {
  library.def("either(Tensor a, Tensor b) -> Tensor", either);
  library.def("stacked(Tensor row, Tensor steps) -> Tensor", stacked);
  library.def("unbacked(bool is_size) -> SymInt", [](bool is_size) {
    return unbacked("a number that the archive has as a symbol", is_size ? ValueRange{.lowest = 0} : ValueRange());
  });
  library.def("unknown(str target) -> ()", [](std::string_view /*target*/) {});
}

}  // namespace fakecheck::fake
