#include "fake/unboxing.h"

#include "fake/checks.h"

namespace fakecheck::fake::detail {

using c10::IValue;

const Tensor& unbox(const IValue& value, As<Tensor> /*type*/) {
  static const Tensor undefined;
  return value.isNone() ? undefined : value.toTensor();
}

Tensors unbox(const IValue& value, As<Tensors> /*type*/) {
  Tensors tensors;
  tensors.reserve(value.toListRef().size());
  for (const IValue& item : value.toListRef()) tensors.push_back(unbox(item, As<Tensor>{}));
  return tensors;
}

Sizes unbox(const IValue& value, As<Sizes> /*type*/) {
  Sizes sizes;
  for (const IValue& item : value.toListRef()) sizes.push_back(unbox(item, As<SymInt>{}));
  return sizes;
}

Ints unbox(const IValue& value, As<Ints> /*type*/) {
  Ints ints;
  for (const IValue& item : value.toListRef()) ints.push_back(unbox(item, As<int64_t>{}));
  return ints;
}

SymInt unbox(const IValue& value, As<SymInt> /*type*/) { return value.isInt() ? value.toInt() : value.toSymInt(); }

int64_t unbox(const IValue& value, As<int64_t> /*type*/) {
  return value.isSymInt() ? value.toSymInt().guard_int(__FILE__, __LINE__) : value.toInt();
}

double unbox(const IValue& value, As<double> /*type*/) { return value.toScalar().toDouble(); }
bool unbox(const IValue& value, As<bool> /*type*/) { return value.toBool(); }
Scalar unbox(const IValue& value, As<Scalar> /*type*/) { return value.toScalar(); }
std::string_view unbox(const IValue& value, As<std::string_view> /*type*/) { return value.toStringView(); }
ScalarType unbox(const IValue& value, As<ScalarType> /*type*/) { return value.toScalarType(); }
MemoryFormat unbox(const IValue& value, As<MemoryFormat> /*type*/) { return value.toMemoryFormat(); }
c10::Layout unbox(const IValue& value, As<c10::Layout> /*type*/) { return value.toLayout(); }
c10::Device unbox(const IValue& value, As<c10::Device> /*type*/) { return value.toDevice(); }

void box(Results& results, IValue value) { results.push_back(std::move(value)); }

void require_arguments(Arguments args, size_t count) {
  require(count <= args.size(), "its fake rule takes {} arguments, but its schema has {}", count, args.size());
}

}  // namespace fakecheck::fake::detail
