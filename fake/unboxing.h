// Calls a plain function on an op's boxed arguments. Used through fake/rule.h.
#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <optional>
#include <tuple>

#include "fake/shapes.h"

namespace fakecheck::fake {

using Arguments = c10::ArrayRef<c10::IValue>;
using Results = c10::SmallVector<c10::IValue, 3>;
/// The untyped form of a rule: it appends one value for each of the schema's returns.
using Kernel = std::function<void(Arguments, Results&)>;

namespace detail {

template <typename T>
using As = std::type_identity<T>;

inline const c10::IValue& unbox(const c10::IValue& value, As<c10::IValue> /*type*/) { return value; }
const Tensor& unbox(const c10::IValue& value, As<Tensor> type);
Tensors unbox(const c10::IValue& value, As<Tensors> type);
Sizes unbox(const c10::IValue& value, As<Sizes> type);
Ints unbox(const c10::IValue& value, As<Ints> type);
SymInt unbox(const c10::IValue& value, As<SymInt> type);
int64_t unbox(const c10::IValue& value, As<int64_t> type);
double unbox(const c10::IValue& value, As<double> type);
bool unbox(const c10::IValue& value, As<bool> type);
Scalar unbox(const c10::IValue& value, As<Scalar> type);
std::string_view unbox(const c10::IValue& value, As<std::string_view> type);
ScalarType unbox(const c10::IValue& value, As<ScalarType> type);
MemoryFormat unbox(const c10::IValue& value, As<MemoryFormat> type);
c10::Layout unbox(const c10::IValue& value, As<c10::Layout> type);
c10::Device unbox(const c10::IValue& value, As<c10::Device> type);

template <typename T>
std::vector<T> unbox(const c10::IValue& value, As<std::vector<T>> /*type*/) {
  std::vector<T> items;
  for (const c10::IValue& item : value.toListRef()) items.push_back(unbox(item, As<T>{}));
  return items;
}

template <typename T>
std::optional<T> unbox(const c10::IValue& value, As<std::optional<T>> /*type*/) {
  if (value.isNone()) return std::nullopt;
  return unbox(value, As<T>{});
}

void box(Results& results, c10::IValue value);

template <typename... Values>
void box(Results& results, std::tuple<Values...> values) {
  std::apply([&](auto&... value) { (box(results, c10::IValue(std::move(value))), ...); }, values);
}

void require_arguments(Arguments args, size_t count);

template <typename Result, typename... Parameters>
struct Unboxed {
  Result (*function)(Parameters...);

  void operator()(Arguments args, Results& results) const {
    require_arguments(args, sizeof...(Parameters));
    const auto call = [&]<size_t... I>(std::index_sequence<I...>) -> Result {
      return function(unbox(args[I], As<std::remove_cvref_t<Parameters>>{})...);
    };
    if constexpr (std::is_void_v<Result>) {
      call(std::index_sequence_for<Parameters...>{});
    } else {
      box(results, call(std::index_sequence_for<Parameters...>{}));
    }
  }
};

template <typename Result, typename... Parameters>
Kernel to_kernel(Result (*function)(Parameters...)) {
  return Unboxed<Result, Parameters...>{function};
}

/// `function` is a Kernel already, a plain function, or a lambda without captures.
template <typename Function>
Kernel to_kernel(Function function) {
  if constexpr (std::is_invocable_v<Function, Arguments, Results&>) {
    return Kernel(std::move(function));
  } else {
    return to_kernel(+function);
  }
}

}  // namespace detail
}  // namespace fakecheck::fake
