#include "harness/torch/outputs.h"

#include "fake/sparse.h"

namespace fakecheck {
namespace {

void add_flattened(const c10::IValue& value, const c10::Type& type, Returned& returned) {
  if (value.isList() && required(type).kind() == c10::TypeKind::ListType) {
    for (const c10::IValue& item : value.toListRef()) add_flattened(item, *required(type).containedType(0), returned);
    return;
  }
  returned.values.push_back(value.isTensor() && !value.toTensor().defined() ? c10::IValue() : value);
  returned.types.push_back(&type);
}

c10::Storage memory_of(const at::Tensor& tensor) {
  if (fake::is_sparse(tensor)) return memory_of(fake::parts_of(tensor).back());
  return tensor.has_storage() ? tensor.storage() : c10::Storage();
}

/// Whether `tensor` is strided, not quantized, and still as `info` describes it. It is quicker than describing it
/// again.
bool is_plainly(const at::Tensor& tensor, const TensorInfo& info) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (info.layout != Layout::strided || info.quantized || !tensor.is_cpu() || info.device != "cpu" ||
      impl.has_symbolic_sizes_strides() || tensor.is_nested())
    return false;
  const auto same = [](int64_t number, const Extent& extent) { return extent == Extent(number); };
  return tensor.scalar_type() == to_torch(info.dtype) && tensor.is_conj() == info.conj && tensor.is_neg() == info.neg &&
         same(impl.storage_offset(), info.offset) && std::ranges::equal(impl.sizes(), info.sizes, same) &&
         std::ranges::equal(impl.strides(), info.strides, same);
}

}  // namespace

Returned flatten(const torch::jit::Stack& results, const c10::FunctionSchema& schema) {
  Returned returned;
  for (size_t i = 0; i < results.size(); ++i) add_flattened(results[i], *schema.returns().at(i).real_type(), returned);
  return returned;
}

Observation observation_of(const Returned& returned) {
  Observation observation;
  observation.outputs.reserve(returned.values.size());
  for (size_t i = 0; i < returned.values.size(); ++i) {
    const c10::IValue& value = returned.values[i];
    observation.outputs.push_back(value.isTensor() ? Output(info_of(value.toTensor()))
                                                   : from_ivalue(value, *returned.types[i]));
  }
  return observation;
}

InputsBefore::InputsBefore(const Tensors& inputs) : inputs_(inputs) {
  infos_.reserve(inputs.size());
  storages_.reserve(inputs.size());
  for (const at::Tensor& input : inputs) {
    infos_.push_back(info_of(input));
    storages_.push_back(memory_of(input));
  }
}

Observation InputsBefore::observation_of(const Returned& returned) const {
  Observation observation = fakecheck::observation_of(returned);
  c10::SmallVector<const c10::StorageImpl*, 8> seen;
  for (const c10::Storage& storage : storages_) seen.push_back(storage.unsafeGetStorageImpl());
  for (size_t i = 0; i < returned.values.size(); ++i) {
    auto* info = std::get_if<TensorInfo>(&observation.outputs[i]);
    seen.push_back(info != nullptr ? memory_of(returned.values[i].toTensor()).unsafeGetStorageImpl() : nullptr);
    if (info == nullptr) continue;
    info->storage = seen.back() != nullptr ? std::ranges::find(seen, seen.back()) - seen.begin() : std::ssize(seen) - 1;
    const auto same = std::ranges::find_if(
        inputs_, [&](const at::Tensor& input) { return input.is_same(returned.values[i].toTensor()); });
    if (same != inputs_.end()) info->is = same - inputs_.begin();
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (is_plainly(inputs_[i], infos_[i])) continue;
    if (TensorInfo now = info_of(inputs_[i]); now != infos_[i]) observation.changed.emplace(i, std::move(now));
  }
  return observation;
}

}  // namespace fakecheck
