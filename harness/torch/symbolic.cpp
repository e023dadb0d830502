#include "harness/torch/symbolic.h"

#include "fake/inspect.h"
#include "harness/torch/tensor_parts.h"

namespace fakecheck {
namespace {

std::string name_of_input(size_t position) { return "t" + std::to_string(position); }

fake::Bindings bind(const fake::ShapeEnv& env, const std::vector<TensorSpec>& specs) {
  const fake::Suspend suspend;
  std::map<std::string, at::Tensor> named;
  for (at::Tensor& tensor : meta_inputs(specs)) named.emplace(name_of_input(named.size()), std::move(tensor));
  return env.bind(named);
}

/// Rewrites the numbers of an observation for other inputs.
class Evaluation {
 public:
  Evaluation(const fake::Bindings& bindings, Observation& observation)
      : bindings_(bindings), observation_(observation) {}

  void output(const c10::IValue& value, const c10::Type& type, Output& output) {
    if (value.isTensor()) {
      tensor(value.toTensor(), std::get<TensorInfo>(output));
    } else if (value.isSymInt()) {
      output = std::visit([](const auto& held) { return Value(held); }, extent(value.toSymInt()));
    } else if (const auto number =
                   value.isSymFloat() || value.isSymBool() ? bindings_.value_of(value.toScalar()) : std::nullopt) {
      output = from_ivalue(*number, type);
    }
  }

  void tensor(const at::Tensor& tensor, TensorInfo& info) {
    if (info.sparse) sparse(tensor, *info.sparse);
    const auto evaluate = [this](const c10::SymInt& number) { return extent(number); };
    std::ranges::transform(tensor.sym_sizes(), info.sizes.begin(), evaluate);
    if (tensor.layout() != at::kStrided) return;
    std::ranges::transform(tensor.sym_strides(), info.strides.begin(), evaluate);
    info.offset = extent(tensor.sym_storage_offset());
  }

 private:
  void sparse(const at::Tensor& tensor, SparseInfo& info) {
    info.nnz = extent(stored_count(tensor));
    const std::vector<at::Tensor> parts = parts_of(tensor);
    for (int64_t d = 0; d < std::ssize(info.block); ++d) {
      const auto size = bindings_.value_of(parts.back().sym_size(parts.front().dim() + d));
      if (size) info.block[d] = size->toLong();
    }
  }

  Extent extent(const c10::SymInt& number) {
    if (const auto value = bindings_.value_of(number)) return value->toLong();
    const fake::ValueRange range = bindings_.range_of(number);
    return observation_.ranges.insert_or_assign(c10::str(number), SymbolRange(range.lowest, range.highest))
        .first->first;
  }

  const fake::Bindings& bindings_;
  Observation& observation_;
};

Observation evaluated(const fake::Bindings& bindings, const Tensors& inputs, const Returned& returned,
                      Observation observation) {
  Evaluation evaluation(bindings, observation);
  for (size_t i = 0; i < returned.values.size(); ++i)
    evaluation.output(returned.values[i], *returned.types[i], observation.outputs[i]);
  for (auto& [position, info] : observation.changed) evaluation.tensor(inputs[position], info);
  return observation;
}

}  // namespace

UnbackedSizes make_symbolic(fake::ShapeEnv& env, const std::vector<TensorSpec>& specs, Tensors& inputs,
                            fake::Dim dims) {
  UnbackedSizes unbacked;
  std::map<int64_t, c10::SymInt> by_value;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (specs[i].unbacked.empty()) {
      fake::inspect::make_symbolic(env, inputs[i], name_of_input(i), dims);
      continue;
    }
    std::vector<c10::SymInt> sizes = inputs[i].sym_sizes().vec();
    for (const int64_t d : specs[i].unbacked) {
      const auto [symbol, is_new] = by_value.try_emplace(specs[i].sizes[d]);
      if (is_new) {
        const fake::Source source{name_of_input(i), fake::Source::Property::kSize, d};
        symbol->second = unbacked.emplace_back(env.unbacked_int(source.str(), {.lowest = 0}), source).first;
      }
      sizes[d] = symbol->second;
    }
    inputs[i] = inputs[i].new_empty_symint(sizes);
  }
  return unbacked;
}

void copy_symbols(const at::Tensor& fake, const at::Tensor& meta) {
  if (meta.layout() != at::kStrided || meta.is_quantized()) return;
  meta.unsafeGetTensorImpl()->set_sizes_and_strides(fake.sym_sizes(), fake.sym_strides(), fake.sym_storage_offset());
  meta.storage().set_nbytes(fake.storage().sym_nbytes());
}

void add_symbolic_answers(const fake::ShapeEnv& env, const Sample& sample, const Tensors& inputs,
                          const Returned& returned, Observation& observation) {
  // An input that keeps its metadata at these sizes may change at others. One that is listed and unchanged agrees.
  Observation general = observation;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].layout() == at::kStrided && !inputs[i].is_quantized())
      general.changed.try_emplace(i, info_of(inputs[i]));
  }
  const fake::Bindings own = bind(env, sample.tensors);
  if (const auto& broken = own.broken_guard(); broken && sample.has_unbacked_sizes()) {
    observation = Observation::error("a run-time assertion fails: " + *broken);
    return;
  }
  observation = evaluated(own, inputs, returned, std::move(observation));
  observation.guards = env.guards();
  for (const std::vector<TensorSpec>& tensors : sample.resized) {
    const fake::Bindings bindings = bind(env, tensors);
    observation.resized.push_back(bindings.broken_guard() ? Observation::refused(Observation::kGuard)
                                                          : evaluated(bindings, inputs, returned, general));
  }
}

}  // namespace fakecheck
