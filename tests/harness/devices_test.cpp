#include "harness/devices.h"

#include <gtest/gtest.h>

#include <set>

#include "harness/pool.h"

namespace fakecheck {
namespace {

struct TwoGpus final : Subject {
  using Subject::observe;
  Observation observe(const Sample& sample) override {
    return sample.tensors.front().device < "cuda:2" ? Observation() : Observation::error("invalid device ordinal");
  }
};

TEST(Devices, EachGpuIsNamedAsTheUserNamedIt) {
  using Names = std::vector<std::string>;
  TwoGpus real;
  EXPECT_EQ(gpus_of(real, nullptr), (Names{"0", "1"}));
  EXPECT_EQ(gpus_of(real, "5,GPU-abc,99"), (Names{"5", "GPU-abc"}));
}

TEST(Devices, EachWorkerIsPreparedForASlotOfItsOwn) {
  std::string slot = "none";
  std::set<std::string> seen;
  run_in_workers(
      6, {.jobs = 3, .prepare = [&](size_t own) { slot = std::to_string(own); }}, [&](const Task&) { return slot; },
      [&](size_t /*index*/, const std::string& line) { seen.insert(line); });
  EXPECT_EQ(seen, (std::set<std::string>{"0", "1", "2"}));
  EXPECT_EQ(slot, "none");
}

}  // namespace
}  // namespace fakecheck
