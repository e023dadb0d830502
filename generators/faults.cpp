#include "generators/faults.h"

#include "generators/arguments.h"

namespace fakecheck::gen {

void with_number_at_bound(Draw& draw, const Entry& entry, Sample& sample) {
  using Type = Parameter::Type;
  std::vector<Value*> numbers;
  each_leaf(draw.schema(), sample, [&](const Parameter& parameter, Value& value) {
    const bool suits =
        parameter.type == Type::kInt || parameter.type == Type::kFloat || parameter.type == Type::kScalar;
    if (suits && (value.is<int64_t>() || value.is<double>()) && !entry.trusts(parameter.name))
      numbers.push_back(&value);
  });
  if (numbers.empty()) throw Draw::Rejected("it takes no number");
  Value& number = *numbers[draw.between(0, std::ssize(numbers) - 1)];
  if (const auto* integer = number.as<int64_t>()) {
    const bool rises = *integer == INT64_MIN || (*integer < INT64_MAX && draw.flag());
    number = rises ? *integer + 1 : *integer - 1;
  } else {
    number = draw.pick({0.0, 1.0, -0.5, 1.5});
  }
}

void with_other_dtype(Draw& draw, const Entry& entry, Sample& sample) {
  using enum Dtype;
  std::vector<TensorSpec*> tensors;
  each_leaf(draw.schema(), sample, [&](const Parameter& parameter, const Value& value) {
    const auto* ref = value.as<TensorRef>();
    if (ref == nullptr || entry.trusts(parameter.out ? "out" : parameter.name)) return;
    TensorSpec& tensor = sample.tensors[ref->index];
    if (tensor.is_ordinary() && !is_complex(tensor.dtype)) tensors.push_back(&tensor);
  });
  if (tensors.empty() || sample.tensors.size() < 2 || shares_memory(sample)) throw Draw::Rejected("no tensor suits");
  TensorSpec& tensor = *tensors[draw.between(0, std::ssize(tensors) - 1)];
  // Indices stay in range in each of these.
  tensor.dtype = tensor.dtype == i64   ? draw.pick({i32, f32})
                 : tensor.dtype == f32 ? draw.pick({f64, f16})
                                       : draw.pick({f32, i64});
}

}  // namespace fakecheck::gen
