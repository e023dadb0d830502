// An entry made from a few valid calls.
#pragma once

#include "generators/generator.h"

namespace fakecheck::gen {

/// Draws one of `examples`, which are calls of `schema`, and varies it. Tensors of its main dtype take the sample's.
/// Every dimension of one size may get another, together. Tensors keep their data, which repeats if they grow.
Entry from_examples(const Schema& schema, std::vector<Sample> examples);

}  // namespace fakecheck::gen
