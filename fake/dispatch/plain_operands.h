// LibTorch wraps a Scalar operand, as in `x.mul_(s)`, in a real tensor, which would specialise a symbol. Internal.
#pragma once

#include "fake/dispatch/answer.h"

namespace fakecheck::fake {

/// Answers a call that has no rule with a plain number in place of each symbolic operand. Returns false if it has none.
bool answered_with_plain_operands(const c10::OperatorHandle& op, const Call& call, Stack& stack);

}  // namespace fakecheck::fake
