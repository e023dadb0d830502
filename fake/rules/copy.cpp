// Copies and fills, and reading a value.
#include "fake/rule.h"

namespace fakecheck::fake {
namespace {

Tensor copy_(const Tensor& self, const Tensor& source) {
  require(source.defined(), "the source is undefined");
  require(!source.is_meta() || self.is_meta(), "can't copy out of the meta tensor {}", source);
  const bool same_elements = self.storage().is_alias_of(source.storage()) && self.dtype() == source.dtype() &&
                             self.is_conj() == source.is_conj() && self.is_neg() == source.is_neg() &&
                             self.sym_storage_offset() == source.sym_storage_offset() &&
                             same_sizes(self.sym_sizes(), source.sym_sizes()) &&
                             same_sizes(self.sym_strides(), source.sym_strides());
  if (same_elements) return self;
  require_no_internal_overlap(self);
  require_no_overlap(self, source, Overlap::kPartial);
  require(expands_to(source.sym_sizes(), self.sym_sizes()), "{} doesn't broadcast to {}", source, self);
  return self;
}

void read_value(const Tensor& self) {
  require(!is_empty(self), "{} has no element to read", self);
  refuse_data_dependent();
}

}  // namespace

FAKECHECK_RULES(copy) {
  rule("copy_", copy_).mixed_devices();
  rule("_local_scalar_dense", read_value);
}

}  // namespace fakecheck::fake
