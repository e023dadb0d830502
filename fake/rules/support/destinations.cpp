#include "fake/rules/support/destinations.h"

namespace fakecheck::fake {

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return true;
  return b.has_storage() && a.is_alias_of(b) && a.dtype() == b.dtype() && a.is_conj() == b.is_conj() &&
         a.is_neg() == b.is_neg() && a.sym_storage_offset() == b.sym_storage_offset() &&
         same_sizes(a.sym_sizes(), b.sym_sizes()) && same_sizes(a.sym_strides(), b.sym_strides());
}

const Tensor& write_to(const Tensor& written, const Tensor& result, Resize how) {
  require_dtype(written, result.scalar_type(), "the tensor written to");
  if (how == Resize::kNever) {
    require_sizes(written, result.sym_sizes(), "the tensor written to");
  } else if (how == Resize::kRowMajor) {
    resize(written, result.sym_sizes());
  } else if (how == Resize::kAlwaysResult) {
    restride(written, result.sym_sizes(), result.sym_strides());
  } else {
    Out().fit(written, result, {.resize = how});
  }
  return written;
}

Tensor restriding(const Tensor& written, Tensor result) {
  if (written.defined()) write_to(written, result, Resize::kAlwaysResult);
  return result;
}

void require_iterable(const Tensor& written, const Operands& inputs) {
  require_no_internal_overlap(written);
  for (const Tensor* input : inputs) require_no_overlap(written, *input, Overlap::kPartial);
}

void require_contiguous_out(const Tensor& written, SizesRef sizes) {
  if (written.defined() && same_sizes(written.sym_sizes(), sizes))
    require(written.is_contiguous(), "the tensor written to must be contiguous, but is {}", written);
}

void require_copyable_out(const Tensor& written, SizesRef sizes) {
  if (written.defined() && same_sizes(written.sym_sizes(), sizes)) require_no_internal_overlap(written);
}

void require_copyable_from(const Tensor& written, const Tensor& source, SizesRef sizes) {
  if (written.defined() && same_sizes(written.sym_sizes(), sizes) && !is_same_view(written, source))
    require_iterable(written, {source});
}

void require_value_and_index_outs(const Out& out, const Tensor& self) {
  for (size_t i = 0; out[i].defined(); ++i) {
    require_same_device(out[i], self);
    require_dtype(out[i], i == 0 ? self.scalar_type() : at::kLong, "out");
  }
}

Tensor reduced_by_iterator(const Out& out, const Tensor& read, int64_t dim, bool keepdim, ScalarType dtype,
                           size_t index) {
  Tensor result = dense(reduced_sizes(read.sym_sizes(), dim_mask(dim, read.dim()), keepdim), dtype);
  const Tensor& written = out[index];
  if (!written.defined() || is_empty(read) || on_cuda()) return result;
  out.checked_for_overlap(result, Overlap::kInternal, {}, index);
  if (read.dim() > 0) require_no_overlap(keepdim ? written : written.unsqueeze(dim), read, Overlap::kPartial);
  return result;
}

std::tuple<Tensor, Tensor> values_and_indices(const Out& out, const Tensor& read, int64_t dim, bool keepdim) {
  return {reduced_by_iterator(out, read, dim, keepdim, read.scalar_type(), /*index=*/0),
          reduced_by_iterator(out, read, dim, keepdim, at::kLong, /*index=*/1)};
}

}  // namespace fakecheck::fake
