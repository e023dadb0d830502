#include <algorithm>
#include <cstdlib>

#include "harness/subjects/python.h"
#include "support.h"

namespace fakecheck {
namespace {

bool same(const Parameter& a, const Parameter& b) {
  const auto facts = [](const Parameter& each) {
    return std::tie(each.name, each.length, each.keyword_only, each.out, each.written, each.aliased,
                    each.default_value);
  };
  return a.same_type(b) && facts(a) == facts(b);
}

TEST(PythonSchemas, AreThoseThatLibTorchGives) {
  const char* python = std::getenv("FAKECHECK_PYTHON");
  const Schemas theirs = ask_python({python != nullptr ? python : "python3", "../python/fakecheck/worker.py"}).schemas;
  int compared = 0;
  for (const auto& [name, ours] : schemas()) {
    if (!theirs.contains(name)) continue;
    ++compared;
    EXPECT_TRUE(std::ranges::equal(ours.parameters, theirs.at(name).parameters, same)) << ours.text;
    EXPECT_TRUE(std::ranges::equal(ours.returns, theirs.at(name).returns, same)) << ours.text;
  }
  EXPECT_GT(compared, 3000);
}

}  // namespace
}  // namespace fakecheck
