// How far a run is, on standard error.
#pragma once

#include <chrono>
#include <string_view>

namespace fakecheck {

/// A bar on a terminal, and otherwise a plain line now and then.
class Progress {
 public:
  explicit Progress(size_t total, std::string_view unit = "overloads");
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::string_view op);

 private:
  size_t total_;
  std::string_view unit_;
  size_t done_ = 0;
  bool on_terminal_;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

}  // namespace fakecheck
