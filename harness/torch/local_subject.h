// What the subjects that run in this process have in common.
#pragma once

#include "harness/subjects/subject.h"
#include "harness/torch/outputs.h"

namespace fakecheck {

class LocalSubject : public Subject {
 public:
  explicit LocalSubject(c10::Device device) : device_(device) {}

  Observation observe(const Sample& sample) override;
  void observe(const Program& program, const Visit& visit) override;

 protected:
  using Body = std::function<void(const Tensors&)>;

  struct Wanted {
    const std::vector<TensorSpec>& specs;
    fake::Dim dims;                        ///< what a subject with symbols makes of their sizes
    const std::vector<size_t>& constants;  ///< those whose values a subject with constants knows
    bool converted = false;
  };

  /// Calls `body` with the tensors, in whatever scope calls on them need.
  virtual void with_inputs(const Wanted& wanted, const Body& body) = 0;
  /// Makes the sample's call.
  virtual Returned call(const Sample& sample, const Tensors& inputs);
  /// Adds what only this subject knows, while the inputs still live.
  virtual void complete(const Sample& /*sample*/, const Tensors& /*inputs*/, const Returned& /*returned*/,
                        Observation& /*observation*/) {}
  /// Called once a call's inputs are made, and with its answer.
  virtual void before_call() {}
  virtual void after_call(Observation& /*answer*/) {}
  /// Why this subject's `error` is a refusal, if it is one.
  virtual std::optional<std::string_view> refusal_in(const std::exception& error) const = 0;

  c10::Device device() const { return device_; }

 private:
  Returned run(const OpCall& call, const Resolve& resolve);
  /// The returns of all the sample's calls.
  Returned run_all(const Sample& sample, const Tensors& inputs);
  /// What `attempt` returns, or the answer for what it throws.
  template <typename Attempt>
  Observation guarded(const Attempt& attempt) const;
  Observation answer_for(const std::exception& error) const;

  c10::Device device_;
  std::optional<std::pair<std::string, c10::OperatorHandle>> last_op_;
};

}  // namespace fakecheck
