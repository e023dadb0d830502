// The graph of a `torch.export` archive, as a program.
#pragma once

#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

struct Exported {
  Program program;  ///< the user's inputs come first, at the sizes of the example
  std::vector<std::string> node_names;
  /// What the archive says that each call gives. A size that rests on data is a string.
  std::vector<std::vector<std::optional<Output>>> stored;
  /// For each tensor and dimension, the archive's expression for the size, or nothing if it is static.
  std::vector<std::vector<std::string>> input_symbols;
};

/// `text` is the JSON of an exported program. Throws BadInput.
Exported read_exported(std::string_view text);

}  // namespace fakecheck
