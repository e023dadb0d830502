#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "reports/repro.h"
#include "reports/repro_devices.h"
#include "reports/repro_tensors.h"

namespace fakecheck {
namespace {

std::string quoted(std::string_view text) {
  std::string escaped = "\"";
  for (const char c : text) {
    const bool plain = std::isprint(static_cast<unsigned char>(c)) != 0 && c != '"' && c != '\\';
    escaped += plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return escaped + "\"";
}

std::string device_expression(std::string_view name) {
  return name.empty() ? "device" : fmt::format("at::Device({})", quoted(name));
}

std::string scalar_type(Dtype dtype) {
  // In the enum's order.
  constexpr std::array kNames{"Bool",           "Byte",        "UInt16",          "UInt32",
                              "UInt64",         "Char",        "Short",           "Int",
                              "Long",           "Half",        "BFloat16",        "Float",
                              "Double",         "ComplexHalf", "ComplexFloat",    "ComplexDouble",
                              "Float8_e4m3fn",  "Float8_e5m2", "Float8_e4m3fnuz", "Float8_e5m2fnuz",
                              "Float8_e8m0fnu", "QInt8",       "QUInt8",          "QInt32",
                              "QUInt4x2",       "QUInt2x4",    "Float4_e2m1fn_x2"};
  return fmt::format("at::k{}", kNames.at(static_cast<size_t>(dtype)));
}

std::string literal(double number) {
  return std::isnan(number)   ? "double{NAN}"
         : std::isinf(number) ? (number > 0 ? "HUGE_VAL" : "-HUGE_VAL")
                              : fmt::format("{:#}", number);
}
std::string literal(Complex number) {
  return fmt::format("c10::complex<double>({}, {})", literal(number.real()), literal(number.imag()));
}
std::string literal(int64_t number) { return number == INT64_MIN ? "INT64_MIN" : std::to_string(number); }
std::string literal(const Shape& numbers) { return fmt::format("{{{}}}", fmt::join(numbers, ", ")); }

std::string literal(Layout layout) {
  constexpr std::array kLayouts{"Strided",   "Sparse",    "SparseCsr", "SparseCsc",
                                "SparseBsr", "SparseBsc", "Mkldnn",    "Jagged"};
  return fmt::format("at::k{}", kLayouts.at(static_cast<size_t>(layout)));
}

std::string item_type(const Parameter& parameter) {
  using Type = Parameter::Type;
  if (parameter.type == Type::kTensor) return parameter.optional_items ? "std::optional<at::Tensor>" : "at::Tensor";
  return parameter.type == Type::kFloat    ? "double"
         : parameter.type == Type::kBool   ? "bool"
         : parameter.type == Type::kScalar ? "at::Scalar"
         : parameter.type == Type::kString ? "std::string"
                                           : "int64_t";
}

std::string literal(const Value& value, const Parameter& parameter) {
  constexpr std::array kFormats{"Contiguous", "Preserve", "ChannelsLast", "ChannelsLast3d"};
  const bool is_tensor = parameter.type == Parameter::Type::kTensor;
  const auto number = [&](const std::string& text) {
    return is_tensor ? fmt::format("at::native::wrapped_scalar_tensor({})", text) : text;
  };
  return std::visit(
      Overloaded{
          [&](bool flag) { return number(flag ? "true" : "false"); },
          [&](int64_t held) {
            return number(parameter.type == Parameter::Type::kFloat ? literal(static_cast<double>(held))
                                                                    : "int64_t{" + literal(held) + "}");
          },
          [&](uint64_t held) { return number(fmt::format("at::Scalar(uint64_t{{{}U}})", held)); },
          [&](double held) { return number(literal(held)); },
          [&](Complex held) { return number(literal(held)); },
          [](const std::string& text) { return quoted(text); },
          [&](const Values& items) {
            std::vector<std::string> texts;
            for (const Value& item : items) texts.push_back(literal(item, parameter));
            const bool has_symbols =
                parameter.type == Parameter::Type::kInt && std::ranges::any_of(items, &Value::is<ResultRef>);
            if (has_symbols) return fmt::format("std::vector<c10::SymInt>{{{}}}", fmt::join(texts, ", "));
            return fmt::format("c10::List<{0}>(std::vector<{0}>{{{1}}})", item_type(parameter), fmt::join(texts, ", "));
          },
          [](TensorRef ref) { return fmt::format("t{}", ref.index); },
          [&](ResultRef ref) {
            const char* type = is_tensor ? "Tensor" : parameter.type == Parameter::Type::kInt ? "SymInt" : "Scalar";
            return fmt::format("r{}[{}].to{}()", ref.call, ref.output, type);
          },
          [](Dtype dtype) { return scalar_type(dtype); },
          [](const DeviceName& device) { return device_expression(device.name); },
          [](Layout layout) { return literal(layout); },
          [&](Format format) { return fmt::format("at::MemoryFormat::{}", kFormats.at(static_cast<size_t>(format))); },
          [&](const auto& /*none*/) -> std::string {
            return is_tensor && !parameter.optional && !parameter.optional_items ? "at::Tensor()" : "std::nullopt";
          },
      },
      value.variant);
}

std::string options_of(const TensorSpec& spec) {
  return fmt::format("at::device({}).dtype({})", device_expression(spec.device), scalar_type(spec.dtype));
}

std::string empty_quantized(const TensorSpec& spec) {
  const auto& [scale, zero_point, axis] = spec.quantization;
  if (!axis)
    return fmt::format("at::_empty_affine_quantized({{0}}, {}, {}, {})", options_of(spec), literal(scale), zero_point);
  return fmt::format(
      "at::_empty_per_channel_affine_quantized({0}, at::full({{{1}}}, {2}, at::kDouble), "
      "at::full({{{1}}}, {3}, at::kLong), {4}, {5})",
      literal(spec.sizes), spec.sizes.at(*axis), literal(scale), zero_point, *axis, options_of(spec));
}

std::string filled(const TensorSpec& spec) {
  if (spec.data.empty()) return fmt::format("at::ones({}, {})", literal(spec.sizes), options_of(spec));
  // In the order of a Number's alternatives.
  constexpr std::array kTypes{"int64_t", "double", "c10::complex<double>"};
  constexpr std::array kDtypes{Dtype::i64, Dtype::f64, Dtype::c128};
  const size_t widest = std::ranges::max(spec.data, {}, &Number::index).index();
  std::vector<std::string> data;
  for (const Number& number : spec.data) data.push_back(std::visit([](auto held) { return literal(held); }, number));
  const std::string values =
      data.size() == 1 ? fmt::format("at::full({}, {}, ", literal(spec.sizes), data.front())
                       : fmt::format("torch::tensor(std::vector<{}>{{{}}}, ", kTypes.at(widest), fmt::join(data, ", "));
  return fmt::format("{}{}).to({})", values, scalar_type(kDtypes.at(widest)), options_of(spec));
}

std::string sparse(const TensorSpec& spec, const std::string& parts) {
  return fmt::format("at::_sparse_{}_tensor_unsafe({}, {}, {}.layout({}){})",
                     spec.layout == Layout::sparse_coo ? "coo" : "compressed", parts, literal(spec.sizes),
                     options_of(spec), literal(spec.layout), spec.coalesced ? ", true" : "");
}

std::string quantized(const std::string& integers, const TensorSpec& spec) {
  return fmt::format("at::_make_per_tensor_quantized_tensor({}, {}, {})", integers, literal(spec.quantization.scale),
                     spec.quantization.zero_point);
}

constexpr Spelling kCpp{.sizes = literal,
                        .filled = filled,
                        .sparse = sparse,
                        .empty_quantized = empty_quantized,
                        .quantized = quantized,
                        .storage_method = "storage"};

std::string stack_expression(const OpCall& call, const Schema& schema) {
  std::map<const Parameter*, Value> given;
  each_argument(schema, call,
                [&](const Parameter& parameter, const Value& value) { given.emplace(&parameter, value); });
  std::vector<std::string> arguments;
  for (const Parameter& parameter : schema.parameters) {
    Value value = given.contains(&parameter) ? given.at(&parameter) : parameter.default_value.value_or(Value());
    if (parameter.list && !value.is<Values>() && !value.is<None>()) value = Values(parameter.length, value);
    arguments.push_back(parameter.type == Parameter::Type::kDevice && !takes_tensor(call, schema) && value.is<None>()
                            ? "device"
                            : literal(value, parameter));
  }
  return fmt::format("{{{}}}", fmt::join(arguments, ", "));
}

std::string op_expression(const std::string& name) {
  const size_t dot = std::min(name.find('.'), name.size());
  return fmt::format("c10::Dispatcher::singleton().findSchemaOrThrow({}, {})", quoted(name.substr(0, dot)),
                     quoted(name.substr(std::min(dot + 1, name.size()))));
}

constexpr std::string_view kCallFunction = R"(  std::vector<c10::IValue> stack;
  const auto call = [&](const c10::OperatorHandle& op, std::vector<c10::IValue> values) {
    op.callBoxed(values);
    std::vector<c10::IValue> outputs;
    for (const c10::IValue& value : values) {
      if (value.isList()) outputs.insert(outputs.end(), value.toListRef().begin(), value.toListRef().end());
      else outputs.push_back(value);
    }
    stack.insert(stack.end(), outputs.begin(), outputs.end());
    return outputs;
  };
)";

/// The statements that leave the results in `stack`.
std::string call_lines(const Sample& sample, const Schema& schema, const ReproOptions& options) {
  std::string text;
  if (sample.settings.inference_mode) text += "  const c10::InferenceMode inference_mode;\n";
  if (sample.settings.no_grad) text += "  const at::NoGradGuard no_grad;\n";
  if (sample.is_single_call())
    return text + fmt::format("  std::vector<c10::IValue> stack{};\n  {}.callBoxed(stack);\n",
                              stack_expression(sample, schema), op_expression(sample.op));
  text += kCallFunction;
  for (size_t made = 0; const OpCall* call : sample.calls()) {
    text += fmt::format("  const auto r{} = call({}, {});\n", made++, op_expression(call->op),
                        stack_expression(*call, options.schemas->at(call->op)));
  }
  return text;
}

/// The settings that hold for the whole program.
std::string setting_lines(const Settings& settings, const std::string& device) {
  std::string text;
  if (settings.autocast)
    text += fmt::format(
        "  at::autocast::set_autocast_enabled({0}.type(), true);\n  at::autocast::set_autocast_dtype({0}.type(), "
        "{1});\n",
        device_expression(device), scalar_type(*settings.autocast));
  if (settings.default_dtype)
    text +=
        fmt::format("  c10::set_default_dtype(c10::scalarTypeToTypeMeta({}));\n", scalar_type(*settings.default_dtype));
  if (settings.deterministic) text += "  at::globalContext().setDeterministicAlgorithms(true, false);\n";
  if (!settings.mkldnn) text += "  at::globalContext().setUserEnabledMkldnn(false);\n";
  if (!settings.cudnn) text += "  at::globalContext().setUserEnabledCuDNN(false);\n";
  return text;
}

/// The statements that give some of `fakes` unbacked sizes, and those that tell their values afterwards.
std::pair<std::string, std::string> unbacked_lines(const Sample& sample) {
  std::set<int64_t> values;
  std::string making;
  std::string telling;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const TensorSpec& tensor = sample.tensors[i];
    std::vector<std::string> sizes;
    for (const int64_t size : tensor.sizes) sizes.push_back(literal(size));
    for (const int64_t d : tensor.unbacked) {
      sizes[d] = fmt::format("unbacked{}", tensor.sizes[d]);
      if (!values.insert(tensor.sizes[d]).second) continue;
      making += fmt::format("  const c10::SymInt {} = env->unbacked_int(\"an input\", {{.lowest = 0}});\n", sizes[d]);
      telling += fmt::format("    TORCH_SYM_CHECK({}.sym_eq({}));\n", sizes[d], tensor.sizes[d]);
    }
    if (!tensor.unbacked.empty())
      making += fmt::format("  fakes[{0}] = fakes[{0}].new_empty_symint({{{1}}});\n", i, fmt::join(sizes, ", "));
  }
  return {making, telling};
}

/// For each tensor, whether a parameter that gets it has the annotation.
std::string annotated(const Sample& sample, const Schema& schema, bool Parameter::* annotation) {
  std::vector<int> flags(sample.tensors.size());
  each_argument(schema, sample, [&](const Parameter& parameter, const Value& value) {
    each_tensor_ref(value, [&](size_t index) { flags[index] |= parameter.*annotation ? 1 : 0; });
  });
  return fmt::format("{}", fmt::join(flags, ", "));
}

constexpr std::string_view kProgram = R"(#include <torch/torch.h>
{includes}
std::string describe(at::Device device) try {{
{tensors}{calls}  std::vector<at::Tensor> results;
  std::ostringstream text;
  for (const c10::IValue& result : stack) {{
    if (result.isTensorList()) for (const at::Tensor& t : result.toTensorVector()) results.push_back(t);
    else if (result.isTensor()) results.push_back(result.toTensor());
    else text << result << "; ";
  }}
{backward}  std::vector<at::Tensor> all{{{inputs}}};
  all.insert(all.end(), results.begin(), results.end());
  for (const at::Tensor& t : all) {{
    if (!t.defined()) {{ text << "undefined; "; continue; }}
    text << t.scalar_type() << t.sizes() << (t.is_conj() ? " conj" : "") << (t.is_neg() ? " neg" : "");
    if (t.layout() == at::kStrided) text << t.strides() << "+" << t.storage_offset();
    if (t.is_quantized() && t.qscheme() == at::kPerTensorAffine) text << " scale=" << t.q_scale() << " zero=" << t.q_zero_point();
    else if (t.is_quantized()) text << " axis=" << t.q_per_channel_axis();
    for (const at::Tensor& other : all) text << (t.is_same(other) ? "=" : t.has_storage() && other.has_storage() && t.is_alias_of(other) ? "@" : ".");
{version}    text << "; ";
  }}
  return text.str();
}} catch (const std::exception& error) {{
  std::cout << "raised: " << std::string(error.what()).substr(0, std::string(error.what()).find('\n')) << '\n';
  return "an error";
}}

int main() {{
{setup}  const std::string real = describe(at::Device({device}));
{subject}  std::cout << "real:    " << real << "\nsubject: " << subject << '\n';
  return real == subject ? 0 : 1;
}}
)";

constexpr std::string_view kSchemaProgram = R"(#include <torch/torch.h>
{includes}
int main() {{
{setup}  const at::Device device({device});
{tensors}  const std::vector<at::Tensor> inputs{{{inputs}}};
  const std::vector<bool> may_write{{{may_write}}}, may_alias{{{may_alias}}};  // by the schema
  std::vector<at::Tensor> before;
  for (const at::Tensor& t : inputs) before.push_back(t.clone());
  const auto op = {op};
  std::vector<c10::IValue> stack{stack};
  op.callBoxed(stack);
  std::cout << op.schema() << '\n';
  bool lies = false;
  for (size_t i = 0; i < inputs.size(); ++i) {{
    const auto [written, aliased] = std::pair(!inputs[i].equal(before[i]),
        std::ranges::any_of(stack, [&](const c10::IValue& result) {{ return result.overlaps(inputs[i]); }}));
    std::cout << "t" << i << (written ? " was written" : " was not written") << (aliased ? ", and an output aliases it\n" : "\n");
    lies = lies || (written && !may_write[i]) || (aliased && !may_alias[i]);
  }}
  return lies ? 1 : 0;
}}
)";

constexpr std::string_view kSymbolicProgram = R"(#include <torch/torch.h>
{includes}#include "fake/symbolic/shape_env.h"

namespace fake = fakecheck::fake;

std::vector<at::Tensor> inputs(at::Device device) {{
{tensors}  return {{{inputs}}};
}}

std::vector<at::Tensor> other_inputs(at::Device device) {{
{other_tensors}  return {{{inputs}}};
}}

template <typename Evaluate>
std::string describe(at::Device device, std::vector<at::Tensor> all, Evaluate evaluate) try {{
{unpack}{calls}  std::ostringstream text;
  for (const c10::IValue& result : stack) {{
    if (result.isTensorList()) for (const at::Tensor& t : result.toTensorVector()) all.push_back(t);
    else if (result.isTensor() && result.toTensor().defined()) all.push_back(result.toTensor());
    else if (result.isSymInt()) text << evaluate(result.toSymInt()) << "; ";
    else text << result << "; ";
  }}
  for (const at::Tensor& t : all) {{
    text << t.scalar_type();
    for (int64_t d = 0; d < t.dim(); ++d) text << " " << evaluate(t.sym_size(d)) << ":" << evaluate(t.sym_stride(d));
    text << " +" << evaluate(t.sym_storage_offset()) << "; ";
  }}
  return text.str();
}} catch (const c10::Error& error) {{
  std::cout << "raised: " << error.msg() << '\n';
  return "an error";
}}

int main() {{
{setup}  const at::Device device({device});
  const std::string real = describe(device, other_inputs(device), [](c10::SymInt number) {{ return number; }});
  const auto env = std::make_shared<fake::ShapeEnv>();
  const fake::Mode mode({{.shape_env = env}});
  std::vector<at::Tensor> fakes = inputs(device);
  std::map<std::string, at::Tensor> others;
  for (size_t i = 0; i < fakes.size(); ++i) {{
    const std::string name = "t" + std::to_string(i);
    others[name] = other_inputs(device)[i];
    fakes[i] = mode.from_real(fakes[i], name, std::vector(fakes[i].dim(), fake::Dim::{dim}));
  }}
  const fake::Scope scope(mode);
{making}  const std::string subject = describe(device, fakes, [&](c10::SymInt number) {{
{telling}    const auto value = env->bind(others).value_of(number);
    return value ? value->toSymInt() : number;
  }});
  std::cout << "real:    " << real << "\nsubject: " << subject << '\n';
{verdict}
}}
)";

constexpr std::string_view kAgrees = "  return real == subject || env->bind(others).broken_guard() ? 0 : 1;";

constexpr std::string_view kPinsNoSize =
    R"(  for (const std::string& guard : env->guards()) std::cout << "guard:   " << guard << '\n';
  for (const at::Tensor& t : fakes) {
    for (const c10::SymInt& size : t.sym_sizes()) {
      const fake::ValueRange range = env->range_of(size);
      if (range.lowest > 1 && range.lowest == range.highest) return 1;
    }
  }
  return 0;)";

std::string tensor_lines(const std::vector<TensorSpec>& tensors) {
  std::string text;
  for (size_t i = 0; i < tensors.size(); ++i)
    text += fmt::format("  const at::Tensor t{} = {};\n", i, tensor_expression(tensors, i, kCpp));
  return text;
}

}  // namespace

std::string cpp_repro(const Failure& found, const Schema& schema, const ReproOptions& options) {
  const Failure failure = relative_to_device(found, options.device);
  const Sample& sample = failure.sample;
  std::string unpack;
  std::vector<std::string> inputs;
  std::vector<std::string> leaves;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    unpack += fmt::format("  const at::Tensor {} = all[{}];\n", inputs.emplace_back(fmt::format("t{}", i)), i);
    if (sample.tensors[i].requires_grad) leaves.push_back(inputs.back());
  }
  const std::string backward =
      fmt::format(R"(  std::erase_if(results, [](const at::Tensor& t) {{ return !t.defined() || !t.requires_grad(); }});
  std::vector<at::Tensor> seeds;
  for (const at::Tensor& t : results) seeds.push_back(at::ones(t.sizes(), t.options()));
  results = torch::autograd::grad(results, {{{}}}, seeds, false, false, true);
)",
                  fmt::join(leaves, ", "));
  std::string setup = setting_lines(sample.settings, options.device);
  for (const std::string& library : options.libraries)
    setup += fmt::format("  dlopen({}, RTLD_NOW | RTLD_GLOBAL);\n", quoted(library));
  const bool fake = options.subject == "fake";
  const std::string device = quoted(options.device);
  const std::optional<Kind> kind = failure.verdict.mismatch;
  const bool converts = sample.symbolic || (fake && (sample.converted || sample.has_unbacked_sizes()));
  const auto [making, telling] = unbacked_lines(sample);
  return fmt::format(
      fmt::runtime(kind == Kind::kSchema          ? kSchemaProgram
                   : converts && !sample.backward ? kSymbolicProgram
                                                  : kProgram),
      fmt::arg("includes", fmt::format("{}{}{}", sample.settings.autocast ? "#include <ATen/autocast_mode.h>\n" : "",
                                       options.libraries.empty() ? "" : "#include <dlfcn.h>\n",
                                       fake ? "#include \"fake/mode.h\"\n" : "")),
      fmt::arg("tensors", tensor_lines(sample.tensors)), fmt::arg("unpack", unpack),
      fmt::arg("other_tensors", tensor_lines(sample.resized.empty() ? sample.tensors : sample.resized.front())),
      fmt::arg("stack", stack_expression(sample, schema)), fmt::arg("op", op_expression(sample.op)),
      fmt::arg("calls", call_lines(sample, schema, options)), fmt::arg("dim", sample.symbolic ? "kDynamic" : "kStatic"),
      fmt::arg("making", making), fmt::arg("telling", telling),
      fmt::arg("version", kind == Kind::kVersion ? "    text << (t._version() > 0 ? \" written\" : \"\");\n" : ""),
      fmt::arg("verdict", kind == Kind::kSpecialised ? kPinsNoSize : kAgrees),
      fmt::arg("backward", sample.backward ? backward : ""),
      fmt::arg("inputs", fmt::format("{}", fmt::join(inputs, ", "))), fmt::arg("setup", setup),
      fmt::arg("device", device), fmt::arg("may_write", annotated(sample, schema, &Parameter::written)),
      fmt::arg("may_alias", annotated(sample, schema, &Parameter::aliased)),
      fmt::arg("subject", fake ? fmt::format("  const fakecheck::fake::Mode mode;\n  const fakecheck::fake::Scope "
                                             "scope(mode);\n  const std::string subject = describe(at::Device({}));\n",
                                             device)
                               : "  const std::string subject = describe(at::kMeta);\n"));
}

}  // namespace fakecheck
