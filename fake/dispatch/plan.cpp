#include "fake/dispatch/plan.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/flat_hash_map.h>

#include <deque>
#include <mutex>

#include "fake/dispatch/registry.h"

namespace fakecheck::fake {
namespace {

using c10::DispatchKey;

bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

bool may_hold_tensors(const c10::TypePtr& type) {
  return type->kind() == c10::TypeKind::TensorType || std::ranges::any_of(type->containedTypes(), may_hold_tensors);
}

c10::TypeKind kind_of(const c10::Argument& argument) {
  const auto optional = argument.real_type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : argument.real_type())->kind();
}

bool is_strided(const Rule* rule) { return RuleAccess::flavour(*rule) == Flavour::kStrided; }

std::optional<c10::OperatorHandle> find_overload(const std::string& name) {
  const size_t dot = name.find('.');
  return c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)});
}

/// `aten::add` for `aten::add_`, and `aten::__lshift__` for `aten::__ilshift__`.
std::optional<std::string> functional_name(std::string name) {
  if (const size_t prefix = name.find("::__i"); prefix != std::string::npos) return name.erase(prefix + 4, 1);
  if (!name.ends_with('_') || name.ends_with("__")) return std::nullopt;
  name.pop_back();
  return name;
}

std::optional<DispatchKey> composite_kernel(const c10::OperatorHandle& op) {
  for (const DispatchKey key : {DispatchKey::CompositeExplicitAutogradNonFunctional,
                                DispatchKey::CompositeExplicitAutograd, DispatchKey::CompositeImplicitAutograd}) {
    if (op.hasKernelForDispatchKey(key)) return key;
  }
  return std::nullopt;
}

/// The rules of the overloads of `base` that take the same inputs as `op`.
std::vector<const Rule*> sibling_rules(const c10::OperatorHandle& op, const std::string& base) {
  if (composite_kernel(op) && !op.hasKernelForDispatchKey(DispatchKey::CPU)) return {};
  for (const std::string& name : overloads_with_rules(base)) {
    const auto sibling = find_overload(name);
    std::vector<const Rule*> rules = rules_named(name);
    if (sibling && same_inputs(op.schema(), sibling->schema()) && std::ranges::any_of(rules, is_strided)) return rules;
  }
  return {};
}

void read_schema(const c10::FunctionSchema& schema, Plan& plan) {
  plan.arguments = schema.arguments().size();
  plan.returns = schema.returns().size();
  for (size_t i = 0; i < plan.arguments; ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    const auto index = static_cast<uint8_t>(i);
    if (may_hold_tensors(argument.type())) plan.tensor_arguments.push_back(index);
    if (is_written(argument)) plan.written.push_back(index);
    if (argument.is_out()) plan.destinations.push_back(index);
    if (argument.name() == "running_mean" || argument.name() == "running_var") plan.running_stats.push_back(index);
    if (argument.name() == "training" || argument.name() == "train") plan.training_argument = index;
    if (kind_of(argument) == c10::TypeKind::DeviceObjType) plan.device_argument = index;
    if (kind_of(argument) == c10::TypeKind::LayoutType) plan.layout_argument = index;
    if (kind_of(argument) == c10::TypeKind::ScalarTypeType) plan.dtype_argument = index;
    // `_to_copy` ignores its own.
    if (argument.name() == "pin_memory" && schema.name() != "aten::_to_copy") plan.pin_argument = index;
  }
  // Only a factory is dispatched by its options.
  if (!plan.device_argument || schema.name().ends_with("_like") || schema.name().find("::new_") != std::string::npos ||
      schema.name() == "aten::_to_copy") {
    plan.dtype_argument.reset();
  }
  if (!plan.device_argument) plan.layout_argument.reset();
  plan.returns_tensors = std::ranges::any_of(schema.returns(), may_hold_tensors, &c10::Argument::type);
  plan.returns_view = std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
    return result.alias_info() != nullptr && !is_written(result);
  });
}

/// The same in every build of LibTorch. A device that has no facts goes by the CPU's kernels too.
bool has_kernel(const c10::OperatorHandle& op, const Plan& plan, c10::DeviceType device) {
  return plan.facts_on(device).has_kernel.value_or(
      op.hasKernelForDispatchKey(DispatchKey::CPU) ||
      op.hasKernelForDispatchKey(c10::computeDispatchKey(std::nullopt, c10::kStrided, device)));
}

/// Whether the op is one of aten's that no kernel of `device` answers, so that the real call fails.
bool has_no_real_kernel(const c10::OperatorHandle& op, const Plan& plan, c10::DeviceType device) {
  return (device == c10::kCPU || device == c10::kCUDA) && plan.name.starts_with("aten::") &&
         !has_kernel(op, plan, device) && !composite_kernel(op);
}

Routing routing_of(const c10::OperatorHandle& op, const Plan& plan, c10::DeviceType device) {
  const BoundRule bound = rule_for(plan, device);
  if (bound.rule != nullptr && RuleAccess::kernel(*bound.rule)) return {Route::kRule};

  const auto composite = composite_kernel(op);
  // `torch.library.custom_op` registers the real kernel as an explicit composite, and the fake one for Meta.
  const bool has_own_meta = !plan.name.starts_with("aten::") && composite != DispatchKey::CompositeImplicitAutograd &&
                            op.hasKernelForDispatchKey(DispatchKey::Meta);
  if (composite && !has_own_meta && !has_kernel(op, plan, device)) return {Route::kComposite, *composite};
  if (has_no_real_kernel(op, plan, device)) return {Route::kNoRealKernel};
  if (op.hasKernelForDispatchKey(DispatchKey::Meta)) return {Route::kMeta, DispatchKey::Meta};
  if (composite) return {Route::kComposite, *composite};
  return {Route::kUnsupported};
}

Plan make_plan(const c10::OperatorHandle& op) {
  Plan plan{.name = c10::toString(op.operator_name())};
  read_schema(op.schema(), plan);
  plan.cpu_facts = kernel_facts(plan.name, c10::kCPU);
  plan.cuda_facts = kernel_facts(plan.name, c10::kCUDA);
  plan.changes_only_metadata = op.hasTag(at::Tag::inplace_view);
  plan.is_random = op.hasTag(at::Tag::nondeterministic_seeded);

  const auto bind = [&](const std::vector<const Rule*>& rules, Form form) {
    for (const Rule* rule : rules) {
      if (is_strided(rule)) {
        plan.rules.push_back({rule, form});
      } else if (form == Form::kSame) {
        plan.flavoured_rules.push_back(rule);
      }
    }
  };
  // Autograd takes such an op apart, so a rule under its name is for its siblings alone.
  const bool only_implicit = composite_kernel(op) == DispatchKey::CompositeImplicitAutograd &&
                             !op.hasKernelForDispatchKey(DispatchKey::CPU) &&
                             !plan.cuda_facts.has_kernel.value_or(false);
  if (!only_implicit) bind(rules_named(plan.name), Form::kSame);
  const auto functional = functional_name(op.schema().name());
  if (!plan.destinations.empty()) {
    bind(sibling_rules(op, op.schema().name()), Form::kOut);
  } else if (functional && !plan.written.empty() && plan.written.front() == 0) {
    plan.is_in_place = true;
    plan.destinations.push_back(0);
    if (!plan.changes_only_metadata) bind(sibling_rules(op, *functional), Form::kInPlace);
  }
  std::ranges::stable_partition(plan.rules,
                                [](const BoundRule& bound) { return RuleAccess::device(*bound.rule).has_value(); });
  plan.mixed_devices =
      std::ranges::any_of(plan.rules, [](const BoundRule& bound) { return RuleAccess::mixed_devices(*bound.rule); });
  const bool is_composite =
      !has_kernel(op, plan, c10::kCUDA) && routing_of(op, plan, c10::kCUDA).route == Route::kComposite;
  plan.leaves_devices_to_others = is_composite || plan.name.starts_with("aten::_foreach_");
  for (const uint8_t index : plan.tensor_arguments) {
    const c10::Argument& argument = op.schema().arguments()[index];
    const auto found = plan.cuda_facts.on_cpu.find(argument.name());
    plan.on_cpu.push_back(found != plan.cuda_facts.on_cpu.end() ? found->second : plan.usual_on_cpu(index));
  }
  return plan;
}

/// A handle's address may be used again once its op is gone.
struct OpWatcher final : c10::OpRegistrationListener {
  void onOperatorRegistered(const c10::OperatorHandle& /*op*/) override {}
  void onOperatorDeregistered(const c10::OperatorHandle& /*op*/) override { advance_registry_epoch(); }
};

struct PlanTable {
  uint64_t epoch = 0;
  ska::flat_hash_map<c10::OperatorHandle, const Plan*> plans;

  const Plan*& operator[](const c10::OperatorHandle& op) {
    if (std::exchange(epoch, registry_epoch()) != epoch) plans.clear();
    return plans[op];
  }
};

const Plan* shared_plan(const c10::OperatorHandle& op) {
  struct Shared {
    c10::RegistrationHandleRAII watcher =
        c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<OpWatcher>());
    std::mutex mutex;
    std::deque<Plan> plans;
    PlanTable table;
  };
  static auto* const shared = new Shared;
  const std::scoped_lock lock(shared->mutex);
  const Plan*& plan = shared->table[op];
  if (plan == nullptr) plan = &shared->plans.emplace_back(make_plan(op));
  return plan;
}

}  // namespace

bool same_inputs(const c10::FunctionSchema& variant, const c10::FunctionSchema& functional) {
  std::vector<c10::TypePtr> inputs;
  for (const c10::Argument& argument : variant.arguments()) {
    if (!argument.is_out()) inputs.push_back(argument.type());
  }
  return std::ranges::equal(inputs, functional.arguments(), [](const c10::TypePtr& type, const c10::Argument& other) {
    return *type == *other.type();
  });
}

BoundRule rule_for(const Plan& plan, c10::DeviceType device) {
  // A rule for any device mirrors the CPU's kernel, which says nothing of a device that has none.
  const bool may_mirror_cpu = plan.facts_on(device).has_kernel.value_or(true);
  for (const BoundRule& bound : plan.rules) {
    const std::optional<c10::DeviceType> only = RuleAccess::device(*bound.rule);
    if (only ? *only == device : may_mirror_cpu) return bound;
  }
  return {};
}

const Rule* rule_for(const Plan& plan, Flavour flavour) {
  const std::vector<const Rule*>& rules = plan.flavoured_rules;
  const auto found = std::ranges::find(rules, flavour, [](const Rule* rule) { return RuleAccess::flavour(*rule); });
  return found != rules.end() ? *found : nullptr;
}

const Plan& plan_for(const c10::OperatorHandle& op) {
  thread_local PlanTable table;
  const Plan*& plan = table[op];
  if (plan == nullptr) plan = shared_plan(op);
  return *plan;
}

Routing routing_for(const c10::OperatorHandle& op, c10::DeviceType device) {
  return routing_of(op, plan_for(op), device);
}

}  // namespace fakecheck::fake
