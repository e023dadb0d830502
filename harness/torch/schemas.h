// A dispatcher's schema as plain data.
#pragma once

#include <ATen/core/function_schema.h>

#include "samples/schema.h"

namespace fakecheck {

/// Without its tags and kernels, which the schema doesn't know.
Schema schema_from(const c10::FunctionSchema& schema);

}  // namespace fakecheck
