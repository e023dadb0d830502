// A subject in another process, which reads a record a line and answers with an observation a line.
#pragma once

#include <deque>

#include "harness/process/child.h"
#include "harness/subjects/subject.h"

namespace fakecheck {

class RemoteSubject : public Subject {
 public:
  explicit RemoteSubject(double timeout_seconds) : timeout_(timeout_seconds) {}

  Observation observe(const Sample& sample) override;
  std::vector<Observation> observe_all(const std::vector<Sample>& samples) override;
  void observe(const Program& program, const Visit& visit) override;
  void expect(const Sample& sample) override;
  Deaths take_deaths() override;

 protected:
  /// A process that is ready for records.
  virtual std::unique_ptr<Peer> start() = 0;

  /// Sends `request`, and returns `count` answers. If the process dies, the last ones are that crash.
  /// `first_death` is the cause, if a process has died on it already.
  std::vector<Observation> ask(const std::string& request, size_t count, const std::string& first_death = {});

  /// Sends a request whose answer is one line of another kind. Nothing if the process dies, which blames no sample.
  std::optional<std::string> ask_line(const std::string& request, double seconds);
  double timeout() const { return timeout_; }

 private:
  /// A request that was sent before it was asked.
  struct Early {
    std::string request;
    std::optional<Observation> answer;
    std::string death;  ///< the cause, if the process died on it
  };

  /// Reads the answers to the first `count` early requests. If the process dies, those behind are dropped.
  void collect(size_t count);
  /// Why the process gave `line`, or none, in place of an answer. The next request goes to a new one.
  std::string bury(const std::optional<std::string>& line);

  std::deque<Early> early_;
  std::unique_ptr<Peer> child_;
  bool fresh_ = true;  ///< the next request is a process's first
  double timeout_;
  Deaths deaths_;
};

}  // namespace fakecheck
