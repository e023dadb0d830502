#include "fake/inspect.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "fake/dispatch/constants.h"
#include "fake/dispatch/plan.h"
#include "fake/dispatch/symbolic_key.h"
#include "fake/libtorch/compat.h"
#include "fake/symbolic/node.h"
#include "fake/symbolic/specialise.h"
#include "fake/tensor/quantized.h"
#include "fake/tensor/sparse.h"
#include "fake/tensor/symbolic_inputs.h"

namespace fakecheck::fake::inspect {
namespace {

Geometry plain_geometry(c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset) {
  return {c10::fromIntArrayRefKnownNonNegative(sizes), c10::fromIntArrayRefKnownNonNegative(strides), offset};
}

std::string_view way_of(const c10::OperatorHandle& op, const Plan& plan, c10::DeviceType device) {
  if (op.hasKernelForDispatchKey(kTakeoverKey) || has_decomposition(op)) return "takeover";
  const Route route = routing_for(op, device).route;
  if (route == Route::kRule) return "rule";
  if (route == Route::kComposite) return "composite";
  if (route == Route::kMeta) return "meta";
  return plan.flavoured_rules.empty() ? "none" : "sparse";
}

}  // namespace

c10::Storage make_storage(const Mode& mode, c10::Device device, int64_t bytes) {
  return fake::make_storage(mode.state(), device, bytes);
}

at::Tensor make_strided(c10::Storage storage, at::ScalarType dtype, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        int64_t offset) {
  return make_tensor(std::move(storage), dtype, plain_geometry(sizes, strides, offset));
}

at::Tensor make_quantized(c10::Storage storage, const at::QuantizerPtr& quantizer, c10::IntArrayRef sizes,
                          c10::IntArrayRef strides, int64_t offset) {
  return fake::make_quantized(std::move(storage), quantizer, plain_geometry(sizes, strides, offset));
}

at::Tensor make_sparse(at::Layout layout, c10::IntArrayRef sizes, const Tensors& parts, bool coalesced) {
  return sparse_from(layout, sizes, parts, coalesced);
}

void* make_constant(const c10::Storage& storage, size_t margin) {
  const size_t bytes = storage.nbytes();
  storage.set_nbytes(bytes + margin);
  FakeStorage::from(storage)->become_constant();
  storage.set_nbytes(bytes);
  return storage.mutable_data();
}

at::Tensor known_values(const at::Tensor& fake) {
  const bool is_plain = is_fake(fake) && fake.layout() == at::kStrided && !fake.is_quantized();
  return is_plain && is_constant(fake) && is_small(fake) ? values_of(fake) : at::Tensor();
}

void make_symbolic(ShapeEnv& env, const at::Tensor& fake, const std::string& name, Dim dims) {
  symbolic::make_symbolic(env.state(), fake, name, std::vector(fake.dim(), dims));
}

void give_source(ShapeEnv& env, const c10::SymInt& unbacked, const Source& source) {
  env.state().symbols.at(symbolic::expr_of(env.state(), unbacked)->value).source = source;
}

void specialise(c10::IValue& number) { symbolic::specialise({&number, 1}); }

Answering answering(const c10::OperatorHandle& op, c10::DeviceType device) {
  const Plan& plan = plan_for(op);
  Answering answer{
      .way = way_of(op, plan, device),
      .has_rule = rule_for(plan, device).rule != nullptr || (device == c10::kCPU && !plan.flavoured_rules.empty()),
      .checks_devices = plan.mixed_devices,
      .leaves_devices_to_others = plan.leaves_devices_to_others};
  for (size_t i = 0; i < plan.arguments; ++i) answer.usual_on_cpu.push_back(plan.usual_on_cpu(i));
  return answer;
}

}  // namespace fakecheck::fake::inspect
