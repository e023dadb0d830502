// The graph of a `torch.export` archive, as a program.
#pragma once

#include <functional>

#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

/// The blocks that a call is in.
struct ExportedBlocks {
  struct Autocast {
    std::string device;
    std::optional<Dtype> dtype;
    bool enabled = true;
  };

  std::vector<Autocast> autocasts;  ///< from the outermost
  std::optional<bool> grad_mode;
};

struct ExportedCall {
  std::string name;  ///< empty for one that only helps to spell out a node
  /// What the archive says that it gives. A size that rests on data is a string.
  std::vector<std::optional<Output>> stored;
  ExportedBlocks blocks;
  std::string unknown;  ///< why the node that it stands for can't be called. The next calls make its stored results
  bool makes_stored = false;  ///< it is one of those
};

struct Exported {
  Program program;  ///< the user's inputs come first, at the sizes of the example. Blocks are spelt out in it
  std::vector<ExportedCall> calls;
  /// For each tensor and dimension, the archive's expression for the size, or nothing if it is static.
  std::vector<std::vector<std::string>> input_symbols;
  size_t user_inputs = 0;   ///< the tensors after these are weights
  bool has_blocks = false;  ///< other than under no_grad, or it has an unknown node
  bool resized = false;     ///< so what is stored no longer holds
};

/// `text` is the JSON of an exported program, and `has_op` tells which overloads can be called. Throws BadInput.
Exported read_exported(
    std::string_view text,
    const std::function<bool(const std::string&)>& has_op = [](const std::string&) { return true; });

/// Gives an input another size, and with it those that the archive derives from the same symbol. Throws BadInput.
void resize(Exported& source, size_t input, int64_t dim, int64_t size);

}  // namespace fakecheck
