#include "fake/checks.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/core/Formatting.h>
#include <fmt/args.h>
#include <fmt/format.h>

#include "fake/shapes.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

std::string with_op_name(std::string_view message) {
  const Call* call = this_thread().call;
  return call != nullptr ? fmt::format("{}: {}", call->plan.name, message) : std::string(message);
}

/// As at::get_overlap_status, which gives up on symbolic sizes. The tensors share a storage.
at::MemOverlapStatus overlap_of(const Tensor& a, const Tensor& b) {
  using enum at::MemOverlapStatus;
  if (a.is_same(b)) return Full;
  if (is_empty(a) || is_empty(b)) return No;
  if (!is_dense(a) || !is_dense(b)) return TooHard;
  const auto span = [](const Tensor& t) {
    return std::array{t.sym_storage_offset() * t.element_size(),
                      (t.sym_storage_offset() + t.sym_numel()) * t.element_size()};
  };
  const auto [of_a, of_b] = std::pair(span(a), span(b));
  if (!(of_a[0].sym_lt(of_b[1]) & of_b[0].sym_lt(of_a[1])).guard_or_false(__FILE__, __LINE__)) return No;
  return same_sizes(of_a, of_b) && same_sizes(a.sym_strides(), b.sym_strides()) ? Full : Partial;
}

/// A conversion to an unsigned dtype wraps a negative number around.
void require_symbol_fits(const SymInt& number, at::ScalarType dtype) {
  constexpr int64_t kGreatestHalf = 65504;
  const bool is_half = (kF16 | kC32).has(dtype);
  const size_t bits = 8 * c10::elementSize(dtype);
  if (!is_half && (!(kInts | kWideUnsigned).has(dtype) || bits == 64)) return;
  const bool has_sign_bit = !is_half && c10::isSignedType(dtype);
  const int64_t highest = is_half ? kGreatestHalf : (int64_t{1} << (has_sign_bit ? bits - 1 : bits)) - 1;
  const int64_t lowest = has_sign_bit ? -highest - 1 : -highest;
  require(number.sym_ge(lowest) & number.sym_le(highest), "{} can't be converted to {} without overflow", number,
          dtype);
}

}  // namespace

namespace detail {

std::string shown(const at::Tensor& tensor) { return describe(tensor); }
std::string shown(at::ScalarType dtype) { return std::string(short_name(dtype)); }
std::string shown(c10::SymIntArrayRef numbers) { return c10::str(numbers); }
std::string shown(c10::IntArrayRef numbers) { return c10::str(numbers); }
std::string shown(const c10::Scalar& number) { return c10::str(number); }
std::string shown(const c10::SymInt& number) { return c10::str(number); }
std::string shown(std::string_view text) { return std::string(text); }
std::string shown(c10::Device device) { return device.str(); }
std::string shown(c10::Layout layout) { return c10::str(layout); }
std::string shown(c10::MemoryFormat format) { return c10::str(format); }

c10::Error rejection(std::string_view format, std::initializer_list<std::string> values) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& value : values) store.push_back(value);
  return {with_op_name(fmt::vformat(format, store))};
}

}  // namespace detail

void require_kernel(at::ScalarType dtype, Dtypes kernels) {
  require(kernels.has(dtype) || !this_thread().call->device.is_cpu(), "not implemented for {} on the CPU", dtype);
}

void require_dtype(const at::Tensor& tensor, Dtypes allowed, std::string_view name) {
  require(allowed.has(tensor.scalar_type()), "{} can't have dtype {}", name, tensor.scalar_type());
}

void require_rank(const at::Tensor& tensor, int64_t lowest, int64_t highest, std::string_view name) {
  const int64_t rank = tensor.dim();
  require(rank == lowest || lowest != highest, "{} must have {} dimensions, but is {}", name, lowest, tensor);
  require(rank >= lowest, "{} must have at least {} dimensions, but is {}", name, lowest, tensor);
  require(rank <= highest, "{} must have at most {} dimensions, but is {}", name, highest, tensor);
}

void require_sizes(const at::Tensor& tensor, c10::SymIntArrayRef sizes, std::string_view name) {
  const c10::SymIntArrayRef actual = tensor.sym_sizes();
  static constexpr std::string_view kFormat = "{} must have sizes {}, but has {}";
  require(actual.size() == sizes.size(), kFormat, name, sizes, actual);
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!actual[d].is_same(sizes[d])) require(actual[d].sym_eq(sizes[d]), kFormat, name, sizes, actual);
  }
}

void require_same_dtype(const at::Tensor& a, const at::Tensor& b) {
  require(a.scalar_type() == b.scalar_type(), "expected tensors of one dtype, but got {} and {}", a, b);
}

void require_fits(const c10::Scalar& number, at::ScalarType dtype) {
  if (number.isSymInt()) require_symbol_fits(number.toSymInt(), dtype);
  if (number.isSymbolic()) return;
  try {
    switch (dtype) {
#define FAKECHECK_CONVERT(Type, Name) \
  case at::ScalarType::Name:          \
    (void)number.to<Type>();          \
    break;
      AT_FORALL_SCALAR_TYPES_WITH_COMPLEX(FAKECHECK_CONVERT)
      FAKECHECK_CONVERT(uint16_t, UInt16)
      FAKECHECK_CONVERT(uint32_t, UInt32)
      FAKECHECK_CONVERT(uint64_t, UInt64)
#undef FAKECHECK_CONVERT
      default:
        break;
    }
  } catch (const std::exception&) {
    fail("{} can't be converted to {} without overflow", number, dtype);
  }
}

void require_no_internal_overlap(const at::Tensor& written) {
  require(at::has_internal_overlap(written) != at::MemOverlap::Yes,
          "can't write to {}, where several elements share one address", written);
}

void require_no_overlap(const at::Tensor& written, const at::Tensor& input, Overlap level) {
  if (!input.defined() || !input.unsafeGetTensorImpl()->unsafe_storage()) return;
  if (input.storage().unsafeGetStorageImpl() != written.storage().unsafeGetStorageImpl()) return;
  const auto status = overlap_of(written, input);
  require(status != at::MemOverlapStatus::Partial && (status != at::MemOverlapStatus::Full || level != Overlap::kAny),
          "can't write to {}, which overlaps the input {}", written, input);
}

void refuse_dynamic_shape() { throw DynamicOutputShape(with_op_name("the sizes of the result rest on the data")); }

void refuse_data_dependent() { throw DataDependentOutput(with_op_name("the result rests on the data")); }

void refuse_unsupported(std::string_view why) { throw UnsupportedOp(with_op_name(why)); }

}  // namespace fakecheck::fake
