// What a training step adds to a forward pass, for its peak of memory. Internal.
#pragma once

#include "fake/shapes.h"
#include "fake/trace/propagate.h"

namespace fakecheck::fake {

class Ledger;

class TrainingStep {
 public:
  /// Makes the optimizer's state, which every step but the first starts with. Throws if there are no parameters.
  TrainingStep(Tensors parameters, Optimizer optimizer, Ledger& ledger);

  /// The backward and the optimizer's step. The loss is the first scalar among `outputs`, or else the first one's sum.
  void finish(const Tensors& outputs);

 private:
  Tensors parameters_;
  Optimizer optimizer_;
  Ledger& ledger_;
  Tensors state_;
};

}  // namespace fakecheck::fake
