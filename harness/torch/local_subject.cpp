#include "harness/torch/local_subject.h"

#include <ATen/Context.h>
#include <fmt/format.h>

#include "fake/inspect.h"
#include "harness/torch/applied_settings.h"
#include "harness/torch/backward.h"
#include "harness/torch/values.h"
#include "samples/file_ops.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// Sends a factory to `device`, unless it takes its device from a tensor. On meta, every device is meta.
void place_results(const c10::FunctionSchema& schema, torch::jit::Stack& stack, c10::Device device) {
  const bool has_tensor =
      std::ranges::any_of(stack, [](const c10::IValue& value) { return value.isTensor() || value.isTensorList(); });
  for (size_t i = 0; i < stack.size(); ++i) {
    if (required(*schema.arguments()[i].type()).kind() != c10::TypeKind::DeviceObjType) continue;
    if (stack[i].isNone() ? !has_tensor : device.is_meta()) stack[i] = device;
  }
}

/// On a CPU with AMX, `_scaled_mm` goes to oneDNN whatever the cap on the instruction set, and then fails under that
/// cap. While one of these lives, it takes the path of every other CPU.
class AsWithoutAmx {
 public:
  explicit AsWithoutAmx(const std::string& op)
      : applies_(op.starts_with("aten::_scaled_mm") && std::getenv("ONEDNN_MAX_CPU_ISA") != nullptr &&
                 at::globalContext().userEnabledMkldnn()) {
    if (applies_) at::globalContext().setUserEnabledMkldnn(false);
  }
  AsWithoutAmx(const AsWithoutAmx&) = delete;
  AsWithoutAmx& operator=(const AsWithoutAmx&) = delete;
  ~AsWithoutAmx() {
    if (applies_) at::globalContext().setUserEnabledMkldnn(true);
  }

 private:
  bool applies_;
};

/// What a program's call throws when the call that it needs gave no outputs.
struct Unanswered : std::exception {
  explicit Unanswered(size_t needed) : call(needed) {}
  size_t call;
};

const c10::IValue& output_of(const std::vector<c10::IValue>& outputs, ResultRef ref) {
  if (ref.output >= outputs.size()) throw BadInput(fmt::format("call {} has no output {}", ref.call, ref.output));
  return outputs[ref.output];
}

}  // namespace

// This and `guarded` are inlined, as each frame that an exception unwinds costs about as much as a small kernel.
[[gnu::always_inline]] inline Returned LocalSubject::run(const OpCall& call, const Resolve& resolve) {
  if (!last_op_ || last_op_->first != call.op) {
    require_no_files(call.op);
    last_op_.emplace(call.op, find_op(call.op));
  }
  const c10::OperatorHandle op = last_op_->second;
  torch::jit::Stack stack = to_stack(call, op.schema(), resolve);
  if (!device_.is_cpu()) place_results(op.schema(), stack, device_);
  op.callBoxed(stack);
  return flatten(stack, op.schema());
}

Returned LocalSubject::run_all(const Sample& sample, const Tensors& inputs) {
  Returned all;
  std::vector<std::vector<c10::IValue>> results;
  const Resolve resolve = [&](const Value& value) -> c10::IValue {
    const auto* ref = value.as<ResultRef>();
    return ref != nullptr ? output_of(results.at(ref->call), *ref) : inputs.at(value.as<TensorRef>()->index);
  };
  for (const OpCall* call : sample.calls()) {
    Returned returned = run(*call, resolve);
    all.values.insert(all.values.end(), returned.values.begin(), returned.values.end());
    all.types.insert(all.types.end(), returned.types.begin(), returned.types.end());
    results.push_back(std::move(returned.values));
  }
  return all;
}

Returned LocalSubject::call(const Sample& sample, const Tensors& inputs) {
  std::optional<AppliedSettings> settings;
  if (sample.settings != Settings()) settings.emplace(sample.settings, device_);
  if (!sample.is_single_call()) {
    const auto forward = [&] { return run_all(sample, inputs); };
    return sample.backward ? gradients_of(inputs, written_tensors(sample), forward) : forward();
  }
  const Resolve resolve = [&](const Value& ref) { return inputs.at(ref.as<TensorRef>()->index); };
  if (!sample.backward) return run(sample, resolve);
  return gradients_of(inputs, written_tensors(sample), [&] { return run(sample, resolve); });
}

Observation LocalSubject::answer_for(const std::exception& error) const {
  if (dynamic_cast<const BadInput*>(&error) != nullptr)
    return Observation::error(fmt::format("{}{}", kMalformed, error.what()));
  if (const auto reason = refusal_in(error)) return Observation::refused(*reason);
  // The call may be valid, and nothing was learnt about it.
  if (fake::inspect::is_out_of_memory(error)) return Observation::crash(Observation::kOutOfMemory);
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return Observation::error(torch_error != nullptr ? torch_error->what_without_backtrace() : error.what());
}

template <typename Attempt>
[[gnu::always_inline]] inline Observation LocalSubject::guarded(const Attempt& attempt) const {
  try {
    return attempt();
  } catch (const std::exception& error) {
    return answer_for(error);
  }
}

Observation LocalSubject::observe(const Sample& sample) {
  const AsWithoutAmx as_without_amx(sample.op);
  std::optional<RepeatableValues> repeatable;
  if (sample.watch_values) repeatable.emplace();
  return guarded([&] {
    Observation observation;
    const fake::Dim dims = sample.symbolic ? fake::Dim::kDynamic : fake::Dim::kStatic;
    with_inputs({sample.tensors, dims, sample.constants, sample.converted}, [&](const Tensors& inputs) {
      const InputsBefore before(inputs);
      std::vector<std::string> elements;
      if (sample.watch_writes) std::ranges::transform(inputs, std::back_inserter(elements), elements_of);
      Shape versions;
      if (sample.watch_versions) std::ranges::transform(inputs, std::back_inserter(versions), &at::Tensor::_version);

      // Caught here too, so that an error doesn't unwind the frames that hold the inputs.
      before_call();
      observation = guarded([&] {
        const Returned returned = call(sample, inputs);
        Observation answer = before.observation_of(returned);
        if (sample.watch_values) answer.digest = digest_of(returned.values, inputs);
        for (size_t i = 0; i < versions.size(); ++i) {
          if (inputs[i]._version() != versions[i]) answer.bumped.push_back(i);
        }
        complete(sample, inputs, returned, answer);
        return answer;
      });
      if (observation.answer == Observation::Answer::kError) observation.changed = before.changed();
      after_call(observation);
      for (size_t i = 0; i < elements.size(); ++i) {
        if (elements[i] != elements_of(inputs[i])) observation.written.push_back(i);
      }
    });
    return observation;
  });
}

void LocalSubject::observe(const Program& program, const Visit& visit) {
  std::vector<std::optional<Returned>> results;
  std::vector<Observation> failures(program.calls.size());
  const auto run_calls = [&](const Tensors& inputs) {
    const Resolve resolve = [&](const Value& value) -> c10::IValue {
      const auto* ref = value.as<ResultRef>();
      if (ref == nullptr) return inputs.at(value.as<TensorRef>()->index);
      const std::optional<Returned>& earlier = results.at(ref->call);
      if (!earlier) throw Unanswered(ref->call);
      return output_of(earlier->values, *ref);
    };
    for (const OpCall& call : program.calls) {
      std::optional<Returned> returned;
      before_call();
      Observation observation = guarded([&] {
        try {
          return observation_of(returned.emplace(run(call, resolve)));
        } catch (const Unanswered& needed) {
          const Observation& cause = failures[needed.call];
          return cause.answer == Observation::Answer::kRefused
                     ? cause
                     : Observation::error(fmt::format("needs call {}, which failed", needed.call));
        }
      });
      after_call(observation);
      if (!observation.succeeded()) {
        failures[results.size()] = observation;
        returned.reset();
      }
      results.push_back(std::move(returned));
      visit(observation);
    }
  };
  const Observation start = guarded([&] {
    with_inputs({program.tensors, program.symbolic ? fake::Dim::kDuck : fake::Dim::kStatic, {}}, run_calls);
    return Observation();
  });
  for (size_t i = results.size(); i < program.calls.size(); ++i) visit(start);
}

}  // namespace fakecheck
