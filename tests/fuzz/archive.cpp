// A `.pt2` archive, or the JSON in one: the zip's checksum would keep most changes from reaching that reader.
#include "harness/propagation.h"
#include "samples/codec.h"
#include "tests/fuzz/target.h"

// LibTorch's zip reader leaks its directory when its constructor throws.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:mz_zip_reader"; }

void fakecheck::fuzz(std::string_view input) {
  const Exported exported = read_exported(input.starts_with('{') ? std::string(input) : exported_json(input));
  insist(exported.calls.size() == exported.program.calls.size());
  encode(exported.program);
}
