// A GoogleTest suite that holds the ops of custom_ops.cpp to their real kernels.
#include <gtest/gtest.h>

#include "harness/conformance.h"

TEST(MyOps, Conform) { EXPECT_CONFORMS("myops::*"); }
