#include "generators/args.h"

#include <algorithm>

namespace fakecheck::gen {
namespace {

int64_t row_major_position(const Shape& index, const Shape& sizes) {
  int64_t position = 0;
  for (size_t d = 0; d < index.size(); ++d) position = position * sizes[d] + index[d];
  return position;
}

/// Looks random, and needs no choices: those would have to be shrunk one by one.
uint64_t scattered(const Shape& index, const Shape& sizes) {
  const auto position = static_cast<uint64_t>(row_major_position(index, sizes) + 31 * numel_of(sizes));
  const uint64_t mixed = (position + 1) * 0x9E3779B97F4A7C15;
  return ((mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9) >> 32;
}

double real_value(const Number& number) {
  return std::visit(
      Overloaded{[](Complex held) { return held.real(); }, [](auto held) { return static_cast<double>(held); }},
      number);
}

template <typename Change>
Tensor changed(Tensor tensor, const Change& change) {
  change(tensor);
  return tensor;
}

}  // namespace

int64_t Tensor::size(int64_t dim) const { return sizes.empty() ? 1 : sizes.at(dim < 0 ? dim + rank() : dim); }

Tensor Tensor::as(Dtype other) const {
  return changed(*this, [&](Tensor& t) { t.dtype = other; });
}

Tensor Tensor::with_sizes(Shape other) const {
  return changed(*this, [&](Tensor& t) { t.sizes = std::move(other); });
}

Tensor Tensor::with_size(int64_t dim, int64_t size) const {
  if (sizes.empty()) return *this;
  return changed(*this, [&](Tensor& t) { t.sizes.at(dim < 0 ? dim + rank() : dim) = size; });
}

Tensor Tensor::in_range(Number low, Number high) const {
  if (std::holds_alternative<int64_t>(low) && std::holds_alternative<int64_t>(high)) {
    const int64_t first = std::get<int64_t>(low);
    const auto count = static_cast<uint64_t>(std::max<int64_t>(std::get<int64_t>(high) - first + 1, 1));
    return filled([=](const Shape& index, const Shape& all) {
      return first + static_cast<int64_t>(scattered(index, all) % count);
    });
  }
  constexpr int kSteps = 16;
  const double step = (real_value(high) - real_value(low)) / kSteps;
  return filled([=, first = real_value(low)](const Shape& index, const Shape& all) {
    return first + step * static_cast<double>(scattered(index, all) % (kSteps + 1));
  });
}

Tensor Tensor::holding(const Shape& elements) const {
  return filled([elements](const Shape& index, const Shape& all) {
    return elements.empty() ? 0 : elements[row_major_position(index, all) % std::ssize(elements)];
  });
}

Tensor Tensor::filled(Fill function) const {
  return changed(*this, [&](Tensor& t) { t.fill = std::make_shared<const Fill>(std::move(function)); });
}

Tensor Tensor::well_conditioned() const {
  return filled([](const Shape& index, const Shape& all) -> int64_t {
    if (index.size() < 2) return 2;
    const int64_t row = index[index.size() - 2];
    return row == index.back() ? all.back() + all[all.size() - 2] + row : 1;
  });
}

Tensor Tensor::trusted() const {
  return changed(*this, [](Tensor& t) { t.fixed_sizes = t.fixed_dtype = true; });
}
Tensor Tensor::contiguous() const {
  return changed(*this, [](Tensor& t) { t.fixed_layout = true; });
}
Tensor Tensor::on_cpu() const {
  return changed(*this, [](Tensor& t) { t.stays_on_cpu = true; });
}

Arg::Arg() = default;
Arg::Arg(std::nullopt_t /*none*/) {}
Arg::Arg(Value held) : value(std::move(held)) {}
Arg::Arg(bool flag) : value(flag) {}
Arg::Arg(int number) : value(int64_t{number}) {}
Arg::Arg(int64_t number) : value(number) {}
Arg::Arg(double number) : value(number) {}
Arg::Arg(Complex number) : value(number) {}
Arg::Arg(const char* text) : value(std::string(text)) {}
Arg::Arg(Dtype dtype) : value(dtype) {}
Arg::Arg(Layout layout) : value(layout) {}
Arg::Arg(Format format) : value(format) {}
Arg::Arg(const Shape& numbers) : items(Args(numbers.begin(), numbers.end())) {}
Arg::Arg(Tensor held) : tensor(std::move(held)) {}
Arg::Arg(const std::vector<Tensor>& tensors) : items(Args(tensors.begin(), tensors.end())) {}
Arg::Arg(const Arg& other) = default;
Arg::Arg(Arg&& other) noexcept = default;
Arg& Arg::operator=(const Arg& other) = default;
Arg& Arg::operator=(Arg&& other) noexcept = default;
Arg::~Arg() = default;

Arg Arg::list(Args held) {
  Arg arg;
  arg.items = std::move(held);
  return arg;
}

void each_tensor(Arg& arg, const std::function<void(Tensor&)>& visit) {
  if (arg.tensor) visit(*arg.tensor);
  if (!arg.items) return;
  for (Arg& item : *arg.items) each_tensor(item, visit);
}

Shape concat(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape slice(const Shape& shape, int64_t from, int64_t to) {
  const auto place = [&](int64_t at) {
    return shape.begin() + std::clamp<int64_t>(at < 0 ? at + std::ssize(shape) : at, 0, std::ssize(shape));
  };
  return {place(from), std::max(place(from), place(to))};
}

}  // namespace fakecheck::gen
