#include "harness/subjects/remote_subject.h"

#include <algorithm>
#include <utility>

#include "harness/judge/compare.h"
#include "harness/process/same_core.h"
#include "samples/codec.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// A process that is slow to start serves from forks of itself. It reports a fork's death with this and the cause.
constexpr std::string_view kDied = "died: ";

/// An answer may be over a limit, as when `unbind` gives a million tensors. That costs only its own sample.
Observation answer_in(const std::string& line) {
  try {
    return decode_observation(line);
  } catch (const BadInput& error) {
    return Observation::crash(std::string("unreadable answer: ") + error.what());
  }
}

class IsolatedSubject final : public RemoteSubject {
 public:
  IsolatedSubject(std::shared_ptr<Subject> inner, double timeout_seconds)
      : RemoteSubject(timeout_seconds), inner_(std::move(inner)) {}

  std::string kernel_for(const Schema& schema) override { return inner_->kernel_for(schema); }
  Subject& unwrapped() override { return *inner_; }

 private:
  std::unique_ptr<Peer> start() override {
    return std::make_unique<Child>([this](Channel& channel) {
      const auto answer = [&](const Observation& observation) { channel.send(encode(observation, "")); };
      while (const auto line = channel.receive()) {
        for (const Record& record : decode_request(*line)) {
          std::visit(Overloaded{[&](const Sample& sample) { answer(inner_->observe(sample)); },
                                [&](const Program& program) { inner_->observe(program, answer); }},
                     record);
        }
      }
    });
  }

  std::shared_ptr<Subject> inner_;
};

}  // namespace

void RemoteSubject::expect(const Sample& sample) {
  // Neither end may have to wait to write, as then both could.
  constexpr size_t kMostBytes = 32 << 10;
  if (fresh_) return;
  std::string request = encode(sample);
  size_t bytes = request.size();
  for (const Early& each : early_) bytes += each.request.size();
  if (bytes <= kMostBytes) child_->channel().send(early_.emplace_back(std::move(request)).request);
}

void RemoteSubject::collect(size_t count) {
  for (size_t i = 0; i < std::min(count, early_.size()); ++i) {
    Early& early = early_[i];
    if (early.answer || !early.death.empty()) continue;
    const std::optional<std::string> line = child_->channel().receive(timeout_);
    if (line && !line->starts_with(kDied)) {
      early.answer = answer_in(*line);
    } else {
      early.death = bury(line);
      early_.resize(i + 1);
    }
  }
}

std::string RemoteSubject::bury(const std::optional<std::string>& line) {
  std::string cause = line ? line->substr(kDied.size()) : child_->stop();
  child_.reset();
  fresh_ = true;
  return cause;
}

std::vector<Observation> RemoteSubject::ask(const std::string& request, size_t count, const std::string& first_death) {
  // No kernel raises SIGKILL. It comes from outside, so it gets more tries before the sample is blamed.
  constexpr int kTriesWhenKilled = 8;
  const size_t earlier_strays = deaths_.stray.size();
  collect(early_.size());
  if (!first_death.empty()) {
    deaths_.stray.push_back(first_death);
    child_.reset();
    fresh_ = true;
  }
  for (int tries = 1;; ++tries) {
    const bool alone = std::exchange(fresh_, false);
    if (!child_) child_ = start();
    // A device's threads start with the first request, and would stay confined.
    std::optional<SameCore> same_core;
    if (!alone) same_core.emplace(child_->pid());
    child_->channel().send(request);
    std::vector<Observation> answers;
    std::optional<std::string> line;
    while (answers.size() < count && (line = child_->channel().receive(timeout_)) && !line->starts_with(kDied))
      answers.push_back(answer_in(*line));
    same_core.reset();
    if (answers.size() == count) {
      if (std::ranges::none_of(answers, poisons_device)) return answers;
      child_.reset();
      fresh_ = true;
      if (alone) return answers;
      continue;
    }
    const std::string cause = bury(line);
    deaths_.stray.push_back(cause);
    if (!alone || (cause == "SIGKILL" && tries < kTriesWhenKilled)) continue;
    deaths_.stray.resize(earlier_strays);
    deaths_.any_recurred = true;
    answers.resize(count, Observation::crash(cause));
    return answers;
  }
}

std::optional<std::string> RemoteSubject::ask_line(const std::string& request, double seconds) {
  collect(early_.size());
  if (!child_) child_ = start();
  child_->channel().send(request);
  std::optional<std::string> line = child_->channel().receive(seconds);
  fresh_ = false;
  if (line && !line->starts_with(kDied)) return line;
  bury(line);
  return std::nullopt;
}

Deaths RemoteSubject::take_deaths() { return std::exchange(deaths_, {}); }

Observation RemoteSubject::observe(const Sample& sample) {
  const std::string request = encode(sample);
  collect(1);
  if (early_.empty() || early_.front().request != request) return std::move(ask(request, 1).front());
  Early early = std::move(early_.front());
  early_.pop_front();
  if (early.answer && !poisons_device(*early.answer)) return *std::move(early.answer);
  if (early.answer) {
    collect(early_.size());
    early_.clear();
    child_.reset();
    fresh_ = true;
  }
  return std::move(ask(request, 1, early.death).front());
}

std::vector<Observation> RemoteSubject::observe_all(const std::vector<Sample>& samples) {
  if (samples.size() < 2) return Subject::observe_all(samples);
  std::string request;
  for (const Sample& sample : samples) request += (request.empty() ? R"({"batch":[)" : ",") + encode(sample);
  std::vector<Observation> answers = ask(request + "]}", samples.size());
  // Only a sample that is asked alone can be blamed for a crash.
  const bool spoilt =
      answers.back().answer == Observation::Answer::kCrash || std::ranges::any_of(answers, poisons_device);
  return spoilt ? Subject::observe_all(samples) : answers;
}

void RemoteSubject::observe(const Program& program, const Visit& visit) {
  for (const Observation& observation : ask(encode(program), program.calls.size())) visit(observation);
}

std::unique_ptr<Subject> isolated(std::shared_ptr<Subject> inner, double timeout_seconds) {
  return std::make_unique<IsolatedSubject>(std::move(inner), timeout_seconds);
}

}  // namespace fakecheck
