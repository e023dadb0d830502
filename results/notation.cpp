#include "results/notation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fakecheck {
namespace {

constexpr size_t kShownElements = 12;

std::string shown(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string shown(Complex number) { return fmt::format("{}{:+}j", number.real(), number.imag()); }

std::string shown(const Extent& extent) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, extent);
}

template <typename Items, typename Show>
std::string joined(const Items& items, std::string_view separator, const Show& show) {
  std::string text;
  for (const auto& item : items) text.append(&item == items.data() ? "" : separator).append(show(item));
  return text;
}

std::string shown(const Value& value, const std::vector<TensorSpec>& tensors) {
  return std::visit(Overloaded{
                        [](None) -> std::string { return "None"; },
                        [](double number) { return shown(number); },
                        [](Complex number) { return shown(number); },
                        [](const std::string& text) { return fmt::format("{:?}", text); },
                        [&](const Values& items) {
                          return "[" + joined(items, ", ", [&](const Value& item) { return shown(item, tensors); }) +
                                 "]";
                        },
                        [&](TensorRef ref) { return ref.index < tensors.size() ? notation(tensors[ref.index]) : "?"; },
                        [](ResultRef ref) { return fmt::format("%{}.{}", ref.call, ref.output); },
                        [](const DeviceName& device) { return device.name; },
                        []<typename T>(T held) {
                          if constexpr (std::is_enum_v<T>) {
                            return std::string(name_of(held));
                          } else {
                            return fmt::format("{}", held);
                          }
                        },
                    },
                    value.variant);
}

std::string shown(const OpCall& call, const std::vector<TensorSpec>& tensors) {
  std::vector<std::string> arguments;
  arguments.reserve(call.args.size() + call.kwargs.size());
  for (const Value& argument : call.args) arguments.push_back(shown(argument, tensors));
  for (const auto& [name, argument] : call.kwargs) arguments.push_back(name + "=" + shown(argument, tensors));
  const std::string_view name = call.op;
  return fmt::format("{}({})", name.substr(name.starts_with("aten::") ? name.find("::") + 2 : 0),
                     fmt::join(arguments, ", "));
}

std::vector<std::string> conditions_of(const Sample& sample) {
  const Settings& settings = sample.settings;
  std::vector<std::string> words;
  if (settings.autocast) words.push_back(fmt::format("autocast to {}", name_of(*settings.autocast)));
  if (settings.default_dtype) words.push_back(fmt::format("default dtype {}", name_of(*settings.default_dtype)));
  if (settings.inference_mode) words.emplace_back("inference mode");
  if (settings.no_grad) words.emplace_back("no_grad");
  if (settings.deterministic) words.emplace_back("deterministic algorithms");
  if (!settings.mkldnn) words.emplace_back("mkldnn off");
  if (!settings.cudnn) words.emplace_back("cuDNN off");
  if (sample.converted) words.emplace_back("converted inputs");
  return words;
}

std::string suffixes(bool conj, bool neg, const std::string& device) {
  return fmt::format("{}{}{}", conj ? " conj" : "", neg ? " neg" : "",
                     device.empty() || device == "cpu" ? "" : " " + device);
}

std::string special(const TensorInfo& tensor) {
  std::string text = tensor.layout == Layout::strided ? "" : fmt::format(" {}", name_of(tensor.layout));
  if (const auto& sparse = tensor.sparse) {
    text += fmt::format("(nnz={} dims={}+{} {}{}{})", shown(sparse->nnz), sparse->sparse_dim, sparse->dense_dim,
                        name_of(sparse->index_dtype),
                        sparse->block.empty() ? "" : fmt::format(" block={}", fmt::join(sparse->block, "x")),
                        sparse->coalesced ? " coalesced" : "");
  }
  if (const auto& quantized = tensor.quantized) {
    text += quantized->scale ? fmt::format(" scale={} zero={}", *quantized->scale, quantized->zero_point.value_or(0))
                             : fmt::format(" {} axis={}", quantized->qscheme, quantized->axis.value_or(0));
  }
  return text;
}

std::string shown(const Output& output, int64_t position, int64_t inputs) {
  const auto* tensor = std::get_if<TensorInfo>(&output);
  if (tensor == nullptr) return shown(std::get<Value>(output), {});
  const std::string text = notation(*tensor);
  const int64_t storage = tensor->storage.value_or(inputs + position);
  if (tensor->is) return fmt::format("{}={}", text, *tensor->is);
  if (storage < inputs) return fmt::format("{}@{}", text, storage);
  return storage == inputs + position ? text : fmt::format("{}@out{}", text, storage - inputs);
}

std::string changes(const Observation& observation) {
  std::string text;
  for (const auto& [input, tensor] : observation.changed)
    text += fmt::format("; tensor {} becomes {}", input, notation(tensor));
  for (const size_t input : observation.bumped) text += fmt::format("; the version of tensor {} rises", input);
  return text;
}

}  // namespace

std::string notation(const TensorSpec& tensor) {
  if (tensor.layout != Layout::strided) {
    return fmt::format("{}[{}] {}({}){}", name_of(tensor.dtype), fmt::join(tensor.sizes, ","), name_of(tensor.layout),
                       joined(tensor.parts, ", ", [](const TensorSpec& part) { return notation(part); }),
                       tensor.coalesced ? " coalesced" : "");
  }
  const std::string sizes = joined(tensor.sizes, ",", [&](const int64_t& size) {
    return fmt::format("{}{}", std::ranges::count(tensor.unbacked, &size - tensor.sizes.data()) > 0 ? "?" : "", size);
  });
  std::string text = fmt::format("{}[{}]{{{}}}", name_of(tensor.dtype), sizes, fmt::join(tensor.strides, ","));
  if (tensor.offset != 0) text += fmt::format("+{}", tensor.offset);
  if (tensor.storage) text += fmt::format("@{}", *tensor.storage);
  text += suffixes(tensor.conj, tensor.neg, tensor.device);
  if (tensor.device == "cpu") text += " cpu";  // a sample names it only where the run may be on another device
  if (tensor.quantization.axis) text += fmt::format(" axis={}", *tensor.quantization.axis);
  if (tensor.view) text += " view";
  if (tensor.requires_grad) text += " grad";
  if (!tensor.data.empty() && tensor.data.size() <= kShownElements) {
    const auto element = Overloaded{[](Complex number) { return shown(number); },
                                    [](auto number) { return fmt::format("{:.3g}", static_cast<double>(number)); }};
    text += "<" + joined(tensor.data, ",", [&](const Number& number) { return std::visit(element, number); }) + ">";
  }
  return text;
}

std::string notation(const TensorInfo& tensor) {
  const auto extent = [](const Extent& item) { return shown(item); };
  std::string text = fmt::format("{}[{}]{{{}}}", name_of(tensor.dtype), joined(tensor.sizes, ",", extent),
                                 joined(tensor.strides, ",", extent));
  if (tensor.offset != Extent(int64_t{0})) text += "+" + shown(tensor.offset);
  return text + special(tensor) + suffixes(tensor.conj, tensor.neg, tensor.device);
}

std::string notation(const Sample& sample) {
  std::vector<std::string> calls;
  for (const OpCall* call : sample.calls()) {
    const std::string target = sample.is_single_call() ? "" : fmt::format("%{} = ", calls.size());
    calls.push_back(target + shown(*call, sample.tensors));
  }
  const std::vector<std::string> conditions = conditions_of(sample);
  return fmt::format("{}{}{}{}", sample.backward ? "backward of " : "", fmt::join(calls, "; "),
                     conditions.empty() ? "" : " with ", fmt::join(conditions, ", "));
}

std::string notation(const Observation& observation, size_t inputs) {
  if (observation.answer == Observation::Answer::kError) return "error: " + observation.text + changes(observation);
  if (observation.answer == Observation::Answer::kRefused) return "refused: " + observation.text;
  if (observation.answer == Observation::Answer::kCrash) return "crash: " + observation.text;
  int64_t position = 0;
  std::string text = joined(observation.outputs, ", ", [&](const Output& output) {
    return shown(output, position++, static_cast<int64_t>(inputs));
  });
  if (observation.outputs.empty()) text = "nothing";
  return text + changes(observation);
}

std::string printable(std::string_view text) {
  std::string safe(text);
  std::ranges::replace_if(safe, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return safe;
}

std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("  {:9} {}\n", label, printable(text));
}

std::string explanation(const Failure& failure, std::string_view label) {
  const size_t inputs = failure.sample.tensors.size();
  const Observation& real = failure.verdict.real;
  const Observation& subject = failure.verdict.subject;
  return labelled(label, notation(failure.sample)) + labelled("real", notation(real, inputs)) +
         labelled("subject", notation(subject, inputs)) +
         (subject.guards.empty() ? "" : labelled("guards", fmt::format("{}", fmt::join(subject.guards, "; ")))) +
         (real.digest == subject.digest || !subject.succeeded()
              ? ""
              : labelled("digests", real.digest + " against " + subject.digest)) +
         (failure.verdict.note.empty() ? "" : labelled("note", failure.verdict.note));
}

}  // namespace fakecheck
