#include "generators/histories.h"

#include <algorithm>

#include "generators/arguments.h"

namespace fakecheck::gen {
namespace {

using Positions = std::vector<size_t>;

bool is_inexact(const TensorSpec& tensor) { return is_floating(tensor.dtype) || is_complex(tensor.dtype); }

/// The tensors that `suits` holds for: all, or one of them. `out=` tensors are none of these, and with `read_only`
/// neither is any other that the call writes to.
Positions some_tensors(Draw& draw, Sample& sample, const std::function<bool(const TensorSpec&)>& suits,
                       bool read_only = false) {
  std::set<size_t> found;
  std::set<size_t> barred;
  each_leaf(draw.schema(), sample, [&](const Parameter& parameter, const Value& value) {
    const auto* ref = value.as<TensorRef>();
    if (ref == nullptr || !suits(sample.tensors[ref->index])) return;
    (parameter.out || (read_only && parameter.written) ? barred : found).insert(ref->index);
  });
  Positions positions;
  std::ranges::set_difference(found, barred, std::back_inserter(positions));
  if (positions.empty()) throw Draw::Rejected("no tensor suits");
  if (draw.flag()) return positions;
  return {positions[draw.between(0, std::ssize(positions) - 1)]};
}

/// The sample's own call gets the result of `call` in place of a tensor.
void replace(const Draw& draw, Sample& sample, size_t tensor, OpCall call) {
  each_leaf(draw.schema(), sample, [&](const Parameter& /*parameter*/, Value& value) {
    if (value == Value(TensorRef{tensor})) value = ResultRef{sample.before.size(), 0};
  });
  sample.before.push_back(std::move(call));
}

/// With the same elements, as a factory would make it.
void make_contiguous(TensorSpec& tensor) {
  std::vector<Number> data;
  if (!tensor.data.empty())
    each_element(tensor, [&](const Shape& /*index*/, int64_t place) { data.push_back(tensor.data[place]); });
  tensor = {.dtype = tensor.dtype,
            .sizes = tensor.sizes,
            .strides = row_major_strides(tensor.sizes),
            .data = std::move(data),
            .device = tensor.device,
            .unbacked = tensor.unbacked};
}

}  // namespace

void as_views(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  for (const size_t i : some_tensors(draw, sample, &TensorSpec::is_ordinary)) sample.tensors[i].view = true;
}

void requiring_grad(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  for (const size_t i : some_tensors(draw, sample, is_inexact)) sample.tensors[i].requires_grad = true;
}

void from_earlier_call(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  for (const size_t i : some_tensors(draw, sample, &TensorSpec::is_ordinary))
    replace(draw, sample, i, {"aten::clone", {TensorRef{i}}});
}

void as_non_leaves(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  const auto suits = [](const TensorSpec& tensor) { return tensor.is_ordinary() && is_inexact(tensor); };
  for (const size_t i : some_tensors(draw, sample, suits)) {
    sample.tensors[i].requires_grad = true;
    replace(draw, sample, i, {"aten::clone", {TensorRef{i}}});
  }
}

void with_zero_tensor(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  // Data that the entry chose is what makes the call valid.
  const auto suits = [](const TensorSpec& tensor) {
    return tensor.is_ordinary() && is_inexact(tensor) && tensor.data.empty() && tensor.device.empty();
  };
  for (const size_t i : some_tensors(draw, sample, suits, /*read_only=*/true)) {
    const TensorSpec& tensor = sample.tensors[i];
    const Values sizes(tensor.sizes.begin(), tensor.sizes.end());
    replace(draw, sample, i, {"aten::_efficientzerotensor", {sizes}, {{"dtype", tensor.dtype}}});
  }
  require_valid(draw.context().oracle, sample);
}

void as_constants(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  constexpr int64_t kMostElements = 8;
  if (shares_memory(sample)) throw Draw::Rejected("tensors share memory");
  sample.constants = some_tensors(draw, sample, [](const TensorSpec& tensor) {
    return tensor.is_ordinary() && tensor.numel() > 0 && tensor.numel() <= kMostElements;
  });
  for (const size_t i : sample.constants) make_contiguous(sample.tensors[i]);
  require_valid(draw.context().oracle, sample);
}

void as_converted(Draw& draw, const Entry& entry, Sample& sample) {
  if (sample.tensors.empty()) throw Draw::Rejected("it takes no tensor");
  sample.converted = true;
  if (draw.flag()) as_views(draw, entry, sample);
  if (draw.flag() && is_inexact(sample.tensors.front())) requiring_grad(draw, entry, sample);
}

void with_unbacked_sizes(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  if (shares_memory(sample)) throw Draw::Rejected("tensors share memory");
  const auto suits = [](const TensorSpec& tensor) { return tensor.is_ordinary() && tensor.numel() > 1; };
  const size_t first = some_tensors(draw, sample, suits).front();
  // The leading size, as `x[mask]` gives, or any other.
  const Shape sizes = sample.tensors[first].sizes;
  const int64_t dim = draw.flag() ? draw.between(0, std::ssize(sizes) - 1) : 0;
  if (sizes[dim] < 2) throw Draw::Rejected("the size is 1");
  sample.tensors[first].unbacked = {dim};
  const bool is_shared = draw.between(0, 3) > 0;
  for (TensorSpec& tensor : sample.tensors) {
    // A tensor of the same rank has it in the same place, and one that broadcasts as far from the back.
    const int64_t from_back = dim + std::ssize(tensor.sizes) - std::ssize(sizes);
    for (const int64_t d : {dim, from_back}) {
      const bool has_it = d >= 0 && d < std::ssize(tensor.sizes) && tensor.sizes[d] == sizes[dim];
      if (is_shared && has_it && suits(tensor) && tensor.unbacked.empty()) tensor.unbacked = {d};
    }
    if (!tensor.unbacked.empty()) make_contiguous(tensor);
  }
  require_valid(draw.context().oracle, sample);
}

}  // namespace fakecheck::gen
