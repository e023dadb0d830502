#include "harness/torch/convert.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/Formatting.h>
#include <ATen/quantized/Quantizer.h>
#include <fmt/format.h>

#include "fake/inspect.h"
#include "fake/symbolic/shape_env.h"
#include "harness/torch/tensor_parts.h"
#include "samples/sparse.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

using c10::IValue;
using c10::TypeKind;

// Each in the order of our enum.
constexpr std::array kScalarTypes{at::kBool,           at::kByte,        at::kUInt16,          at::kUInt32,
                                  at::kUInt64,         at::kChar,        at::kShort,           at::kInt,
                                  at::kLong,           at::kHalf,        at::kBFloat16,        at::kFloat,
                                  at::kDouble,         at::kComplexHalf, at::kComplexFloat,    at::kComplexDouble,
                                  at::kFloat8_e4m3fn,  at::kFloat8_e5m2, at::kFloat8_e4m3fnuz, at::kFloat8_e5m2fnuz,
                                  at::kFloat8_e8m0fnu, at::kQInt8,       at::kQUInt8,          at::kQInt32,
                                  at::kQUInt4x2,       at::kQUInt2x4,    at::kFloat4_e2m1fn_x2};
constexpr std::array kLayouts{at::kStrided,   at::kSparse,    at::kSparseCsr, at::kSparseCsc,
                              at::kSparseBsr, at::kSparseBsc, at::kMkldnn,    at::kJagged};
constexpr std::array kFormats{at::MemoryFormat::Contiguous, at::MemoryFormat::Preserve, at::MemoryFormat::ChannelsLast,
                              at::MemoryFormat::ChannelsLast3d};

template <typename Ours, typename Table, typename Theirs>
Ours look_up(const Table& table, Theirs value) {
  const auto* const found = std::ranges::find(table, value);
  TORCH_CHECK(found != table.end(), "the sample format has no name for ", value);
  return static_cast<Ours>(found - table.begin());
}

std::optional<IValue> to_tensor(const Value& value) {
  if (value.is<None>()) return at::Tensor();
  const auto number = to_scalar(value);
  if (!number) return std::nullopt;
  at::Tensor wrapped = c10::scalar_to_tensor(*number);
  wrapped.unsafeGetTensorImpl()->set_wrapped_number(true);
  return wrapped;
}

std::optional<IValue> to_any(const Value& value) {
  if (value.is<None>()) return IValue();
  if (const auto* text = value.as<std::string>()) return *text;
  return to_scalar(value);
}

std::optional<IValue> to_leaf(const Value& value, TypeKind kind) {
  const auto* integer = value.as<int64_t>();
  switch (kind) {
    case TypeKind::TensorType:
      return to_tensor(value);
    case TypeKind::AnyType:
      return to_any(value);
    case TypeKind::NumberType:
      if (const auto number = to_scalar(value)) return *number;
      break;
    case TypeKind::FloatType:
    case TypeKind::SymFloatType:
      if (value.is<double>() || integer != nullptr)
        return integer != nullptr ? static_cast<double>(*integer) : *value.as<double>();
      break;
    case TypeKind::BoolType:
    case TypeKind::SymBoolType:
      if (value.is<bool>() || integer != nullptr) return integer != nullptr ? *integer != 0 : *value.as<bool>();
      break;
    case TypeKind::StringType:
      if (const auto* text = value.as<std::string>()) return *text;
      break;
    case TypeKind::DeviceObjType:
      if (const auto* device = value.as<DeviceName>()) return to_device(device->name);
      break;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      if (const auto* flag = value.as<bool>()) return int64_t{*flag ? 1 : 0};
      [[fallthrough]];
    case TypeKind::ScalarTypeType:
    case TypeKind::LayoutType:
    case TypeKind::MemoryFormatType:
      if (integer != nullptr) return *integer;
      if (const auto* dtype = value.as<Dtype>()) return to_torch(*dtype);
      if (const auto* layout = value.as<Layout>()) return to_torch(*layout);
      if (const auto* format = value.as<Format>()) return kFormats.at(static_cast<size_t>(*format));
      break;
    default:
      break;
  }
  return std::nullopt;
}

/// `stored` is the type that an IValue has, where `int` stands for SymInt, ScalarType and their kin.
std::optional<IValue> to_ivalue(const Value& value, const c10::Type& type, const c10::Type& stored, int64_t length,
                                const Resolve& resolve) {
  if (type.kind() == TypeKind::OptionalType) {
    if (value.is<None>()) return IValue();
    return to_ivalue(value, required(type), required(stored), length, resolve);
  }
  if (type.kind() == TypeKind::ListType) {
    const auto* given = value.as<Values>();
    if (given == nullptr && length == 0) return std::nullopt;
    c10::impl::GenericList list(stored.containedType(0));
    for (const Value& item : given != nullptr ? *given : Values(length, value)) {
      auto converted = to_ivalue(item, *type.containedType(0), *stored.containedType(0), 0, resolve);
      if (!converted) return std::nullopt;
      if (converted->isSymInt() && type.containedType(0)->kind() == TypeKind::SymIntType)
        list.unsafeSetElementType(c10::SymIntType::get());
      list.push_back(*std::move(converted));
    }
    return list;
  }
  if (!value.is<TensorRef>() && !value.is<ResultRef>()) return to_leaf(value, type.kind());
  if (!resolve) return type.kind() == TypeKind::TensorType ? IValue(at::Tensor()) : IValue(0);
  IValue resolved = resolve(value);
  if (type.kind() == TypeKind::AnyType) return resolved;
  if (type.kind() == TypeKind::TensorType && resolved.isNone()) return at::Tensor();
  if ((type.kind() == TypeKind::TensorType) == resolved.isTensor()) return resolved;
  if (resolved.isSymInt() && (type.kind() == TypeKind::SymIntType || type.kind() == TypeKind::NumberType))
    return resolved;
  if ((resolved.isSymFloat() || resolved.isSymBool()) && type.kind() == TypeKind::NumberType) return resolved;
  if (resolved.isScalar() && resolved.toScalar().isSymbolic()) fake::inspect::specialise(resolved);
  return resolved.isTensor() ? std::nullopt : to_leaf(from_ivalue(resolved, type), type.kind());
}

Extent to_extent(const c10::SymInt& number) {
  if (!number.is_heap_allocated()) return number.as_int_unchecked();
  if (const auto known = fake::hint_of(number)) return *known;
  return c10::str(number);
}

std::vector<Extent> to_extents(c10::SymIntArrayRef numbers) {
  std::vector<Extent> extents;
  extents.reserve(numbers.size());
  for (const c10::SymInt& number : numbers) extents.push_back(to_extent(number));
  return extents;
}

SparseInfo sparse_info(const at::Tensor& tensor, bool blocked) {
  const std::vector<at::Tensor> parts = parts_of(tensor);
  const int64_t batch = tensor.is_sparse() ? 0 : parts.front().dim() - 1;
  SparseInfo info{.sparse_dim = tensor.is_sparse() ? parts.front().size(0) : 2,
                  .index_dtype = from_torch(parts.front().scalar_type()),
                  .nnz = to_extent(stored_count(tensor)),
                  .coalesced = is_coalesced(tensor)};
  info.dense_dim = tensor.dim() - batch - info.sparse_dim;
  if (!blocked || parts.back().dim() <= batch + 2) return info;
  // A size that rests on data is filled in when the answer is evaluated.
  for (const c10::SymInt& size : parts.back().sym_sizes().slice(batch + 1, 2))
    info.block.push_back(size.is_heap_allocated() ? fake::hint_of(size).value_or(0) : size.as_int_unchecked());
  return info;
}

QuantizedInfo quantized_info(const at::Quantizer* quantizer) {
  if (const auto* whole = dynamic_cast<const at::PerTensorAffineQuantizer*>(quantizer))
    return {c10::toString(whole->qscheme()), whole->scale(), whole->zero_point()};
  if (const auto* channels = dynamic_cast<const at::PerChannelAffineQuantizer*>(quantizer))
    return {.qscheme = c10::toString(channels->qscheme()), .axis = channels->axis()};
  return {"unknown"};
}

Value from_scalar(const at::Scalar& number) {
  if (number.isSymbolic()) {
    const auto known = fake::hint_of(number);
    return known ? from_scalar(*known) : Value(c10::str(IValue(number)));
  }
  if (number.isBoolean()) return number.toBool();
  if (number.isComplex()) return static_cast<Complex>(number.toComplexDouble());
  if (number.isFloatingPoint()) return number.toDouble();
  return number.type() == at::kUInt64 ? Value(number.toUInt64()) : Value(number.toLong());
}

}  // namespace

at::ScalarType to_torch(Dtype dtype) { return kScalarTypes.at(static_cast<size_t>(dtype)); }
at::Layout to_torch(Layout layout) { return kLayouts.at(static_cast<size_t>(layout)); }
Dtype from_torch(at::ScalarType dtype) { return look_up<Dtype>(kScalarTypes, dtype); }

std::optional<at::Scalar> to_scalar(const Value& value) {
  if (const auto* number = value.as<bool>()) return *number;
  if (const auto* number = value.as<int64_t>()) return *number;
  if (const auto* number = value.as<uint64_t>()) return *number;
  if (const auto* number = value.as<double>()) return *number;
  if (const auto* number = value.as<Complex>()) return c10::complex<double>(*number);
  return std::nullopt;
}

c10::Device to_device(const std::string& name) {
  try {
    return {name};
  } catch (const c10::Error&) {
    throw BadInput(fmt::format("{:?} is not a device", name));
  }
}

const Value* given_for(const OpCall& call, const c10::Argument& argument, size_t position) {
  const auto named = std::ranges::find(call.kwargs, argument.name(), &std::pair<std::string, Value>::first);
  if (position >= call.args.size()) return named != call.kwargs.end() ? &named->second : nullptr;
  if (named != call.kwargs.end()) throw BadInput(fmt::format("`{}` is given twice", argument.name()));
  return &call.args[position];
}

c10::OperatorHandle find_op(const std::string& name) {
  const size_t dot = name.find('.');
  const auto op = c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)});
  if (!op) throw BadInput(fmt::format("there is no op {}", name));
  return *op;
}

const c10::Type& required(const c10::Type& type) {
  return type.kind() == TypeKind::OptionalType ? *type.containedType(0) : type;
}

torch::jit::Stack to_stack(const OpCall& call, const c10::FunctionSchema& schema, const Resolve& resolve) {
  const std::vector<c10::Argument>& arguments = schema.arguments();
  if (call.args.size() > arguments.size())
    throw BadInput(fmt::format("{} takes {} arguments, but got {}", call.op, arguments.size(), call.args.size()));
  for (const auto& [name, value] : call.kwargs) {
    if (!schema.argumentIndexWithName(name)) throw BadInput(fmt::format("{} has no argument `{}`", call.op, name));
  }
  torch::jit::Stack stack;
  stack.reserve(arguments.size());
  for (const c10::Argument& argument : arguments) {
    const Value* given = given_for(call, argument, stack.size());
    auto value = given != nullptr
                     ? to_ivalue(*given, *argument.real_type(), *argument.type(), argument.N().value_or(0), resolve)
                     : argument.default_value();
    if (!value)
      throw BadInput(fmt::format("{} needs a {} for `{}`", call.op, argument.real_type()->str(), argument.name()));
    stack.push_back(*std::move(value));
  }
  return stack;
}

Value from_ivalue(const IValue& value, const c10::Type& type) {
  const c10::Type& inner = required(type);
  if (value.isNone()) return {};
  if (value.isString()) return value.toStringRef();
  if (value.isDevice()) return DeviceName{value.toDevice().str()};
  if (value.isList()) {
    Values items;
    for (const IValue& item : value.toListRef())
      items.push_back(from_ivalue(item, inner.kind() == TypeKind::ListType ? *inner.containedType(0) : inner));
    return items;
  }
  if (!value.isScalar()) return value.tagKind();
  if (inner.kind() == TypeKind::ScalarTypeType) return from_torch(value.toScalarType());
  if (inner.kind() == TypeKind::LayoutType) return look_up<Layout>(kLayouts, value.toLayout());
  if (inner.kind() == TypeKind::MemoryFormatType) return look_up<Format>(kFormats, value.toMemoryFormat());
  return from_scalar(value.toScalar());
}

TensorInfo info_of(const fake::TensorMeta& meta) {
  return {.dtype = from_torch(meta.dtype),
          .sizes = to_extents(meta.sizes),
          .strides = to_extents(meta.strides),
          .offset = to_extent(meta.offset),
          .device = meta.device.str(),
          .conj = meta.conj,
          .neg = meta.neg,
          .layout = look_up<Layout>(kLayouts, meta.layout)};
}

TensorInfo info_of(const at::Tensor& tensor) {
  TensorInfo info{.dtype = from_torch(tensor.scalar_type()),
                  .device = tensor.is_cpu() ? "cpu" : tensor.device().str(),
                  .conj = tensor.is_conj(),
                  .neg = tensor.is_neg()};
  if (tensor.is_nested()) return info;
  info.sizes = to_extents(tensor.sym_sizes());
  info.layout = look_up<Layout>(kLayouts, tensor.layout());
  if (is_sparse(tensor)) info.sparse = sparse_info(tensor, is_blocked(info.layout));
  if (tensor.is_quantized()) info.quantized = quantized_info(quantizer_of(tensor));
  if (tensor.layout() != at::kStrided) return info;
  info.strides = to_extents(tensor.sym_strides());
  info.offset = to_extent(tensor.sym_storage_offset());
  return info;
}

}  // namespace fakecheck
