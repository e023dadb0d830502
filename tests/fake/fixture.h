#pragma once

#include <gtest/gtest.h>
#include <torch/torch.h>

#include "fake/mode.h"

namespace fakecheck::fake {

/// A test that runs inside a mode.
class InMode : public testing::Test {
 protected:
  const Mode mode;
  const Scope scope{mode};
};

/// The message of the error that `body` throws.
inline std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  }
  return "no error";
}

#define EXPECT_ERROR(statement, text) EXPECT_PRED_FORMAT2(testing::IsSubstring, text, error_of([&] { statement; }))

inline torch::Tensor real(const std::function<torch::Tensor()>& make) {
  const Suspend suspend;
  return make();
}

/// `body` describes what it sees. It must see the same on real and on fake tensors.
inline void expect_as_real(const std::function<std::string()>& body) {
  const std::string expected = body();
  const Mode mode;
  const Scope scope(mode);
  EXPECT_EQ(body(), expected);
}

}  // namespace fakecheck::fake
