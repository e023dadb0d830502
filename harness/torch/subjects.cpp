// The subjects `real`, `fake` and `meta`.
#include "fake/meta_errors.h"
#include "fake/plan.h"
#include "harness/torch/local_subject.h"

namespace fakecheck {
namespace {

using Body = std::function<void(const Tensors&)>;

class RealSubject final : public LocalSubject {
 public:
  using LocalSubject::LocalSubject;

  std::string kernel_for(const Schema& schema) override {
    return schema.has_kernel  ? c10::DeviceTypeName(device().type(), /*lower_case=*/true)
           : schema.composite ? "composite"
                              : "none";
  }

 private:
  void with_inputs(const std::vector<TensorSpec>& specs, const Body& body) override {
    body(real_inputs(specs, device()));
  }
  std::optional<std::string_view> refusal_in(const std::exception& /*error*/) const override { return std::nullopt; }
};

class FakeSubject final : public LocalSubject {
 public:
  using LocalSubject::LocalSubject;

  std::string kernel_for(const Schema& schema) override {
    const c10::OperatorHandle op = find_op(schema.name);
    // Autograd takes these apart before a fake tensor sees them.
    if (schema.implicit && !schema.has_kernel &&
        !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd))
      return "composite";
    const fake::Route route = fake::routing_for(op, device().type()).route;
    return route == fake::Route::kRule        ? "rule"
           : route == fake::Route::kComposite ? "composite"
           : route == fake::Route::kMeta      ? "meta"
                                              : "none";
  }

 private:
  void with_inputs(const std::vector<TensorSpec>& specs, const Body& body) override {
    const fake::Mode mode;
    const fake::Scope scope(mode);
    body(fake_inputs(specs, device(), mode));
  }

  std::optional<std::string_view> refusal_in(const std::exception& error) const override {
    using enum fake::Refusal::Reason;
    const auto reason = fake::refusal_in(error);
    if (!reason) return std::nullopt;
    return reason == kDynamicOutputShape    ? Observation::kDynamicShape
           : reason == kDataDependentOutput ? Observation::kDataDependent
                                            : Observation::kUnsupported;
  }
};

class MetaSubject final : public LocalSubject {
 public:
  MetaSubject() : LocalSubject(c10::kMeta) {}

  std::string kernel_for(const Schema& schema) override {
    return schema.has_meta_kernel ? "meta" : schema.composite ? "composite" : "none";
  }

 private:
  void with_inputs(const std::vector<TensorSpec>& specs, const Body& body) override { body(meta_inputs(specs)); }
  std::optional<std::string_view> refusal_in(const std::exception& error) const override {
    const auto reason = fake::meta_refusal_in(error);
    if (!reason) return std::nullopt;
    return reason == fake::Refusal::Reason::kUnsupported ? Observation::kUnsupported : Observation::kDataDependent;
  }
};

}  // namespace

std::unique_ptr<Subject> real_subject(const SubjectOptions& options) {
  return std::make_unique<RealSubject>(c10::Device(options.device));
}
std::unique_ptr<Subject> fake_subject(const SubjectOptions& options) {
  return std::make_unique<FakeSubject>(c10::Device(options.device));
}
std::unique_ptr<Subject> meta_subject(const SubjectOptions& /*options*/) { return std::make_unique<MetaSubject>(); }

}  // namespace fakecheck
