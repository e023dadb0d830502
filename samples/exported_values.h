// The leaves of an exported program's JSON. Each function throws BadInput.
#pragma once

#include "samples/json_reading.h"

namespace fakecheck {

Dtype exported_dtype(const Json& json);
Layout exported_layout(const Json& json);
Format exported_format(const Json& json);
std::string exported_device(const Json& json);
double exported_float(const Json& json);

/// A union is an object with one key.
std::pair<std::string, const Json&> alternative(const Json& json);

/// A symbolic size counts at its hint.
Extent exported_extent(const Json& json);
TensorInfo exported_tensor(const Json& json);

/// Python's functions on sizes become the ops of namespace `sym`.
std::string op_named(const std::string& target);

}  // namespace fakecheck
