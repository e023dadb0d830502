#include "fake/tensor/converter.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>
#include <torch/csrc/autograd/functions/basic_ops.h>
#include <torch/csrc/autograd/variable.h>

#include "fake/symbolic/shape_env.h"
#include "fake/tensor/quantized.h"
#include "fake/tensor/sparse.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// Everything about a tensor that a later in-place call could change.
std::vector<int64_t> fingerprint(const at::Tensor& real) {
  std::vector<int64_t> facts{static_cast<int64_t>(real.scalar_type()), static_cast<int64_t>(real.key_set().raw_repr()),
                             real.requires_grad() ? 1 : 0, real.is_leaf() ? 1 : 0, real.device().index()};
  facts.insert(facts.end(), real.sizes().begin(), real.sizes().end());
  if (is_sparse(real)) {
    facts.push_back(is_coalesced(real) ? 1 : 0);
    for (const at::Tensor& part : parts_of(real)) std::ranges::copy(fingerprint(part), std::back_inserter(facts));
    return facts;
  }
  facts.insert(facts.end(), real.strides().begin(), real.strides().end());
  facts.push_back(real.storage_offset());
  facts.push_back(reinterpret_cast<intptr_t>(real.storage().unsafeGetStorageImpl()));
  facts.push_back(static_cast<int64_t>(real.storage().nbytes()));
  return facts;
}

void require_convertible(const at::Tensor& real, const Options& options) {
  TORCH_CHECK(options.allow_meta || !real.is_meta(), "this mode forbids meta tensors, but got ", describe(real));
  const char* kind = real.is_nested()                          ? "nested"
                     : real.is_mkldnn()                        ? "mkldnn"
                     : !real.has_storage() && !is_sparse(real) ? "wrapper"
                                                               : nullptr;
  if (kind != nullptr) throw UnsupportedOp(c10::str("a ", kind, " tensor can't be made fake"));
}

/// Gives `fake` a history, so that it is no leaf. The real history can't be followed from here.
void give_history(const at::Tensor& fake) {
  using Pointer = std::remove_cvref_t<decltype(fake.grad_fn())>;
  Pointer node = []<typename P = Pointer>() -> P {
    const std::string message = "backward reached a fake tensor that was converted from the middle of a real graph";
    if constexpr (std::is_same_v<P, std::shared_ptr<torch::autograd::Node>>) {
      return std::make_shared<torch::autograd::Error>(message);
    } else {
      return c10::make_intrusive<std::conditional_t<true, torch::autograd::Error, P>>(message);
    }
  }();
  torch::autograd::create_gradient_edge(const_cast<at::Tensor&>(fake), std::move(node));
}

/// `base` seen as `dtype`, by the view op that autograd can follow.
at::Tensor reinterpreted(const at::Tensor& base, at::ScalarType dtype) {
  if (base.scalar_type() == dtype) return base;
  if (base.is_complex() && c10::toRealValueType(base.scalar_type()) == dtype) return at::view_as_real(base);
  const int64_t wide = std::max(base.element_size(), static_cast<int64_t>(c10::elementSize(dtype)));
  const at::Tensor row = base.as_strided({0, wide / base.element_size()}, {wide / base.element_size(), 1}, 0);
  return c10::isComplexType(dtype) && c10::toRealValueType(dtype) == base.scalar_type() ? at::view_as_complex(row)
                                                                                        : row.view(dtype);
}

}  // namespace

at::Tensor Converter::convert(const at::Tensor& real) {
  at::Tensor fake = find_or_build(real);
  if (const auto known = tensors_.find(real.unsafeGetTensorImpl()); known != tensors_.end())
    known->second.handed_out = true;
  return fake;
}

bool Converter::was_handed_out(const at::Tensor& real) const {
  if (is_fake(real)) return true;
  const auto known = tensors_.find(real.unsafeGetTensorImpl());
  return known != tensors_.end() && known->second.handed_out && !known->second.fake.expired() &&
         known->second.fingerprint == fingerprint(real);
}

at::Tensor Converter::find_or_build(const at::Tensor& real) {
  if (!real.defined()) return real;
  if (const ModeState* owner = mode_of(real)) {
    TORCH_CHECK(owner == &mode_, "can't convert ", describe(real), ": it is a fake tensor of another mode");
    return real;
  }
  require_convertible(real, mode_.options);

  at::Tensor fake;
  auto facts = fingerprint(real);
  const auto known = tensors_.find(real.unsafeGetTensorImpl());
  if (known != tensors_.end() && known->second.fingerprint == facts) fake = at::Tensor(known->second.fake.lock());
  if (!fake.defined()) {
    drop_dead_entries();
    fake = build(real);
    tensors_.insert_or_assign(
        real.unsafeGetTensorImpl(),
        TensorEntry{WeakTensor(real.getIntrusivePtr()), WeakTensor(fake.getIntrusivePtr()), std::move(facts)});
  }
  const bool keeps_grad = real.is_leaf() || real.retains_grad();
  if (keeps_grad && real.grad().defined() && !fake.mutable_grad().defined()) fake.mutable_grad() = convert(real.grad());
  return fake;
}

at::Tensor Converter::build(const at::Tensor& real) {
  // The caller may be below autograd, in inference mode or under no_grad; the copy's state comes from `real` alone.
  const c10::InferenceMode inference(real.is_inference());
  auto keys = c10::impl::tls_local_dispatch_key_set();
  if (!real.is_inference()) keys.excluded_ = keys.excluded_ - c10::autograd_dispatch_keyset_with_ADInplaceOrView;
  const c10::impl::ForceDispatchKeyGuard with_autograd(keys);

  const bool is_view = real.is_view() && real.has_storage() && !real.is_quantized() && real._base().has_storage() &&
                       real._base().storage().is_alias_of(real.storage());
  at::Tensor fake = is_view ? build_view(real) : build_plain(real);
  if (real.is_leaf()) {
    if (fake.requires_grad() != real.requires_grad()) fake.set_requires_grad(real.requires_grad());
  } else if (fake.is_leaf()) {
    give_history(fake);
  }
  if (real.retains_grad()) fake.retain_grad();
  if (!real.is_inference())
    c10::VariableVersion(fake.unsafeGetTensorImpl()->version_counter()).set_version(real._version());
  return fake;
}

at::Tensor Converter::build_plain(const at::Tensor& real) {
  const auto convert_plain = [this](const at::Tensor& part) { return build_plain(part); };
  if (is_sparse(real)) {
    Tensors parts = parts_of(real);
    std::ranges::transform(parts, parts.begin(), convert_plain);
    return sparse_from(real.layout(), real.sizes(), parts, is_coalesced(real));
  }
  if (real.is_quantized()) {
    return make_quantized(convert(real.storage(), real.device()), with_parameters(quantizer_of(real), convert_plain),
                          geometry_of(real));
  }
  at::Tensor fake = make_tensor(convert(real.storage(), real.device()), real.scalar_type(), geometry_of(real));
  copy_lazy_bits(real, fake);
  return fake;
}

at::Tensor Converter::build_view(const at::Tensor& real) {
  at::Tensor view = find_or_build(at::Tensor(real._base()));
  // A view that is a leaf was taken under no_grad, or from a base that needs no gradient. Only the second
  // may be written to with a tensor that needs one.
  const bool had_grad_mode = torch::autograd::impl::get_view_autograd_meta(real)->get_creation_meta() !=
                             torch::autograd::CreationMeta::NO_GRAD_MODE;
  const c10::AutoGradMode grad_mode(!real.is_leaf() || (had_grad_mode && !view.requires_grad()));
  if (view.is_conj()) view = view._conj();
  if (view.is_neg()) view = view._neg_view();
  // The real view is known to fit, and checking that against a symbolic storage would add a guard.
  FakeStorage& storage = storage_of(view);
  const SymInt bytes = storage.sym_nbytes();
  storage.set_nbytes(real.storage().sym_nbytes());
  view = reinterpreted(view, real.scalar_type())
             .as_strided_symint(real.sym_sizes(), real.sym_strides(), real.sym_storage_offset());
  storage.set_nbytes(bytes);
  if (real.is_conj()) view = view._conj();
  if (real.is_neg()) view = view._neg_view();
  return view;
}

c10::Storage Converter::convert(const c10::Storage& real, c10::Device device) {
  const auto known = storages_.find(real.unsafeGetStorageImpl());
  if (known != storages_.end()) {
    if (auto fake = known->second.fake.lock()) {
      if (hint_of(fake->sym_nbytes()) < hint_of(real.sym_nbytes()))
        static_cast<FakeStorage&>(*fake).grow_to(real.sym_nbytes());
      return {std::move(fake)};
    }
  }
  c10::Storage fake = make_storage(mode_, device, real.sym_nbytes());
  storages_.insert_or_assign(real.unsafeGetStorageImpl(),
                             StorageEntry{real.getWeakStorageImpl(), fake.getWeakStorageImpl()});
  return fake;
}

void Converter::drop_dead_entries() {
  if (tensors_.size() < next_sweep_) return;
  const auto dead = [](const auto& entry) { return entry.second.real.expired() || entry.second.fake.expired(); };
  std::erase_if(tensors_, dead);
  std::erase_if(storages_, dead);
  next_sweep_ = 2 * tensors_.size() + 64;
}

}  // namespace fakecheck::fake
