#include "harness/propagation.h"

#include <fmt/format.h>

#include <chrono>

#include "fake/inspect.h"
#include "fake/trace/propagate.h"
#include "harness/judge/compare.h"
#include "harness/programs.h"
#include "harness/torch/convert.h"
#include "results/notation.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

Output output_of(const fake::Meta& meta) {
  const auto* tensor = std::get_if<fake::TensorMeta>(&meta);
  return tensor != nullptr ? Output(info_of(*tensor))
                           : Output(from_ivalue(std::get<c10::IValue>(meta), *c10::AnyType::get()));
}

/// The archive records no lazy bits, and a symbol on either side agrees with anything on the other.
bool agrees(const Output& stored, Output ours) {
  if (auto* tensor = std::get_if<TensorInfo>(&ours)) tensor->conj = tensor->neg = false;
  const auto differ = [&](const Output& a, const Output& b) {
    return compare({}, {.outputs = {a}}, {.outputs = {b}}, {}, {.dependent = true}).has_value();
  };
  return !differ(stored, ours) || !differ(ours, stored);
}

void compare_with_archive(const Exported& source, const fake::Graph& graph, const fake::Propagation& result,
                          Propagated& report) {
  for (size_t node = 0; node < source.calls.size(); ++node) {
    const std::vector<fake::Meta>& outputs = result.nodes[node].outputs;
    bool compared = false;
    for (size_t i = 0; i < std::min(outputs.size(), source.calls[node].stored.size()); ++i) {
      const std::optional<Output>& stored = source.calls[node].stored[i];
      const Output ours = output_of(outputs[i]);
      // Export gives an empty tensor for some results that the kernel leaves undefined.
      if (!stored || ours == Output(Value())) continue;
      compared = true;
      if (agrees(*stored, ours)) continue;
      report.difference = fmt::format("{}: output {} is {}, but the archive has {}", graph.call_text(node), i,
                                      notation({.outputs = {ours}}, 0), notation({.outputs = {*stored}}, 0));
      return;
    }
    if (compared) ++report.compared;
  }
  report.difference.emplace();
}

/// Dimensions that the archive knows to be equal become dynamic together, as one symbol.
void add_dynamic(const Exported& source, const PropagationRequest& request, fake::PropagateOptions& options) {
  const auto& symbols = source.input_symbols;
  for (const auto& [input, dim] : request.dynamic) {
    options.dynamic.emplace_back(input, dim);
    if (input >= symbols.size() || dim >= std::ssize(symbols[input]) || symbols[input][dim].empty()) continue;
    auto& group = options.equal.emplace_back();
    for (size_t other = 0; other < symbols.size(); ++other) {
      for (int64_t d = 0; d < std::ssize(symbols[other]); ++d) {
        if (symbols[other][d] == symbols[input][dim]) group.emplace_back(other, d);
      }
    }
  }
}

fake::Graph graph_with_blocks(const Exported& source) {
  fake::Graph graph = graph_of(source.program);
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    graph.inputs[i].requires_grad = source.program.tensors[i].requires_grad;
    graph.inputs[i].is_weight = source.input_symbols.empty() ? graph.inputs[i].requires_grad : i >= source.user_inputs;
  }
  for (size_t i = 0; i < source.calls.size(); ++i) {
    const ExportedCall& call = source.calls[i];
    fake::Node& node = graph.nodes[i];
    node.name = call.name;
    node.grad_mode = call.blocks.grad_mode;
    for (const auto& [device, dtype, enabled] : call.blocks.autocasts)
      node.autocasts.push_back(
          {to_device(device).type(), dtype ? std::optional(to_torch(*dtype)) : std::nullopt, enabled});
  }
  return graph;
}

std::optional<fake::Optimizer> optimizer_named(const std::string& name) {
  using enum fake::Optimizer;
  if (name.empty()) return std::nullopt;
  return name == "sgd" ? kSgd : name == "momentum" ? kMomentum : kAdamW;
}

void add_details(const fake::Graph& graph, const fake::Propagation& result, Propagated& report) {
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    report.inputs.push_back(graph.inputs[i].name + ": " + result.inputs[i].str());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const fake::NodeResult& node = result.nodes[i];
    PropagatedNode& entry = report.nodes.emplace_back(
        PropagatedNode{graph.call_text(i), static_cast<PropagatedNode::Status>(node.status), {}, node.reason});
    for (const fake::Meta& output : node.outputs) entry.outputs.push_back(describe(output));
    for (const auto& [ref, meta] : node.inputs) entry.inputs.push_back(graph.name_of(ref) + ": " + describe(meta));
  }
  report.peak_bytes = result.peak_bytes;
  report.peak_is_complete = result.peak_is_complete;
  report.memory = result.memory.str();
  if (!result.shape_env) return;
  report.guards = result.shape_env->guards();
  for (const size_t node : result.guard_nodes) {
    const std::string& name = graph.nodes[node].name;
    report.guard_nodes.push_back(fmt::format("%{}, {}", name.empty() ? std::to_string(node) : name,
                                             c10::toString(graph.nodes[node].op.operator_name())));
  }
  report.assertions = result.shape_env->assertions();
}

void add_counts(const fake::Propagation& result, Propagated& report) {
  report.answered += static_cast<int64_t>(result.answered);
  const auto& [rule, composite, meta, constant, fallback] = result.calls;
  for (const auto& [name, count] : {std::pair("rule", rule), std::pair("composite", composite), std::pair("meta", meta),
                                    std::pair("constant", constant), std::pair("fallback", fallback)})
    report.calls[name] += count;
}

}  // namespace

Propagated propagate(const Exported& source, const PropagationRequest& request) try {
  fake::Graph graph = graph_with_blocks(source);
  fake::PropagateOptions options{.gpu = to_gpu(request.gpu), .training = optimizer_named(request.training)};
  options.has_symbols = source.has_blocks;
  add_dynamic(source, request, options);
  if (!request.device.empty()) options.device = to_device(request.device);

  // What the archive stored says nothing about another device, or other sizes.
  const auto is_moved = [&](const fake::GraphInput& input) {
    return input.meta.device.is_meta() || !options.device->is_cpu();
  };
  const bool compares =
      !source.calls.empty() && !source.resized && (!options.device || std::ranges::none_of(graph.inputs, is_moved));
  // An archive doesn't say whether it was exported under no_grad. Where that matters, its metadata tells.
  const bool may_have_grad =
      !source.calls.empty() && std::ranges::any_of(graph.inputs, &fake::GraphInput::requires_grad);
  options.grad_mode = may_have_grad && !compares;

  Propagated report;
  const fake::Propagator propagator(graph);
  const auto start = std::chrono::steady_clock::now();
  fake::Propagation first = propagator(options);
  const auto agreeing = [&](const fake::Propagation& result) {
    Propagated trial;
    compare_with_archive(source, graph, result, trial);
    return trial.compared;
  };
  if (may_have_grad && compares && agreeing(first) < std::ssize(graph.nodes)) {
    options.grad_mode = true;
    fake::Propagation other = propagator(options);
    options.grad_mode = agreeing(other) > agreeing(first);
    if (options.grad_mode) first = std::move(other);
  }
  add_counts(first, report);
  options.details = false;
  for (int64_t round = 1; round < request.rounds; ++round) add_counts(propagator(options), report);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  for (size_t i = 0; i < graph.nodes.size(); ++i) graph.nodes[i].outputs = first.nodes[i].outputs;
  add_details(graph, first, report);
  for (size_t i = 0; i < source.calls.size(); ++i) {
    if (source.calls[i].makes_stored && report.nodes[i].status == PropagatedNode::Status::kAnswered)
      report.nodes[i].status = PropagatedNode::Status::kStoredResult;
    if (source.calls[i].unknown.empty()) continue;
    report.nodes[i].status = PropagatedNode::Status::kStored;
    report.nodes[i].reason = source.calls[i].unknown;
  }
  if (compares) compare_with_archive(source, graph, first, report);
  return report;
} catch (const c10::Error& error) {
  if (fake::inspect::is_out_of_memory(error)) throw std::bad_alloc();
  throw BadInput(error.what_without_backtrace());
}

}  // namespace fakecheck
