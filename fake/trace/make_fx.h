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

namespace detail {

Graph trace(const Traceable& function, const std::vector<at::Tensor>& inputs, const TraceOptions& options);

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

/// For a Traceable, and inputs in a vector. They are named `x0`, `x1` and so on, and may be real or meta tensors.
// A template, as merely asking whether a module converts to a Traceable doesn't compile.
template <typename Function>
Graph make_fx(Function&& function, const std::vector<at::Tensor>& inputs, const TraceOptions& options = {}) {
  return detail::trace(std::forward<Function>(function), inputs, options);
}

/// For inputs in braces, and a module or a callable that takes each as a tensor. It may return nothing, a tensor, a
/// number, or tuples and vectors of those.
template <typename Function, size_t kCount>
  requires(!std::same_as<std::remove_cvref_t<Function>, Traceable>)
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
  return detail::trace(traceable, std::vector<at::Tensor>(inputs, inputs + kCount), options);
}

}  // namespace fakecheck::fake
