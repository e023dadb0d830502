#include "fake/trace/propagate.h"

#include <ATen/ThreadLocalState.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/ScopeExit.h>

#include <set>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/plan.h"
#include "fake/inspect.h"
#include "fake/symbolic/env.h"
#include "fake/tensor/ledger.h"
#include "fake/tensor/state.h"
#include "fake/tensor/symbolic_inputs.h"
#include "fake/tensor/tensor.h"
#include "fake/trace/frame.h"
#include "fake/trace/training.h"

namespace fakecheck::fake {
namespace {

using c10::IValue;
using Status = NodeResult::Status;
using LastUses = std::vector<c10::SmallVector<Ref, 2>>;

c10::SymDimVector hints_of(c10::SymIntArrayRef numbers) {
  c10::SymDimVector hints;
  for (const c10::SymInt& number : numbers) hints.emplace_back(hint_of(number).value_or(0));
  return hints;
}

bool is_movable(c10::Device device) { return device.is_cpu() || device.is_meta(); }

at::Tensor fake_input(const GraphInput& input, const std::vector<IValue>& earlier, std::optional<c10::Device> device,
                      const Mode& mode) {
  const TensorMeta& meta = input.meta;
  if (meta.layout != at::kStrided || c10::isQIntType(meta.dtype)) {
    TORCH_CHECK(input.value.defined(), "the input `", input.name,
                "` is sparse or quantized, and the graph has no example of it");
    return mode.from_real(input.value);
  }
  const bool moves = device && is_movable(meta.device);
  if (input.role == GraphInput::Role::kConstant && input.value.defined() && !moves)
    return constant_from(input.value, mode.state());
  c10::Storage storage = input.shares ? earlier.at(*input.shares).toTensor().storage()
                                      : make_storage(mode.state(), moves ? *device : meta.device, input.storage_bytes);
  const Geometry given{meta.sizes, meta.strides, meta.offset};
  at::Tensor fake = is_static(given)
                        ? make_tensor(std::move(storage), meta.dtype, given)
                        : make_tensor(std::move(storage), meta.dtype,
                                      {hints_of(meta.sizes), hints_of(meta.strides), hint_of(meta.offset).value_or(0)});
  if (meta.conj) fake._set_conj(true);
  if (meta.neg) fake._set_neg(true);
  return fake;
}

void add_symbols(const Graph& graph, const PropagateOptions& options, const std::vector<IValue>& inputs,
                 ShapeEnv& env) {
  using Dimension = std::pair<size_t, int64_t>;
  std::map<Dimension, Dimension> leaders;
  for (const std::vector<Dimension>& group : options.equal) {
    for (const Dimension& each : group) leaders.emplace(each, std::ranges::min(group));
  }
  for (const Dimension& each : options.dynamic) leaders.emplace(each, each);
  std::map<size_t, c10::SymDimVector> sizes;
  for (const auto& [dimension, leader] : leaders) {
    const auto [position, dim] = dimension;
    TORCH_CHECK(position < graph.inputs.size(), "there is no input ", position, ": the graph has ",
                graph.inputs.size());
    const GraphInput& input = graph.inputs[position];
    TORCH_CHECK(dim >= 0 && dim < std::ssize(input.meta.sizes), "the input `", input.name, "` is ", input.meta.str(),
                ", and has no dimension ", dim);
    const at::Tensor& fake = inputs[position].toTensor();
    c10::SymInt& size = sizes.try_emplace(position, fake.sym_sizes()).first->second[dim];
    const c10::SymInt symbol = dimension == leader
                                   ? env.symbol({input.name, Source::Property::kSize, dim}, fake.size(dim))
                                   : sizes.at(leader.first).at(leader.second);
    TORCH_CHECK(hint_of(symbol) == fake.size(dim), "dimension ", dim, " of `", input.name,
                "` differs from one that it is said to equal");
    size = symbol;
  }
  for (const auto& [position, given] : sizes)
    symbolic::give_sizes(env.state(), inputs[position].toTensor(), graph.inputs[position].name, given);
}

std::vector<IValue> fake_inputs(const Graph& graph, const PropagateOptions& options, const Mode& mode, ShapeEnv* env) {
  if (options.details) mode.state().ledger = std::make_shared<Ledger>();
  std::vector<IValue> inputs;
  inputs.reserve(graph.inputs.size() + 2 * graph.nodes.size());
  for (const GraphInput& input : graph.inputs) inputs.emplace_back(fake_input(input, inputs, options.device, mode));
  if (env != nullptr) add_symbols(graph, options, inputs, *env);
  for (size_t i = 0; i < inputs.size() && options.grad_mode; ++i) {
    if (graph.inputs[i].requires_grad) inputs[i].toTensor().set_requires_grad(true);
  }
  return inputs;
}

/// Calls the node's op inside its blocks. Those for the CPU go with its tensors to `device`.
void call_in_blocks(const Node& node, const PropagateOptions& options, torch::jit::Stack& stack) {
  const at::ThreadLocalStateGuard restore((at::ThreadLocalState()));
  c10::GradMode::set_enabled(options.grad_mode && node.grad_mode.value_or(true));
  const bool cached = at::autocast::is_autocast_cache_enabled();
  at::autocast::set_autocast_cache_enabled(false);
  const auto restore_cache = c10::make_scope_exit([was = cached] { at::autocast::set_autocast_cache_enabled(was); });
  for (const Autocast& block : node.autocasts) {
    const c10::DeviceType device = options.device && block.device == c10::kCPU ? options.device->type() : block.device;
    at::autocast::set_autocast_enabled(device, block.enabled);
    if (block.dtype) at::autocast::set_autocast_dtype(device, *block.dtype);
  }
  node.op.callBoxed(stack);
}

/// A factory without a device has the CPU.
void move_to(c10::Device device, const Node& node, torch::jit::Stack& stack) {
  const Plan& plan = plan_for(node.op);
  if (!plan.device_argument) return;
  IValue& given = stack[*plan.device_argument];
  if (given.isNone() ? plan.tensor_arguments.empty() : is_movable(given.toDevice())) given = device;
}

class Pass {
 public:
  Pass(const Graph& graph, const LastUses& last_uses, const PropagateOptions& options)
      : graph_(graph),
        last_uses_(last_uses),
        options_(options),
        result_{.shape_env = options.dynamic.empty() && options.equal.empty() && !options.has_symbols
                                 ? nullptr
                                 : std::make_shared<ShapeEnv>()},
        mode_({.shape_env = result_.shape_env, .gpu = options.gpu}),
        frame_(graph, fake_inputs(graph, options, mode_, result_.shape_env.get())) {}

  Propagation run() && {
    const Scope scope(mode_);
    std::optional<at::AutoDispatchBelowADInplaceOrView> below_autograd;
    if (!options_.grad_mode) below_autograd.emplace();
    if (options_.details) start_details();
    torch::jit::Stack stack;
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      const size_t mark = options_.details ? ledger().mark() : 0;
      NodeResult outcome = answer(node, stack);
      const std::span<IValue> outputs = frame_.store(stack);
      if (outcome.status == Status::kAnswered) ++result_.answered;
      if (options_.details) add_details(std::move(outcome), node, outputs, mark);
      for (const Ref ref : last_uses_[node]) release(ref);
    }
    result_.calls = mode_.statistics();
    if (options_.details) finish_details();
    return std::move(result_);
  }

 private:
  using Key = std::pair<int32_t, int32_t>;

  NodeResult answer(size_t index, torch::jit::Stack& stack) {
    const Node& node = graph_.nodes[index];
    if (!unanswered_.empty()) {
      if (const auto cause = blocker_of(node))
        return give_up(index, *cause, {Status::kSkipped, {}, "needs " + graph_.name_of({*cause})});
    }
    try {
      frame_.load(node, stack);
      if (options_.device) move_to(*options_.device, node, stack);
      if (node.autocasts.empty() && !node.grad_mode) {
        node.op.callBoxed(stack);
      } else {
        call_in_blocks(node, options_, stack);
      }
      return {};
    } catch (const std::exception& error) {
      stack.clear();
      if (inspect::is_out_of_memory(error)) return give_up(index, static_cast<int32_t>(index), {Status::kOutOfMemory});
      const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
      const std::string text = torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
      NodeResult failure{
          refusal_in(error) ? Status::kGraphBreak : Status::kInvalid, {}, text.substr(0, text.find('\n'))};
      if (failure.status == Status::kInvalid)
        each_input(node, [&](Ref ref) {
          if (frame_.has(ref)) failure.inputs.emplace_back(ref, meta_of(frame_[ref]));
        });
      return give_up(index, static_cast<int32_t>(index), std::move(failure));
    }
  }

  template <typename Visit>
  static void each_input(const Node& node, const Visit& visit) {
    for (const Argument& argument : node.args) each_ref(argument, visit);
  }

  /// The first node without an answer that `node` depends on.
  std::optional<int32_t> blocker_of(const Node& node) {
    std::optional<int32_t> cause;
    each_input(node, [&](Ref ref) {
      if (const auto found = unanswered_.find(ref.node); found != unanswered_.end())
        cause = cause.value_or(found->second);
      if (!frame_.has(ref) || !frame_[ref].isTensor()) return;
      if (const auto found = spoiled_.find(frame_[ref].toTensor().unsafeGetTensorImpl()); found != spoiled_.end())
        cause = cause.value_or(found->second.second);
    });
    return cause;
  }

  /// A tensor that the call might have resized has unknown metadata from then on.
  NodeResult give_up(size_t index, int32_t cause, NodeResult outcome) {
    unanswered_.emplace(index, cause);
    const Node& node = graph_.nodes[index];
    const Plan& plan = plan_for(node.op);
    for (const uint8_t position : plan.written) {
      if (!plan.changes_only_metadata && !node.op.schema().arguments()[position].is_out()) continue;
      each_ref(node.args[position], [&](Ref ref) {
        if (frame_.has(ref) && frame_[ref].isTensor())
          spoiled_.emplace(frame_[ref].toTensor().unsafeGetTensorImpl(), std::pair(frame_[ref].toTensor(), cause));
      });
    }
    return outcome;
  }

  Ledger& ledger() const { return *mode_.state().ledger; }

  void start_details() {
    Tensors trained;
    for (int32_t i = 0; i < std::ssize(graph_.inputs); ++i) {
      const at::Tensor& input = frame_[{Ref::kInput, i}].toTensor();
      const GraphInput& declared = graph_.inputs[i];
      result_.inputs.push_back(TensorMeta::of(input));
      if (!declared.is_weight && declared.role != GraphInput::Role::kParameter) continue;
      ledger().label(input, &PeakMemory::parameters);
      if (input.requires_grad()) trained.push_back(input);
    }
    if (options_.training) step_.emplace(std::move(trained), *options_.training, ledger());
    const auto use = [this](Ref ref) { used_.emplace(ref.node, ref.index); };
    for (const Node& node : graph_.nodes) each_input(node, use);
    for (const Argument& output : graph_.outputs) each_ref(output, use);
  }

  void finish_details() {
    const bool is_answered = result_.answered == graph_.nodes.size();
    if (step_ && is_answered) {
      Tensors outputs;
      for (const Argument& output : graph_.outputs) {
        each_ref(output, [&](Ref ref) {
          if (frame_[ref].isTensor()) outputs.push_back(frame_[ref].toTensor());
        });
      }
      step_->finish(outputs);
    }
    result_.memory = ledger().peak();
    result_.memory.is_complete = result_.memory.is_complete && is_answered;
  }

  void add_details(NodeResult outcome, size_t node, std::span<IValue> outputs, size_t mark) {
    ledger().end_call(mark);
    ledger().attribute(mark, plan_for(graph_.nodes[node].op).name);
    if (result_.shape_env) result_.guard_nodes.resize(result_.shape_env->state().guards.size(), node);
    for (const IValue& output : outputs) outcome.outputs.push_back(meta_of(output));
    result_.nodes.push_back(std::move(outcome));
    for (Ref ref{static_cast<int32_t>(node), 0}; ref.index < std::ssize(outputs); ++ref.index) {
      if (!used_.contains({ref.node, ref.index})) release(ref);
    }
  }

  void release(Ref ref) {
    if (frame_.has(ref)) frame_[ref] = IValue();
  }

  const Graph& graph_;
  const LastUses& last_uses_;
  const PropagateOptions& options_;
  Propagation result_;
  Mode mode_;
  Frame frame_;
  std::optional<TrainingStep> step_;
  std::set<Key> used_;
  std::unordered_map<int32_t, int32_t> unanswered_;  ///< with the node that is the cause
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, int32_t>> spoiled_;
};

Propagation with_peak_bytes(Propagation result) {
  result.peak_bytes = result.memory.bytes;
  result.peak_is_complete = result.memory.is_complete;
  return result;
}

}  // namespace

Propagator::Propagator(const Graph& graph) : graph_(graph), last_uses_(last_uses(graph)) {}

Propagation Propagator::operator()(const PropagateOptions& options) const {
  const auto pass = [&](const PropagateOptions& chosen) {
    // Calls are quicker without a history or version counters.
    const c10::InferenceMode inference(!chosen.grad_mode);
    return Pass(graph_, last_uses_, chosen).run();
  };
  if (!options.grad_mode && !options.training) return with_peak_bytes(pass(options));
  PropagateOptions other = options;
  other.training.reset();
  Propagation result = pass(other);
  if (!options.details) return result;
  // Inference saves nothing for a backward, and training does, however the graph was made.
  other.training = options.training;
  other.grad_mode = options.training.has_value();
  result.memory = pass(other).memory;
  return with_peak_bytes(std::move(result));
}

}  // namespace fakecheck::fake
