// Ops that Python defines, for a graph that is propagated in this process.
#include <ATen/ops/empty_strided.h>
#include <torch/library.h>

#include "fake/refusal.h"
#include "harness/propagation.h"
#include "harness/torch/convert.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// A symbolic size makes this throw, and the call then comes again with plain ones.
Value value_of(const c10::IValue& argument, const c10::Type& type, std::vector<at::Tensor>& tensors) {
  if (argument.isSymInt()) return argument.toSymInt().guard_int(__FILE__, __LINE__);
  if (argument.isTensor() && !argument.toTensor().defined()) return {};
  if (argument.isTensor()) {
    tensors.push_back(argument.toTensor());
    return TensorRef{tensors.size() - 1};
  }
  if (!argument.isList()) return from_ivalue(argument, type);
  Values items;
  for (const c10::IValue& item : argument.toListRef())
    items.push_back(value_of(item, *required(type).containedType(0), tensors));
  return items;
}

c10::IValue result_of(const Output& output, const std::vector<at::Tensor>& inputs) {
  const auto* info = std::get_if<TensorInfo>(&output);
  if (info == nullptr) {
    const Value& value = std::get<Value>(output);
    if (value.is<std::string>()) throw fake::DataDependentOutput("its result depends on data");
    const std::optional<at::Scalar> number = to_scalar(value);
    return number ? c10::IValue(*number) : c10::IValue();
  }
  if (info->is) return inputs.at(*info->is);
  const auto number = [](const Extent& extent) {
    if (!std::holds_alternative<int64_t>(extent)) throw fake::DynamicOutputShape("its sizes depend on data");
    return std::get<int64_t>(extent);
  };
  Shape sizes;
  Shape strides;
  std::ranges::transform(info->sizes, std::back_inserter(sizes), number);
  std::ranges::transform(info->strides, std::back_inserter(strides), number);
  if (info->storage && *info->storage < std::ssize(inputs))
    return inputs[*info->storage].as_strided(sizes, strides, number(info->offset));
  return at::empty_strided(sizes, strides, at::device(at::kMeta).dtype(to_torch(info->dtype)));
}

class RemoteKernel final : public c10::OperatorKernel {
 public:
  explicit RemoteKernel(Subject& subject) : subject_(subject) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, torch::jit::Stack* stack) const {
    const c10::FunctionSchema& schema = op.schema();
    Sample sample{{c10::toString(op.operator_name())}};
    std::vector<at::Tensor> tensors;
    const std::vector<c10::IValue> arguments = torch::jit::pop(*stack, schema.arguments().size());
    for (size_t i = 0; i < arguments.size(); ++i)
      sample.kwargs.emplace_back(schema.arguments()[i].name(),
                                 value_of(arguments[i], *schema.arguments()[i].real_type(), tensors));
    for (const at::Tensor& tensor : tensors)
      sample.tensors.push_back(
          {from_torch(tensor.scalar_type()), tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset()});

    const Observation answer = subject_.observe(sample);
    if (answer.answer == Observation::Answer::kRefused) throw fake::UnsupportedOp("Python refuses it: " + answer.text);
    TORCH_CHECK(answer.succeeded(), answer.text);
    size_t next = 0;
    for (const c10::Argument& returned : schema.returns()) {
      if (returned.type()->kind() != c10::TypeKind::ListType) {
        stack->push_back(result_of(answer.outputs.at(next++), tensors));
        continue;
      }
      // An observation doesn't say where one list ends and the next starts.
      c10::impl::GenericList list(returned.type()->containedType(0));
      const size_t count = answer.outputs.size() + 1 - schema.returns().size();
      while (list.size() < count) list.push_back(result_of(answer.outputs.at(next++), tensors));
      stack->emplace_back(std::move(list));
    }
  }

 private:
  Subject& subject_;
};

}  // namespace

bool has_op(const std::string& overload) try {
  find_op(overload);
  return true;
} catch (const BadInput&) {
  return false;
}

void define_remote_op(const Schema& schema, Subject& subject) try {
  static auto* const libraries = new std::vector<torch::Library>;
  torch::Library& library = libraries->emplace_back(
      torch::Library::FRAGMENT, schema.name.substr(0, schema.name.find("::")), std::nullopt, __FILE__, __LINE__);
  library.def(schema.text.c_str());
  library.impl(schema.name.c_str(),
               torch::dispatch(c10::DispatchKey::Meta,
                               torch::CppFunction::makeFromBoxedFunctor(std::make_unique<RemoteKernel>(subject))));
} catch (const std::exception& error) {
  throw BadInput("can't define " + schema.name + ": " + error.what());
}

}  // namespace fakecheck
