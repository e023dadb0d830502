// The `out=` overloads that LibTorch generates call the functional one, and copy. Their own kernels know no SymInt.
#include <ATen/core/dispatch/Dispatcher.h>

#include <mutex>

#include "fake/dispatch/answer.h"
#include "fake/dispatch/out/out.h"
#include "fake/libtorch/boxed_tensors.h"

namespace fakecheck::fake {
namespace {

/// The `out=` overload of a factory lacks dtype, layout, device and pin_memory, and takes them from its tensor.
constexpr int kOptions = 4;

std::optional<int> options_of(const c10::FunctionSchema& schema) {
  const auto last = schema.argumentIndexWithName("pin_memory");
  return last && *last + 1 >= kOptions ? std::optional(*last + 1 - kOptions) : std::nullopt;
}

bool is_functional_of(const c10::FunctionSchema& functional, const c10::FunctionSchema& variant) {
  std::vector<c10::Argument> arguments = functional.arguments();
  if (const auto first = options_of(functional))
    arguments.erase(arguments.begin() + *first, arguments.begin() + *first + kOptions);
  return same_inputs(variant, functional.cloneWithArguments(std::move(arguments)));
}

std::optional<c10::OperatorHandle> find_functional(const c10::OperatorHandle& op, const Plan& plan) {
  if (!op.hasTag(at::Tag::generated) || plan.destinations.empty() || plan.destinations.front() == 0)
    return std::nullopt;
  // That of an op which writes its inputs returns copies of them too, and those are dropped.
  const std::string& own = op.schema().name();
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const bool is_sibling = name.name == own || name.name == own + "_functional";
    const auto other = is_sibling ? c10::Dispatcher::singleton().findSchema(name) : std::nullopt;
    if (other && other->schema().returns().size() == plan.written.size() && !other->schema().is_mutable() &&
        is_functional_of(other->schema(), op.schema()))
      return other;
  }
  return std::nullopt;
}

std::optional<c10::OperatorHandle> functional_of(const c10::OperatorHandle& op, const Plan& plan) {
  static std::mutex mutex;
  static std::unordered_map<const Plan*, std::optional<c10::OperatorHandle>> known;
  const std::scoped_lock lock(mutex);
  const auto found = known.find(&plan);
  return found != known.end() ? found->second : known[&plan] = find_functional(op, plan);
}

void copy_to(const Call& call, const Tensor& out, const Tensor& result) {
  require(result.defined(), "a result is undefined, so it can't be copied to {}", out);
  Out(call).fit(out, result, {Cast::kAny, Resize::kRowMajor});
  require_same_dtype(out, result);
  require(out.device() == result.device(), "{} is on another device than the result {}", out, result);
  out.copy_(result);
}

}  // namespace

void reject_as_functional(const c10::OperatorHandle& op, const Call& call) {
  const auto functional = functional_of(op, call.plan);
  if (!functional || options_of(functional->schema())) return;
  Stack args = call.args.slice(0, call.plan.destinations.front()).vec();
  try {
    functional->callBoxed(args);
  } catch (const c10::Error& error) {
    if (!refusal_in(error)) throw;
  }
}

bool answered_by_functional(const c10::OperatorHandle& op, const Call& call, Stack& stack) {
  const auto functional = functional_of(op, call.plan);
  if (!functional) return false;
  ++call.mode.statistics.composite;
  Stack results = call.args.slice(0, call.plan.destinations.front()).vec();
  if (const auto first = options_of(functional->schema())) {
    const Tensor& out = *Out(call);
    results.insert(results.begin() + *first, {out.scalar_type(), out.layout(), out.device(), c10::IValue()});
  }
  functional->callBoxed(results);
  for (size_t i = 0; i < call.plan.destinations.size(); ++i) {
    const c10::IValue& target = call.args[call.plan.destinations[i]];
    if (target.isTensor()) {
      copy_to(call, target.toTensor(), results[i].toTensor());
    } else {
      const auto outs = target.toListRef();
      require(outs.size() == results[i].toListRef().size(), "has {} results, but {} tensors to write them to",
              results[i].toListRef().size(), outs.size());
      for (size_t k = 0; k < outs.size(); ++k) copy_to(call, outs[k].toTensor(), results[i].toListRef()[k].toTensor());
    }
    results[i] = target;
  }
  results.resize(call.plan.returns);
  finish(call, stack, results);
  return true;
}

}  // namespace fakecheck::fake
