// The dispatcher's schemas as plain data.
#include "harness/libtorch.h"
#include "harness/torch/convert.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

using c10::DispatchKey;

Parameter::Type type_of(c10::TypeKind kind) {
  using enum c10::TypeKind;
  using Type = Parameter::Type;
  static const std::map<c10::TypeKind, Type> types{{TensorType, Type::kTensor},       {IntType, Type::kInt},
                                                   {SymIntType, Type::kInt},          {FloatType, Type::kFloat},
                                                   {SymFloatType, Type::kFloat},      {BoolType, Type::kBool},
                                                   {SymBoolType, Type::kBool},        {NumberType, Type::kScalar},
                                                   {StringType, Type::kString},       {ScalarTypeType, Type::kDtype},
                                                   {LayoutType, Type::kLayout},       {DeviceObjType, Type::kDevice},
                                                   {MemoryFormatType, Type::kFormat}, {GeneratorType, Type::kGenerator},
                                                   {AnyType, Type::kString}};
  const auto found = types.find(kind);
  return found != types.end() ? found->second : Type::kOther;
}

Parameter parameter_from(const c10::Argument& argument) {
  const c10::Type& outer = required(*argument.real_type());
  const bool list = outer.kind() == c10::TypeKind::ListType;
  const c10::Type& item = list ? *outer.containedType(0) : outer;
  Parameter parameter{.name = argument.name(),
                      .type = type_of(required(item).kind()),
                      .optional = argument.real_type()->kind() == c10::TypeKind::OptionalType,
                      .list = list,
                      .optional_items = item.kind() == c10::TypeKind::OptionalType,
                      .length = argument.N().value_or(0),
                      .keyword_only = argument.kwarg_only(),
                      .out = argument.is_out(),
                      .written = argument.alias_info() != nullptr && argument.alias_info()->isWrite(),
                      .aliased = argument.alias_info() != nullptr};
  if (const auto& given = argument.default_value())
    parameter.default_value = from_ivalue(*given, *argument.real_type());
  return parameter;
}

std::vector<std::string> tags_of(const c10::OperatorHandle& op) {
#define FAKECHECK_TAG(name) std::pair(at::Tag::name, #name)
  constexpr std::array kTags{FAKECHECK_TAG(core),
                             FAKECHECK_TAG(data_dependent_output),
                             FAKECHECK_TAG(dynamic_output_shape),
                             FAKECHECK_TAG(inplace_view),
                             FAKECHECK_TAG(nondeterministic_seeded),
                             FAKECHECK_TAG(pointwise),
                             FAKECHECK_TAG(maybe_aliasing_or_mutating)};
#undef FAKECHECK_TAG
  std::vector<std::string> tags;
  for (const auto& [tag, name] : kTags) {
    if (op.hasTag(tag)) tags.emplace_back(name);
  }
  return tags;
}

Schema schema_from(const c10::FunctionSchema& schema) {
  Schema plain{.name = c10::toString(schema.operator_name()), .text = c10::toString(schema)};
  std::ranges::transform(schema.arguments(), std::back_inserter(plain.parameters), parameter_from);
  std::ranges::transform(schema.returns(), std::back_inserter(plain.returns), parameter_from);
  return plain;
}

}  // namespace

void require_device_name(const std::string& device) {
  try {
    c10::computeDispatchKey(std::nullopt, at::kStrided, c10::Device(device));
  } catch (const c10::Error&) {
    throw BadInput("this LibTorch has no device '" + device + "'. A back end of your own needs --load or --import");
  }
}

bool is_cuda_build() { return find_op("aten::add.Tensor").hasKernelForDispatchKey(DispatchKey::CUDA); }

Schemas dispatcher_schemas(const std::string& device) {
  const DispatchKey backend = c10::computeDispatchKey(std::nullopt, at::kStrided, c10::Device(device));
  const bool falls_back = c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(backend);
  Schemas schemas;
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op) continue;
    Schema schema = schema_from(op->schema());
    schema.tags = tags_of(*op);
    schema.has_kernel =
        op->hasKernelForDispatchKey(backend) || (falls_back && op->hasKernelForDispatchKey(DispatchKey::CPU));
    schema.has_quantized_kernel = op->hasKernelForDispatchKey(DispatchKey::QuantizedCPU);
    schema.has_meta_kernel = op->hasKernelForDispatchKey(DispatchKey::Meta);
    schema.implicit = op->hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd);
    schema.composite = schema.implicit || op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ||
                       op->hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutogradNonFunctional);
    schemas.emplace(c10::toString(name), std::move(schema));
  }
  return schemas;
}

}  // namespace fakecheck
