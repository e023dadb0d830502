#include "harness/pool.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "harness/child.h"

namespace fakecheck {
namespace {

using Clock = std::chrono::steady_clock;
using Work = std::function<std::string(const Task&)>;
using Counter = std::atomic<uint64_t>;

constexpr int kMostDeaths = 10;
constexpr int kPollMilliseconds = 200;

struct Assignment {
  size_t index;
  int deaths = 0;
};

/// A counter that a forked child shares.
std::shared_ptr<Counter> shared_counter() {
  void* memory = mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) Counter(0), [](Counter* counter) { munmap(counter, sizeof(Counter)); }};
}

class Worker {
 public:
  Worker(const Work& work, std::function<void()> prepare) : work_(work), prepare_(std::move(prepare)) {}

  const std::optional<Assignment>& assignment() const { return assignment_; }
  int descriptor() const { return assignment_ ? child_->channel().descriptor() : -1; }

  void assign(Assignment assignment) {
    if (!child_) child_ = std::make_unique<Child>([this](Channel& channel) { serve(channel); });
    child_->channel().send(fmt::format("{}{}", assignment.deaths > 0 ? '!' : ' ', assignment.index));
    assignment_ = assignment;
    last_progress_ = Clock::now();
  }

  /// The task's result, if it has come.
  std::optional<std::string> collect() {
    auto line = child_->channel().receive(0);
    if (line) assignment_.reset();
    return line;
  }

  /// Whether it has died, or hangs. It is then stopped, and `cause` says which.
  bool failed(double timeout_seconds, std::string& cause) {
    const uint64_t beats = *beats_;
    if (std::exchange(last_beats_, beats) != beats) last_progress_ = Clock::now();
    const bool careful = assignment_ && assignment_->deaths > 0;
    const bool hangs = !careful && Clock::now() - last_progress_ > std::chrono::duration<double>(timeout_seconds);
    if (!hangs && !child_->channel().closed()) return false;
    cause = child_->stop();
    child_.reset();
    assignment_.reset();
    return true;
  }

 private:
  void serve(Channel& channel) {
    prepare_();
    while (const auto line = channel.receive()) {
      channel.send(work_({std::stoul(line->substr(1)), line->front() == '!',
                          [this] { beats_->fetch_add(1, std::memory_order_relaxed); }}));
    }
  }

  const Work& work_;
  std::function<void()> prepare_;
  std::shared_ptr<Counter> beats_ = shared_counter();
  std::unique_ptr<Child> child_;
  std::optional<Assignment> assignment_;
  uint64_t last_beats_ = 0;
  Clock::time_point last_progress_;
};

}  // namespace

void run_in_workers(size_t count, const PoolOptions& options, const Work& work,
                    const std::function<void(size_t, const std::string&)>& done) {
  std::deque<Assignment> waiting;
  for (size_t index = 0; index < count; ++index) waiting.push_back({index});
  std::deque<Worker> workers;
  while (workers.size() < std::min(options.jobs, count))
    workers.emplace_back(work, [&options, slot = workers.size()] { options.prepare(slot); });

  const auto assign_next = [&](Worker& worker) {
    if (worker.assignment() || waiting.empty()) return;
    worker.assign(waiting.front());
    waiting.pop_front();
  };
  for (size_t left = count; left > 0;) {
    std::vector<pollfd> channels;
    for (Worker& worker : workers) {
      assign_next(worker);
      channels.push_back({worker.descriptor(), POLLIN, 0});
    }
    poll(channels.data(), channels.size(), kPollMilliseconds);
    for (Worker& worker : workers) {
      const std::optional<Assignment> assignment = worker.assignment();
      if (!assignment) continue;
      if (const auto result = worker.collect()) {
        assign_next(worker);
        done(assignment->index, *result);
        --left;
      } else if (std::string cause; worker.failed(options.timeout_seconds, cause)) {
        if (assignment->deaths == kMostDeaths) throw WorkerLost(assignment->index, cause);
        waiting.push_front({assignment->index, assignment->deaths + 1});
      }
    }
  }
}

}  // namespace fakecheck
