// One call of one overload, and a program of calls that feed each other. docs/formats.md describes both.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "samples/settings.h"
#include "samples/value.h"

namespace fakecheck {

/// An element of a tensor's storage.
using Number = std::variant<int64_t, double, Complex>;

/// How a quantized tensor's integers stand for real numbers. With an axis, every channel has these parameters.
struct Quantization {
  double scale = 0.5;
  int64_t zero_point = 0;
  std::optional<int64_t> axis;

  bool operator==(const Quantization&) const = default;
};

struct TensorSpec {
  Dtype dtype = Dtype::f32;
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
  std::optional<size_t> storage;        ///< the position of an earlier tensor whose memory this one shares
  std::optional<int64_t> storage_size;  ///< in elements
  std::vector<Number> data;             ///< the whole storage; if empty, every element is 1
  bool conj = false;
  bool neg = false;
  bool requires_grad = false;
  std::string device;         ///< empty for the run's device
  Quantization quantization;  ///< for a quantized dtype
  Layout layout = Layout::strided;
  std::vector<TensorSpec> parts;  ///< of a sparse tensor: its indices, and then its values
  bool coalesced = false;
  bool view = false;  ///< it is a view of a vector over all its memory, and that is what requires grad
  Shape unbacked;     ///< the dimensions whose size a subject with symbols is not told. Equal ones share a symbol

  int64_t numel() const;
  /// The least storage that holds it, in elements.
  int64_t extent() const;
  /// The storage that it asks for. Another tensor that shares it may ask for more.
  int64_t storage_bytes() const;
  /// Whether it is strided, with no quantization and no lazy bits.
  bool is_ordinary() const { return parts.empty() && !is_quantized(dtype) && !conj && !neg; }
};

struct OpCall {
  std::string op;
  Values args;
  std::vector<std::pair<std::string, Value>> kwargs;
};

struct Sample : OpCall {
  std::string id;
  std::vector<TensorSpec> tensors;
  std::optional<Dtype> dtype;  ///< the dtype that lists file it under
  std::string origin;
  bool backward = false;      ///< the outputs are the gradients of the tensors that require them
  bool watch_writes = false;  ///< the real kernels also tell which tensors' elements the call changed
  bool watch_values = false;  ///< the call runs under a fixed seed, and the answer has a digest of all values
  bool symbolic = false;      ///< a subject that can makes every size a symbol
  std::vector<std::vector<TensorSpec>> resized;  ///< other tensors, on which such a subject evaluates its answer too
  std::vector<size_t> constants;                 ///< the tensors whose values a subject that keeps constants is told
  Settings settings;
  std::vector<OpCall> before;   ///< calls that are made first. The outputs are those of all calls, in order
  std::vector<OpCall> after;    ///< and those that follow
  bool converted = false;       ///< a fake subject converts real tensors, as a compiler does
  bool watch_versions = false;  ///< the answer tells which tensors' version counters rose

  /// `dtype`, else the first tensor's, else its dtype argument, else f32.
  Dtype filed_dtype() const;
  bool is_single_call() const { return before.empty() && after.empty(); }
  /// In the order in which they are made, which is how a ResultRef counts them.
  std::vector<const OpCall*> calls() const;
  bool has_unbacked_sizes() const;
};

struct Program {
  std::string id;
  std::vector<TensorSpec> tensors;
  std::vector<OpCall> calls;
  bool symbolic = false;           ///< a subject that can makes every size a symbol, shared by equal ones
  std::vector<std::string> names;  ///< of the tensors, if they have any
  std::vector<size_t> constants;   ///< the tensors whose data is part of the program
  std::optional<Values> outputs;
  std::vector<std::string> guards;  ///< for the reader: where a traced program holds
};

/// A size of 0 counts as 1.
Shape row_major_strides(const Shape& sizes);
int64_t numel_of(const Shape& sizes);

/// The position of the tensor that brought in the memory of tensor `index`.
size_t storage_owner(const std::vector<TensorSpec>& tensors, size_t index);

/// The size of that memory: enough for every tensor that shares it.
int64_t shared_storage_bytes(const std::vector<TensorSpec>& tensors, size_t index);

/// The same for all at once: 0 for a tensor that brings in no memory of its own.
std::vector<int64_t> storage_bytes_of(const std::vector<TensorSpec>& specs);

/// Calls `visit` with the position of each tensor that `value` names.
void each_tensor_ref(const Value& value, const std::function<void(size_t)>& visit);

/// Calls `visit` with each element's index and its place in the storage, in row-major order.
void each_element(const TensorSpec& tensor, const std::function<void(const Shape&, int64_t)>& visit);

}  // namespace fakecheck
