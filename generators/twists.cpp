#include "generators/twists.h"

#include <algorithm>

namespace fakecheck::gen {
namespace {

using Type = Parameter::Type;

template <typename T>
T* one_of(Draw& draw, const std::vector<T*>& candidates) {
  return candidates.empty() ? nullptr : candidates[draw.between(0, std::ssize(candidates) - 1)];
}

/// One of the tensors whose flag `fixed` is not set.
Tensor* some_tensor(Draw& draw, BoundArgs& args, bool Tensor::* fixed) {
  std::vector<Tensor*> tensors;
  for (Bound& bound : args) {
    each_tensor(bound.arg, [&](Tensor& tensor) {
      if (!bound.trusted && !(tensor.*fixed) && !tensor.spec) tensors.push_back(&tensor);
    });
  }
  return one_of(draw, tensors);
}

template <typename Predicate>
Bound* some_argument(Draw& draw, BoundArgs& args, const Predicate& suits) {
  std::vector<Bound*> found;
  for (Bound& bound : args) {
    if (!bound.trusted && suits(bound)) found.push_back(&bound);
  }
  return one_of(draw, found);
}

bool mix_dtypes(Draw& draw, BoundArgs& args) {
  using enum Dtype;
  int64_t tensors = 0;
  for (Bound& bound : args) each_tensor(bound.arg, [&](Tensor& /*tensor*/) { ++tensors; });
  Tensor* tensor = tensors > 1 ? some_tensor(draw, args, &Tensor::fixed_dtype) : nullptr;
  if (tensor != nullptr) tensor->dtype = draw.pick({f32, f64, i64, i32, b8, f16, bf16, c64, u8});
  return tensor != nullptr;
}

/// Callers can pass a number for a tensor only to arithmetic, as in `x + 2`.
bool wrap_number(Draw& draw, BoundArgs& args) {
  if (!draw.schema().has_tag("pointwise")) return false;
  Bound* bound = some_argument(draw, args, [&](const Bound& each) {
    return each.arg.tensor && !each.arg.tensor->fill && !each.arg.tensor->fixed_dtype &&
           each.parameter->name == "other";
  });
  if (bound != nullptr) bound->arg = draw.scalar();
  return bound != nullptr;
}

bool leave_out(Draw& draw, BoundArgs& args) {
  const size_t before = args.size();
  while (!args.empty() && args.back().parameter->default_value && !args.back().trusted) {
    args.pop_back();
    if (draw.flag()) break;
  }
  return args.size() < before;
}

bool change_shape(Draw& draw, BoundArgs& args) {
  Tensor* tensor = some_tensor(draw, args, &Tensor::fixed_sizes);
  if (tensor == nullptr) return false;
  Shape& sizes = tensor->sizes;
  const int64_t fault = sizes.empty() ? 3 : draw.between(0, 3);
  if (fault <= 1) sizes[draw.between(0, tensor->rank() - 1)] += 1;
  if (fault == 2) sizes.erase(sizes.begin() + draw.between(0, tensor->rank() - 1));
  if (fault == 3) sizes.insert(sizes.begin(), draw.between(1, 2));
  return true;
}

Shape other_shape(Draw& draw, Shape sizes) {
  enum Fault : uint8_t { kLeadingDim, kTrailingDim, kDropDim, kLonger, kShorter, kEmpty, kScalar };
  const int64_t fault = draw.between(kLeadingDim, sizes.empty() ? kLeadingDim : kScalar);
  if (fault == kScalar) return {};
  if (fault <= kTrailingDim) {
    sizes.insert(fault == kLeadingDim ? sizes.begin() : sizes.end(), draw.between(1, 2));
    return sizes;
  }
  const auto size = sizes.begin() + draw.between(0, std::ssize(sizes) - 1);
  if (fault == kDropDim) {
    sizes.erase(size);
  } else {
    *size = fault == kLonger ? *size + 1 : fault == kShorter ? std::max<int64_t>(*size - 1, 0) : 0;
  }
  return sizes;
}

bool names_dimensions(const Parameter& parameter) {
  const std::string& name = parameter.name;
  return name.starts_with("dim") || name.ends_with("_dim") || name.starts_with("axis") || name == "source" ||
         name == "destination";
}

bool change_integer(Draw& draw, BoundArgs& args) {
  Bound* bound = some_argument(draw, args, [](const Bound& each) {
    return each.parameter->type == Type::kInt &&
           (each.arg.value.is<int64_t>() || (each.arg.items && !each.arg.items->empty()));
  });
  if (bound == nullptr) return false;
  Arg* number = &bound->arg;
  if (auto& items = bound->arg.items) {
    if (draw.one_in(3)) {
      items->push_back(Arg(items->back()));
      return true;
    }
    number = &(*items)[draw.between(0, std::ssize(*items) - 1)];
  }
  int64_t rank = 1;
  for (Bound& other : args) each_tensor(other.arg, [&](Tensor& tensor) { rank = std::max(rank, tensor.rank()); });
  *number = names_dimensions(*bound->parameter) ? draw.pick({rank, -rank - 1, rank + 1, -rank - 2})
                                                : draw.pick<int64_t>({-1, 0, 9});
  return true;
}

bool change_string(Draw& draw, BoundArgs& args) {
  Bound* bound = some_argument(draw, args, [](const Bound& each) { return each.arg.value.is<std::string>(); });
  if (bound != nullptr) bound->arg = "bogus";
  return bound != nullptr;
}

}  // namespace

std::string_view break_shape(Draw& draw, BoundArgs& args) {
  Tensor* chosen = some_tensor(draw, args, &Tensor::fixed_sizes);
  if (chosen == nullptr) throw Draw::Rejected("no tensor may change its sizes");
  const Shape old = chosen->sizes;
  chosen->sizes = other_shape(draw, old);
  // Tensors that change together get past the check that they are alike, to the checks behind it.
  const bool together = draw.between(0, 2) == 2;
  for (Bound& bound : args) {
    each_tensor(bound.arg, [&](Tensor& tensor) {
      if (together && tensor.sizes == old && !bound.trusted && !tensor.fixed_sizes && !tensor.spec)
        tensor.sizes = chosen->sizes;
    });
  }
  return "changed-shape";
}

std::string_view twist(Draw& draw, BoundArgs& args) {
  if (draw.difficulty() != Difficulty::kAny || !draw.one_in(2)) return {};
  switch (draw.between(0, 11)) {
    case 0:
    case 1:
    case 2:
      return mix_dtypes(draw, args) ? "mixed-dtypes" : "";
    case 3:
    case 4:
      return wrap_number(draw, args) ? "wrapped-number" : "";
    case 5:
    case 6:
      return leave_out(draw, args) ? "defaults" : "";
    case 7:
    case 8:
      return change_shape(draw, args) ? "changed-shape" : "";
    case 9:
    case 10:
      return change_integer(draw, args) ? "changed-integer" : "";
    default:
      return change_string(draw, args) ? "changed-string" : "";
  }
}

}  // namespace fakecheck::gen
