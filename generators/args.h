// What an entry returns: a call's arguments, with tensors that have sizes and a dtype but no layout yet.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "samples/sample.h"

namespace fakecheck::gen {

/// Gives the element at `index` of a tensor of `sizes`. It must cope with any sizes, as an invalid call changes them.
using Fill = std::function<Number(const Shape& index, const Shape& sizes)>;

/// Each use of one in a call is a tensor of its own, and gets its own layout.
struct Tensor {
  Shape sizes;
  Dtype dtype = Dtype::f32;
  std::shared_ptr<const Fill> fill;  ///< if null, every element is 1
  bool fixed_sizes = false;
  bool fixed_dtype = false;
  bool fixed_layout = false;
  bool stays_on_cpu = false;
  std::shared_ptr<const TensorSpec> spec;  ///< if set, the tensor is exactly this

  int64_t rank() const { return std::ssize(sizes); }
  int64_t numel() const { return numel_of(sizes); }
  /// `dim` may count from the back. 1 for a 0-dim tensor.
  int64_t size(int64_t dim) const;

  Tensor as(Dtype other) const;
  Tensor with_sizes(Shape other) const;
  /// `dim` may count from the back. A 0-dim tensor stays as it is.
  Tensor with_size(int64_t dim, int64_t size) const;

  /// Elements from `low` to `high`, both included; whole numbers unless a bound is a double.
  Tensor in_range(Number low, Number high) const;
  /// These elements in row-major order, repeated if there are too few.
  Tensor holding(const Shape& elements) const;
  Tensor filled(Fill function) const;
  /// Its last two dimensions are symmetric and diagonally dominant: positive definite if square, and of full rank.
  Tensor well_conditioned() const;

  /// For a kernel that would read or write out of bounds otherwise: no invalid call changes its sizes or dtype.
  Tensor trusted() const;
  /// For a kernel that demands it: the tensor is row-major in most samples.
  Tensor contiguous() const;
  /// It is a CPU tensor whatever the run's device.
  Tensor on_cpu() const;
};

struct Arg;
using Args = std::vector<Arg>;

/// A Value, a Tensor, or a list of Arg.
struct Arg {
  Arg();
  Arg(std::nullopt_t none);
  Arg(Value held);
  Arg(bool flag);
  Arg(int number);
  Arg(int64_t number);
  Arg(double number);
  Arg(Complex number);
  Arg(const char* text);
  Arg(Dtype dtype);
  Arg(Layout layout);
  Arg(Format format);
  Arg(const Shape& numbers);
  Arg(Tensor held);
  Arg(const std::vector<Tensor>& tensors);
  Arg(const Arg& other);
  Arg(Arg&& other) noexcept;
  Arg& operator=(const Arg& other);
  Arg& operator=(Arg&& other) noexcept;
  ~Arg();

  /// A list of any arguments, such as the tensors and Nones of a `Tensor?[]`.
  static Arg list(Args held);

  Value value;
  std::optional<Tensor> tensor;
  std::optional<Args> items;
};

/// Calls `visit` on each tensor in `arg`, which may be a list.
void each_tensor(Arg& arg, const std::function<void(Tensor&)>& visit);

Shape concat(Shape front, const Shape& back);
/// `shape[from:to]`, as in Python.
Shape slice(const Shape& shape, int64_t from, int64_t to = INT64_MAX);

}  // namespace fakecheck::gen
