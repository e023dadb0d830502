// Indexing by a list of integer tensors and masks, as in `x[i, :, mask]`.
#include <ATen/ops/_unsafe_index.h>
#include <ATen/ops/_unsafe_index_put.h>

#include "fake/dispatch/kernel_facts.h"
#include "fake/rules/support/destinations.h"
#include "fake/rules/support/determinism.h"

namespace fakecheck::fake {
namespace {

bool is_mask(const Tensor& index) { return index.defined() && (kB8 | at::kByte).has(index.scalar_type()); }

/// What the indices select.
struct Selection {
  Tensors indices;       ///< an integer tensor for each indexed dimension
  Sizes indexed;         ///< the sizes of those dimensions
  Sizes broadcast;       ///< the indices' common sizes
  size_t position = 0;   ///< where `broadcast` goes among the other dimensions
  Sizes sizes;           ///< of the result
  Sizes source_strides;  ///< the indexed tensor's, with 0 in place of `broadcast`
};

/// An entry for each dimension of `self`. A mask has one for each of its dimensions.
Tensors index_per_dimension(const Tensor& self, const Tensors& given) {
  require(std::ssize(given) <= self.dim(), "too many indices for {}: got {}", self, given.size());
  Tensors indices;
  for (const Tensor& index : given) {
    if (index.defined()) {
      require_dtype(index, kB8 | at::kByte | at::kInt | at::kLong, "an index");
      require(index.is_cpu() || index.device() == self.device(),
              "expected indices on the CPU or on the device of {}, but got {}", self, index);
    }
    const size_t count = is_mask(index) ? index.dim() : 1;
    require(std::cmp_less_equal(indices.size() + count, self.dim()), "too many indices for {}", self);
    if (is_mask(index)) require_sizes(index, self.sym_sizes().slice(indices.size(), count), "a mask");
    indices.insert(indices.end(), count, index);
  }
  indices.resize(self.dim());
  return indices;
}

/// `indices` with an integer tensor in place of each mask. That selects one element, which broadcasts with any other
/// index. If an indexed dimension is empty, only an empty selection is valid, and so it selects none.
Tensors with_masks_as_indices(const Tensor& self, Tensors indices) {
  bool indexes_empty_dim = false;
  for (size_t d = 0; d < indices.size() && !indexes_empty_dim; ++d) {
    indexes_empty_dim = indices[d].defined() && TORCH_GUARD_OR_FALSE(self.sym_sizes()[d].sym_eq(0));
  }
  const auto is_empty_index = [](const Tensor& index) { return index.defined() && is_empty(index); };
  const bool must_select_none = indexes_empty_dim && std::ranges::none_of(indices, is_empty_index);
  for (Tensor& index : indices) {
    if (!is_mask(index)) continue;
    const int64_t count = must_select_none || is_empty(index) ? 0 : 1;
    index = dense({count}, at::kLong);
  }
  return indices;
}

/// Indexed dimensions that are adjacent stay in place, and any others go to the front.
Selection select_by(const Tensor& self, const Tensors& indices) {
  Selection found;
  for (size_t d = 0; d < indices.size(); ++d) {
    if (!indices[d].defined()) {
      found.sizes.push_back(self.sym_sizes()[d]);
      found.source_strides.push_back(self.sym_strides()[d]);
      continue;
    }
    if (d > 0 && !indices[d - 1].defined()) found.position = found.indices.empty() ? d : 0;
    found.indices.push_back(indices[d]);
    found.indexed.push_back(self.sym_sizes()[d]);
    found.broadcast = broadcast_sizes(found.broadcast, indices[d].sym_sizes());
  }
  require(!found.indices.empty() || is_empty(self), "expected at least one index that selects from a dimension");
  found.sizes.insert(found.sizes.begin() + found.position, found.broadcast.begin(), found.broadcast.end());
  found.source_strides.insert(found.source_strides.begin() + found.position, found.broadcast.size(), 0);
  return found;
}

void require_indexable(const Tensor& self, const Selection& found) {
  const c10::SymBool has_elements = product(found.indexed).sym_ne(0);
  const c10::SymBool selects_none = product(found.broadcast).sym_eq(0);
  require(has_elements | selects_none, "can't index an empty dimension of {}", self);
}

/// Whether the number of selected elements depends on a mask's data, because no integer index fixes it.
bool depends_on_mask_data(const Tensors& given, const Selection& found) {
  return std::ranges::any_of(given, is_mask) && !found.broadcast.empty() && found.broadcast.back() == 1;
}

/// `index` with the result's rank, as the kernel's iterator gets it.
Tensor as_operand(const Tensor& index, const Selection& found) {
  Sizes sizes(found.sizes.size(), 1);
  std::ranges::copy(found.broadcast, sizes.begin() + found.position);
  const Tensor on_device = index.device() == call_device() ? index : like(index);
  const Tensor expanded = on_device.expand_symint(found.broadcast);
  const Tensor as_long = index.scalar_type() == at::kLong ? expanded : like(expanded, at::kLong);
  return as_long.view_symint(sizes);
}

/// CUDA uses one offset for all indices, so it makes them contiguous if their strides differ.
Tensors index_operands(const Selection& found) {
  Tensors operands;
  for (const Tensor& each : found.indices) operands.push_back(as_operand(each, found));
  const auto differs = [&](const Tensor& each) { return !same_sizes(each.sym_strides(), operands[0].sym_strides()); };
  if (on_cuda() && std::ranges::any_of(operands, differs)) {
    for (Tensor& each : operands) each = each.contiguous();
  }
  return operands;
}

// Mirrors the meta function of index.Tensor (TensorAdvancedIndexing.cpp).
Tensor index(const Out& out, const Tensor& self, const Tensors& given) {
  require(!given.empty(), "expected at least one index");
  if (out) require_same_dtype(self, *out);
  require_same_device(self, *out);
  require_separate(*out, {self});
  for (const Tensor& each : given) require_separate(*out, {each});

  Tensors indices = index_per_dimension(self, given);
  Selection found = select_by(self, with_masks_as_indices(self, indices));
  require_indexable(self, found);
  if (depends_on_mask_data(given, found)) {
    for (Tensor& each : indices) {
      if (is_mask(each)) each = each.nonzero().select(/*dim=*/1, /*index=*/0);
    }
    found = select_by(self, indices);
    require_indexable(self, found);
  }

  const Tensor source = view_of(self, found.sizes, found.source_strides, /*offset=*/0);
  const Tensors operands = index_operands(found);
  Operands iterated{source};
  for (const Tensor& operand : operands) iterated.add(operand);
  return elementwise(iterated, self.scalar_type());
}

/// One mask and one value go to `masked_fill_`, which takes a value of any dtype and rank.
bool is_masked_fill(const Tensors& given, const Tensor& values, bool accumulate) {
  if (accumulate || !values.is_cpu() || values.sym_numel() != 1) return false;
  return std::ranges::any_of(given, is_mask) && std::ranges::count_if(given, &Tensor::defined) == 1;
}

/// Whether index_put_with_sort_kernel (Indexing.cu) has work: an index, and elements in the dimensions after it.
bool writes_sorted(const Selection& found) {
  return TORCH_GUARD_OR_TRUE(product(SizesRef(found.sizes).slice(found.position)).sym_ne(0));
}

/// That kernel asserts the range of each index on the index's own device.
void require_host_indices_in_range(const Tensor& self, const Tensors& indices, const Selection& found) {
  for (size_t d = 0; d < indices.size(); ++d) {
    if (!indices[d].defined() || !indices[d].is_cpu() || is_mask(indices[d])) continue;
    require(self.sym_sizes()[d].sym_ne(0) | product(found.broadcast).sym_eq(0),
            "can't index the empty dimension {} of {}", d, self);
  }
}

/// Assumes that the masks select as many elements as `values` has for them, and sets that size in `found`.
void take_count_from_values(const Tensors& given, const Tensor& values, Selection& found) {
  const auto from_back = static_cast<int64_t>(found.sizes.size() - found.position - found.broadcast.size() + 1);
  const SymInt count = from_back <= values.dim() ? values.sym_size(-from_back) : 1;
  const auto can_select = [&](const Tensor& each) { return is_mask(each) && each.sym_numel() >= count; };
  require(std::ranges::any_of(given, can_select), "the masks have too few elements for the values {}", values);
  found.sizes.end()[-from_back] = count;
}

// Mirrors _index_put_impl_ (TensorAdvancedIndexing.cpp).
Tensor index_put(const Tensor& self, const Tensors& given, const Tensor& values, bool accumulate) {
  const Tensors indices = index_per_dimension(self, given);
  if (is_masked_fill(given, values, accumulate)) {
    require_dtype(*std::ranges::find_if(given, is_mask), kB8, "a mask");
    if (on_cuda()) self.masked_fill_(dense({}, at::kBool), 0);
    if (on_cpu()) require_kernel(self.scalar_type(), "accumulate");
    return self;
  }
  // CUDA sorts the indices to accumulate or to be deterministic, and then leaves their range to the device.
  const bool sorts =
      (accumulate && on_cuda()) || (deterministic_on_cuda() && TORCH_GUARD_OR_TRUE(values.sym_numel().sym_gt(1)));
  require_no_overlap(self, values, Overlap::kAny);
  if (sorts && std::ranges::any_of(given, is_mask) && std::ranges::none_of(indices, &Tensor::defined)) return self;
  Selection found = select_by(self, with_masks_as_indices(self, indices));
  if (sorts) {
    require_host_indices_in_range(self, indices, found);
  } else {
    require_indexable(self, found);
  }
  if (depends_on_mask_data(given, found)) take_count_from_values(given, values, found);
  require(expands_to(values.sym_sizes(), found.sizes), "{} doesn't broadcast to the selected sizes {}", values,
          found.sizes);
  require(values.device() == self.device() || values.dim() == 0, "expected values on the device of {}, but got {}",
          self, values);
  for (const Tensor& each : given) require_no_overlap(self, each, Overlap::kAny);
  // The sorting kernel checks the dtypes only if it writes something, and a mask may select nothing.
  if (sorts && (!writes_sorted(found) || depends_on_mask_data(given, found))) return self;
  require_same_dtype(self, values);
  require_kernel(self.scalar_type(), sorts ? "sorted" : "main");
  if (sorts) require_no_internal_overlap(self);
  return self;
}

/// `given`, with each index held within its dimension of `self`.
c10::List<std::optional<Tensor>> clamped_indices(const Tensor& self, const Tensors& given) {
  require(std::ssize(given) <= self.dim(), "too many indices for {}: got {}", self, given.size());
  c10::List<std::optional<Tensor>> indices;
  for (size_t d = 0; d < given.size(); ++d) {
    const SymInt& size = self.sym_sizes()[d];
    if (given[d].defined()) require_dtype(given[d], Dtypes(at::kInt) | at::kLong, "an index");
    indices.push_back(given[d].defined() ? std::optional(given[d].clamp(-size, size - 1)) : std::nullopt);
  }
  return indices;
}

// Mirrors _unsafe_masked_index (TensorAdvancedIndexing.cpp).
Tensor masked_index(const Tensor& self, const Tensor& mask, const Tensors& given, const Scalar& fill) {
  const auto indices = clamped_indices(self, given);
  if (!is_empty(self)) return at::_unsafe_index(self, indices).masked_fill(mask.logical_not(), fill);
  // The kernel indexes a stand-in, in which the dimensions beyond the indices are empty.
  Sizes sizes(self.dim(), 0);
  for (size_t d = 0; d < given.size(); ++d) sizes[d] = self.sym_sizes()[d].max(given[d].defined() ? 1 : 0);
  return at::_unsafe_index(self.new_full_symint(sizes, fill), indices);
}

// Mirrors _unsafe_masked_index_put_accumulate (TensorAdvancedIndexing.cpp).
Tensor masked_accumulate(const Tensor& self, const Tensor& mask, const Tensors& given, const Tensor& values) {
  if (is_empty(self)) return self.clone();
  const Tensor masked = values.masked_fill(mask.logical_not(), 0);
  return at::_unsafe_index_put(self, clamped_indices(self, given), masked, /*accumulate=*/true);
}

}  // namespace

FAKECHECK_RULES(advanced_index) {
  rule("index.Tensor", index).writes(kStructured).mixed_devices();
  rule("_index_put_impl_", index_put).mixed_devices();
  rule("_unsafe_masked_index", masked_index).mixed_devices();
  rule("_unsafe_masked_index_put_accumulate", masked_accumulate).mixed_devices();
  checked(
      "index_put index_put_ index_put.out _index_put_impl _index_put_impl.out _unsafe_index.Tensor _unsafe_index_put")
      .mixed_devices();
}

}  // namespace fakecheck::fake
