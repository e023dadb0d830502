#include "harness/process/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "harness/loaded_libtorch.h"
#include "harness/process/openmp_file.h"
#include "samples/observation.h"
#include "support/limits.h"

extern "C" [[gnu::weak]] void __sanitizer_print_stack_trace();  // NOLINT(bugprone-reserved-identifier)

namespace fakecheck {
namespace {

constexpr int kBodyThrew = 70;

bool is_sanitized() { return __sanitizer_print_stack_trace != nullptr; }

void set_limit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

[[noreturn]] void run_child(int descriptor, pid_t parent, const std::function<void(Channel&)>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  dup2(descriptor, Child::kDescriptor);
  if (descriptor != Child::kDescriptor) close(descriptor);
  fcntl(Child::kDescriptor, F_SETFD, 0);
  const int nowhere = open("/dev/null", O_RDWR);
  dup2(nowhere, STDIN_FILENO);
  dup2(nowhere, STDOUT_FILENO);
  set_limit(RLIMIT_CORE, 0);
  const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  // A sanitizer has reports to print.
  if (!is_sanitized() && std::getenv("FAKECHECK_VERBOSE") == nullptr) dup2(nowhere, STDERR_FILENO);
  limit_memory();
  if (has_libtorch()) libtorch().remove_own_openmp_file();
  Channel channel(Child::kDescriptor);
  try {
    body(channel);
  } catch (const std::exception& error) {
    dup2(errors, STDERR_FILENO);
    fmt::print(stderr, "fakecheck: in a worker: {}\n", error.what());
    _exit(kBodyThrew);
  }
  _exit(0);
}

std::string signal_name(int signal) {
  constexpr std::array kNames{std::pair(SIGSEGV, "SIGSEGV"), std::pair(SIGABRT, "SIGABRT"),
                              std::pair(SIGFPE, "SIGFPE"),   std::pair(SIGBUS, "SIGBUS"),
                              std::pair(SIGILL, "SIGILL"),   std::pair(SIGKILL, "SIGKILL"),
                              std::pair(SIGTERM, "SIGTERM"), std::pair(SIGTRAP, "SIGTRAP")};
  for (const auto& [number, name] : kNames) {
    if (number == signal) return name;
  }
  return fmt::format("signal {}", signal);
}

}  // namespace

void limit_memory() {
  // A sanitizer maps far more than it uses.
  if (!is_sanitized()) set_limit(RLIMIT_DATA, 2 * limits::kRealBytes);
}

Channel::~Channel() { close(descriptor_); }

void Channel::send(std::string line) const {
  line += '\n';
  for (std::string_view left = line; !left.empty();) {
    const ssize_t count = ::send(descriptor_, left.data(), left.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    left.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
}

bool Channel::hand_over(int descriptor) const {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  return TEMP_FAILURE_RETRY(sendmsg(descriptor_, &message, MSG_NOSIGNAL)) == 1;
}

size_t Channel::read_some() {
  searched_ -= consumed_;
  received_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(descriptor_, buffer.data(), buffer.size());
  if (count > 0) received_.append(buffer.data(), static_cast<size_t>(count));
  closed_ = count == 0 || (count < 0 && errno != EINTR);
  return static_cast<size_t>(std::max<ssize_t>(count, 0));
}

std::optional<std::string> Channel::next_line() {
  const size_t end = received_.find('\n', searched_);
  searched_ = end == std::string::npos ? received_.size() : end + 1;
  if (end == std::string::npos) return std::nullopt;
  const size_t start = std::exchange(consumed_, searched_);
  return received_.substr(start, end - start);
}

std::optional<std::string> Channel::receive(double timeout_seconds) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(timeout_seconds);
  for (;;) {
    if (auto line = next_line(); line || closed_) return line;
    if (timeout_seconds >= 0) {
      pollfd readable{descriptor_, POLLIN, 0};
      const double left = std::chrono::duration<double, std::milli>(deadline - Clock::now()).count();
      if (poll(&readable, 1, static_cast<int>(std::clamp(left, 0.0, 1e9))) == 0) return std::nullopt;
    }
    read_some();
  }
}

Child::Child(const std::function<void(Channel&)>& body) : channel_(start(body)) {}

int Child::start(const std::function<void(Channel&)>& body) {
  std::array<int, 2> ends{};
  const pid_t parent = getpid();
  std::fflush(nullptr);
  pid_ = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "can't start a worker");
  if (pid_ == 0) {
    close(ends[0]);
    run_child(ends[1], parent, body);
  }
  close(ends[1]);
  // A later child puts its own channel at kDescriptor, and may still need this one.
  const Channel first_end(ends[0]);
  return fcntl(ends[0], F_DUPFD_CLOEXEC, kDescriptor + 1);
}

std::string Child::stop() {
  if (pid_ <= 0) return {};
  kill(pid_, SIGKILL);
  siginfo_t ended{};
  waitid(P_PID, pid_, &ended, WEXITED | WNOWAIT);
  remove_openmp_file_of(pid_);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  if (!channel_.closed()) return std::string(Observation::kTimeout);
  return WIFSIGNALED(status) ? signal_name(WTERMSIG(status)) : fmt::format("exit {}", WEXITSTATUS(status));
}

}  // namespace fakecheck
