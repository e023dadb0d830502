// The subjects `real`, `fake` and `meta`.
#include <ATen/ops/_nnpack_available.h>

#include "fake/inspect.h"
#include "fake/trace/make_fx.h"
#include "harness/subjects/dry.h"
#include "harness/torch/convert.h"
#include "harness/torch/fake_inputs.h"
#include "harness/torch/local_subject.h"
#include "harness/torch/symbolic.h"

namespace fakecheck {
namespace {

std::optional<std::string_view> name_of(std::optional<fake::Refusal::Reason> reason) {
  using enum fake::Refusal::Reason;
  if (!reason) return std::nullopt;
  return reason == kDynamicOutputShape    ? Observation::kDynamicShape
         : reason == kDataDependentOutput ? Observation::kDataDependent
                                          : Observation::kUnsupported;
}

class RealSubject : public LocalSubject {
 public:
  using LocalSubject::LocalSubject;

  std::string kernel_for(const Schema& schema) override {
    return schema.has_kernel  ? c10::DeviceTypeName(device().type(), /*lower_case=*/true)
           : schema.composite ? "composite"
                              : "none";
  }

 private:
  void with_inputs(const Wanted& wanted, const Body& body) override { body(real_inputs(wanted.specs, device())); }
  std::optional<std::string_view> refusal_in(const std::exception& /*error*/) const override { return std::nullopt; }
};

class DrySubject final : public RealSubject {
 public:
  using RealSubject::RealSubject;

 private:
  void before_call() override { driver_.begin_call(); }
  void after_call(Observation& answer) override { driver_.end_call(answer); }

  NullDriver driver_;
};

/// One that can make its inputs' sizes symbols.
class SymbolicSubject : public LocalSubject {
 protected:
  using LocalSubject::LocalSubject;

  /// Null unless the inputs are to have symbols.
  const std::shared_ptr<fake::ShapeEnv>& new_env(const Wanted& wanted) {
    const bool has_unbacked = !std::ranges::all_of(wanted.specs, &Shape::empty, &TensorSpec::unbacked);
    return env_ = wanted.dims != fake::Dim::kStatic || has_unbacked ? std::make_shared<fake::ShapeEnv>() : nullptr;
  }

  void add_symbols(const Wanted& wanted, Tensors& fakes) {
    if (env_) unbacked_ = make_symbolic(*env_, wanted.specs, fakes, wanted.dims);
  }

 private:
  void complete(const Sample& sample, const Tensors& inputs, const Returned& returned,
                Observation& observation) override {
    if (!env_) return;
    for (const auto& [size, source] : unbacked_) fake::inspect::give_source(*env_, size, source);
    add_symbolic_answers(*env_, sample, inputs, returned, observation);
  }

  std::shared_ptr<fake::ShapeEnv> env_;
  UnbackedSizes unbacked_;
};

class FakeSubject final : public SymbolicSubject {
 public:
  explicit FakeSubject(c10::Device device, fake::Gpu gpu = fake::Gpu::kAny) : SymbolicSubject(device), gpu_(gpu) {}

  std::string kernel_for(const Schema& schema) override {
    const c10::OperatorHandle op = find_op(schema.name);
    const std::string_view way = fake::inspect::answering(op, device().type()).way;
    // Autograd takes these apart before a rule sees them.
    const bool is_taken_apart = schema.implicit && !schema.has_kernel &&
                                !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd);
    return std::string(is_taken_apart && way != "takeover" ? "composite" : way);
  }

 private:
  void with_inputs(const Wanted& wanted, const Body& body) override {
    const fake::Mode mode({.shape_env = new_env(wanted), .gpu = device().is_cpu() ? fake::Gpu::kNone : gpu_});
    const Tensors reals = wanted.converted ? real_inputs(wanted.specs, device()) : Tensors();
    const fake::Scope scope(mode);
    Tensors inputs = wanted.converted ? Tensors() : fake_inputs(wanted.specs, device(), mode, wanted.constants);
    for (const at::Tensor& real : reals) inputs.push_back(mode.from_real(real));
    add_symbols(wanted, inputs);
    body(inputs);
  }

  std::optional<std::string_view> refusal_in(const std::exception& error) const override {
    return name_of(fake::refusal_in(error));
  }

  fake::Gpu gpu_;
};

class TracedSubject final : public LocalSubject {
 public:
  using LocalSubject::LocalSubject;

  std::string kernel_for(const Schema& schema) override { return FakeSubject(device()).kernel_for(schema); }

 private:
  void with_inputs(const Wanted& wanted, const Body& body) override { body(real_inputs(wanted.specs, device())); }

  Returned call(const Sample& sample, const Tensors& inputs) override {
    Returned returned;
    const fake::Traceable function = [&](const Tensors& fakes) {
      return (returned = LocalSubject::call(sample, fakes)).values;
    };
    returned.values = fake::make_fx(function, inputs).run(inputs);
    return returned;
  }

  std::optional<std::string_view> refusal_in(const std::exception& error) const override {
    return name_of(fake::refusal_in(error));
  }
};

class MetaSubject final : public SymbolicSubject {
 public:
  MetaSubject() : SymbolicSubject(c10::kMeta) {}

  std::string kernel_for(const Schema& schema) override {
    return schema.has_meta_kernel ? "meta" : schema.composite ? "composite" : "none";
  }

 private:
  void with_inputs(const Wanted& wanted, const Body& body) override {
    Tensors inputs = meta_inputs(wanted.specs);
    if (const std::shared_ptr<fake::ShapeEnv>& env = new_env(wanted)) {
      const fake::Mode mode({.shape_env = env});
      Tensors fakes;
      {
        const fake::Scope scope(mode);
        add_symbols(wanted, fakes = fake_inputs(wanted.specs, c10::kCPU, mode, {}));
      }
      for (size_t i = 0; i < inputs.size(); ++i) copy_symbols(fakes[i], inputs[i]);
    }
    body(inputs);
  }

  std::optional<std::string_view> refusal_in(const std::exception& error) const override {
    if (fake::inspect::is_for_lack_of_symbols(error)) return Observation::kUnsupported;
    return name_of(fake::inspect::meta_refusal_in(error));
  }
};

}  // namespace

std::unique_ptr<Subject> real_subject(const SubjectOptions& options) {
  at::_nnpack_available();  // NNPACK's kernels fail until something has asked this
  if (options.dry) return std::make_unique<DrySubject>(c10::Device(options.device));
  return std::make_unique<RealSubject>(c10::Device(options.device));
}
std::unique_ptr<Subject> fake_subject(const SubjectOptions& options) {
  return std::make_unique<FakeSubject>(c10::Device(options.device), to_gpu(options.gpu));
}
std::unique_ptr<Subject> traced_subject(const SubjectOptions& options) {
  return std::make_unique<TracedSubject>(c10::Device(options.device));
}
std::unique_ptr<Subject> meta_subject(const SubjectOptions& /*options*/) { return std::make_unique<MetaSubject>(); }

}  // namespace fakecheck
