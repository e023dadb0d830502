// What one subject answered to one call. docs/formats.md describes it.
#pragma once

#include <map>
#include <optional>

#include "samples/value.h"

namespace fakecheck {

/// A size, stride or offset: a number, or a symbol for what only the data can tell.
using Extent = std::variant<int64_t, std::string>;

struct SparseInfo {
  int64_t sparse_dim = 0;
  int64_t dense_dim = 0;
  Shape block;
  Dtype index_dtype = Dtype::i64;
  Extent nnz = int64_t{0};
  bool coalesced = false;

  bool operator==(const SparseInfo&) const = default;
};

struct QuantizedInfo {
  std::string qscheme;
  std::optional<double> scale;  ///< per tensor
  std::optional<int64_t> zero_point;
  std::optional<int64_t> axis;  ///< per channel

  bool operator==(const QuantizedInfo&) const = default;
};

struct TensorInfo {
  Dtype dtype = Dtype::f32;
  std::vector<Extent> sizes;
  std::vector<Extent> strides;
  Extent offset = int64_t{0};
  std::string device;
  bool conj = false;
  bool neg = false;
  std::optional<int64_t> storage;  ///< an input's position, or the number of inputs plus an output's
  std::optional<int64_t> is;       ///< the position of the input that is this very tensor
  Layout layout = Layout::strided;
  std::optional<SparseInfo> sparse;
  std::optional<QuantizedInfo> quantized;

  bool operator==(const TensorInfo&) const = default;
};

/// An undefined tensor is None.
using Output = std::variant<Value, TensorInfo>;

/// The least and the greatest value of a symbol, where it has one.
using SymbolRange = std::pair<std::optional<int64_t>, std::optional<int64_t>>;

struct Observation {
  enum class Answer : uint8_t { kOutputs, kError, kRefused, kCrash };

  static constexpr std::string_view kDynamicShape = "dynamic_output_shape";
  static constexpr std::string_view kDataDependent = "data_dependent_output";
  static constexpr std::string_view kUnsupported = "unsupported";
  static constexpr std::string_view kTimeout = "timeout";
  /// The reason of the refusal that stands for resized tensors that break a guard.
  static constexpr std::string_view kGuard = "guard";
  /// The reasons for which a dry run refuses to answer for the real kernel.
  static constexpr std::string_view kReadsDevice = "reads_device_memory";
  static constexpr std::string_view kHostAccess = "host_follows_device_pointer";
  static constexpr std::string_view kInLibrary = "decided_by_library";
  /// In a dry run's answer, a size that one of NVIDIA's libraries would choose.
  static constexpr std::string_view kChosenSize = "library";
  static constexpr std::string_view kOutOfMemory = "out of memory";

  static Observation error(std::string_view message) {
    return {Answer::kError, std::string(message.substr(0, message.find('\n')))};
  }
  static Observation refused(std::string_view reason) { return {Answer::kRefused, std::string(reason)}; }
  static Observation crash(std::string_view cause) { return {Answer::kCrash, std::string(cause)}; }

  bool succeeded() const { return answer == Answer::kOutputs; }
  bool operator==(const Observation&) const = default;

  Answer answer = Answer::kOutputs;
  std::string text;  ///< the error's first line, the reason of the refusal, or the cause of the crash
  std::vector<Output> outputs;
  std::map<size_t, TensorInfo> changed;       ///< the inputs whose metadata the call changed
  std::vector<size_t> written;                ///< those whose elements it changed, if the sample asked
  std::vector<Observation> cached;            ///< the answer from the subject's cache, if that differs
  std::string digest;                         ///< of the outputs' and inputs' values, if the sample asked
  std::vector<std::string> guards;            ///< of a symbolic answer
  std::map<std::string, SymbolRange> ranges;  ///< of the strings in it that stand for integers
  std::vector<Observation> resized;           ///< for each of the sample's
  std::string library;                        ///< in a dry run, the one that would have done the work, such as cuDNN
  std::vector<size_t> bumped;                 ///< the inputs whose version counter rose, if the sample asked
};

}  // namespace fakecheck
