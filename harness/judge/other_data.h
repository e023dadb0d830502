// The same call with the same metadata, and other values in its tensors.
#pragma once

#include "samples/sample.h"

namespace fakecheck {

/// A larger tensor keeps its data, unless the entry chose that. Each variant is sent to another process as text.
constexpr int64_t kMostVariedElements = 1 << 14;

bool has_tensor_over(int64_t elements, const Sample& sample);
/// Whether the variants can't give the call just any data: a tensor is too large, or an earlier call fills it or makes
/// it from one address.
bool has_fixed_data(const Sample& sample);

/// Calls `visit` on variants of `sample` until it returns true, and returns whether it did. A variant has zeros, ones,
/// distinct values, repeats, scattered values or a diagonal, in all of its tensors or in one. Its `origin` tells which.
bool any_with_other_data(const Sample& sample, const std::function<bool(const Sample&)>& visit);

/// The same with huge and infinite values, as a custom op may select by a threshold of its own. Not for aten.
bool any_with_extreme_data(const Sample& sample, const std::function<bool(const Sample&)>& visit);

/// The same with one element selected by each mask, if there are so many masks.
bool any_with_one_element_selected(const Sample& sample, int64_t fewest_masks,
                                   const std::function<bool(const Sample&)>& visit);

/// The same with the targets of a loss set to its `ignore_index`, or with offsets that go down from 0.
bool any_with_negative_integers(const Sample& sample, const std::function<bool(const Sample&)>& visit);

/// The same for a short vector of sizes or of split points, where each variant singles out one of its elements.
bool any_with_one_position_apart(const Sample& sample, const std::function<bool(const Sample&)>& visit);

bool has_empty_tensor(const Sample& sample);

}  // namespace fakecheck
