// Where the stored elements of a sparse tensor lie.
#pragma once

#include "samples/sample.h"

namespace fakecheck {

bool is_blocked(Layout layout);
/// 2 for COO (indices, values), 3 for a compressed layout (compressed indices, plain indices, values), and otherwise 0.
size_t count_parts(Layout layout);

/// How many elements or blocks a sparse tensor stores in each batch, and how many places there are for them.
int64_t stored_count(const TensorSpec& sparse);
int64_t place_count(const TensorSpec& sparse);

/// Sets the data of the index parts, so that the stored elements lie at these `places` in every batch. Places count
/// along the compressed dimension first, and must ascend unless the tensor is COO and not coalesced.
void put_elements(TensorSpec& sparse, const Shape& places);

}  // namespace fakecheck
