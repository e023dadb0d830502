// What the subjects that run in this process have in common.
#pragma once

#include "harness/subject.h"
#include "harness/torch/outputs.h"

namespace fakecheck {

class LocalSubject : public Subject {
 public:
  explicit LocalSubject(c10::Device device) : device_(device) {}

  Observation observe(const Sample& sample) override;
  void observe(const Program& program, const Visit& visit) override;

 protected:
  /// Calls `body` with the tensors, in whatever scope calls on them need.
  virtual void with_inputs(const std::vector<TensorSpec>& specs, const std::function<void(const Tensors&)>& body) = 0;
  /// Why this subject's `error` is a refusal, if it is one.
  virtual std::optional<std::string_view> refusal_in(const std::exception& error) const = 0;

  c10::Device device() const { return device_; }

 private:
  Returned run(const OpCall& call, const Resolve& resolve);
  Observation guarded(const std::function<Observation()>& body) const;

  c10::Device device_;
};

}  // namespace fakecheck
