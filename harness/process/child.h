// A child process, and the channel of lines to it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

namespace fakecheck {

/// Gives this process the limit on memory that every child has.
void limit_memory();

class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int descriptor() const { return descriptor_; }
  /// Whether the other end has gone.
  bool closed() const { return closed_; }

  /// Does nothing if the other end has gone.
  void send(std::string line) const;
  /// Sends one byte, with a copy of the descriptor. Returns false if the other end has gone.
  bool hand_over(int descriptor) const;
  /// The next line, or nothing if the other end has gone or the time is up. A negative time has no end.
  std::optional<std::string> receive(double timeout_seconds = -1);

  // The two halves of `receive`, for a caller that polls several channels itself.
  /// Takes in what has arrived, and waits if nothing has. Returns how many bytes that was.
  size_t read_some();
  /// The next of the whole lines that were taken in.
  std::optional<std::string> next_line();

 private:
  int descriptor_;
  std::string received_;
  size_t consumed_ = 0;
  size_t searched_ = 0;  ///< no line ends between `consumed_` and here
  bool closed_ = false;
};

/// A process at the other end of a channel.
class Peer {
 public:
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  virtual ~Peer() = default;

  virtual Channel& channel() = 0;
  virtual pid_t pid() const = 0;
  /// Kills it if it still runs. Returns what ended it: a signal's name, `exit N`, or `timeout` if it was this.
  virtual std::string stop() = 0;
};

/// The child dies with this object and with this process. Its memory is limited, and what it prints goes nowhere,
/// except for standard error where FAKECHECK_VERBOSE is set.
class Child final : public Peer {
 public:
  /// The descriptor of the channel in the child, for a `body` that starts another program.
  static constexpr int kDescriptor = 3;

  /// Forks, and runs `body` there.
  explicit Child(const std::function<void(Channel&)>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() override { stop(); }

  Channel& channel() override { return channel_; }
  pid_t pid() const override { return pid_; }
  std::string stop() override;

 private:
  int start(const std::function<void(Channel&)>& body);

  pid_t pid_ = 0;
  Channel channel_;
};

}  // namespace fakecheck
