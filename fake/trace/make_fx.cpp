#include "fake/trace/make_fx.h"

#include <c10/util/ScopeExit.h>

#include <cstring>
#include <set>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/plan.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/compat.h"
#include "fake/tensor/state.h"
#include "fake/tensor/symbolic_inputs.h"
#include "fake/trace/frame.h"
#include "fake/trace/tracker.h"

namespace fakecheck::fake {
namespace {

using c10::IValue;
using torch::jit::Stack;
using Role = GraphInput::Role;

/// Sets this thread's interceptor while it lives.
[[nodiscard]] auto intercepting(Interceptor* interceptor) {
  return c10::make_scope_exit(
      [outer = std::exchange(this_thread().interceptor, interceptor)] { this_thread().interceptor = outer; });
}

/// Memory that a tensor only borrows, as from_blob does, may be gone when the graph runs.
bool borrows_memory(const at::Tensor& real) {
  return real.layout() == at::kStrided && real.is_cpu() && real.storage().allocator() == nullptr &&
         !real.requires_grad();
}

class Tracer final : public Interceptor {
 public:
  explicit Tracer(const TraceOptions& options) : options_(options), builder_(env_) {
    if (options.mode != TraceMode::kReal) mode_.emplace(Options{.shape_env = env_});
  }
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// Autograd sees the real parameters, and leaves fake gradients in them.
  ~Tracer() override { restore_gradients(); }

  Graph trace(const Traceable& function, const std::vector<at::Tensor>& inputs) {
    std::vector<at::Tensor> arguments;
    arguments.reserve(inputs.size());
    for (const at::Tensor& input : inputs) arguments.push_back(add_argument(input, arguments.size()));
    std::vector<IValue> results;
    {
      const Suspend outside;
      const std::optional<Scope> scope = mode_ ? std::optional<Scope>(std::in_place, *mode_) : std::nullopt;
      const c10::impl::IncludeDispatchKeyGuard sees_real_tensors(kFakeKeys);
      const auto active = intercepting(this);
      results = function(arguments);
    }
    for (const at::Tensor& argument : arguments) tracker_.find(argument);
    builder_.add_assertions();
    std::vector<Argument> outputs;
    each_output(results, [&](IValue result) { outputs.push_back(argument_for(result, /*written=*/false)); });
    results.clear();
    require_no_new_state();
    return std::move(builder_).finish(std::move(outputs));
  }

  void intercept(const c10::OperatorHandle& op, Stack& stack, c10::function_ref<void()> proceed) override {
    const Plan& plan = plan_for(op);
    if (decomposed(plan, stack)) return;
    const auto paused = intercepting(nullptr);
    builder_.add_assertions();
    const bool lifts = plan.name == "aten::lift_fresh" || plan.name == "aten::lift_fresh_copy";
    if (lifts && !is_fake(stack.back().toTensor()) && !tracker_.find(stack.back().toTensor())) {
      const Ref copy = tracker_.add_constant(stack.back().toTensor());
      proceed();
      tracker_.track(stack.back().toTensor(), copy);
      return;
    }

    std::vector<Argument> args;
    std::vector<at::Tensor> written;
    for (size_t i = 0; i < plan.arguments; ++i) {
      IValue& value = torch::jit::peek(stack, i, plan.arguments);
      const bool is_written = std::ranges::count(plan.written, i) > 0;
      args.push_back(argument_for(value, is_written));
      if (is_written) each_tensor(value, [&](const at::Tensor& tensor) { written.push_back(tensor); });
    }
    if (std::ranges::any_of(written, [&](const at::Tensor& tensor) { return is_trained(tensor); }))
      note_sources_of_update(torch::jit::last(stack, plan.arguments));
    std::vector<Ref> written_refs;
    for (const uint8_t index : plan.written) each_ref(args[index], [&](Ref ref) { written_refs.push_back(ref); });
    {
      const c10::impl::ExcludeDispatchKeyGuard real_kernels(mode_ ? c10::DispatchKeySet() : kFakeKeys);
      proceed();
    }
    for (size_t i = 0; i < written.size() && written.size() == written_refs.size(); ++i)
      tracker_.track(written[i], written_refs[i]);
    if (plan.name == "aten::empty.memory_format" && caller_makes_a_literal() && became_literal(stack.back().toTensor()))
      return;
    record(op, std::move(args), torch::jit::last(stack, plan.returns));
  }

 private:
  struct Captured {
    at::Tensor real;
    at::Tensor traced;
    at::Tensor grad;
  };

  void restore_gradients() {
    for (auto& [impl, captured] : captured_) {
      if (captured.real.is_leaf() && captured.real.requires_grad()) captured.real.mutable_grad() = captured.grad;
    }
  }

  static const c10::StorageImpl* memory_of(const at::Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
  }

  bool is_trained(const at::Tensor& tensor) const { return trained_.contains(memory_of(tensor)); }

  void note_sources_of_update(c10::ArrayRef<IValue> args) {
    each_tensor_in(args, [&](const at::Tensor& tensor) {
      if (tensor.has_storage() && made_.contains(memory_of(tensor)))
        update_sources_.push_back(made_.at(memory_of(tensor)));
    });
  }

  /// An optimizer's first step makes its state and keeps it, so the graph would start from nothing on every run.
  void require_no_new_state() {
    restore_gradients();
    TORCH_CHECK(std::ranges::all_of(update_sources_, &WeakStorage::expired),
                "can't trace a function that updates a parameter from a tensor that it makes and keeps, as a new "
                "optimizer does with its state: the graph would make that again on every run. Take one step before "
                "tracing. The optimizer now holds tensors of this trace, so clear its state() first");
  }

  at::Tensor add_argument(const at::Tensor& real, size_t position) {
    const std::string name = "x" + std::to_string(position);
    TORCH_CHECK(real.defined(), "the input `", name, "` is undefined");
    std::vector<Dim> dims;
    if (options_.mode == TraceMode::kSymbolic)
      dims = position < options_.dims.size() ? options_.dims[position] : std::vector(real.dim(), Dim::kDuck);
    if (!mode_) symbolic::declare_input(env_->state(), real, name);
    at::Tensor traced = mode_ ? mode_->from_real(real, name, dims) : real;
    add_input({.name = name}, real, traced);
    return traced;
  }

  Ref add_input(GraphInput input, const at::Tensor& real, const at::Tensor& traced) {
    input.meta = TensorMeta::of(traced);
    if (real.layout() == at::kStrided) {
      input.storage_bytes = static_cast<int64_t>(real.storage().nbytes());
      const auto [owner, is_new] =
          owners_.emplace(real.storage().unsafeGetStorageImpl(), builder_.graph().inputs.size());
      if (!is_new) input.shares = owner->second;
    }
    const Ref ref = builder_.add_input(std::move(input));
    tracker_.track(traced, ref);
    return ref;
  }

  /// What stands for a tensor that the program captured. A number that it only reads keeps its value.
  at::Tensor capture(const at::Tensor& real, bool written) {
    const bool keeps_value = !written && real.is_cpu() && real.dim() == 0 && !real.requires_grad();
    const auto [place, is_new] = captured_.emplace(real.unsafeGetTensorImpl(),
                                                   Captured{real, real, real.is_leaf() ? real.grad() : at::Tensor()});
    at::Tensor& traced = place->second.traced;
    std::optional<Ref> ref = tracker_.find(traced);
    if (mode_ && !keeps_value && !is_fake(traced)) {
      traced = mode_->from_real(real);
      // Autograd's saved copy of a parameter has that parameter's memory.
      if (const auto alias = ref ? ref : tracker_.find(traced)) tracker_.track(traced, ref.emplace(*alias));
    }
    if (real.requires_grad() && traced.has_storage()) trained_.insert(memory_of(traced));
    if (!ref)
      add_input({.name = "p" + std::to_string(parameters_++), .role = Role::kParameter, .value = real}, real, traced);
    return traced;
  }

  Argument tensor_argument(at::Tensor& tensor, bool written) {
    if (!tensor.defined()) return {tensor};
    if (is_fake(tensor) || !mode_) {
      if (const auto ref = tracker_.find(tensor)) return {.ref = ref};
    }
    if (is_fake(tensor)) {
      if (!is_constant(tensor))
        throw UnsupportedOp("can't trace " + describe(tensor) + ", a fake tensor that no traced call made");
      tracker_.track(tensor, tracker_.add_constant(tensor));
    } else if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
      return {tensor};
    } else if (borrows_memory(tensor) && !written) {
      const Ref copy = tracker_.add_constant(tensor);
      if (mode_) tensor = constant_from(tensor, mode_->state());
      return {.ref = copy};
    } else {
      tensor = capture(tensor, written);
    }
    return {.ref = tracker_.find(tensor)};
  }

  /// Also puts fake tensors in place of the real ones in `value`.
  Argument argument_for(IValue& value, bool written) {
    if (value.isTensor()) return tensor_argument(value.toTensor(), written);
    if (value.isScalar()) return builder_.number(value.toScalar());
    if (value.isStorage()) throw UnsupportedOp("can't trace a call that takes a storage");
    if (!value.isList()) return {value};
    Argument list;
    c10::impl::GenericList items(value.toList().elementType());
    for (IValue item : value.toListRef()) {
      list.items.push_back(argument_for(item, written));
      items.push_back(std::move(item));
    }
    value = items;
    const bool is_literal = !value.isSymIntList() &&
                            std::ranges::none_of(list.items, [](const Argument& item) { return item.ref.has_value(); });
    return is_literal ? Argument{value} : list;
  }

  bool became_literal(const at::Tensor& tensor) {
    if (!tensor.is_cpu() || tensor.layout() != at::kStrided || tensor.is_quantized() ||
        (mode_ && !has_memory(tensor)) || !tensor.is_contiguous())
      return false;
    if (!mode_ && tensor.numel() > 0) std::memset(tensor.data_ptr(), 0, tensor.nbytes());
    tracker_.track_literal(tensor);
    return true;
  }

  void record(const c10::OperatorHandle& op, std::vector<Argument> args, c10::ArrayRef<IValue> results) {
    std::vector<Meta> outputs;
    each_output(results, [&](const IValue& result) { outputs.push_back(meta_of(result)); });
    Ref ref = builder_.add_node(op, std::move(args), std::move(outputs));
    each_output(results, [&](const IValue& result) {
      if (result.isTensor() && result.toTensor().defined()) tracker_.track(result.toTensor(), ref);
      if (result.isTensor() && result.toTensor().has_storage() && !plan_for(op).returns_view &&
          plan_for(op).written.empty())
        made_.emplace(memory_of(result.toTensor()), result.toTensor().storage().getWeakStorageImpl());
      ++ref.index;
    });
  }

  /// A decomposition may call its own op, which is then recorded as it is.
  bool decomposed(const Plan& plan, Stack& stack) {
    const auto found = options_.decompositions.find(plan.name);
    if (found == options_.decompositions.end() || !decomposing_.insert(plan.name).second) return false;
    const auto done = c10::make_scope_exit([&] { decomposing_.erase(plan.name); });
    const Stack results = found->second(torch::jit::pop(stack, plan.arguments));
    TORCH_CHECK(results.size() == plan.returns, "the decomposition of ", plan.name, " gave ", results.size(),
                " results, but its schema has ", plan.returns);
    stack.insert(stack.end(), results.begin(), results.end());
    return true;
  }

  const TraceOptions& options_;
  std::shared_ptr<ShapeEnv> env_ = std::make_shared<ShapeEnv>();
  std::optional<Mode> mode_;
  Builder builder_;
  Tracker tracker_{builder_};
  std::unordered_map<const c10::TensorImpl*, Captured> captured_;
  std::unordered_map<const c10::StorageImpl*, size_t> owners_;
  using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;
  std::set<const c10::StorageImpl*> trained_;                      ///< of the captured tensors that require grad
  std::unordered_map<const c10::StorageImpl*, WeakStorage> made_;  ///< by a traced call
  std::vector<WeakStorage> update_sources_;                        ///< those that a write to a trained one read
  std::set<std::string> decomposing_;
  size_t parameters_ = 0;
};

}  // namespace

Graph detail::trace(const Traceable& function, const std::vector<at::Tensor>& inputs, const TraceOptions& options) {
  for (const auto& [name, decomposition] : options.decompositions) {
    const size_t dot = name.find('.');
    TORCH_CHECK(c10::Dispatcher::singleton().findSchema(
                    {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)}),
                "there is no op ", name, " to decompose");
  }
  TORCH_CHECK(options.dims.size() <= inputs.size(), "got dims for ", options.dims.size(), " inputs, but there are ",
              inputs.size());
  return Tracer(options).trace(function, inputs);
}

}  // namespace fakecheck::fake
