// Traces a function or a module into a graph. docs/tracing.md is the guide.
//
//   const fake::Graph graph = fake::make_fx(model, {x}, {.mode = fake::TraceMode::kSymbolic});
//   std::cout << graph.str();
//   const at::Tensor y = graph({other_x}).front();
#pragma once

#include <functional>
#include <map>

#include "fake/trace/graph.h"

namespace fakecheck::fake {

enum class TraceMode : uint8_t {
  kReal,      ///< the kernels run on the inputs
  kFake,      ///< no kernel runs, and the graph holds for the inputs' sizes
  kSymbolic,  ///< no kernel runs, and the graph holds for all sizes that satisfy its guards
};

/// Takes all of an op's arguments, and gives its returns by calling other ops.
using Decomposition = std::function<std::vector<c10::IValue>(c10::ArrayRef<c10::IValue>)>;

struct TraceOptions {
  TraceMode mode = TraceMode::kFake;
  /// By overload, such as `aten::addmm`.
  std::map<std::string, Decomposition> decompositions;
  /// For each input of a symbolic trace. Inputs beyond these have duck-shaped dimensions.
  std::vector<std::vector<Dim>> dims;
};

using Traceable = std::function<std::vector<c10::IValue>(const std::vector<at::Tensor>&)>;

/// The inputs are named `x0`, `x1` and so on. They may be real or meta tensors.
Graph make_fx(const Traceable& function, const std::vector<at::Tensor>& inputs, const TraceOptions& options = {});

namespace detail {

template <typename Result>
void append_outputs(std::vector<c10::IValue>& outputs, const Result& result) {
  if constexpr (requires { std::tuple_size<Result>::value; }) {
    std::apply([&](const auto&... items) { (append_outputs(outputs, items), ...); }, result);
  } else if constexpr (std::ranges::range<Result>) {
    for (const auto& item : result) append_outputs(outputs, item);
  } else {
    outputs.emplace_back(result);
  }
}

}  // namespace detail

/// For a module, or a callable that takes each input as a tensor. It may return nothing, a tensor, a number, or tuples
/// and vectors of those.
template <typename Function, size_t kCount>
  requires(!std::is_convertible_v<Function, Traceable>)
Graph make_fx(Function&& function, const at::Tensor (&inputs)[kCount],
              const TraceOptions& options = {}) {  // NOLINT(*-c-arrays)
  const Traceable traceable = [&](const std::vector<at::Tensor>& tensors) {
    const auto call = [&]<size_t... I>(std::index_sequence<I...>) { return function(tensors[I]...); };
    std::vector<c10::IValue> outputs;
    if constexpr (std::is_void_v<decltype(call(std::make_index_sequence<kCount>()))>) {
      call(std::make_index_sequence<kCount>());
    } else {
      detail::append_outputs(outputs, call(std::make_index_sequence<kCount>()));
    }
    return outputs;
  };
  return make_fx(traceable, std::vector<at::Tensor>(inputs, inputs + kCount), options);
}

}  // namespace fakecheck::fake
