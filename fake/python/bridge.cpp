// What python/fakecheck/faking/ calls, as `torch.classes._fakecheck.Mode`. It needs no header of Python's.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/custom_class.h>

#include "fake/dispatch/constants.h"
#include "fake/libtorch/boxed_tensors.h"
#include "fake/libtorch/error_texts.h"
#include "fake/libtorch/stand_in_devices.h"
#include "fake/tensor/ledger.h"
#include "fake/tensor/state.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

using torch::jit::Stack;

std::string kind_of(const c10::Error& error) {
  if (const auto reason = refusal_in(error)) return reason == Refusal::Reason::kUnsupported ? "unsupported" : "data";
  if (dynamic_cast<const c10::IndexError*>(&error) != nullptr) return "IndexError";
  if (dynamic_cast<const c10::ValueError*>(&error) != nullptr) return "ValueError";
  if (dynamic_cast<const c10::TypeError*>(&error) != nullptr) return "TypeError";
  return dynamic_cast<const c10::NotImplementedError*>(&error) != nullptr ? "NotImplementedError" : "invalid";
}

/// Only Python can make an exception of its own class, so an op whose kernel is in Python throws it.
void raise_in_python(const std::string& kind, const std::string& op, const std::string& message) {
  const Suspend suspend;
  Stack stack{kind, op, message};
  c10::Dispatcher::singleton().findSchemaOrThrow("_fakecheck::fail", "").callBoxed(stack);
}

/// Models read their schedules and positions out of small ranges, whose values follow from the arguments alone.
void give_values(const at::Tensor& range, const c10::OperatorHandle& op, Stack arguments) {
  if (!range.is_cpu() || !is_small(range) || range.numel() == 0) return;
  const Suspend suspend;
  const BelowFake below_fake;
  op.callBoxed(arguments);
  storage_of(range).become_constant();
  values_of(range).copy_(arguments.back().toTensor());
}

/// Of the outermost calls: converts real inputs, tells temporaries from results, and gives errors their types.
class Watcher final : public Interceptor {
 public:
  explicit Watcher(ModeState& mode) : mode_(mode) {}

  void intercept(const c10::OperatorHandle& op, Stack& stack, c10::function_ref<void()> proceed) override {
    if (inside_) return proceed();
    const Plan& plan = plan_for(op);
    const size_t mark = mode_.ledger->mark();
    try {
      inside_ = true;
      const auto leave = c10::make_scope_exit([this] { inside_ = false; });
      convert_real_inputs(plan, stack);
      const bool is_range = plan.tensor_arguments.empty() &&
                            (op.schema().name() == "aten::linspace" || op.schema().name() == "aten::arange");
      Stack arguments = is_range ? torch::jit::last(stack, plan.arguments).vec() : Stack();
      proceed();
      if (is_range) give_values(stack.back().toTensor(), op, std::move(arguments));
    } catch (const c10::Error& error) {
      raise_in_python(kind_of(error), plan.name, error.what_without_backtrace());
      throw;
    } catch (const std::exception& error) {
      // Any other error of a fake kernel in Python goes on as it is.
      if (is_of_kind(error, "python-no-meta-kernel"))
        raise_in_python("unsupported", plan.name, "it has no fake kernel");
      if (is_of_kind(error, "python-dynamic-shape")) raise_in_python("data", plan.name, "its sizes depend on data");
      throw;
    }
    mode_.ledger->end_call(mark);
  }

 private:
  /// Not those that the call would leave a trace in: a write, or a gradient.
  void convert_real_inputs(const Plan& plan, Stack& stack) const {
    if (plan.name.starts_with("aten::lift_fresh")) return;
    for (const uint8_t index : plan.tensor_arguments) {
      c10::IValue& argument = torch::jit::peek(stack, index, plan.arguments);
      const auto is_plain_real = [](const at::Tensor& tensor) {
        return !is_fake(tensor) && tensor.dim() > 0 && !tensor.requires_grad();
      };
      bool converts = false;
      each_tensor(argument, [&](const at::Tensor& tensor) { converts = converts || is_plain_real(tensor); });
      if (!converts || std::ranges::count(plan.written, index) > 0) continue;
      argument = with_tensors(argument, [&](const at::Tensor& tensor) {
        return is_plain_real(tensor) ? mode_.converter.convert(tensor) : tensor;
      });
    }
  }

  ModeState& mode_;
  bool inside_ = false;
};

class PythonMode final : public torch::CustomClassHolder {
 public:
  /// `gpu` is a position in Gpu.
  explicit PythonMode(int64_t gpu) : mode_({.gpu = static_cast<Gpu>(gpu)}) {
    mode_.state().ledger = std::make_shared<Ledger>();
    mode_.state().watcher = std::make_shared<Watcher>(mode_.state());
  }

  void enter() { scopes().push_back(std::make_unique<Scope>(mode_)); }
  void leave() {
    TORCH_CHECK(this_thread().mode == &mode_.state() && !scopes().empty(),
                "fake modes must end in the reverse order of their start, on the same thread");
    scopes().pop_back();
  }

  at::Tensor from_real(const at::Tensor& real) { return mode_.from_real(real); }

  /// `part` is a position among the parts of PeakMemory.
  void label(const std::vector<at::Tensor>& tensors, int64_t part) {
    constexpr std::array kParts{&PeakMemory::parameters, &PeakMemory::gradients, &PeakMemory::optimizer_state};
    for (const at::Tensor& tensor : tensors) ledger().label(tensor, kParts.at(part));
  }
  void set_in_optimizer(bool inside) { ledger().set_in_optimizer(inside); }
  void reset_peak() { ledger().reset_peak(); }

  /// The text, the device, the op, and the bytes of the whole and of each part.
  std::tuple<std::string, c10::Device, std::string, std::vector<int64_t>> peak(std::optional<c10::Device> device) {
    const PeakMemory peak = ledger().peak(device ? std::optional(prepare_device(*device)) : std::nullopt);
    return {peak.str(),
            peak.device,
            peak.op,
            {peak.bytes, peak.parameters, peak.gradients, peak.optimizer_state, peak.activations, peak.temporaries}};
  }

 private:
  static std::vector<std::unique_ptr<Scope>>& scopes() {
    // A thread that ends inside a mode has no state left to restore.
    thread_local auto* const all = new std::vector<std::unique_ptr<Scope>>;
    return *all;
  }

  Ledger& ledger() const { return *mode_.state().ledger; }

  Mode mode_;
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(_fakecheck, library) {
  library.class_<PythonMode>("Mode")
      .def(torch::init<int64_t>())
      .def("enter", &PythonMode::enter)
      .def("leave", &PythonMode::leave)
      .def("from_real", &PythonMode::from_real)
      .def("label", &PythonMode::label)
      .def("set_in_optimizer", &PythonMode::set_in_optimizer)
      .def("reset_peak", &PythonMode::reset_peak)
      .def("peak", &PythonMode::peak);
}

/// `tensor` is Python's `_cdata`.
extern "C" bool fakecheck_is_fake(c10::TensorImpl* tensor) {
  return is_fake(at::Tensor(c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor)));
}

}  // namespace fakecheck::fake
