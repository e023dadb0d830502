// Anything that turns a Sample into an Observation.
#pragma once

#include <functional>
#include <memory>

#include "results/verdict.h"
#include "samples/schema.h"

namespace fakecheck {

/// What became of a subject's own process.
struct Deaths {
  std::vector<std::string> stray;  ///< the cause of each that didn't happen again on its sample alone
  bool any_recurred = false;
};

/// What a subject can tell of how it answers a call.
struct Account {
  Place place;
  bool is_final = false;          ///< the fault is there, whatever other calls do
  std::optional<Place> wrapper;   ///< what makes an `out=` or in-place overload of the functional kernel
  std::optional<Place> promoter;  ///< what converts the inputs to the dtype of the computation
  std::optional<Dtype> rejected;  ///< that of the kernel's result, if `wrapper` raised on it
  std::vector<Sample> inner;      ///< the calls that it makes, of those that may be to blame
};

class Subject {
 public:
  using Visit = std::function<void(const Observation&)>;

  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  virtual Observation observe(const Sample& sample) = 0;
  virtual std::vector<Observation> observe_all(const std::vector<Sample>& samples) {
    std::vector<Observation> answers;
    for (const Sample& sample : samples) answers.push_back(observe(sample));
    return answers;
  }
  /// Calls `visit` once for each call, in order.
  virtual void observe(const Program& program, const Visit& visit) {
    for (size_t i = 0; i < program.calls.size(); ++i) visit(Observation::refused(Observation::kUnsupported));
  }
  /// Whether it takes milliseconds over a sample, as Python does.
  virtual bool is_slow() const { return false; }
  /// Says that `observe` will soon be asked for it, so that a subject in another process can start on it.
  virtual void expect(const Sample& /*sample*/) {}
  /// A word for the kernel that answers the overload, such as `rule`.
  virtual std::string kernel_for(const Schema& /*schema*/) { return "unknown"; }
  /// Nothing if it knows no more than `kernel_for`.
  virtual std::optional<Account> account_of(const Failure& /*failure*/) { return std::nullopt; }
  /// Those since the last call of this.
  virtual Deaths take_deaths() { return {}; }
  /// The subject that does the work, for one that only runs another in a child process.
  virtual Subject& unwrapped() { return *this; }
};

/// How an error starts when the arguments don't fit the schema, so that no kernel was called.
constexpr std::string_view kMalformed = "malformed call: ";

struct SubjectOptions {
  std::string device = "cpu";
  int gpu = 0;       ///< the compute capability that both sides assume, such as 90; 0 for any
  bool dry = false;  ///< CUDA is the null driver
};

// These run in the calling process.
std::unique_ptr<Subject> real_subject(const SubjectOptions& options = {});
std::unique_ptr<Subject> fake_subject(const SubjectOptions& options = {});
std::unique_ptr<Subject> meta_subject(const SubjectOptions& options = {});
/// Traces each call on fake tensors, and answers by running the graph on real ones.
std::unique_ptr<Subject> traced_subject(const SubjectOptions& options = {});

/// Runs `inner` in a child process, where a crash or a hang costs one sample. The sample is blamed only if a new
/// process crashes on it alone: an earlier kernel may have corrupted the heap. Otherwise the crash is a stray one.
std::unique_ptr<Subject> isolated(std::shared_ptr<Subject> inner, double timeout_seconds);

}  // namespace fakecheck
