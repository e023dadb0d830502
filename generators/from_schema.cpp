#include "generators/from_schema.h"

#include <algorithm>

namespace fakecheck::gen {
namespace {

using Type = Parameter::Type;

bool mentions(const Parameter& parameter, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return parameter.name.find(word) != std::string::npos; });
}

Tensor plausible_tensor(Draw& draw, const Parameter& parameter, const Tensor& first) {
  const Shape sizes = draw.schema().has_tag("pointwise") ? draw.broadcastable(first.sizes) : first.sizes;
  if (mentions(parameter, {"mask", "condition"})) return draw.mask(sizes);
  if (mentions(parameter, {"index", "indices"})) return draw.indices(sizes, 1);
  return draw.sized(sizes);
}

Arg plausible_ints(Draw& draw, const Parameter& parameter, const Tensor& first) {
  if (mentions(parameter, {"dim"})) return draw.dims_of(first);
  if (parameter.length > 0) return draw.widths(parameter.length, mentions(parameter, {"pad"}) ? 0 : 1, 2);
  return draw.flag() ? draw.shape({.max_rank = 4}) : first.sizes;
}

/// torch.distributed names its default process group "0".
std::string plausible_string(const Parameter& parameter) {
  return parameter.name == "group_name" ? "0" : parameter.name == "reduce_op" ? "sum" : "";
}

Arg plausible_item(Draw& draw, const Parameter& parameter, const Tensor& first) {
  switch (parameter.type) {
    case Type::kTensor:
      return plausible_tensor(draw, parameter, first);
    case Type::kInt:
      return mentions(parameter, {"dim", "axis"}) ? draw.dim_of(first) : draw.pick<int64_t>({1, 2, 0, 3});
    case Type::kFloat:
      return draw.pick({0.5, 0.25, 1.0});
    case Type::kBool:
      return !mentions(parameter, {"pin_memory"}) && draw.flag();
    case Type::kScalar:
      return draw.scalar();
    case Type::kDtype:
      return draw.some_dtype();
    case Type::kLayout:
      return Layout::strided;
    case Type::kFormat: {
      const Arg format = draw.memory_format(first.rank());
      return format.value.is<None>() ? Format::contiguous : format;
    }
    case Type::kDevice:
      return parameter.optional ? Value() : Value(DeviceName{"cpu"});
    case Type::kString:
      return parameter.default_value.value_or(parameter.optional ? Value() : Value(plausible_string(parameter)));
    default:
      return parameter.default_value.value_or(Value());
  }
}

std::vector<const Parameter*> inputs_of(const Schema& schema) {
  std::vector<const Parameter*> inputs;
  for (const Parameter& parameter : schema.parameters) {
    if (!parameter.out) inputs.push_back(&parameter);
  }
  return inputs;
}

}  // namespace

Arg plausible(Draw& draw, const Parameter& parameter, const Tensor& first) {
  const bool makes_the_dtype =
      parameter.type == Type::kDtype && std::ranges::none_of(draw.schema().parameters, [](const Parameter& each) {
        return each.type == Type::kTensor && !each.out;
      });
  if (makes_the_dtype) return draw.dtype();
  if (parameter.default_value && !draw.one_in(2)) return *parameter.default_value;
  if (parameter.optional && draw.one_in(3)) return {};
  if (!parameter.list) return plausible_item(draw, parameter, first);
  if (parameter.type == Type::kInt) return plausible_ints(draw, parameter, first);
  Args items(parameter.length > 0 ? parameter.length : 2);
  for (Arg& item : items) item = plausible_item(draw, parameter, first);
  return Arg::list(std::move(items));
}

Args completed(Draw& draw, Args args) {
  std::optional<Tensor> first;
  for (Arg& arg : args) each_tensor(arg, [&](Tensor& tensor) { first = first.value_or(tensor); });
  const Tensor reference = first ? *first : draw.tensor();
  const std::vector<const Parameter*> inputs = inputs_of(draw.schema());
  for (size_t i = args.size(); i < inputs.size(); ++i) args.push_back(plausible(draw, *inputs[i], reference));
  return args;
}

Args from_schema(Draw& draw) {
  const std::vector<const Parameter*> inputs = inputs_of(draw.schema());
  const bool starts_with_tensor = !inputs.empty() && inputs.front()->type == Type::kTensor && !inputs.front()->list &&
                                  !mentions(*inputs.front(), {"condition"});
  return completed(draw, starts_with_tensor ? Args{draw.tensor()} : Args{});
}

}  // namespace fakecheck::gen
