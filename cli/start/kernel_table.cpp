// When an op has no kernel for a call, LibTorch's error lists the op's kernel for each of some 150 dispatch keys. That
// takes longer than ten samples, and the commands read only an error's first line. An executable's definition precedes
// LibTorch's.
#include <string>

namespace c10::impl {

class OperatorEntry {
 public:
  std::string dumpComputedTable() const;  // NOLINT(readability-identifier-naming)
};

std::string OperatorEntry::dumpComputedTable() const { return {}; }

}  // namespace c10::impl
