// The samples of one overload, each with the real kernel's answer.
#pragma once

#include <span>

#include "generators/searches.h"
#include "harness/run/novelty.h"
#include "harness/subjects/subject.h"

namespace fakecheck {

class Recording;

struct Sampling {
  static constexpr int64_t kDefaultCount = 20;

  std::vector<Dtype> dtypes{default_dtypes().begin(), default_dtypes().end()};
  uint64_t seed = 0;
  int64_t count = kDefaultCount;  ///< for each overload and dtype
  std::string device = "cpu";
  int generator = gen::kGeneratorVersion;
  /// If set, it has the real answers. With `has_cuda_samples` it has the samples too, as only a device can make those.
  /// Otherwise it is BadInput if it lacks more than a later sample of a dtype.
  std::shared_ptr<const Recording> recording;
  std::vector<const gen::Search*> searches;  ///< their samples follow the entry's own

  bool has_cuda_samples() const { return generator > 1 && device.starts_with("cuda"); }
};

/// Each stream of samples has its own choices, so that a new one leaves the others as they were.
enum class Stream : uint8_t { kCommon, kCuda, kExtra };

struct Drawn {
  Sample sample;
  Observation real;
  gen::Tape tape;
  int64_t index = 0;
  Stream stream = Stream::kCommon;
  bool is_undefined = false;   ///< the real kernel didn't get it: the entry forbids that, or a recording lacks it
  bool dtype_lacking = false;  ///< the real kernel takes no call of this dtype
  const gen::Search* search = nullptr;
  size_t position = 0;  ///< among all the samples of its dtype
};

class Sampler {
 public:
  /// `host` is the real CPU kernels. Entries ask them, so that the common samples are the same on any device.
  Sampler(const Schema& schema, const Schemas& schemas, const Sampling& sampling, Subject& real, Subject& host);

  /// The selected dtypes that the overload is sampled in.
  std::vector<Dtype> dtypes() const;

  /// `heartbeat` is called while samples are held back, to see whether the real kernel takes the dtype at all.
  void each(Dtype dtype, const std::function<void(Drawn&)>& visit, const std::function<void()>& heartbeat = [] {});

  /// The smallest sample that the entry can make, starting from `drawn`, for which `fails` holds. That may complete it.
  Sample shrunk(
      const Drawn& drawn, const std::function<bool(Sample&)>& fails,
      const std::function<bool()>& gives_up = [] { return false; }) const;

  /// Why no sample so far was valid, or nothing if one was.
  std::string why_none_valid() const;
  /// The calls that the entry leaves out because the real kernel's behaviour is undefined on them.
  std::vector<std::string> not_sampled() const;

 private:
  /// Null if the overload has no entry for the stream.
  const gen::Generator* generator_of(Stream stream) const;
  /// Null if the overload is not sampled in `dtype`.
  const gen::Generator* generator_of(Stream stream, Dtype dtype, int64_t index) const;
  /// Throws Draw::Rejected.
  Sample generate(Stream stream, gen::Choices& choices, Dtype dtype, int64_t index) const;
  std::optional<Drawn> draw(Stream stream, Dtype dtype, int64_t index);
  void each_in(Stream stream, Dtype dtype, const std::function<void(Drawn&)>& visit,
               const std::function<void()>& heartbeat);
  /// `seen` has the entry's own samples of the dtype.
  void each_of(const gen::Search& search, Dtype dtype, Novelty& seen, const std::function<void(Drawn&)>& visit,
               const std::function<void()>& heartbeat);
  void each_recorded(Dtype dtype, const std::function<void(Drawn&)>& visit);
  /// Gives `drawn` its real answer, which is a refusal where the entry says that the kernel's behaviour is undefined.
  void answer(Drawn& drawn) const;
  void note(const Drawn& drawn);
  void note_rejection(const std::string& why, Dtype dtype, int64_t index);
  bool adds_cuda_samples() const { return sampling_.has_cuda_samples(); }
  bool replays_recording() const { return sampling_.recording && adds_cuda_samples(); }
  /// The sample as the run's device gets it.
  Sample placed(Sample sample, int64_t index) const;
  /// Gives `drawn` its recorded answer. Returns false if samples made for the CPU would not have it.
  bool recall(Drawn& drawn) const;
  bool host_takes(Dtype dtype) const;

  const Schema& schema_;
  const Sampling& sampling_;
  Subject& real_;
  Subject& host_;
  gen::Generator generator_;
  std::optional<gen::Generator> sparse_generator_;
  std::optional<gen::Generator> cuda_generator_;
  std::optional<gen::Generator> extra_generator_;
  bool has_common_samples_;  ///< an entry for CUDA replaces the samples that are guessed from a schema
  bool any_valid_ = false;
  std::string rejection_;
  bool has_searched_ = false;
  std::set<const gen::Search*> fruitful_;  ///< the searches that have made a call
};

}  // namespace fakecheck
