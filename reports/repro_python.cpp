#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "reports/repro.h"
#include "reports/repro_devices.h"
#include "reports/repro_tensors.h"
#include "samples/codec.h"

namespace fakecheck {
namespace {

/// A JSON string is a Python string too.
std::string quoted(std::string_view text) { return dump(Json(text)); }

std::string literal(double number) {
  return std::isfinite(number) ? dump(Json(number)) : fmt::format("float(\"{}\")", number);
}
std::string literal(Complex number) {
  return fmt::format("complex({}, {})", literal(number.real()), literal(number.imag()));
}
std::string literal(int64_t number) { return std::to_string(number); }

std::string device_expression(std::string_view name) { return name.empty() ? "device" : quoted(name); }

std::string literal(const Value& value) {
  return std::visit(
      Overloaded{
          [](bool flag) -> std::string { return flag ? "True" : "False"; },
          [](int64_t number) { return literal(number); },
          [](uint64_t number) { return std::to_string(number); },
          [](double number) { return literal(number); },
          [](Complex number) { return literal(number); },
          [](const std::string& text) { return quoted(std::string_view(text)); },
          [](const Values& items) {
            std::vector<std::string> texts;
            for (const Value& item : items) texts.push_back(literal(item));
            return fmt::format("[{}]", fmt::join(texts, ", "));
          },
          [](TensorRef ref) { return fmt::format("t{}", ref.index); },
          [](ResultRef ref) { return fmt::format("r{}[{}]", ref.call, ref.output); },
          [](Dtype dtype) { return fmt::format("torch.{}", torch_name_of(dtype)); },
          [](const DeviceName& device) { return fmt::format("torch.device({})", device_expression(device.name)); },
          [](Layout layout) { return fmt::format("torch.{}", name_of(layout)); },
          [](Format format) {
            return fmt::format("torch.{}{}", name_of(format), format <= Format::preserve ? "_format" : "");
          },
          [](const auto& /*none*/) -> std::string { return "None"; },
      },
      value.variant);
}

bool is_identifier(std::string_view word) {
  // clang-format off
  constexpr std::array kReserved{
      "False", "None", "True", "__debug__", "and", "as", "assert", "async", "await", "break", "class", "continue", "def",
      "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is", "lambda",
      "nonlocal", "not", "or", "pass", "raise", "return", "try", "while", "with", "yield"};
  // clang-format on
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
         std::ranges::count(kReserved, word) == 0 &&
         std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

std::string attribute(const std::string& object, std::string_view name) {
  return is_identifier(name) ? fmt::format("{}.{}", object, name)
                             : fmt::format("getattr({}, {})", object, quoted(name));
}

std::string empty_quantized(const TensorSpec& spec) {
  const auto& [scale, zero_point, axis] = spec.quantization;
  const std::string options =
      fmt::format("dtype={}, device={}", literal(Value(spec.dtype)), device_expression(spec.device));
  if (!axis)
    return fmt::format("torch._empty_affine_quantized([0], scale={}, zero_point={}, {})", literal(scale), zero_point,
                       options);
  return fmt::format(
      "torch._empty_per_channel_affine_quantized({0}, scales=torch.full([{1}], {2}, dtype=torch.float64), "
      "zero_points=torch.full([{1}], {3}), axis={4}, {5})",
      spec.sizes, spec.sizes.at(*axis), literal(scale), zero_point, *axis, options);
}

std::string filled(const TensorSpec& spec) {
  const std::string options =
      fmt::format("dtype={}, device={}", literal(Value(spec.dtype)), device_expression(spec.device));
  std::vector<std::string> data;
  for (const Number& number : spec.data) data.push_back(std::visit([](auto held) { return literal(held); }, number));
  if (data.empty()) return fmt::format("torch.ones({}, {})", spec.sizes, options);
  if (data.size() == 1) return fmt::format("torch.full({}, {}).to({})", spec.sizes, data.front(), options);
  return fmt::format("torch.tensor([{}]).to({})", fmt::join(data, ", "), options);
}

std::string sparse(const TensorSpec& spec, const std::string& parts) {
  if (spec.layout == Layout::sparse_coo)
    return fmt::format("torch.sparse_coo_tensor({}, {}, device=device, is_coalesced={})", parts, spec.sizes,
                       literal(Value(spec.coalesced)));
  return fmt::format("torch.sparse_compressed_tensor({}, {}, device=device, layout={})", parts, spec.sizes,
                     literal(Value(spec.layout)));
}

std::string quantized(const std::string& integers, const TensorSpec& spec) {
  return fmt::format("torch._make_per_tensor_quantized_tensor({}, {}, {})", integers, literal(spec.quantization.scale),
                     spec.quantization.zero_point);
}

constexpr Spelling kPython{.sizes = [](const Shape& numbers) { return fmt::format("{}", numbers); },
                           .filled = filled,
                           .sparse = sparse,
                           .empty_quantized = empty_quantized,
                           .quantized = quantized,
                           .storage_method = "untyped_storage"};

std::string op_expression(std::string_view name) {
  const size_t colons = name.find("::");
  const size_t dot = std::min(name.find('.'), name.size());
  const std::string packet =
      attribute(attribute("torch.ops", name.substr(0, colons)), name.substr(colons + 2, dot - colons - 2));
  return attribute(packet, dot < name.size() ? name.substr(dot + 1) : "default");
}

std::string call_expression(const OpCall& call, const Schema& schema) {
  const Parameter* device = schema.find("device");
  const bool needs_device =
      !takes_tensor(call, schema) && device != nullptr && device->keyword_only &&
      std::ranges::none_of(call.kwargs, [](const auto& named) { return named.second.template is<DeviceName>(); });
  std::vector<std::string> arguments;
  for (const Value& value : call.args) arguments.push_back(literal(value));
  for (const auto& [name, value] : call.kwargs) {
    if (needs_device && name == "device") continue;
    arguments.push_back(is_identifier(name)
                            ? name + "=" + literal(value)
                            : fmt::format("**{{{}: {}}}", quoted(std::string_view(name)), literal(value)));
  }
  if (needs_device) arguments.emplace_back("device=device");
  return fmt::format("{}({})", op_expression(call.op), fmt::join(arguments, ", "));
}

/// What to say of each tensor `t`, to show a mismatch of this kind.
std::string facts_for(Kind kind, const ReproOptions& options) {
  const std::string geometry = options.exact_strides
                                   ? "(t.stride(), t.storage_offset())"
                                   : "t.numel() and ([s if n > 1 else \"any\" for n, s in zip(t.shape, t.stride())], "
                                     "t.storage_offset())";
  std::string aliases = R"(["is" if t is u else "shares" if torch._C._is_alias_of(t, u) else "-" for u in tensors])";
  switch (kind) {
    case Kind::kAlias:
    case Kind::kIdentity:
      return aliases;
    case Kind::kLayout:
      return "(t.layout, t.layout != torch.strided and (t.sparse_dim(), t._nnz(), t.is_sparse and t.is_coalesced()))";
    case Kind::kStrides:
    case Kind::kOffset:
      return fmt::format("(t.shape, t.layout == torch.strided and {})", geometry);
    case Kind::kInputMetadata:
      return fmt::format("(t.dtype, t.shape, t.layout == torch.strided and {}, t.is_conj(), t.is_neg())", geometry);
    case Kind::kCache:
      return fmt::format("(t.dtype, t.shape, t.layout == torch.strided and {}, t.is_conj(), t.is_neg(), {})", geometry,
                         aliases);
    case Kind::kConj:
    case Kind::kNeg:
      return "(t.is_conj(), t.is_neg())";
    case Kind::kQuantization:
      return "t.is_quantized and (t.qscheme(), (t.q_scale(), t.q_zero_point()) "
             "if t.qscheme() == torch.per_tensor_affine else t.q_per_channel_axis())";
    case Kind::kVersion:
      return "t._version > 0";
    case Kind::kDevice:
      return "t.device";
    case Kind::kDtype:
      return "t.dtype";
    case Kind::kRank:
      return "t.dim()";
    default:
      return "(t.dtype, t.shape)";
  }
}

std::string extensions(const ReproOptions& options) {
  std::string text;
  for (const std::string& library : options.libraries)
    text += fmt::format("torch.ops.load_library({})\n", quoted(std::string_view(library)));
  for (const std::string& module : options.imports) {
    // The result holds the module's globals, without which its ops would be unregistered.
    text += fmt::format(
        fmt::runtime(module.ends_with(".py") ? "{1} = __import__(\"runpy\").run_path({0})\n" : "__import__({0})\n"),
        quoted(std::string_view(module)), fmt::format("module{}", &module - options.imports.data()));
  }
  return text;
}

std::string tensor_lines(const Sample& sample, std::string_view indent) {
  std::string text;
  for (size_t i = 0; i < sample.tensors.size(); ++i)
    text += fmt::format("{}t{} = {}\n", indent, i, tensor_expression(sample.tensors, i, kPython));
  return text;
}

/// `t0, t2` for the tensors that `wanted` picks.
std::string tensor_names(const Sample& sample, bool (*wanted)(const TensorSpec&)) {
  std::vector<std::string> names;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    if (wanted(sample.tensors[i])) names.push_back(fmt::format("t{}", i));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string all_names(const Sample& sample) {
  return tensor_names(sample, [](const TensorSpec& /*spec*/) { return true; });
}

/// PyTorch's own check raises on a kernel that breaks its schema's word.
std::string schema_repro(const Sample& sample, const Schema& schema, const ReproOptions& options) {
  return fmt::format(
      "import torch\nfrom torch._subclasses.schema_check_mode import SchemaCheckMode\n{}\ndevice = {}\n{}"
      "with SchemaCheckMode():\n    {}\n",
      extensions(options), quoted(std::string_view(options.device)), tensor_lines(sample, ""),
      call_expression(sample, schema));
}

bool has_symbol(const Output& output) {
  const auto* tensor = std::get_if<TensorInfo>(&output);
  return tensor != nullptr && std::ranges::any_of(tensor->sizes, [](const Extent& size) {
           return std::holds_alternative<std::string>(size);
         });
}

/// The settings that hold for the whole program.
std::string setting_lines(const Settings& settings) {
  std::string text;
  if (settings.default_dtype)
    text += fmt::format("torch.set_default_dtype({})\n", literal(Value(*settings.default_dtype)));
  if (settings.deterministic) text += "torch.use_deterministic_algorithms(True)\n";
  if (!settings.mkldnn) text += "torch.backends.mkldnn.enabled = False\n";
  if (!settings.cudnn) text += "torch.backends.cudnn.enabled = False\n";
  return text;
}

/// `lines` under the settings that hold for a block.
std::vector<std::string> under(const Settings& settings, const std::string& device, std::vector<std::string> lines) {
  std::vector<std::string> managers;
  if (settings.inference_mode) managers.emplace_back("torch.inference_mode()");
  if (settings.no_grad) managers.emplace_back("torch.no_grad()");
  if (settings.autocast) {
    const std::string_view type = std::string_view(device).substr(0, device.find(':'));
    managers.push_back(fmt::format("torch.autocast({}, {})", quoted(type), literal(Value(*settings.autocast))));
  }
  if (managers.empty()) return lines;
  for (std::string& line : lines) line.insert(0, "    ");
  lines.insert(lines.begin(), fmt::format("with {}:", fmt::join(managers, ", ")));
  return lines;
}

std::vector<std::string> forward_lines(const Sample& sample, const Schema& schema, const ReproOptions& options,
                                       bool flatten) {
  if (sample.is_single_call())
    return {fmt::format(fmt::runtime(flatten ? "results = tree_leaves({})" : "results = [{}]"),
                        call_expression(sample, schema))};
  std::vector<std::string> lines;
  std::vector<std::string> names;
  for (const OpCall* call : sample.calls()) {
    names.push_back(fmt::format("r{}", names.size()));
    lines.push_back(
        fmt::format("{} = tree_leaves({})", names.back(), call_expression(*call, options.schemas->at(call->op))));
  }
  lines.push_back(fmt::format("results = {}", fmt::join(names, " + ")));
  return lines;
}

/// The statements that set `results`.
std::string call_lines(const Failure& failure, const Schema& schema, const ReproOptions& options, bool flatten) {
  const Sample& sample = failure.sample;
  std::vector<std::string> lines = forward_lines(sample, schema, options, flatten);
  if (sample.backward) {
    lines.emplace_back(R"(results = [r for r in results if getattr(r, "requires_grad", False)])");
    lines.emplace_back("seeds = [torch.ones(r.shape, dtype=r.dtype, device=device) for r in results]");
    lines.push_back(fmt::format("results = list(torch.autograd.grad(results, [{}], seeds, allow_unused=True))",
                                tensor_names(sample, [](const TensorSpec& spec) { return spec.requires_grad; })));
  }
  lines = under(sample.settings, options.device, std::move(lines));
  const Verdict& verdict = failure.verdict;
  const bool raises = !sample.resized.empty() || !verdict.real.succeeded() || !verdict.subject.succeeded() ||
                      !std::ranges::all_of(verdict.subject.cached, &Observation::succeeded);
  if (!raises) return fmt::format("    {}\n", fmt::join(lines, "\n    "));
  return fmt::format(R"(    try:
        {}
    except Exception as error:
        print("raised:", str(error).partition("\n")[0])
        return "an error"
)",
                     fmt::join(lines, "\n        "));
}

/// A function that makes the tensors.
std::string inputs_function(std::string_view name, Sample sample, const std::vector<TensorSpec>& tensors) {
  sample.tensors = tensors;
  return fmt::format("def {}(device):\n{}    return [{}]\n\n", name, tensor_lines(sample, "    "), all_names(sample));
}

constexpr std::string_view kSymbolicMode = R"(env = ShapeEnv(duck_shape=False)
mode = FakeTensorMode(allow_fallback_kernels=False, shape_env=env)
fakes = [mode.from_tensor(t.detach().requires_grad_(t.requires_grad)) for t in inputs({0})]
)";

constexpr std::string_view kEvaluator = R"(
def at_other_sizes(x):
    if torch.is_tensor(x):
        sizes, strides = ([at_other_sizes(n) for n in numbers] for numbers in (x.shape, x.stride()))
        return torch.empty(2**40, dtype=x.dtype).as_strided(sizes, strides, at_other_sizes(x.storage_offset()))
    return int(x.node.expr.xreplace(values)) if isinstance(x, torch.SymInt) else x

)";

constexpr std::string_view kAtOtherSizes = R"(values = env.bind_symbols(fakes, other_inputs({0}))
real = describe({0}, *other_inputs({0}))
with mode, enable_python_dispatcher():
    fake = describe({0}, *fakes, evaluated=at_other_sizes)
assert all(guard.expr.xreplace(values) for guard in env.guards), "the guards reject the other inputs"
)";

constexpr std::string_view kAtOwnSizes = R"(real = describe({0}, *inputs({0}))
with mode, enable_python_dispatcher():
    fake = describe({0}, *fakes)
)";

constexpr std::string_view kConverted = R"(real = describe({0}, *inputs({0}))
mode = FakeTensorMode(allow_fallback_kernels=False)
reals = inputs({0})
fakes = [mode.from_tensor(t) for t in reals]
with mode:
{1}    fake = describe({0}, *fakes)
)";

constexpr std::string_view kUnbacked = R"(real = describe({0}, *inputs({0}))
env = ShapeEnv()
mode = FakeTensorMode(allow_fallback_kernels=False, shape_env=env)
fakes = [mode.from_tensor(t, static_shapes=True) for t in inputs({0})]
with mode, enable_python_dispatcher():
    unbacked = {{n: torch.ones(2**31).nonzero().size(0) for n in {1}}}
    values = {{symbol.node.expr: n for n, symbol in unbacked.items()}}
{2}    fake = describe({0}, *fakes, evaluated=at_other_sizes)
)";

constexpr std::string_view kSpecialised = R"(with mode, enable_python_dispatcher():
    describe({0}, *fakes)
print("guards:", [guard.expr for guard in env.guards])
pinned = [n for t in fakes for n in t.shape if isinstance(n, torch.SymInt) and n.node.expr.is_Integer]
assert not pinned, f"sizes are pinned to {{pinned}}"
)";

/// The statements that set `real` and `fake`, for a sample whose real tensors are converted.
std::string converted_answers(const Sample& sample, std::string_view device) {
  std::string constants;
  for (const size_t i : sample.constants)
    constants += fmt::format("    fakes[{0}] = torch.ops.aten.lift_fresh(reals[{0}])\n", i);
  return inputs_function("inputs", sample, sample.tensors) + fmt::format(kConverted, quoted(device), constants);
}

/// The same for one with unbacked sizes.
std::string unbacked_answers(const Sample& sample, std::string_view device) {
  std::set<int64_t> values;
  std::string lines;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    const TensorSpec& tensor = sample.tensors[i];
    std::vector<std::string> sizes;
    for (const int64_t size : tensor.sizes) sizes.push_back(literal(size));
    for (const int64_t d : tensor.unbacked)
      sizes[d] = fmt::format("unbacked[{}]", *values.insert(tensor.sizes[d]).first);
    if (!tensor.unbacked.empty())
      lines += fmt::format("    fakes[{0}] = fakes[{0}].new_empty([{1}])\n", i, fmt::join(sizes, ", "));
  }
  return inputs_function("inputs", sample, sample.tensors) + std::string(kEvaluator.substr(1)) +
         fmt::format(kUnbacked, quoted(device), Shape(values.begin(), values.end()), lines);
}

/// The statements that set `real` and `fake`, for a symbolic sample.
std::string symbolic_answers(const Sample& sample, std::string_view device) {
  const bool resized = !sample.resized.empty();
  return inputs_function("inputs", sample, sample.tensors) +
         (resized ? inputs_function("other_inputs", sample, sample.resized.front()) : "") +
         fmt::format(kSymbolicMode, quoted(device)) + std::string(resized ? kEvaluator : "") +
         fmt::format(fmt::runtime(resized ? kAtOtherSizes : kAtOwnSizes), quoted(device));
}

}  // namespace

PythonCall python_call(const Sample& sample, const ReproOptions& options) {
  const Failure call = relative_to_device({sample}, options.device);
  return {extensions(options),
          setting_lines(sample.settings) + "\n" + inputs_function("inputs", call.sample, call.sample.tensors),
          call_lines(call, options.schemas->at(sample.op), options, /*flatten=*/true), op_expression(sample.op)};
}

std::string python_repro(const Failure& found, const Schema& schema, const ReproOptions& options) {
  const Failure failure = relative_to_device(found, options.device);
  const Sample& sample = failure.sample;
  const Kind kind = failure.verdict.mismatch.value_or(Kind::kStrides);
  if (kind == Kind::kSchema) return schema_repro(sample, schema, options);
  const bool fake = options.subject == "python" || options.subject == "python-cpp";
  const bool unbacked = fake && sample.has_unbacked_sizes();
  const bool symbols =
      sample.symbolic || unbacked || (fake && std::ranges::any_of(failure.verdict.subject.outputs, has_symbol));
  const bool evaluates = !sample.resized.empty() || unbacked;
  // FakeTensorMode can't make a compressed tensor, but it can convert one.
  const bool compressed =
      std::ranges::any_of(sample.tensors, [](const TensorSpec& spec) { return spec.parts.size() == 3; });
  const bool needs_reals = (options.subject == "python" && compressed) || sample.converted || !sample.constants.empty();
  const bool converts = sample.symbolic || unbacked || (fake && needs_reals && kind != Kind::kCache);
  const bool flatten = schema.returns.size() != 1 || schema.returns.front().list || !sample.is_single_call();
  const bool shows_inputs = kind == Kind::kInputMetadata || kind == Kind::kCache || kind == Kind::kVersion;

  std::string text = "import torch\n";
  if (sample.symbolic || unbacked) text += "from torch._dispatch.python import enable_python_dispatcher\n";
  if (fake)
    text += fmt::format("from torch._subclasses.fake_tensor import {}FakeTensorMode\n",
                        options.subject == "python-cpp" ? "CppFakeTensorMode as " : "");
  if (symbols) text += "from torch.fx.experimental.symbolic_shapes import ShapeEnv\n";
  if (flatten) text += "from torch.utils._pytree import tree_leaves\n";
  text += extensions(options) + setting_lines(sample.settings) + "\ndef describe(device";
  if (converts && !sample.tensors.empty()) text += ", " + all_names(sample);
  if (evaluates) text += ", evaluated=lambda x: x";
  text += "):\n" + (converts ? "" : tensor_lines(sample, "    ")) + call_lines(failure, schema, options, flatten);
  if (shows_inputs || kind == Kind::kAlias || kind == Kind::kIdentity) {
    text += fmt::format("    tensors = [t for t in [{}] + results if torch.is_tensor(t)]\n", all_names(sample));
  }
  std::string shown = shows_inputs ? "tensors" : "results";
  if (evaluates && kind != Kind::kAlias && kind != Kind::kIdentity) shown = "map(evaluated, " + shown + ")";
  text += fmt::format("    return [{} if torch.is_tensor(t) else t for t in {}]\n\n", facts_for(kind, options), shown);

  if (kind == Kind::kSpecialised) {
    const std::string device = quoted(std::string_view(options.device));
    return text + inputs_function("inputs", sample, sample.tensors) + fmt::format(kSymbolicMode, device) +
           fmt::format(kSpecialised, device);
  }
  const std::string describe = fmt::format("describe({})", quoted(std::string_view(options.device)));
  const std::string in_mode = fmt::format("with FakeTensorMode(allow_fallback_kernels=False{}):\n    ",
                                          symbols ? ", shape_env=ShapeEnv()" : "");
  const auto [left, right] =
      kind == Kind::kCache ? std::pair("first", "cached") : std::pair("real", fake ? "fake" : "meta");
  text += sample.symbolic        ? symbolic_answers(sample, options.device)
          : unbacked             ? unbacked_answers(sample, options.device)
          : converts             ? converted_answers(sample, options.device)
          : kind == Kind::kCache ? fmt::format("{0}first, cached = {1}, {1}\n", in_mode, describe)
          : fake                 ? fmt::format("real = {1}\n{0}fake = {1}\n", in_mode, describe)
                                 : fmt::format("real, meta = {}, describe(\"meta\")\n", describe);
  return text + fmt::format("print(\"{0}:\", {0})\nprint(\"{1}:\", {1})\nassert {0} == {1}\n", left, right);
}

}  // namespace fakecheck
