#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "reports/repro.h"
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

std::string literal(const Value& value) {
  return std::visit(Overloaded{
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
                        [](Dtype dtype) { return fmt::format("torch.{}", torch_name_of(dtype)); },
                        [](const DeviceName& /*device*/) -> std::string { return "torch.device(device)"; },
                        [](Layout layout) { return fmt::format("torch.{}", name_of(layout)); },
                        [](Format format) {
                          return fmt::format("torch.{}{}", name_of(format),
                                             format <= Format::preserve ? "_format" : "");
                        },
                        [](const auto& /*none*/) -> std::string { return "None"; },
                    },
                    value.variant);
}

bool is_identifier(std::string_view word) {
  return !word.empty() && word != "from" && word != "lambda" &&
         std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

std::string attribute(const std::string& object, std::string_view name) {
  return is_identifier(name) ? fmt::format("{}.{}", object, name)
                             : fmt::format("getattr({}, {})", object, quoted(name));
}

std::string tensor_expression(const std::vector<TensorSpec>& tensors, size_t index) {
  const TensorSpec& spec = tensors[index];
  if (!spec.parts.empty()) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < spec.parts.size(); ++i) parts.push_back(tensor_expression(spec.parts, i));
    return spec.layout == Layout::sparse_coo
               ? fmt::format("torch.sparse_coo_tensor({}, {}, device=device, is_coalesced={})", fmt::join(parts, ", "),
                             spec.sizes, literal(Value(spec.coalesced)))
               : fmt::format("torch.sparse_compressed_tensor({}, {}, device=device, layout={})", fmt::join(parts, ", "),
                             spec.sizes, literal(Value(spec.layout)));
  }
  const Dtype plain = spec.dtype == Dtype::qi8    ? Dtype::i8
                      : spec.dtype == Dtype::qu8  ? Dtype::u8
                      : spec.dtype == Dtype::qi32 ? Dtype::i32
                                                  : spec.dtype;
  const std::string options = fmt::format("dtype={}, device=device", literal(Value(plain)));
  const int64_t length = shared_storage_bytes(tensors, index) / size_in_bytes(spec.dtype);
  const bool simple = !spec.storage && spec.data.empty() && spec.offset == 0 && length == spec.numel() &&
                      spec.strides == row_major_strides(spec.sizes);
  std::vector<std::string> data;
  for (const Number& number : spec.data) data.push_back(std::visit([](auto held) { return literal(held); }, number));
  data.resize(data.empty() ? 0 : length, "1");
  std::string text = spec.storage   ? fmt::format("t{}", *spec.storage)
                     : data.empty() ? fmt::format("torch.ones({}, {})", simple ? spec.sizes : Shape{length}, options)
                                    : fmt::format("torch.tensor([{}]).to({})", fmt::join(data, ", "), options);
  if (spec.storage && tensors[*spec.storage].conj) text += ".conj()";
  if (spec.storage && tensors[*spec.storage].neg) text += "._neg_view()";
  if (plain != spec.dtype && !spec.storage)
    text = fmt::format("torch._make_per_tensor_quantized_tensor({}, {}, {})", text, literal(spec.quantization.scale),
                       spec.quantization.zero_point);
  if (!simple) text += fmt::format(".as_strided({}, {}, {})", spec.sizes, spec.strides, spec.offset);
  if (spec.conj) text += ".conj()";
  if (spec.neg) text += "._neg_view()";
  return spec.requires_grad ? text + ".requires_grad_()" : text;
}

std::string call_expression(const Sample& sample, bool needs_device) {
  std::vector<std::string> arguments;
  for (const Value& value : sample.args) arguments.push_back(literal(value));
  for (const auto& [name, value] : sample.kwargs) {
    if (needs_device && name == "device") continue;
    arguments.push_back(is_identifier(name)
                            ? name + "=" + literal(value)
                            : fmt::format("**{{{}: {}}}", quoted(std::string_view(name)), literal(value)));
  }
  if (needs_device) arguments.emplace_back("device=device");
  const std::string_view name = sample.op;
  const size_t colons = name.find("::");
  const size_t dot = std::min(name.find('.'), name.size());
  const std::string packet =
      attribute(attribute("torch.ops", name.substr(0, colons)), name.substr(colons + 2, dot - colons - 2));
  return fmt::format("{}({})", attribute(packet, dot < name.size() ? name.substr(dot + 1) : "default"),
                     fmt::join(arguments, ", "));
}

/// What to say of each tensor `t`, to show a mismatch of this kind.
std::string_view facts_for(Kind kind) {
  switch (kind) {
    case Kind::kAlias:
    case Kind::kIdentity:
    case Kind::kSchema:
      return "[\"is\" if t is other else \"shares\" if torch._C._is_alias_of(t, other) else \"-\" for other in "
             "everything]";
    case Kind::kLayout:
      return "(t.layout, t.layout != torch.strided and (t.sparse_dim(), t._nnz(), t.is_sparse and t.is_coalesced()))";
    case Kind::kStrides:
    case Kind::kOffset:
    case Kind::kInputMetadata:
    case Kind::kCache:
      return "(t.dtype, t.shape, t.layout == torch.strided and (t.stride(), t.storage_offset()), t.is_conj(), "
             "t.is_neg())";
    case Kind::kConj:
    case Kind::kNeg:
      return "(t.is_conj(), t.is_neg())";
    case Kind::kDevice:
      return "t.device";
    default:
      return "(t.dtype, t.shape)";
  }
}

std::string preamble(const ReproOptions& options) {
  std::string text = "import torch\n";
  if (options.subject == "python") text += "from torch._subclasses.fake_tensor import FakeTensorMode\n";
  text += "from torch.utils._pytree import tree_leaves\n";
  for (const std::string& library : options.libraries)
    text += fmt::format("torch.ops.load_library({})\n", quoted(std::string_view(library)));
  for (const std::string& module : options.imports) {
    text +=
        fmt::format(fmt::runtime(module.ends_with(".py") ? "__import__(\"runpy\").run_path({})\n" : "__import__({})\n"),
                    quoted(std::string_view(module)));
  }
  return text;
}

}  // namespace

std::string python_repro(const Failure& failure, const Schema& schema, const ReproOptions& options) {
  const Sample& sample = failure.sample;
  const Kind kind = failure.verdict.mismatch.value_or(Kind::kStrides);
  std::string body;
  std::vector<std::string> inputs;
  std::vector<std::string> leaves;
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    body +=
        fmt::format("    {} = {}\n", inputs.emplace_back(fmt::format("t{}", i)), tensor_expression(sample.tensors, i));
    if (sample.tensors[i].requires_grad) leaves.push_back(inputs.back());
  }
  const bool needs_device =
      sample.tensors.empty() && schema.find("device") != nullptr && schema.find("device")->keyword_only;
  body += fmt::format("    try:\n        results = tree_leaves({})\n", call_expression(sample, needs_device));
  if (sample.backward) {
    body +=
        "        results = [r for r in results if getattr(r, \"requires_grad\", False)]\n"
        "        seeds = [torch.ones(r.shape, dtype=r.dtype, device=device) for r in results]\n" +
        fmt::format("        results = list(torch.autograd.grad(results, [{}], seeds, allow_unused=True))\n",
                    fmt::join(leaves, ", "));
  }
  body +=
      "    except Exception as error:\n        print(\"raised:\", str(error).partition(\"\\n\")[0])\n        return "
      "\"an error\"\n";
  const std::string_view facts = facts_for(kind);
  const bool with_inputs =
      facts.find("everything") != std::string_view::npos || kind == Kind::kInputMetadata || kind == Kind::kCache;
  if (with_inputs) body += fmt::format("    everything = [{}] + results\n", fmt::join(inputs, ", "));
  body += fmt::format("    return [{} if isinstance(t, torch.Tensor) else t for t in {}]\n", facts,
                      kind == Kind::kInputMetadata || kind == Kind::kCache ? "everything" : "results");

  const std::string device = quoted(std::string_view(options.device));
  const bool fake = options.subject == "python";
  std::string ending = fmt::format("real = describe({})\n", device);
  if (!fake) {
    ending += "meta = describe(\"meta\")\n";
  } else if (kind == Kind::kCache) {
    ending = fmt::format(
        "with FakeTensorMode(allow_fallback_kernels=False):\n    first, cached = describe({0}), describe({0})\n",
        device);
  } else {
    ending += fmt::format("with FakeTensorMode(allow_fallback_kernels=False):\n    fake = describe({})\n", device);
  }
  const auto [left, right] =
      kind == Kind::kCache ? std::pair("first", "cached") : std::pair("real", fake ? "fake" : "meta");
  return fmt::format(
      "{0}\n\ndef describe(device):\n{1}\n\n{2}print(\"{3}:\", {3})\nprint(\"{4}:\", {4})\nassert {3} == {4}\n",
      preamble(options), body, ending, left, right);
}

}  // namespace fakecheck
