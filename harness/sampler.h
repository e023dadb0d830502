// The samples of one overload, each with the real kernel's answer.
#pragma once

#include <span>

#include "generators/generator.h"
#include "harness/subject.h"

namespace fakecheck {

class Recording;

struct Sampling {
  static constexpr int64_t kDefaultCount = 20;

  std::vector<Dtype> dtypes{default_dtypes().begin(), default_dtypes().end()};
  uint64_t seed = 0;
  int64_t count = kDefaultCount;  ///< for each overload and dtype
  std::string device = "cpu";
  /// The real CPU kernels, where those are not the real side. Entries ask them, so samples are the same on any device.
  std::shared_ptr<Subject> host;
  /// If set, it has the real answers. A sample that it lacks is then BadInput.
  std::shared_ptr<const Recording> recording;
};

struct Drawn {
  Sample sample;
  Observation real;
  gen::Tape tape;
  int64_t index = 0;
  bool dtype_lacking = false;  ///< the real kernel takes no call of this dtype
};

class Sampler {
 public:
  Sampler(const Schema& schema, const Schemas& schemas, const Sampling& sampling, Subject& real);

  /// The selected dtypes that the overload is sampled in.
  std::vector<Dtype> dtypes() const;

  /// A dtype that the real kernel lacks gets only a few samples.
  void each(Dtype dtype, const std::function<void(Drawn&)>& visit);

  /// The smallest sample that the entry can make, starting from `drawn`, for which `fails` holds. That may complete it.
  Sample shrunk(const Drawn& drawn, const std::function<bool(Sample&)>& fails) const;

  /// Why no sample so far was valid, or nothing if one was.
  std::string why_none_valid() const;
  /// The calls that the entry leaves out because the real kernel's behaviour is undefined on them.
  std::vector<std::string> not_sampled() const;

 private:
  /// Null if the overload is not sampled in `dtype`.
  const gen::Generator* generator_of(Dtype dtype, int64_t index) const;
  std::optional<Drawn> draw(Dtype dtype, int64_t index);
  /// The sample as the run's device gets it.
  Sample placed(Sample sample, int64_t index) const;
  /// Gives `drawn` its recorded answer. Returns false if samples made for the CPU would not have it.
  bool recall(Drawn& drawn) const;
  bool host_takes(Dtype dtype) const;

  const Schema& schema_;
  const Sampling& sampling_;
  Subject& real_;
  gen::Generator generator_;
  std::optional<gen::Generator> sparse_generator_;
  bool any_valid_ = false;
  std::string rejection_;
};

}  // namespace fakecheck
