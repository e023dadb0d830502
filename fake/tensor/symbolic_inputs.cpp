#include "fake/tensor/symbolic_inputs.h"

#include <numeric>

#include "fake/shapes.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake::symbolic {
namespace {

using Property = Source::Property;

bool takes_symbols(const at::Tensor& fake) { return fake.layout() == at::kStrided && !fake.is_quantized(); }

Sizes symbolic_strides(Env& env, const at::Tensor& fake, const std::string& name, SizesRef sizes) {
  const c10::IntArrayRef steps = fake.strides();
  Ints order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t d) { return std::pair(steps[d], fake.size(d) > 1); });

  Sizes strides(sizes.size());
  std::map<int64_t, SymInt> ends{{1, 1}};  // where each dimension so far ends, by value
  bool inside_is_static = true;
  for (const int64_t d : order) {
    const auto end = ends.find(steps[d]);
    const Dim dim = inside_is_static || steps[d] == 0 ? Dim::kStatic : Dim::kDynamic;
    strides[d] = end != ends.end() ? end->second : to_int(env, env.backed({name, Property::kStride, d}, steps[d], dim));
    if (steps[d] == 0) continue;
    ends.emplace(steps[d], strides[d]);
    int64_t value = 0;
    if (!__builtin_mul_overflow(steps[d], std::max<int64_t>(fake.size(d), 1), &value))
      ends.emplace(value, strides[d] * sizes[d].max(1));
    inside_is_static = inside_is_static && !sizes[d].is_heap_allocated();
  }
  return strides;
}

void assign_symbols(Env& env, const at::Tensor& fake, const std::string& name, SizesRef sizes) {
  if (std::ranges::none_of(sizes, &SymInt::is_heap_allocated)) return;
  const Sizes strides = symbolic_strides(env, fake, name, sizes);
  const Geometry geometry{sizes, strides,
                          to_int(env, env.backed({name, Property::kOffset}, fake.storage_offset(),
                                                 fake.storage_offset() == 0 ? Dim::kStatic : Dim::kDynamic))};

  FakeStorage& storage = storage_of(fake);
  storage.forget_values();
  if (const auto held = storage.sym_nbytes().maybe_as_int()) {
    SymInt bytes = bytes_needed(geometry, fake.scalar_type());
    if (hint_of(bytes) != held) {
      const SymInt needed =
          std::exchange(bytes, to_int(env, env.backed({name, Property::kStorageBytes}, *held, Dim::kDynamic)));
      if (hint_of(needed) < held)
        env.algebra.assume(env.algebra.apply(Kind::kLe, expr_of(env, needed), expr_of(env, bytes)));
    }
    storage.set_nbytes(bytes);
  }
  set_geometry(fake, geometry);
}

}  // namespace

void make_symbolic(Env& env, const at::Tensor& fake, const std::string& name, c10::ArrayRef<Dim> dims) {
  TORCH_CHECK(std::ssize(dims) <= fake.dim(), "the input `", name, "` is ", describe(fake), ", and has no dimension ",
              dims.size() - 1);
  Sizes sizes = sizes_of(fake);
  for (int64_t d = 0; d < std::ssize(dims) && takes_symbols(fake); ++d)
    sizes[d] = to_int(env, env.backed({name, Property::kSize, d}, fake.size(d), dims[d]));
  give_sizes(env, fake, name, sizes);
}

void give_sizes(Env& env, const at::Tensor& fake, const std::string& name, c10::SymIntArrayRef sizes) {
  if (takes_symbols(fake)) assign_symbols(env, fake, name, sizes);
  declare_input(env, fake, name);
}

void declare_input(Env& env, const at::Tensor& tensor, const std::string& name) {
  Input& input = env.inputs.emplace_back(Input{name});
  for (const SymInt& size : tensor.sym_sizes()) input.sizes.push_back(expr_of(env, size));
  if (tensor.layout() != at::kStrided) return;
  for (const SymInt& stride : tensor.sym_strides()) input.strides.push_back(expr_of(env, stride));
  input.offset = expr_of(env, tensor.sym_storage_offset());
}

}  // namespace fakecheck::fake::symbolic
