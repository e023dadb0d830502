#include "fake/results.h"

#include "fake/checks.h"
#include "fake/tensor/refit.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

void require_natural(SizesRef numbers, std::string_view what) {
  for (const SymInt& number : numbers) {
    if (!number.is_heap_allocated() && number.as_int_unchecked() >= 0) continue;
    require(number.sym_ge(0), "{} can't be negative, but are {}", what, numbers);
  }
}

}  // namespace

c10::Device call_device() { return current_call().device; }

Tensor strided(SizesRef sizes, SizesRef strides, ScalarType dtype) {
  require(sizes.size() == strides.size(), "sizes {} and strides {} differ in length", sizes, strides);
  require_natural(sizes, "sizes");
  const Call& call = current_call();
  const Geometry geometry{sizes, strides};
  return make_tensor(make_storage(call.mode, call.device, bytes_needed(geometry, dtype)), dtype, geometry);
}

Tensor dense(SizesRef sizes, ScalarType dtype, MemoryFormat format) {
  return strided(sizes, dense_strides(sizes, format), dtype);
}

Tensor column_major(SizesRef sizes, ScalarType dtype) { return strided(sizes, column_major_strides(sizes), dtype); }

Tensor like(const Tensor& tensor, ScalarType dtype, MemoryFormat format) {
  if (format != MemoryFormat::Preserve) return dense(tensor.sym_sizes(), dtype, format);
  return strided(tensor.sym_sizes(), preserved_strides(tensor), dtype);
}

Tensor view_of(const Tensor& base, SizesRef sizes, SizesRef strides, SymInt offset) {
  return view_of(base, sizes, strides, std::move(offset), base.scalar_type());
}

Tensor view_of(const Tensor& base, SizesRef sizes, SizesRef strides, SymInt offset, ScalarType dtype) {
  return make_view(base, dtype, {sizes, strides, std::move(offset)});
}

void restride(const Tensor& tensor, SizesRef sizes, SizesRef strides) {
  require_natural(sizes, "sizes");
  const Sizes new_sizes(sizes);  // the arguments may point into the tensor
  const Sizes new_strides(strides);
  const Geometry geometry{new_sizes, new_strides, tensor.sym_storage_offset()};
  storage_of(tensor).grow_to(bytes_needed(geometry, tensor.scalar_type()));
  set_geometry(tensor, geometry);
}

void resize(const Tensor& tensor, SizesRef sizes) {
  if (!same_sizes(tensor.sym_sizes(), sizes)) refit(tensor, sizes, dense_strides(sizes));
}

}  // namespace fakecheck::fake
