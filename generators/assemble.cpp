#include "generators/assemble.h"

#include <algorithm>

#include "generators/layouts.h"
#include "generators/sparse.h"

namespace fakecheck::gen {
namespace {

using AddTensor = std::function<TensorRef(const Tensor&, const Parameter&, Sample&)>;

Value to_value(const Arg& arg, const Parameter& parameter, Sample& sample, const AddTensor& add) {
  if (arg.tensor) return add(*arg.tensor, parameter, sample);
  if (!arg.items) return arg.value;
  Values items;
  items.reserve(arg.items->size());
  for (const Arg& item : *arg.items) items.push_back(to_value(item, parameter, sample, add));
  return items;
}

Sample to_sample(const Schema& schema, const BoundArgs& args, const AddTensor& add) {
  Sample sample;
  sample.op = schema.name;
  sample.args.reserve(args.size());
  sample.tensors.reserve(std::ranges::count(schema.parameters, Parameter::Type::kTensor, &Parameter::type));
  for (const Bound& bound : args) {
    Value value = to_value(bound.arg, *bound.parameter, sample, add);
    const bool next_in_line = bound.parameter == &schema.parameters[sample.args.size()];
    if (next_in_line && !bound.parameter->keyword_only) {
      sample.args.push_back(std::move(value));
    } else {
      sample.kwargs.emplace_back(bound.parameter->name, std::move(value));
    }
  }
  return sample;
}

TensorRef append(Sample& sample, TensorSpec spec) {
  sample.tensors.push_back(std::move(spec));
  return {sample.tensors.size() - 1};
}

}  // namespace

BoundArgs bind(const Schema& schema, const Args& args) {
  BoundArgs bound;
  bound.reserve(args.size());
  for (const Parameter& parameter : schema.parameters) {
    if (!parameter.out && bound.size() < args.size()) bound.push_back({&parameter, args[bound.size()]});
  }
  if (bound.size() < args.size()) throw std::logic_error("an entry gives too many arguments for " + schema.text);
  return bound;
}

Sample plain_sample(const Schema& schema, const Args& args) {
  return to_sample(schema, gen::bind(schema, args),
                   [](const Tensor& tensor, const Parameter& /*parameter*/, Sample& sample) {
                     return append(sample, row_major(tensor));
                   });
}

Sample laid_out_sample(Draw& draw, const BoundArgs& args, std::optional<Arrangement> layout) {
  const Arrangement common = layout ? *layout : draw_arrangement(draw);
  const bool shares = draw.one_in(10);
  return to_sample(draw.schema(), args, [&](const Tensor& tensor, const Parameter& parameter, Sample& sample) {
    const bool is_set = layout && (sample.tensors.empty() || !draw.flag());
    const Arrangement arrangement = is_set ? common : draw_arrangement(draw, common);
    const TensorRef added = append(sample, lay_out(draw, tensor, arrangement, parameter.written));
    if (!shares || tensor.fixed_layout || tensor.spec) return added;
    share_memory(draw, sample);
    const TensorSpec& last = sample.tensors.back();
    if (!last.storage || last.sizes != sample.tensors[*last.storage].sizes || !draw.flag()) return added;
    const TensorRef same{*last.storage};
    sample.tensors.pop_back();
    return same;
  });
}

void share_memory(Draw& draw, Sample& sample) {
  TensorSpec& last = sample.tensors.back();
  std::vector<size_t> suitable;
  for (size_t i = 0; i + 1 < sample.tensors.size(); ++i) {
    const TensorSpec& earlier = sample.tensors[i];
    if (earlier.dtype == last.dtype && earlier.device == last.device && earlier.data.empty() && earlier.parts.empty() &&
        !earlier.storage)
      suitable.push_back(i);
  }
  if (suitable.empty() || !last.data.empty() || !last.parts.empty()) return;
  last.storage = suitable[draw.between(0, std::ssize(suitable) - 1)];
  TensorSpec& owner = sample.tensors[*last.storage];
  if (last.sizes == owner.sizes && draw.flag()) last.strides = owner.strides;
  last.offset = draw.pick({owner.offset, owner.offset + 1, owner.extent()});
  owner.storage_size = std::max({owner.storage_size.value_or(0), owner.extent(), last.extent()});
}

std::vector<Tensor> tensors_like(const Observation& observation, Dtype otherwise) {
  std::vector<Tensor> tensors;
  for (const Output& output : observation.outputs) {
    const auto* info = std::get_if<TensorInfo>(&output);
    Tensor& tensor = tensors.emplace_back(Tensor{{0}, otherwise});
    if (info == nullptr) continue;
    if (info->sparse) {
      tensor = sparse_like(*info);
      continue;
    }
    tensor = {{}, info->dtype};
    for (const Extent& size : info->sizes) {
      // No sample can hold a size that a library chooses, nor the negative one of some kernels' empty results.
      const auto* number = std::get_if<int64_t>(&size);
      tensor.sizes.push_back(number != nullptr ? std::max<int64_t>(*number, 0) : 0);
    }
  }
  return tensors;
}

}  // namespace fakecheck::gen
