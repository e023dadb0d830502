#include "generators/from_examples.h"

#include <algorithm>
#include <set>

namespace fakecheck::gen {
namespace {

/// How one example is varied.
struct Variation {
  Dtype from_dtype;
  Dtype to_dtype;
  int64_t from_size = -1;
  int64_t to_size = -1;
  bool in_integers = false;  ///< integer arguments of that size change with the dimensions
};

Fill data_of(const TensorSpec& spec) {
  return [spec](const Shape& index, const Shape& /*sizes*/) {
    int64_t place = spec.offset;
    for (size_t d = 0; d < std::min(index.size(), spec.sizes.size()); ++d)
      place += index[d] % spec.sizes[d] * spec.strides[d];
    return spec.data[place];
  };
}

Tensor varied(const TensorSpec& spec, const Variation& variation) {
  Tensor tensor{spec.sizes, spec.dtype == variation.from_dtype ? variation.to_dtype : spec.dtype};
  if (!spec.parts.empty()) tensor.spec = std::make_shared<const TensorSpec>(spec);
  std::ranges::replace(tensor.sizes, variation.from_size, variation.to_size);
  tensor.stays_on_cpu = spec.device == "cpu";
  return spec.data.empty() || spec.numel() == 0 ? tensor : tensor.filled(data_of(spec));
}

Arg varied(const Value& value, const Sample& example, const Variation& variation) {
  if (const auto* ref = value.as<TensorRef>()) return varied(example.tensors[ref->index], variation);
  if (const auto* items = value.as<Values>()) {
    Args args;
    for (const Value& item : *items) args.push_back(varied(item, example, variation));
    return Arg::list(std::move(args));
  }
  if (variation.in_integers && value == Value(variation.from_size)) return variation.to_size;
  return value == Value(variation.from_dtype) ? Value(variation.to_dtype) : value;
}

Args args_of(const Schema& schema, const Sample& example, const Variation& variation) {
  std::map<const Parameter*, Arg> given;
  each_argument(schema, example, [&](const Parameter& parameter, const Value& value) {
    given.emplace(&parameter, varied(value, example, variation));
  });
  Args args;
  for (const Parameter& parameter : schema.parameters) {
    if (!parameter.out)
      args.push_back(given.contains(&parameter) ? given.at(&parameter)
                                                : Arg(parameter.default_value.value_or(Value())));
  }
  return args;
}

void draw_size_change(Draw& draw, const Sample& example, Variation& variation) {
  std::set<int64_t> sizes;
  bool has_indices = false;
  for (const TensorSpec& tensor : example.tensors) {
    sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
    has_indices = has_indices || (!tensor.data.empty() && tensor.dtype != variation.from_dtype);
  }
  if (sizes.empty()) return;
  variation.from_size = *std::next(sizes.begin(), draw.between(0, std::ssize(sizes) - 1));
  // An index stays in range as long as nothing shrinks.
  variation.to_size = has_indices ? variation.from_size + draw.between(1, 3) : draw.size(0, 6);
  variation.in_integers = variation.from_size > 1 && draw.flag();
}

}  // namespace

Entry from_examples(const Schema& schema, std::vector<Sample> examples) {
  Entry entry{[schema, examples = std::move(examples)](Draw& draw) {
    const Sample& example = examples[draw.between(0, std::ssize(examples) - 1)];
    Variation variation{example.filed_dtype(), draw.dtype()};
    if (draw.one_in(2)) draw_size_change(draw, example, variation);
    return args_of(schema, example, variation);
  }};
  // Nothing is known of what the kernel checks.
  entry.trusting("*");
  entry.varies_examples = true;
  return entry;
}

}  // namespace fakecheck::gen
