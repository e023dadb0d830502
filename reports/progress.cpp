#include "reports/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "reports/escape.h"

namespace fakecheck {
namespace {

using namespace std::chrono_literals;

constexpr const char* kClearLine = "\r\033[K";

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t columns() {
  constexpr size_t kUsual = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsual;
}

}  // namespace

Progress::Progress(size_t total, std::string_view unit) : total_(total), unit_(unit), on_terminal_(is_terminal()) {}

Progress::~Progress() {
  if (on_terminal_) std::fputs(kClearLine, stderr);
}

void Progress::advance(std::string_view op) {
  constexpr size_t kWidth = 30;
  ++done_;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (on_terminal_ ? 100ms : 10s)) return;
  last_shown_ = now;
  if (!on_terminal_) {
    fmt::print(stderr, "{} of {} {}\n", done_, total_, unit_);
    return;
  }
  const std::string line =
      fmt::format("[{:{}}] {}/{} {}", std::string(kWidth * done_ / total_, '#'), kWidth, done_, total_, printable(op));
  fmt::print(stderr, "{}{}", kClearLine, line.substr(0, columns() - 1));
}

}  // namespace fakecheck
